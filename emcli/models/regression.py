"""Latent class regression: a mixture whose family is a regression, and whose cases may have several rows."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from emcli.data.batch import Batch, Source
from emcli.data.groups import grouped
from emcli.data.readers.tables import read_table
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.errors import InputError
from emcli.models.mixture import Mixture, build_mixture, choose_columns
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.protocol import Recipe

# Large data is searched on two samples, each with its own variations, so a few lines need fewer fresh starts.
_FEW_CLASSES, _MANY_ROWS, _FEWER_STARTS = 4, 50_000, 60


def _read(source: Source, options: Options, monitor: Monitor, verbatim: Collection[str] = ()) -> Iterator[Batch]:
    if not options.group:
        return read_table(source, options, monitor, verbatim)
    return grouped(read_table(source, options, monitor, (*verbatim, options.group)), options.group, options.memory)


def _choose(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    if not options.response:
        raise InputError("regression needs the column to explain. Give it as in --response y --predictors x1,x2.")
    return choose_columns("gaussian", batches, options, monitor)


def _build(schema: Schema, options: Options) -> Mixture:
    model = build_mixture(schema, options)
    # Predictors and repeated measures can tell more classes apart than a discrete response has values.
    model.plan = replace(model.plan, distinct=options.family == "gaussian")
    if options.components <= _FEW_CLASSES and schema[options.response or ""].observed > _MANY_ROWS:
        model.plan = replace(model.plan, starts=min(model.plan.starts, _FEWER_STARTS))
    return model


REGRESSION = Recipe(_read, _choose, _build)
