"""Labels that are one category, spelled in several ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

from emcli.data.cells import INVISIBLE

_FEW = 200  # With more labels, as the words of a text, near twins are only to be expected.
_INITIALS = ({"y", "n"}, {"m", "f"}, {"t", "f"}, {"h", "t"})
_GENOTYPE = re.compile(r"\w|(?:(\w)\1+[/ ]?)+")  # or a symbol: a, aa, aabb
_VISIBLE = str.maketrans("", "", INVISIBLE)


def twins(labels: Collection[str]) -> list[list[str]]:
    """The groups of labels that differ only in capitals, spacing, a final stop or the width of their letters."""
    if len(labels) > _FEW:
        return []
    folded = _grouped({label: _plain(label).casefold() for label in labels})
    initials = set(folded) in _INITIALS
    groups: list[list[str]] = []
    for key, group in folded.items():
        if (_GENOTYPE.fullmatch(key) and not initials) or not all(map(_has_usual_capitals, group)):
            groups += _grouped({label: _plain(label) for label in group}).values()
        else:
            groups.append(group)
    return [group for group in groups if len(group) > 1]


def _plain(label: str) -> str:
    # Not NFKC throughout, which would also make 10² of 102.
    narrow = re.sub("[！-～]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), label.translate(_VISIBLE))
    return re.sub(r"(?<=[^\W\d]{2})\.$", "", " ".join(narrow.split()))


def _has_usual_capitals(label: str) -> bool:
    """Those of mW and MW, or of pH, are meant."""
    return label in (label.lower(), label.upper(), label.capitalize(), label.title())


def _grouped(keys: dict[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for label, key in keys.items():
        groups[key].append(label)
    return groups
