"""The tables of a result's parameters. Each answers to some keys, whichever model has them."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from emcli.cli import effects
from emcli.cli.estimates import NIL, Estimates, Line, square_roots, tabulate
from emcli.cli.table import Table
from emcli.data.batch import Array
from emcli.result.contents import component_noun, joint_columns

_WORDS_IN_BRIEF = 8
_TITLES = {"class": "Classes", "state": "States", "cluster": "Clusters"}


def parameter_tables(fit: Estimates) -> Iterator[Table]:
    for keys, tables in _TABLES:
        if any(key in fit.parameters for key in keys.split()):
            yield from (table for table in tables(fit) if table.rows)


def _profile(fit: Estimates) -> Iterator[Table]:
    """The components side by side."""
    if "top_words" in fit.parameters:
        return
    lines = [*_sizes(fit), *_locations(fit), *_coefficients(fit), *_columns(fit)]
    title = _TITLES[component_noun(fit.document)] + ", by the level of each factor" * ("cells" in fit.parameters)
    yield tabulate(title, ["", "", *fit.names(len(lines[0].estimates))], lines)


def _sizes(fit: Estimates) -> Iterator[Line]:
    for key in ("weights", "start"):
        if key in fit.parameters:
            yield Line.of_shares([_singular(key), ""], fit.at(key))
    if "sizes" in fit.parameters:
        yield Line(["size", ""], fit.at("sizes"), decimals=0)
    if "degrees_of_freedom" in fit.parameters:
        yield Line(["degrees of freedom", ""], fit.at("degrees_of_freedom"))


def _locations(fit: Estimates) -> Iterator[Line]:
    """Of the columns that share one array of means or centres."""
    if "centers" in fit.parameters:
        for name, centers in zip(joint_columns(fit.document), fit.at("centers").T, strict=True):
            yield Line([name, ""], centers, spread=np.ptp(centers["value"]) or np.inf)
    if "means" in fit.parameters:
        key = next(key for key in ("variances", "covariances", "scales") if key in fit.parameters)
        variances = fit.at(key) if key == "variances" else fit.at(key).diagonal(axis1=1, axis2=2)
        for name, means, each in zip(joint_columns(fit.document), fit.at("means").T, variances.T, strict=True):
            yield from _bell(name, means, each, "scale" if key == "scales" else "sd")


def _bell(name: str, means: Array, variances: Array, width: str = "sd") -> Iterator[Line]:
    sds = square_roots(variances)
    yield Line([name, "mean"], means, spread=sds["value"].min())
    yield Line([name, width], sds)


def _columns(fit: Estimates) -> Iterator[Line]:
    for name, column in fit.parameters.get("columns", {}).items():
        fields = {key: fit.at("columns", name, key) for key in column if key in _BY_COMPONENT}
        if "categories" in column and "probabilities" in fields:
            for category, shares in zip(column["categories"], fields["probabilities"].T, strict=True):
                yield Line.of_shares([name, category], shares)
        elif "variances" in fields:
            yield from _bell(name, fields["means"], fields["variances"])
        else:
            for key, values in fields.items():
                line = Line.of_shares if key == "probabilities" else Line
                yield line([name, column.get("success", _singular(key))], values)


_BY_COMPONENT = ("probabilities", "means", "variances", "shapes", "rates", "dispersions")


def _singular(key: str) -> str:
    return key.replace("ities", "ity").removesuffix("s")


def _coefficients(fit: Estimates) -> Iterator[Line]:
    if "coefficients" not in fit.parameters:
        return
    response, terms = fit.document["spec"]["response"], fit.parameters["terms"]
    event = f"{response} = {fit.parameters['success']}" if "success" in fit.parameters else response
    categories = fit.parameters.get("categories") or fit.document["data"]["columns"][response].get("categories", ())
    if "intercepts" in fit.parameters:
        for category, intercepts in zip(categories, fit.at("intercepts").T, strict=True):
            yield Line([response, f"intercept of {category}"], intercepts)
    coefficients = np.moveaxis(fit.at("coefficients"), 0, -1)
    outcomes = [f"{response} = {each}" for each in categories] if coefficients.ndim == 3 else [event]
    for stubs, each in zip(product(outcomes, terms), coefficients.reshape(-1, coefficients.shape[-1]), strict=True):
        if coefficients.ndim == 2 or each["value"].any():  # The reference category has nothing but zeros.
            yield Line(stubs, each)
    if "variances" in fit.parameters:
        yield Line([response, "residual sd"], square_roots(fit.at("variances")))


def _transitions(fit: Estimates) -> Iterator[Table]:
    names = fit.names(len(transitions := fit.at("transitions")))
    rarest = transitions["value"].min(where=transitions["value"] > NIL, initial=1)
    lines = (Line.of_shares([f"from {name}"], row, rarest) for name, row in zip(names, transitions, strict=True))
    yield tabulate("Transitions", ["", *(f"to {name}" for name in names)], lines)


def _matrices(fit: Estimates) -> Iterator[Table]:
    key = "covariances" if "covariances" in fit.parameters else "scales"
    if fit.brief or (matrices := fit.at(key)).shape[-1] == 1:
        return
    columns, names = joint_columns(fit.document), fit.names(len(matrices))
    lines = (
        Line([columns[row], columns[column]], matrices[:, row, column])
        for row, column in zip(*np.triu_indices(len(columns)), strict=True)
    )
    yield tabulate("Covariances" if key == "covariances" else "Scale matrices", ["", "", *names], lines)


def _nodes(fit: Estimates) -> Iterator[Table]:
    nodes = fit.parameters["nodes"]
    for name, node in nodes.items():
        parents, rows = node["parents"], fit.at("nodes", name, "table").reshape(-1, len(node["states"]))
        givens = product(*(nodes[parent]["states"] for parent in parents))
        lines = (Line.of_shares(given or [""], row) for given, row in zip(givens, rows, strict=True))
        title = f"P({name} | {', '.join(parents)})" if parents else f"P({name})"
        yield tabulate(title, [*(parents or [""]), *node["states"]], lines)


def _topics(fit: Estimates) -> Iterator[Table]:
    words = fit.parameters["top_words"]
    most = _WORDS_IN_BRIEF if fit.brief else None
    each = zip(fit.names(len(words)), fit.parameters["weights"], fit.document["fit"]["coherence"], words, strict=True)
    rows = [[name, f"{share:.3f}", f"{score:z.3f}", " ".join(top[:most])] for name, share, score, top in each]
    yield Table("Topics", ["topic", "weight", "coherence", "top words"], rows, prose=True)


_TABLES: list[tuple[str, Callable[[Estimates], Iterator[Table]]]] = [
    ("factors", effects.factors),
    ("loadings", effects.loadings),
    ("weights start centers", _profile),
    ("transitions", _transitions),
    ("covariances scales", _matrices),
    ("membership", effects.membership),
    ("columns", effects.on_columns),
    ("direct_effects", effects.direct),
    ("nodes", _nodes),
    ("top_words", _topics),
]
