"""The data of one fit: encoded rows, and a schema with the figures of all of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from emcli.data import regroup
from emcli.data.batch import Batch, Labels
from emcli.data.encode import cells_of, encode, unusable
from emcli.data.rows import Rows, distinct, join, present
from emcli.data.schema import Schema, combine, having, summarise
from emcli.data.shards import Shards
from emcli.errors import InputError, counted, listing
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.options import Options


@frozen
class Dataset:
    rows: Shards[Rows]
    schema: Schema
    options: Options  # with the columns and the model's defaults filled in
    counts: dict[str, int]  # of rows, units, missing_cells and unusable_rows

    def distinct_rows(self, enough: int) -> int:
        """How many rows differ in the modelled columns; it stops counting at `enough`."""
        names, found = having(self.schema, "modelled"), list[Rows]()
        for examples in self.rows.gather(partial(_examples, names, enough)):
            found = [_examples(names, enough, join([*found, examples])) if found else examples]
            if found[0].size >= enough:
                break
        return found[0].size


def build_dataset(
    batches: Shards[Batch],
    choose: Callable[[Shards[Batch], Options, Monitor], tuple[Schema, Options]],
    options: Options,
    monitor: Monitor,
) -> Dataset:
    if weight := options.weight or options.sampling_weight:
        batches = batches.map(partial(without_weightless, weight))
    sizes = list(batches.gather(_size))
    if not any(size for _, size in sizes):
        raise InputError(f"{listing(dict.fromkeys(source for source, _ in sizes))}: there are no rows to fit.")
    schema, options = choose(batches, options, monitor)
    rows = batches.map(partial(encode_for_fit, schema, options))
    parts = list(rows.gather(partial(_summarise, schema)))
    counts = {key: sum(part[key] for _, part in parts) for key in parts[0][1]}
    schema = reduce(combine, (summary for summary, _ in parts))
    if options.sampling_weight:
        factor = counts["rows"] / schema[options.sampling_weight].observed
        rows = rows.map(partial(_reweighted, factor))
        schema = reduce(combine, rows.gather(partial(summarise, schema)))
    if counts["unusable_rows"]:
        lacking = listing(name for name in having(schema, "given") if schema[name].missing)
        monitor.warn(f"{counted(counts['unusable_rows'], 'row')} cannot be used, for lack of a value in {lacking}.")
    if not any(schema[name].observed for name in having(schema, "modelled")):
        raise InputError(f"{sizes[0][0]}: no row has all that this model needs. Check the missing cells.")
    return Dataset(rows, schema, options, counts)


def encode_for_fit(schema: Schema, options: Options, batch: Batch) -> Rows:
    rows = encode(schema, batch)
    if name := options.weight:
        whole = rows.columns[name] == np.rint(rows.columns[name])
        rows.require(name, whole, "is no whole number, so it is no frequency. Use --sampling-weight instead.")
    return rows


def _size(batch: Batch) -> tuple[str, int]:
    return batch.origin.source, batch.size


def without_weightless(weight: str, batch: Batch) -> Batch:
    """A row of weight 0 is a row that is not there: it adds no category, and cannot be impossible."""
    cells = cells_of(batch, weight)
    if isinstance(cells, Labels) or cells.all():
        return batch
    if batch.units is None:
        return regroup.take(batch, cells != 0)
    kept = np.logical_or.reduceat(cells != 0, batch.units.offsets[:-1])
    lengths = np.diff(batch.units.offsets)
    units = regroup.units_of(lengths[kept], [name for name, keep in zip(batch.units.names, kept, strict=True) if keep])
    return replace(regroup.take(batch, kept.repeat(lengths)), units=units)


def _summarise(schema: Schema, rows: Rows) -> tuple[Schema, dict[str, int]]:
    lacking = int(unusable(schema, rows).sum()) if having(schema, "given") else 0
    missing = sum(rows.size - lacking - np.count_nonzero(present(rows.columns[n])) for n in having(schema, "modelled"))
    counts = {"rows": rows.size, "units": rows.n_units, "missing_cells": int(missing), "unusable_rows": lacking}
    return summarise(schema, rows), counts


def _reweighted(factor: float, rows: Rows) -> Rows:
    return replace(rows, weights=rows.unit_weights * factor)


def _examples(names: list[str], enough: int, rows: Rows) -> Rows:
    first = rows.columns[names[0]][:enough]  # Usually these differ, which spares each of many small fits the sorting.
    if present(first).all() and len(set(first.tolist())) == enough:
        return rows.lone(slice(enough))
    for size in (4 * enough, rows.size):
        some = rows.lone(slice(size))
        some = some.lone(np.flatnonzero(some.observed(names)))
        if (found := distinct(some, names)) and len(found[0]) >= enough:
            break
    assert found is not None
    return some.lone(found[0][:enough])
