"""Rows to which a fit gives no chance have no posterior, so they are refused by name."""

import numpy as np

from emcli.data.rows import Rows
from emcli.domains import IMPOSSIBLE
from emcli.errors import InputError
from emcli.params import Params
from emcli.protocol import Model
from emcli.result.saved import Saved


@np.errstate(all="ignore")
def require_possible(model: Model, params: Params, rows: Rows) -> None:
    """Name the first unit to which the parameters give no chance."""
    first = 0
    for inference in model.infer(params, rows):
        if (impossible := np.flatnonzero(~(inference.values > IMPOSSIBLE * model.plan.unit))).size:
            place = rows.place(int(rows.offsets[first + impossible[0]]))
            what = "this row" if rows.units is None else "what begins here"
            raise InputError(
                f"{place}: {what} is impossible under the given parameters, as a probability or rate that it needs is "
                "0. Make the zeros in init small numbers, or fit with --prior 1."
            )
        first += len(inference.values)


def refuse_impossible(saved: Saved, rows: Rows) -> None:
    """Looking takes a pass of its own, which is spared where the fit rules nothing out."""
    if saved.options.label or _rules_out_values(saved):
        require_possible(saved.model, saved.params, rows)


def _rules_out_values(saved: Saved) -> bool:
    """Only a column's own parameters can: with a zero among weights or transitions, some other path remains."""
    return any(
        np.isin(saved.params[name], (0, 1)).any()
        for name, block in saved.model.layout.blocks.items()
        if block.domain.rooted and any(len(path) > 1 for path in block.fields)
    )
