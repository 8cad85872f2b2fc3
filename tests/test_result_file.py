"""Results of format 1 keep opening, damaged ones are refused, and the manual has every key."""

import contextlib
import gzip
import json
import re
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emcli
from emcli.catalog import FAMILIES, MODELS
from emcli.data.schema import Role
from emcli.options import DECLARATIONS
from emcli.result.file import Results
from emcli.result.strict_json import loads
from tests.conftest import ROOT
from tests.saved_fits import FITS, data_path, fit_path

pytestmark = pytest.mark.filterwarnings("ignore::emcli.EmcliWarning")
REMOVED = object()
NONSENSE = [REMOVED, None, "x", 0, -1, 3, 1e308, 10**400, True, [], {}, ["a", "b"], [[1]], "given", "poisson"]


def saved(model):
    return json.loads(fit_path(model).read_text())


def edited(document, path, value):
    branch = document
    for key in path[:-1]:
        branch = branch[key]
    if value is REMOVED:
        del branch[path[-1]]
    else:
        branch[path[-1]] = value
    return document


def paths(tree, above=()):
    children = tree.items() if isinstance(tree, dict) else enumerate(tree[:1]) if isinstance(tree, list) else ()
    return [path for key, child in children for path in [(*above, key), *paths(child, (*above, key))]]


@pytest.mark.parametrize("model", MODELS)
def test_a_fit_of_format_1_opens_and_scores_as_it_did(model):
    fit = emcli.load(fit_path(model))
    found = fit.score(data_path(model))
    if model in ("plsa", "lda"):  # Each of two topics has six words of twelve.
        assert 6 < found["perplexity"] < 9
    else:
        measure = "inertia" if model == "kmeans" else "log_likelihood"
        assert found == {measure: pytest.approx(fit.statistics[measure], abs=1e-6), "n": fit.n}


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        (["format"], 2, "Upgrade emcli"),
        (["format"], True, "not a result"),
        (["model"], "gnn", "no model"),
        (["fit"], REMOVED, "fit is missing"),
        (["fit", "trace"], ["x"], "fit.trace must be a number"),
        (["spec", "k"], 9999, "spec.k"),
        (["spec", "cluster"], "local", "does not belong"),
        (["spec", "label"], "A", "role 'label'"),
        (["parameters", "weights"], [0.9, 0.9], "sum to 1"),
        (["parameters", "columns", "A"], REMOVED, "parameters are missing"),
        (["data", "columns", "A", "categories"], ["1", "2", "3"], "one count for each category"),
        (["data", "columns", "A", "categories"], ["1", "1"], "twice"),
    ],
)
def test_an_edit_is_named(path, value, complaint):
    with pytest.raises(emcli.InputError, match=complaint):
        Results.of([edited(saved("lca"), path, value)], "fit.json")


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 1, "model": NaN}', "a,b\n1,2\n", "[" * 10**5])
def test_what_is_no_result_exits_2(run, text):
    assert "standard input" in run("score", "-", data_path("gmm"), input=text, exit=2).stderr


@given(st.floats(0, 0.999))
def test_no_truncation_goes_unnoticed(share):
    content = fit_path("hmm").read_bytes().strip()
    with pytest.raises(emcli.InputError, match="not a whole result"):
        loads(content[: int(share * len(content))], "fit.json")


@pytest.mark.parametrize("model", FITS)
@settings(max_examples=60)
@given(st.data())
def test_an_edited_result_is_refused_or_gives_sound_output(model, data):
    document = saved(model)
    places = [path for path in paths(document) if path[0] in ("spec", "data", "parameters")]
    document = edited(document, data.draw(st.sampled_from(places)), data.draw(st.sampled_from(NONSENSE)))
    with contextlib.suppress(emcli.InputError):
        fit = emcli.Fit(Results.of([document], "fit.json"))
        assert json.dumps(fit.score(data_path(model)), allow_nan=False)
        assert not (fit.predict(data_path(model)).filter(regex="^p_") > 1 + 1e-9).any(axis=None)
        assert len(fit.sample(3, data_path(model) if model == "regression" else None)) >= 3


def fresh_results():
    for model, (_, _, options) in FITS.items():
        compared = {"k": "1..2"} if model in ("plsa", "lda") else {}
        yield emcli.fit(model, data_path(model), **options | compared | {"starts": 2})
    table = {"data": ROOT / "sample_data" / "coffee.csv", "k": 2, "starts": 1, "max_iter": 1}
    for family in FAMILIES:
        column = {"bernoulli": "buy", "binomial": "organic"}.get(family, "price")
        yield emcli.fit("mixture", family=family, columns=column, **table)
    for family in ("multinomial", "ordinal", "poisson"):
        yield emcli.fit("regression", family=family, response="price", predictors="age", **table)
    yield emcli.fit("lca", columns="buy,brand,price", direct_effects=[["buy", "brand"]], **table)
    yield emcli.fit("dfactor", data_path("dfactor"), factors=2, correlated=True, exclude="age", starts=1, max_iter=1)
    numbers = {"columns": "rating,price", "families": {"rating": "gaussian"}, "starts": 1, "max_iter": 1}
    yield emcli.fit("dfactor", table["data"], **numbers)
    yield emcli.fit("hmm", columns="rating,price", group="person", **table)
    yield emcli.fit("lda", ["a pear and a plum", "", "the harp and the drum"], k=2, learn_alpha=True, max_iter=1)
    errors = {"k": 2, "starts": 1, "standard_errors": True}  # Between them, they withhold some for every reason.
    yield emcli.fit("lca", data_path("lca"), **errors)
    yield emcli.fit("lca", data_path("lca"), columns="A", **errors)
    yield emcli.fit("lca", data_path("dfactor"), covariates="age", family="ordinal", **errors)
    yield emcli.fit("gmm", [[1.0, 2], [2, None], [4, 3], [5, 9]], k=1)


def keys_of(fit):
    """Those that emcli chose, and not the user."""
    document = fit.to_dict()
    assert fit.spec.keys() <= {"model", *DECLARATIONS}
    document |= {"spec": {}, "selection": document["selection"][::-1]} if "selection" in document else {"spec": {}}
    names = {*document["data"]["columns"], *fit.parameters.get("nodes", ()), *fit.parameters.get("factors", ())}
    return {path[-1] for path in paths(document) if isinstance(path[-1], str)} - names


def test_the_manual_has_every_key_and_no_other():
    page = (ROOT / "docs" / "result.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"`([a-z][a-z0-9_]*)`", page))
    found = set().union(*map(keys_of, fresh_results()))
    assert found - documented == set()
    of_several = {"group", "file", "error"}
    values = {*MODELS, *get_args(Role), "converged", "max_iter", "degenerate", "null", "tosses", "symbol"}
    assert documented - found - of_several - values == set()


def test_a_result_is_gzipped_if_its_name_says_so(run, tmp_path):
    run("fit", "gmm", data_path("gmm"), "-k", 1, "-o", "fit.json.gz")
    packed = (tmp_path / "fit.json.gz").read_bytes()
    assert emcli.load(tmp_path / "fit.json.gz").to_dict() == json.loads(gzip.decompress(packed))
    with pytest.raises(emcli.InputError, match="not a whole result"):
        loads(packed[:-9], "fit.json.gz")
