"""The look that all figures share, and users' text within it."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from emcli.data.batch import Array

INK, GREY = "#222222", "#c9ced4"
MOST_IN_LEGEND = 20

_NARROW = 4  # inches, below which the usual number of long tick labels run into each other
_FONT = "DejaVu Sans"  # It comes with matplotlib.
# Okabe and Ito's, which readers who are colour-blind can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#C7B800")
_SETTINGS = {
    "text.parse_math": False,  # $ is a currency.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8eaed",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "emcli",  # The same figure is the same file.
}


@contextmanager
def styled() -> Iterator[None]:
    """From matplotlib's defaults, because a user's own settings might send labels through TeX."""
    with matplotlib.style.context(["default", _SETTINGS]):
        yield


def palette(k: int) -> Array:
    """(k, 4)"""
    if k <= len(_COLOURS):
        return to_rgba_array(_COLOURS[:k])
    return colormaps["turbo"](np.linspace(0.03, 0.97, k))


def label(text: object, most: int = 36) -> str:
    """On one line, and short enough to leave room for the figure."""
    line = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(text))
    return line if len(line) <= most else line[: most - 1] + "…"


def panels(count: int, across: int, width: float, height: float, **sharing: Any) -> tuple[Figure, list[Any]]:
    """A grid of axes, at most so many `across` and each of this size in inches, with room for a legend."""
    down = math.ceil(count / across)
    across = math.ceil(count / down)  # Four are two by two, and not three and one.
    figure = Figure((across * width + 1.2, down * height + 0.5))
    axes = list(figure.subplots(down, across, squeeze=False, **sharing).flat)
    for ax in axes if width < _NARROW else ():
        ax.locator_params("x", nbins=4)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Figure, labels: Sequence[str], title: str) -> None:
    """Of the components, in the colours of `palette`."""
    if 1 < len(labels) <= MOST_IN_LEGEND:
        handles = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in palette(len(labels))]
        figure.legend(handles, labels, title=title, loc="outside right upper", alignment="left", handletextpad=0.2)


def supply_fonts(figure: Figure) -> str:
    """Falls back on installed fonts for the scripts that the usual one lacks. Returns what none of them has."""
    texts = figure.findobj(Text)
    lacking = _absent({each for text in texts for each in text.get_text()} - {"\n"}, font_manager.findfont(_FONT))
    families = [_FONT]
    # matplotlib's own list is a cache, which misses a font that was installed after its first run.
    for path in sorted(font_manager.findSystemFonts(), key=_plainest_first) if lacking else ():
        with suppress(OSError, RuntimeError):  # Some font files are broken, or hold only bitmaps.
            if lacking and (rest := _absent(lacking, path)) != lacking:
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                lacking = rest
    for text in texts:
        text.set_fontfamily([*families, "sans-serif"])
    return "".join(sorted(lacking))


def _absent(characters: set[str], path: str) -> set[str]:
    font = font_manager.get_font(path)
    return {each for each in characters if not font.get_char_index(ord(each))}


def _plainest_first(path: str) -> tuple[bool, bool, str]:
    name = Path(path).name.lower()
    return bool(re.search("bold|black|light|thin|italic|oblique|mono|emoji|last", name)), "sans" not in name, name
