"""What a result says about a fit."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from emcli import __version__, fields
from emcli.data.dataset import Dataset
from emcli.data.schema import having
from emcli.errors import counted, listing
from emcli.fitting.candidate import Candidate
from emcli.fitting.initial import with_numbers
from emcli.monitor import Monitor
from emcli.result.saved import FORMAT, Document, recipe_of, schema_to_json


def reading(dataset: Dataset) -> str:
    recipe = recipe_of(dataset.options.model)
    if recipe.census:
        figures = recipe.census(dataset.rows).items()
        return ", ".join(counted(n, noun.removesuffix("s").replace("_", " ")) for noun, n in figures if n)
    counts, unit = dataset.counts, recipe.unit
    columns = {name: dataset.schema[name] for name in having(dataset.schema, "modelled")}
    parts = [counted(counts["rows"], "step" if unit == "sequence" else "row")]
    if unit != "case" or counts["units"] != counts["rows"]:
        parts.insert(0, counted(counts["units"], unit))
    if unit == "sequence" and len(columns) == 1 and (symbols := next(iter(columns.values())).categories):
        parts.append(counted(len(symbols), "symbol"))
    else:
        parts.append(f"{counted(len(columns), 'column')} ({listing(columns, 6)})")
    for noun, names in (("predictor", dataset.options.predictors), ("covariate", dataset.options.covariates)):
        if names:
            parts.append(f"{counted(len(names), noun)} ({listing(names, 6)})")
    if counts["missing_cells"]:
        parts.append(counted(counts["missing_cells"], "missing cell"))
    return ", ".join(parts)


def document(winner: Candidate, files: list[str], monitor: Monitor) -> Document:
    model, run, options = winner.model, winner.outcome.run, winner.options
    counts, unit = _counts(winner.dataset), recipe_of(options.model).unit
    if empty := counts.get(f"empty_{unit}s"):
        monitor.warn(f"The fit leaves out {counted(empty, f'empty {unit}')}. In predict, every {unit} keeps its place.")
    for warning in _warnings(winner):
        monitor.warn(warning)
    labels = {**model.labels, **model.derive(winner.params, winner.stats)}
    init = with_numbers(options.init) if isinstance(options.init, dict) else options.init
    return {
        "format": FORMAT,
        "emcli": __version__,
        "model": options.model,
        "spec": replace(options, init=init, bootstrap=0).spec(),
        "data": {
            "files": files,
            "n": winner.n,
            **counts,
            "columns": _columns(winner),
        },
        "parameters": fields.write(model.layout, winner.params, labels),
        "fit": {
            "status": winner.status,
            **winner.statistics,
            "iterations": run.iterations,
            "passes": run.passes,
            "trace": [step.objective for step in run.steps],
            "starts": winner.outcome.starts,
        },
    }


def _counts(dataset: Dataset) -> dict[str, int]:
    if census := recipe_of(dataset.options.model).census:
        return {"rows": dataset.counts["rows"], "units": dataset.counts["units"], **census(dataset.rows)}
    return dataset.counts


def _columns(winner: Candidate) -> dict[str, Any]:
    """Open categories are many. Where the parameters list them already, the column only names that list."""
    columns = schema_to_json(winner.dataset.schema)
    for column in (column for column in columns.values() if column.get("open")):
        for path, label in winner.model.labels.items():
            if len(path) == 1 and label == column["categories"]:
                column["categories"] = path[0]
    return columns


def _warnings(winner: Candidate) -> Iterable[str]:
    run, plan, free = winner.outcome.run, winner.model.plan, winner.layout.n_parameters
    if winner.status == "degenerate":
        yield (
            f"Every start ended in an unsound fit; in the best, {run.flaw or 'a component collapsed'}. "
            "Try a smaller k, a simpler model or --prior 1, and look for outliers."
        )
        return
    if run.flaw and winner.options.max_iter:
        yield f"Where --max-iter stopped the fit, {run.flaw}. Do not take these values for estimates."
    if winner.status == "max_iter" and winner.options.max_iter is None:
        yield f"The fit did not converge in {run.iterations:,} iterations. Raise --max-iter, or try a simpler model."
    if free > plan.outcomes - 1:
        yield (
            f"The model is not identified: it has {counted(free, 'parameter')}, but data of this form determines "
            f"at most {plan.outcomes - 1:,.0f}. Other values fit equally well. "
            f"Try a {'smaller k' if winner.options.k else 'simpler model'}."
        )
    yield from winner.model.cautions(winner.params, winner.stats, winner.dataset.rows)


def selection_entry(candidate: Candidate) -> dict[str, Any]:
    options, sizes = candidate.options, candidate.stats["sizes"][0]
    return {
        "k": options.components,
        **({"covariance": options.covariance[0]} if options.covariance else {}),
        "status": candidate.status,
        **candidate.statistics,
        "smallest_class": float(sizes.min() / sizes.sum()),
        "starts": candidate.outcome.starts,
    }


def is_trusted(document: Document) -> bool:
    """Reaching a limit on the iterations that the user gave counts as done."""
    status = document["fit"]["status"]
    return status == "converged" or (status == "max_iter" and "max_iter" in document["spec"])
