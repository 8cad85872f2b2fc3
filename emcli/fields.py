"""Parameters as people see them: the nested `parameters` of a result, and the `init` of a spec."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from emcli.domains import Simplex
from emcli.errors import InputError, suggestion
from emcli.frozen import frozen
from emcli.params import Fixed, Layout, Params, Path


def write(layout: Layout, params: Params, labels: Mapping[Path, Any]) -> dict[str, Any]:
    """One start's parameters as nested lists, beside their labels."""
    fields = {
        path: params[name].ravel()[where].tolist()
        for name, block in layout.blocks.items()
        for path, where in block.fields.items()
    }
    tree: dict[str, Any] = {}
    first = next(iter(fields))
    leading: dict[Path, Any] = {first: None} if len(first) == 1 else {}
    for path, value in {**leading, **labels, **fields}.items():
        branch = tree
        for key in path[:-1]:
            branch = branch.setdefault(key, {})
        branch[path[-1]] = value
    return tree


def leaves(tree: Mapping[str, Any], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from leaves(value, (*above, key))
        else:
            yield (*above, key), value


@frozen
class Given:
    """The parameters that a user gave, as one start. Entries that were not given are NaN."""

    layout: Layout
    values: Params

    @property
    def complete(self) -> bool:
        return not any(np.isnan(self.values[name][0][block.free]).any() for name, block in self.layout.blocks.items())

    def over(self, params: Params) -> Params:
        """These values, in place of their counterparts in every start of `params`."""
        taken = {name: block.free & ~np.isnan(self.values[name]) for name, block in self.layout.blocks.items()}
        return {name: np.where(taken[name], self.values[name], array) for name, array in params.items()}

    def over_zeros(self) -> Params:
        """Complete values. An entry that the model itself fixes, and does not show, is zero."""
        return {name: np.nan_to_num(array) for name, array in self.values.items()}

    def typed_zeros(self) -> Fixed:
        zeros = {name: self.values[name][0] == 0 for name, b in self.layout.blocks.items() if b.domain.rooted}
        return {name: mask for name, mask in zeros.items() if mask.any()}

    def masks(self, parts: Sequence[str]) -> Fixed:
        """The entries under each part, which is a key (`weights`) or a dotted path (`columns.age.means`)."""
        masks: dict[str, Any] = {}
        given = [
            (name, path, where)
            for name, block in self.layout.blocks.items()
            for path, where in block.fields.items()
            if not np.isnan(self.values[name].ravel()[where]).any()
        ]
        for part in parts:
            found = [(name, where) for name, path, where in given if f".{part}." in f".{'.'.join(path)}."]
            if not found:
                hint = suggestion(part, {key for _, path, _ in given for key in path}) if given else ""
                raise InputError(f"fixed names '{part}', but init gives no values for it. Add them to init. {hint}")
            for name, where in found:
                masks.setdefault(name, np.zeros(self.layout.blocks[name].shape, bool)).ravel()[where] = True
        return masks


def read(layout: Layout, tree: Mapping[str, Any], labels: Mapping[Path, Any], origin: str) -> Given:
    """Check nested values against a layout. A label must be the model's own, unless that is None (derived)."""
    values = {name: np.full((1, *block.shape), np.nan) for name, block in layout.blocks.items()}
    fields = {path: (name, where) for name, block in layout.blocks.items() for path, where in block.fields.items()}
    for path, value in leaves(tree):
        place = f"{origin}: {'.'.join(path)}"
        if path in fields:
            name, where = fields[path]
            numbers, domain = _numbers(value, where.shape, place), layout.blocks[name].domain
            if objection := domain.objection(numbers):
                raise InputError(f"{place} {objection}. Correct the values.")
            if isinstance(domain, Simplex) and abs(numbers.sum(-1) - 1).max() > 1e-12:
                numbers /= numbers.sum(-1, keepdims=True)
            values[name].ravel()[where] = numbers
        elif not any(path[:end] in labels for end in range(1, len(path) + 1)):
            known = [".".join(each) for each in fields]
            raise InputError(f"{place} is not a parameter of this model. {suggestion('.'.join(path), known)}")
        elif labels.get(path) not in (None, value) and _texts(value) != _texts(labels[path]):
            raise InputError(f"{place} is {value}, but this model has {labels[path]}. Make the two agree.")
    return Given(layout, values)


def _numbers(value: Any, shape: tuple[int, ...], place: str) -> Any:
    wanted = " × ".join(map(str, shape)) + " numbers" if np.prod(shape) > 1 else "one number"
    try:
        numbers = np.array(value, dtype=float)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{place} must be {wanted}, with nothing else among them.") from None
    # With one column, people write [1, 2] for [[1], [2]].
    if numbers.squeeze().shape != tuple(length for length in shape if length != 1):
        found = " × ".join(map(str, numbers.shape)) or "one"
        raise InputError(f"{place} must be {wanted}, not {found}. Check k and the columns.")
    if not np.isfinite(numbers).all():
        raise InputError(f"{place} must be finite numbers.")
    return numbers.reshape(shape)


def _texts(value: Any) -> Any:
    return [_texts(each) for each in value] if isinstance(value, list | tuple) else str(value)
