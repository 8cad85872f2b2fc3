"""Parameters and statistics, and the layout that says what a model's parameters are.

Both are dictionaries of arrays whose first axis runs over starts, so that many starts climb in one pass.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from emcli.data.batch import Array
from emcli.domains import Domain
from emcli.frozen import frozen

Params: TypeAlias = dict[str, Array]
Stats: TypeAlias = dict[str, Array]
Path: TypeAlias = tuple[str, ...]  # of keys, under "parameters" in a result
Fixed: TypeAlias = Mapping[str, Array]  # for each block that has any, which entries keep their values


def n_starts(arrays: Params) -> int:
    return len(next(iter(arrays.values())))


def take(arrays: Params, starts: Array | slice) -> Params:
    """A slice gives views, and an array of indices copies."""
    if isinstance(starts, slice):
        return {name: array[starts] for name, array in arrays.items()}
    return {name: array.take(starts, axis=0) for name, array in arrays.items()}


def stack(parts: Sequence[Params]) -> Params:
    return parts[0] if len(parts) == 1 else {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}


def repeat(arrays: Params, times: int) -> Params:
    return {name: array.repeat(times, axis=0) for name, array in arrays.items()}


def equal(first: Params, second: Params) -> bool:
    return all((array == second[name]).all() for name, array in first.items())


def choose(mask: Sequence[bool] | Array, chosen: Params, others: Params) -> Params:
    """Start by start, `chosen` where the mask is set."""
    if all(mask) or not any(mask):
        return chosen if mask[0] else others
    mask = np.asarray(mask)
    return {name: np.where(per_start(mask, array), array, others[name]) for name, array in chosen.items()}


def per_start(values: Array, like: Array) -> Array:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def add(parts: Iterable[Stats]) -> Stats:
    """Statistics add, in order. What a part does not mention is zero."""
    total = dict(next(parts := iter(parts), {}))
    for part in parts:
        for name, array in part.items():
            total[name] = total[name] + array if name in total else array
    return total


def positions(*shape: int) -> Array:
    """Each entry's flat position in a block of this shape. A field is any slice or reshaping of it."""
    return np.arange(math.prod(shape)).reshape(shape)


@frozen
class Block:
    """One array of parameters, without the axis of starts."""

    domain: Domain
    shape: tuple[int, ...]
    fields: Mapping[Path, Array]  # where its entries stand in a result: their positions, in the shape shown there
    component_axes: tuple[int, ...] = (0,)
    fixed: Array | None = field(default=None, repr=False)

    @classmethod
    def named(cls, key: str, domain: Domain, *shape: int, component_axes: tuple[int, ...] = (0,)) -> "Block":
        return cls(domain, shape, {(key,): positions(*shape)}, component_axes)

    @classmethod
    def by_column(cls, key: str, domain: Domain, k: int, columns: Sequence[str]) -> "Block":
        """A value for each component and column, shown under each column."""
        each = positions(k, len(columns)).T
        return cls(domain, (k, len(columns)), {("columns", name, key): each[j] for j, name in enumerate(columns)})

    @cached_property
    def free(self) -> Array:
        return np.ones(self.shape, bool) if self.fixed is None else ~self.fixed

    @cached_property
    def moving(self) -> Array:
        """Which entries are coordinates."""
        return self.free & self.domain.used(self.shape)

    @cached_property
    def width(self) -> int:
        return int(np.count_nonzero(self.moving))


@frozen
class Layout:
    blocks: Mapping[str, Block]

    @cached_property
    def n_parameters(self) -> int:
        return sum(block.domain.count(block.free) for block in self.blocks.values())

    @cached_property
    def fixed(self) -> Fixed:
        return {name: block.fixed for name, block in self.blocks.items() if block.fixed is not None}

    @cached_property
    def rooted(self) -> Array:
        """For each coordinate, whether 0 is a boundary."""
        return np.repeat([b.domain.rooted for b in self.blocks.values()], [b.width for b in self.blocks.values()])

    def fixing(self, masks: Fixed) -> "Layout":
        """This layout with more entries fixed."""
        more = {name: replace(self.blocks[name], fixed=mask | ~self.blocks[name].free) for name, mask in masks.items()}
        return Layout({**self.blocks, **more})

    def hold(self, new: Params, old: Params) -> Params:
        """`new`, with the fixed entries of `old`."""
        held = dict(new) if self.fixed else new
        for name, fixed in self.fixed.items():
            tidied = self.blocks[name].domain.tidy(np.where(fixed, old[name], new[name]))
            held[name] = np.where(fixed, old[name], tidied)
        return held

    def encode(self, params: Params) -> Array:
        """(starts, coordinates)"""
        return self._encoded(params).take(self._moving, axis=1)

    def pull(self, params: Params, gradient: Params) -> Array:
        """A model's gradient, in the coordinates."""
        pulled = [block.domain.pull(params[name], gradient[name]) for name, block in self.blocks.items()]
        return _joined(pulled).take(self._moving, axis=1)

    def decode(self, coordinates: Array, like: Params) -> Params:
        """The parameters at these coordinates. `like` has as many starts, and gives the fixed entries."""
        params, entries, at = {}, self._encoded(like) if self.fixed else np.zeros((len(coordinates), self._size)), 0
        entries[:, self._moving] = coordinates
        for name, block in self.blocks.items():
            params[name] = block.domain.decode(entries[:, at : (at := at + block.free.size)].reshape(like[name].shape))
        return self.hold(params, like)

    def permute(self, params: Params, order: Array) -> Params:
        """The same parameters, with component order[i] in place i."""
        result = dict(params)
        for name, block in self.blocks.items():
            for axis in block.component_axes:
                result[name] = result[name].take(order, axis=axis + 1)
        return result

    def _encoded(self, params: Params) -> Array:
        return _joined([block.domain.encode(params[name]) for name, block in self.blocks.items()])

    @cached_property
    def _size(self) -> int:
        return sum(block.free.size for block in self.blocks.values())

    @cached_property
    def _moving(self) -> Array:
        """The places of the coordinates among the entries of all the blocks."""
        return np.flatnonzero(np.concatenate([block.moving.ravel() for block in self.blocks.values()]))


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate([array.reshape(len(array), -1) for array in arrays], axis=1)
