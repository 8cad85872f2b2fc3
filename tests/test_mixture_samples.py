"""Large data is searched on a sample, which may lack a rare category."""

import numpy as np
import pandas as pd
import pytest

import emcli


def test_a_category_that_the_sample_lacks_costs_no_start():
    rng, n = np.random.default_rng(0), 60_000
    second = rng.random(n) < 0.3
    frame = pd.DataFrame({"x": rng.normal(5 * second), "tag": np.where(np.arange(n) == 7, "rare", "usual")})
    fit = emcli.fit("lca", frame, k=2, families={"x": "gaussian"}, starts=3)
    assert fit.to_dict()["fit"]["starts"] == {"run": 3, "at_best": 3, "failed": 0}
    assert fit.parameters["weights"] == pytest.approx([0.7, 0.3], abs=0.01)
