"""Rows to which a fit gives no chance have no posterior, so they are refused by name."""

import numpy as np

from emcli.data.rows import Rows
from emcli.fitting.candidate import require_possible
from emcli.result.saved import Saved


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
