"""A saved fit, applied to data. Everything streams, one batch at a time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from emcli.candidate import require_possible
from emcli.data.batch import Batch, Cells, Labels, Origin, Source, Units
from emcli.data.encode import cells_of, encode
from emcli.data.output import Table
from emcli.data.rows import Rows
from emcli.data.schema import having
from emcli.domains import IMPOSSIBLE
from emcli.errors import InputError
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Stats, add
from emcli.result import Saved, recipe_of
from emcli.threads import map_ahead


@dataclass(frozen=True)
class Application:
    saved: Saved
    options: Options  # the fit's, with the user's ways of reading this data
    monitor: Monitor

    def batches(self, sources: Sequence[Source], verbatim: Collection[str] = ()) -> Iterator[Batch]:
        with threadpool_limits(1, user_api="blas"):
            for source in sources:
                yield from recipe_of(self.options.model).read(source, self.options, self.monitor, verbatim)

    def rows(self, batch: Batch) -> Rows:
        """New data need not have the weights or the labels."""
        schema = self.saved.schema
        return encode(schema, batch, optional=having(schema, "weight") + having(schema, "label"))

    def score(self, sources: Sequence[Source]) -> dict[str, Any]:
        stats = add(map_ahead(self._expect, self.batches(sources), self.options.threads))
        if self.options.sampling_weight:
            stats = {name: array * (stats["rows"] / stats["weight"]) for name, array in stats.items()}
        figures, n = self.saved.model.figures(self.saved.params, stats), float(stats["n"][0])
        figures.pop("bic", None)
        return figures | {"n": round(n) if abs(n - round(n)) < 1e-6 else n}

    @np.errstate(all="ignore")
    def _expect(self, batch: Batch) -> Stats:
        model, params, rows = self.saved.model, self.saved.params, self.rows(batch)
        stats = model.expect(params, model.prepare(rows))
        if not stats["value"][0] > IMPOSSIBLE * model.plan.unit:
            require_possible(model, params, rows)
        return stats | {"rows": np.array(rows.size), "weight": rows.row_weights.sum()}

    def predict(self, sources: Sequence[Source], keep: Sequence[str] = ()) -> Iterator[Table]:
        for batch in self.batches(sources, keep):
            for where, columns in self.saved.model.predict(self.saved.params, self.rows(batch), False):
                yield {name: _take(cells_of(batch, name), where) for name in keep} | columns

    def sample(self, n: int, seed: int) -> Iterator[Table]:
        if given := having(self.saved.schema, "given"):
            raise InputError(f"This model takes {', '.join(given)} as given. Name a DATA file that has them.")
        units = Units(np.array([0, n]), ["1"]) if recipe_of(self.options.model).unit == "sequence" else None
        template = Rows({}, n, Origin("the sample", None), units)
        columns = self.saved.model.simulate(self.saved.params, template, np.random.default_rng(seed))
        yield {name: self._decoded(name, columns[name]) for name in having(self.saved.schema, "modelled")}

    def _decoded(self, name: str, values: Any) -> Cells:
        categories = self.saved.schema[name].categories
        return values if categories is None else Labels(values, categories)


def _take(cells: Cells, rows: Any) -> Cells:
    return Labels(cells.codes[rows], cells.texts) if isinstance(cells, Labels) else cells[rows]
