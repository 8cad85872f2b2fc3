"""One contract for every model and family. A new one costs a row in tests/battery."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import emcli
from emcli import fields
from emcli.data.encode import encode
from emcli.engine.backends import InMemory
from emcli.engine.problem import Problem
from emcli.fitting.request import resolve
from emcli.fitting.single import fit_sources
from emcli.monitor import Monitor
from emcli.options import declarations
from emcli.params import repeat, take
from emcli.result.saved import Saved, recipe_of
from emcli.result.strict_json import dumps
from emcli.runtime.threads import Threads
from tests.battery import all_cases

CASES = {case.name: case for case in all_cases()}
SMALL = 600


@pytest.fixture(params=CASES)
def case(request):
    case = CASES[request.param]
    if reason := case.skip.get(request.node.originalname.removeprefix("test_")):
        pytest.skip(reason)
    return case


@cache
def data(name, n=SMALL):
    return CASES[name].simulate(np.random.default_rng(1), n).reset_index(drop=True)


def fit(case, *frames, **options):
    options = resolve(case.model, None, {"starts": 6, **case.options, **options})
    return fit_sources(frames or [data(case.name)], options, Monitor())


@cache
def fitted(name):
    return fit(CASES[name])


def measure(document):
    return next(document["fit"][key] for key in ("log_likelihood", "inertia", "bound") if key in document["fit"])


def numbers(parameters):
    return {path: np.array(v) for path, v in fields.leaves(parameters) if np.array(v, object).size and _numeric(v)}


def _numeric(value):
    return _numeric(value[0]) if isinstance(value, list | tuple) else isinstance(value, int | float)


def agree(parameters, reference, tolerance):
    ours = numbers(parameters)
    return all(np.allclose(ours[path], v, rtol=tolerance, atol=tolerance) for path, v in numbers(reference).items())


def encoded(saved, frame):
    batches = recipe_of(saved.options.model).read(frame, saved.options, Monitor(), ())
    return [encode(saved.schema, batch) for batch in batches]


def problem_of(document, frame):
    saved = Saved.of(document, "the fit")
    shards = InMemory([saved.model.prepare(rows) for rows in encoded(saved, frame)], Threads(1))
    return Problem(saved.model, saved.model.layout, shards, shards.threads), saved.params


def test_objective_equals_the_oracle_and_never_falls(case):
    document = fitted(case.name)
    assert document["fit"]["status"] == "converged"
    assert measure(document) == pytest.approx(case.oracle(document["parameters"], data(case.name)), rel=1e-9)
    assert (np.diff(document["fit"]["trace"]) >= 0).all()
    assert abs(document["fit"]["trace"][-1]) == pytest.approx(abs(measure(document)), rel=1e-9)


def test_plain_em_rises_and_needs_no_guard_in_closed_form(case):
    document = fit(case, starts=1, accelerate=False, tol=0, max_iter=25)
    trace = document["fit"]["trace"]
    assert len(trace) == 26
    assert trace[-1] >= trace[0]
    assert measure(document) == pytest.approx(case.oracle(document["parameters"], data(case.name)), rel=1e-9)
    assert document["fit"]["passes"] == 26 or not Saved.of(document, "the fit").model.plan.exact


@pytest.mark.parametrize("prior", [0, 3])
def test_gradient_matches_differences(case, prior):
    options = {"prior": prior} if "prior" in declarations(case.model) else {}
    problem, params = problem_of(fit(case, starts=1, max_iter=1, **options), data(case.name))
    layout, rng, h = problem.layout, np.random.default_rng(0), 1e-6
    origin = layout.encode(params)
    directions = rng.normal(size=(4, origin.shape[1])) * np.where(layout.rooted, np.minimum(origin, 1), 1)
    sides = [layout.decode(origin + sign * h * directions, repeat(params, 4)) for sign in (1, -1)]
    rise = problem.evaluate(sides[0]).objective - problem.evaluate(sides[1]).objective
    moves = layout.encode(sides[0]) - layout.encode(sides[1])
    slopes = moves @ problem.gradient(problem.evaluate(params))[0]
    assert rise / (2 * h) == pytest.approx(slopes / (2 * h), rel=1e-4, abs=1e-4)


def test_gradient_vanishes_at_the_fit(case):
    problem, params = problem_of(fitted(case.name), data(case.name))
    assert abs(problem.gradient(problem.evaluate(params))).max() < 1e-4 * SMALL


def test_truth_is_recovered(case):
    assert agree(fit(case, data(case.name, case.n))["parameters"], case.truth, case.tolerance)


def test_start_is_not_the_truth(case):
    """Otherwise the comparison above would prove nothing."""
    saved = Saved.of(fitted(case.name), "the fit")
    model, rows = saved.model, encoded(saved, data(case.name))[0]
    params = model.start(rows, 5, np.random.default_rng(0))
    stats = model.expect(params, model.prepare(rows))
    ordered = [model.canonical(take(params, [each]), take(stats, [each])) for each in range(5)]
    starts = [
        fields.write(model.layout, each, {**model.labels, **model.derive(each, take(stats, [0]))}) for each in ordered
    ]
    assert not all(agree(start, case.truth, case.tolerance) for start in starts)


def halves(case):
    frame, group = data(case.name), case.options.get("group")
    first = frame[group].isin(frame[group].unique()[: frame[group].nunique() // 2]) if group else frame.index < 250
    return frame[first], frame[~first]


def test_one_shard_equals_many_and_one_thread_equals_two(case):
    one, two = (fit(case, *halves(case), threads=threads) for threads in (1, 2))
    assert one["parameters"] == two["parameters"]
    assert measure(one) == pytest.approx(measure(fitted(case.name)), rel=1e-8)
    assert agree(one["parameters"], fitted(case.name)["parameters"], 2e-3)


def test_weight_two_equals_a_repeated_row(case):
    (first, second), group = halves(case), case.options.get("group")
    again = first.assign(**{group: first[group].astype(str) + " again"}) if group else first
    options = {"prior": 2} if "prior" in declarations(case.model) else {}
    repeated = fit(case, first, again, second, **options)
    weighted = fit(case, first.assign(count=2), second.assign(count=1), weight="count", **options)
    assert measure(weighted) == pytest.approx(measure(repeated), rel=1e-6)
    assert weighted["fit"]["bic"] == pytest.approx(repeated["fit"]["bic"], rel=1e-6)
    assert agree(weighted["parameters"], repeated["parameters"], 2e-3)


def test_units_and_spelling_change_nothing(case):
    frame, unit = data(case.name).copy(), 1e-7
    for name in case.shifted:
        frame[name] += 1.7e9
    for name in case.scaled:
        frame[name] *= unit
    for name in case.renamed:
        spellings = {old: f"[/{-rank}]" for rank, old in enumerate(sorted(frame[name].dropna().unique(), reverse=True))}
        frame[name] = frame[name].map(spellings)
    jacobian = frame[list(case.scaled)].notna().sum().sum() * np.log(unit)
    assert measure(fit(case, frame)) + jacobian == pytest.approx(measure(fitted(case.name)), abs=1e-3)


def test_saved_fit_scores_its_own_data(case, tmp_path):
    document = fitted(case.name)
    (tmp_path / "fit.json").write_bytes(dumps(document))
    score = emcli.load(tmp_path / "fit.json").score(data(case.name))
    assert measure({"fit": score}) == pytest.approx(measure(document), rel=1e-12)
    assert score["n"] == document["data"]["n"]


def test_its_spec_repeats_the_fit(case):
    document = fitted(case.name)
    again = fit_sources([data(case.name)], replace(resolve(case.model, document["spec"], {}), threads=1), Monitor())
    assert again["parameters"] == document["parameters"]
