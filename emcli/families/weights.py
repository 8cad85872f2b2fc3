"""The sizes of a mixture's components, as a family without columns: its density is the chance of each component."""

from functools import lru_cache

import numpy as np

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.domains import Simplex, log, pseudo_likelihood
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family


class Weights(Family):
    columns = ()
    width, cost = 0, 0.0

    def __init__(self, k: int) -> None:
        self.k, self.simplex = k, Simplex(k)
        self.blocks, self.labels = {"weights": Block.named("weights", self.simplex, k)}, {}

    def prepare(self, rows: Rows) -> None:
        return None

    def neutral(self) -> Params:
        return {"weights": np.full((1, self.k), 1 / self.k)}

    def density(self, params: Params) -> Density:
        """It is the same for every row, so its last axis has length 1."""
        log_weights = log(params["weights"])[..., None]
        return lambda _: (log_weights, _sizes)

    def prior(self, params: Params, share: float) -> Stats:
        counts = np.full(params["weights"].shape, share)
        return {"value": pseudo_likelihood(counts, params["weights"]), "sizes": counts}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return {"weights": self.simplex.proportions(stats["sizes"], params["weights"])}

    def gradient(self, params: Params, stats: Stats) -> Params:
        return {"weights": stats["sizes"]}


_ones = lru_cache(8)(np.ones)


def _sizes(posteriors: Array) -> Stats:
    starts, k, rows = posteriors.shape
    return {"sizes": posteriors.reshape(starts * k, rows).dot(_ones(rows)).reshape(starts, k)}
