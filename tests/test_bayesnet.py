import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import emcli
from emcli.errors import InputError
from emcli.models.bayesnet.junction import Evidence, elimination_order
from emcli.models.bayesnet.network import Network
from tests.battery.networks import LAWN, TRAITS, agreement, log_likelihood, node, simulate, structure
from tests.conftest import CONFIGS, SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CANDY, CANDY_SPEC = SAMPLES / "candy.csv", CONFIGS / "candy.yaml"
TEXTBOOK = {"accelerate": False, "tol": 0}


def fit(frame, nodes, **options):
    return emcli.fit("bayesnet", frame, network=structure(nodes), **options)


def at(frame, nodes, **options):
    """The fit that has exactly these tables."""
    hidden = {name: each["states"] for name, each in nodes.items() if name not in frame}
    return fit(frame, nodes, hidden=hidden, init={"nodes": nodes}, max_iter=0, **options)


def tables(result):
    return {name: np.array(each["table"]) for name, each in result.to_dict()["parameters"]["nodes"].items()}


def measure(result):
    return result.to_dict()["fit"]["log_likelihood"]


def lawn(n, gaps=0.0):
    return simulate(LAWN, np.random.default_rng(0), n, gaps=gaps)


def random_nodes(rng, count):
    nodes = {}
    for name in map(str, range(count)):
        parents = [str(parent) for parent in rng.permutation(len(nodes))[: rng.integers(4)]]
        states = list("xyz"[: rng.choice([1, 2, 2, 3])])
        table = rng.dirichlet(np.ones(len(states)), [len(nodes[parent]["states"]) for parent in parents])
        table *= (table > 0.1) | (rng.random() < 0.7)
        nodes[name] = node(states, parents, table / table.sum(-1, keepdims=True))
    return nodes


@given(st.integers(0, 10**6), st.integers(1, 8), st.sampled_from([0, 0.3, 0.6, 1]))
def test_counts_and_posteriors_equal_enumeration(seed, count, gaps):
    rng = np.random.default_rng(seed)
    nodes = random_nodes(rng, count)
    frame, weights = simulate(nodes, rng, 25, gaps=gaps), rng.random(25)
    nodes = {str(name): nodes[name] for name in rng.permutation(list(nodes))}
    network = Network(structure(nodes), {name: each["states"] for name, each in nodes.items()})
    cells = [[-1 if pd.isna(cell) else "xyz".index(cell) for cell in frame[name]] for name in nodes]
    evidence = Evidence.of(network, np.array(cells).T, weights)
    flat = np.concatenate([each["table"].ravel() for each in nodes.values()])
    values, counts = evidence.expect(np.stack([np.full_like(flat, 0.5), flat]))
    _, marginals = evidence.marginals(flat[None])

    codes, joint = agreement(nodes, frame)
    posteriors = joint * (weights / joint.sum(1))[:, None]
    assert values[1] == pytest.approx(np.log(joint.sum(1)), abs=1e-12)
    for number, (name, each) in enumerate(nodes.items()):
        expected = np.zeros_like(each["table"])
        np.add.at(expected, tuple(codes[member] for member in (*each["parents"], name)), posteriors.sum(0))
        assert network.table(counts[1], number) == pytest.approx(expected, abs=1e-12)
        assert np.allclose(marginals[number].T, posteriors @ np.eye(len(each["states"]))[codes[name]], 0, 1e-12)


def test_elimination_takes_the_leaves_of_a_star_first():
    families = ((0,), *((0, leaf) for leaf in range(1, 30)))
    assert elimination_order(families, (2,) * 30, frozenset(range(30))).index(0) >= 28


@pytest.mark.parametrize(("iterations", "value"), [(0, -2044.2604), (1, -2021.0262), (10, -1982.0178)])
def test_candy_follows_the_textbook(iterations, value):
    result = emcli.fit("bayesnet", CANDY, spec=CANDY_SPEC, max_iter=iterations, **TEXTBOOK)
    assert measure(result) == pytest.approx(value, abs=1e-4)
    if iterations == 1:
        firsts = np.concatenate([np.ravel(table[..., 0]) for table in tables(result).values()])
        assert firsts == pytest.approx([0.6124, 0.6684, 0.3887, 0.6483, 0.3817, 0.6558, 0.3827], abs=1e-4)


def test_candy_from_the_command_line(run, tmp_path):
    run("fit", "bayesnet", CANDY, "--spec", CANDY_SPEC, "--trace", "trace.jsonl", "-o", "fit.json")
    assert run("score", "fit.json", CANDY).json == {"log_likelihood": pytest.approx(-1979.3601, abs=1e-4), "n": 1000}
    first = json.loads((tmp_path / "trace.jsonl").read_text().splitlines()[0])
    assert first["expected_counts"]["Bag"] == pytest.approx([612.43, 387.57], abs=0.01)
    predicted = pd.read_csv(io.StringIO(run("predict", "fit.json", CANDY).stdout))
    assert list(predicted) == ["label", "p_0", "p_1"]
    assert list(predicted.label.iloc[[0, -1]]) == [0, 1]


@pytest.mark.parametrize("n", [300, 30_000])
def test_complete_data_gives_the_counts_in_one_step(n):
    frame = lawn(n)
    result = fit(frame, LAWN)
    counted = pd.crosstab([frame.rain, frame.hose], frame.wet, normalize="index").to_numpy().reshape(2, 2, 2)
    assert tables(result)["wet"] == pytest.approx(counted, abs=1e-14)
    figures = result.to_dict()["fit"]
    assert (figures["status"], figures["iterations"], figures["starts"]["run"]) == ("converged", 1, 1)


@pytest.mark.parametrize("prior", [0, 1])
def test_naive_bayes_equals_latent_classes(prior):
    frame = pd.read_csv(SAMPLES / "gss82.csv")
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    classes = emcli.fit("lca", frame, k=2, prior=prior).to_dict()
    network = {"class": []} | {name: ["class"] for name in frame}
    result = emcli.fit("bayesnet", frame, network=network, hidden={"class": 2}, prior=prior)
    for key in ("log_likelihood", "n_parameters", "bic", "relative_entropy"):
        assert result.to_dict()["fit"][key] == pytest.approx(classes["fit"][key], abs=2e-3)
    for name in frame:
        expected = np.array(classes["parameters"]["columns"][name]["probabilities"])
        assert tables(result)[name] == pytest.approx(expected, abs=1e-3)


def test_a_state_that_underflows_on_the_way_comes_back():
    """200 children make one state 1e-600 times as likely as the other, and 201 more reverse that."""
    sign = node(["no", "yes"], ["cause"], [[0.999, 0.001], [0.001, 0.999]])
    nodes = {"cause": node(["0", "1"], [], [0.5, 0.5])} | {f"sign{number}": sign for number in range(401)}
    frame = pd.DataFrame({f"sign{number}": ["no" if number < 200 else "yes"] for number in range(401)})
    result = at(frame, nodes)
    joint = np.log(0.5) + np.log([[0.999, 0.001], [0.001, 0.999]]) @ [200, 201]
    assert measure(result) == pytest.approx(logsumexp(joint))
    assert result.predict(frame).p_1[0] == pytest.approx(0.999)


def test_a_long_hidden_chain_equals_an_hmm():
    transitions, emissions = [[0.9, 0.1], [0.2, 0.8]], [[0.99, 0.01], [0.02, 0.98]]
    symbols = np.random.default_rng(0).integers(2, size=850)
    nodes, forward, value = {}, np.array([0.5, 0.5]), 0.0
    for step, symbol in enumerate(symbols):
        nodes[f"h{step}"] = node(["0", "1"], *(([f"h{step - 1}"], transitions) if step else ([], [0.5, 0.5])))
        nodes[f"x{step}"] = node(["a", "b"], [f"h{step}"], emissions)
        forward = forward * np.array(emissions)[:, symbol]
        forward, value = forward / forward.sum() @ transitions, value + np.log(forward.sum())
    frame = pd.DataFrame({f"x{step}": ["ab"[symbol]] for step, symbol in enumerate(symbols)})
    assert value < -745
    assert measure(at(frame, nodes)) == pytest.approx(value)


def test_what_a_sample_lacks_still_gets_its_share():
    frame = lawn(60_000, gaps=0.1)
    frame.loc[[7], ["sky", "hose", "rain"]] = "storm", "no", "yes"
    result = fit(frame, LAWN)
    assert result.to_dict()["fit"]["starts"]["failed"] == 0
    assert measure(result) == pytest.approx(measure(fit(frame, LAWN, init={"nodes": {"wet": LAWN["wet"]}})), abs=0.01)


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_parents_that_never_occur_get_an_even_row_and_a_warning(gaps):
    frame = lawn(400, gaps).fillna({"rain": "no", "hose": "no"}).query("rain == 'no' or hose == 'no'")
    result = fit(frame, LAWN)
    assert tables(result)["wet"][1, 1] == pytest.approx([0.5, 0.5])
    assert "wet given rain = yes and hose = yes" in result.to_dict()["warnings"][0]


def test_fixed_tables_and_typed_zeros_stay():
    frame = lawn(500, gaps=0.3).query("not (wet == 'yes' and rain == 'no' and hose == 'no')")
    init = {"sky": {"table": [0.2, 0.3, 0.5]}, "wet": {"table": [[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0.5, 0.5]]]}}
    result = fit(frame, LAWN, init={"nodes": init}, fixed=["sky"], starts=4)
    assert list(tables(result)["sky"]) == [0.2, 0.3, 0.5]
    assert list(tables(result)["wet"][0, 0]) == [1, 0]
    assert result.to_dict()["fit"]["n_parameters"] == 3 + 3 + 3
    assert measure(result) == pytest.approx(log_likelihood(result.to_dict()["parameters"], frame))


def test_predict_and_impute_equal_enumeration():
    frame = simulate(TRAITS, np.random.default_rng(0), 40, hidden=("first", "second"), gaps=0.3)
    frame["a"] = frame["a"].fillna("no")
    result, (codes, joint) = at(frame, TRAITS), agreement(TRAITS, frame)
    predicted, filled = result.predict(frame), result.impute(frame)
    chances = {name: joint @ codes[name] / joint.sum(1) for name in TRAITS}
    assert list(predicted)[:4] == ["label_first", "p_first_0", "p_first_1", "label_second"]
    assert "label_a" not in predicted
    assert predicted.p_second_1.to_numpy() == pytest.approx(chances["second"])
    assert predicted.p_e_yes.to_numpy() == pytest.approx(chances["e"])
    assert list(filled.e) == list(predicted.label_e) == list(np.where(chances["e"] > 0.5, "yes", "no"))


def test_samples_follow_the_tables():
    backwards = dict(reversed(LAWN.items()))
    drawn = at(lawn(50), backwards).sample(40_000)
    for name, table in tables(fit(drawn, LAWN)).items():
        assert table == pytest.approx(np.array(LAWN[name]["table"]), abs=0.02)


def test_other_columns_and_barren_nodes_are_named():
    frame = lawn(100).assign(day=range(100), mood="fine")
    network = structure(LAWN) | {"mood": ["wet"]}
    warnings = " ".join(emcli.fit("bayesnet", frame, network=network, hidden={"mood": 2}).to_dict()["warnings"])
    for words in ("network are left out: day", "calls hidden are left out: mood", "the tables of mood"):
        assert words in warnings


def grid(side):
    return {
        f"n{r}_{c}": [f"n{r - 1}_{c}"] * (r > 0) + [f"n{r}_{c - 1}"] * (c > 0) for r in range(side) for c in range(side)
    }


def test_a_dense_graph_is_refused_only_where_it_is_unknown():
    network, rng = grid(22), np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["a", "b", None], (30, len(network)), p=[0.45, 0.45, 0.1]), columns=list(network))
    assert np.isfinite(measure(emcli.fit("bayesnet", frame, network=network, starts=1, max_iter=2)))
    frame.iloc[4, 1:] = None
    frame.iloc[4, 0] = "a"
    with pytest.raises(InputError, match=r"row 5: .* would not fit in memory"):
        emcli.fit("bayesnet", frame, network=network)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a network"),
        ({"network": {"sky": ["wet"], "rain": ["sky"], "wet": ["rain"]}}, "cycle: sky -> rain -> wet -> sky"),
        ({"network": {"sky": ["sky"]}}, "cycle: sky -> sky"),
        ({"network": {"sky": [], "rain": ["skye"]}}, "'skye' is a parent of 'rain', but is not a node"),
        ({"network": {"sky": [], "rian": ["sky"]}}, "'rian' is not a column.*Did you mean 'rain'"),
        ({"network": {"sky": []}, "hidden": {"season": 2}}, "hidden names 'season', which is not a node"),
        ({"network": {"sky": []}, "hidden": {"sky": 2}}, "no column for any node"),
        ({"network": {"sky": []}, "categories": {"sky": ["clear", "dull"]}}, "'sky': 'grey' is not one of"),
        ({"network": {"depth": []}}, "'depth' has too many values"),
        ({"network": {"depth": []}, "weight": "depth"}, "both a node"),
        ({"network": {"blank": [], "sky": []}}, "'blank' is empty"),
        ({"network": {"a": [], "b": [], "sky": ["a", "b"]}, "hidden": {"a": 9000, "b": 9000}}, "'sky'.*too large"),
        ({"network": {"sky": []}, "init": {"nodes": {"sky": {"table": [0.5, 0.5, 0]}}}}, r"row \d+: .*impossible"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        emcli.fit("bayesnet", lawn(60).assign(depth=range(1, 61), blank=np.nan), **options)


def test_yes_no_and_true_are_labels(run, tmp_path):
    (tmp_path / "data.csv").write_text("no,On\nyes,TRUE\nno,FALSE\nyes,FALSE\nyes,TRUE\n")
    (tmp_path / "spec.yaml").write_text("network: {no: , on: [no]}\ncategories: {no: [yes, no], on: [TRUE, FALSE]}\n")
    nodes = run("fit", "bayesnet", "data.csv", "--spec", "spec.yaml").json["parameters"]["nodes"]
    assert nodes["no"] == node(["yes", "no"], [], [0.75, 0.25])
    assert nodes["on"] == node(["TRUE", "FALSE"], ["no"], [pytest.approx([2 / 3, 1 / 3]), [0, 1]])


@pytest.mark.parametrize("seed", range(3))
def test_a_row_whose_node_is_always_missing_is_even_and_reported(seed):
    rows = [("a", "x", "u")] * 3 + [("a", "y", "v")] * 3 + [("b", None, None)] * 4 + [("c", "x", "u"), ("c", None, "v")]
    network = {"A": [], "B": ["A"], "C": ["B"]}
    result = emcli.fit("bayesnet", pd.DataFrame(rows, columns=list(network)), network=network, seed=seed)
    assert tables(result)["B"] == pytest.approx(np.full((3, 2), 0.5), abs=1e-3)
    (warning,) = result.warnings
    assert "1 row of the tables" in warning
    assert "only where the node is missing: B given A = b." in warning
    assert "cautions" not in result.statistics


def test_plenty_of_whole_rows_need_no_long_search():
    rows = lawn(2000, gaps=0.2)
    quick, long = fit(rows, LAWN), fit(rows, LAWN, starts=50)
    assert quick.to_dict()["fit"]["starts"]["run"] == 4
    assert measure(quick) == pytest.approx(measure(long), abs=1e-4)
