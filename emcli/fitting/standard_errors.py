"""Standard errors in a result."""

import contextlib
from dataclasses import replace

from emcli.analysis.standard_errors import MOST_ESTIMATES, n_estimates, standard_errors, summit
from emcli.data.dataset import Dataset
from emcli.errors import InputError, counted
from emcli.fitting.candidate import Candidate, Fitter
from emcli.options import Options
from emcli.params import Layout
from emcli.result.saved import Document, recipe_of


def check_standard_errors(options: Options, dataset: Dataset) -> None:
    """Refuse before the fit what cannot be done after it."""
    smallest = replace(options, k=(min(options.k or [1]),), covariance=options.covariance and options.covariance[:1])
    layout = Layout({})
    with contextlib.suppress(InputError):  # The fit itself will say what is wrong, if it is so for every k.
        layout = recipe_of(options.model).build(dataset.schema, smallest).layout
    if complaint := _too_large(layout):
        raise InputError(f"{complaint} Leave out --standard-errors, or fit a smaller model.")


def _too_large(layout: Layout) -> str | None:
    if (count := n_estimates(layout)) <= MOST_ESTIMATES:
        return None
    return f"Standard errors are limited to {MOST_ESTIMATES:,} estimates, and this model has {count:,}."


def add_standard_errors(document: Document, winner: Candidate, fitter: Fitter) -> None:
    warn, options, data = fitter.monitor.warn, winner.options, winner.dataset
    if complaint := _too_large(winner.layout):
        return warn(complaint)
    problem = fitter.problem(winner.model, winner.layout)
    if winner.status == "degenerate" or not (top := summit(problem, winner.params)):
        return warn("There are no standard errors, because the fit is not at a sound maximum. Let it converge.")
    errors = standard_errors(problem, top, data.rows if options.sampling_weight else None, fitter.monitor)
    kind = "sandwich" if options.sampling_weight else "observed information"
    document["fit"]["standard_errors"] = {"kind": kind, "withheld": errors.withheld}
    document["standard_errors"] = errors.tree
    keys = list(document)
    for key in keys[keys.index("parameters") + 1 : -1]:  # It stands beside the parameters.
        document[key] = document.pop(key)
    if unidentified := errors.withheld.get("unidentified"):
        warn(
            f"The data does not determine {counted(len(unidentified), 'estimate')}: other values fit as well, so there "
            "is no standard error. Try a simpler model, or --prior 1."
        )
    if options.sampling_weight and data.counts["units"] <= winner.layout.n_parameters:
        warn(f"Sandwich standard errors from {counted(data.counts['units'], 'unit')} are too small to be trusted.")
    return None
