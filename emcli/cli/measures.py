"""The numbers under "fit" in a result, as people read them."""

from emcli.cli.table import measure
from emcli.options import CRITERIA

# Each figure's name for people, and its decimals.
FIGURES = {
    "log_likelihood": ("log-likelihood", 4),
    "log_posterior": ("log-posterior", 4),
    "inertia": ("inertia", 4),
    "bound": ("bound", 4),
    "perplexity": ("perplexity", 2),
    "held_out_perplexity": ("held-out perplexity", 2),
    "mean_coherence": ("mean coherence", 3),
    "n_parameters": ("parameters", 0),
    **{key: (key.upper(), 2) for key in CRITERIA},
    "g_squared": ("G-squared", 3),
    "df": ("df", 0),
    "relative_entropy": ("relative entropy", 3),
    "entropy_r2": ("entropy R-squared", 3),
    "classification_error": ("classification error", 4),
}
OBJECTIVES = ("log_likelihood", "log_posterior", "inertia", "bound")
LESSER = ("aic3", "sabic", "icl", "entropy_r2", "classification_error")  # left to `emcli show`


def figure(key: str, value: float, objective_decimals: int = 4) -> str:
    return measure(value, objective_decimals) if key in OBJECTIVES else f"{value:z.{FIGURES[key][1]}f}"
