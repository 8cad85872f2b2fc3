"""Small simulated inputs of the kinds on which EM tools go wrong."""

import gzip
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from emcli import InputError, fit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # The results hold the same warnings.

NOISE = np.random.default_rng(0).normal(size=(120, 2)).round(4)
CLASS = np.arange(120) % 3 == 0
TABLE = pd.DataFrame(NOISE + np.outer(CLASS, [30, 0]), columns=["x", "y"]).round(4)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
BODY = CLEAN.partition("\n")[2]


def result(model, data, **options):
    return fit(model, data, **options).to_dict()


def likelihood(model, data, **options):
    return result(model, data, **options)["fit"]["log_likelihood"]


def of_labels(*columns):
    """The log-likelihood of independent categorical columns."""
    counts = [np.array(list(Counter(column).values())) for column in columns]
    return sum(each @ np.log(each / each.sum()) for each in counts)


def of_classes(values, classes=CLASS):
    """The optimum of a Gaussian mixture whose classes do not overlap."""
    parts = [np.asarray(values).reshape(len(classes), -1)[classes == each] for each in np.unique(classes)]
    spreads = [np.linalg.slogdet(2 * np.pi * np.e * np.atleast_2d(np.cov(p.T, ddof=0)))[1] * len(p) for p in parts]
    return of_labels(classes) - sum(spreads) / 2


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(TABLE.x * 1e-8, id="tiny units"),
        pytest.param(TABLE.x + 1.7e9, id="timestamps"),
        pytest.param(TABLE * [1, 1e4], id="noise in large units"),
        pytest.param(0.01 * NOISE[:, 0] + 1e4 * CLASS, id="tight and far"),
    ],
)
def test_units_and_offsets_do_not_hide_the_optimum(values):
    assert likelihood("gmm", np.asarray(values), k=2) == pytest.approx(of_classes(values), abs=1e-3)


def test_timestamps_in_an_hmm():
    near, far = (likelihood("hmm", TABLE[["x"]] + offset, k=2, starts=5) for offset in (0, 1.7e9))
    assert far == pytest.approx(near, abs=1e-3)


@pytest.mark.parametrize(("shape", "decimals"), [((300, 1), 0), ((30, 22), 4)], ids=["rounded", "wide noise"])
def test_spikes_do_not_win_the_choice_of_k(shape, decimals):
    values = np.random.default_rng(1).normal(4, 1.2, shape).round(decimals)
    assert result("gmm", values, starts=20)["spec"]["k"] == 1


def test_an_outlier_gives_a_sound_fit_or_says_that_it_is_not():
    found = result("gmm", np.r_[NOISE[:, 0], 1e6], k=2, starts=20)
    assert found["fit"]["status"] == "degenerate" or min(found["parameters"]["weights"]) > 1.5 / 121
    assert found["fit"]["status"] == "converged" or "outliers" in found["warnings"][0]


def test_a_plateau_is_not_taken_for_the_top():
    rng = np.random.default_rng(2)
    x = rng.normal(1.3 * (rng.random(1500) < 0.25))
    found = result("gmm", x, k=2, starts=1)
    weights, means, variances = (np.ravel(found["parameters"][key]) for key in ("weights", "means", "covariances"))

    def loss(p):
        joint = special.log_softmax([p[0], 0]) + stats.norm.logpdf(x[:, None], p[1:3], np.exp(p[3:]))
        return -special.logsumexp(joint, axis=1).sum()

    polished = optimize.minimize(loss, [special.logit(weights[0]), *means, *np.log(variances) / 2])
    assert found["fit"]["log_likelihood"] == pytest.approx(-polished.fun, abs=1e-4)


def test_every_cluster_of_a_grid_is_found():
    centres = 10 * np.indices((5, 5)).reshape(2, -1).T
    noise = np.random.default_rng(3).normal(size=(25, 8, 2))
    inertia = result("kmeans", (centres[:, None] + noise).reshape(-1, 2), k=25)["fit"]["inertia"]
    assert inertia == pytest.approx(8 * noise.var(axis=1).sum())


def test_a_rate_may_be_exactly_zero():
    counts = np.random.default_rng(4).poisson(40 * CLASS)
    expected = of_labels(CLASS) + stats.poisson.logpmf(counts[CLASS], counts[CLASS].mean()).sum()
    assert likelihood("mixture", counts, k=2, family="poisson", starts=5) == pytest.approx(expected)


def test_a_state_that_underflows_can_return():
    x = np.r_[0, np.full(60, 6.0), np.zeros(200)]
    init = {"start": [1, 0], "transitions": [[0.9, 0.1], [0, 1]], "means": [[0], [6]], "covariances": [[[1]], [[1]]]}
    stays = np.arange(1, len(x) + 1)  # Each path is known by its steps in the first state.
    emitted = stats.norm.logpdf(x, 6 * (np.arange(len(x)) >= stays[:, None])).sum(axis=1)
    paths = emitted + (stays - 1) * np.log(0.9) + (stays < len(x)) * np.log(0.1)
    assert likelihood("hmm", x, k=2, family="gaussian", init=init, max_iter=0) == pytest.approx(
        special.logsumexp(paths)
    )


def test_a_product_of_many_items_does_not_underflow():
    rng, classes = np.random.default_rng(5), CLASS[:30]
    items = rng.integers(3, size=(30, 1000)) + np.outer(classes, rng.integers(3, size=1000))
    expected = of_labels(classes) + of_labels(*items[classes].T) + of_labels(*items[~classes].T)
    assert likelihood("lca", items, k=2) == pytest.approx(expected)


def test_codes_are_labels(file):
    columns = [["1", "9", "9", "9"], ["None", "Lots", "None", "None"], ["01", "1", "x", "1"]]
    found = result("lca", file("a,b,c\n" + "\n".join(map(",".join, zip(*columns, strict=True)))), k=1)["fit"]
    assert (found["log_likelihood"], found["n_parameters"]) == (pytest.approx(of_labels(*columns)), 4)


def test_a_rare_class_is_kept():
    rng = np.random.default_rng(6)
    u, rare = rng.random(300), np.arange(300) < 9
    table = pd.DataFrame({"u": u, "v": np.where(rare, 8 - u, 2 * u) + rng.normal(0, 0.1, 300)})
    found = result("regression", table, k=2, response="v", predictors="u")
    assert found["parameters"]["weights"] == pytest.approx([0.97, 0.03])


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("decimal-comma.csv", "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"), None),
        ("row-names.csv", TABLE.rename(lambda row: str(row + 1)).to_csv(quoting=2), "index"),
        ("no-header.csv", BODY, None),
        ("savetxt.txt", "# x y\n" + BODY.replace(",", " "), None),
        ("title.csv", "Survey export\n\n" + CLEAN, None),
        ("trailing-comma.csv", "x,y\n" + BODY.replace("\n", ",\n"), None),
        ("packed.csv.gz", gzip.compress(CLEAN.encode(), mtime=0), None),
        ("text-column.csv", TABLE.assign(**{"site [/s]": ["north", "south"] * 60}).to_csv(index=False), "site [/s]"),
        ("constant-column.csv", TABLE.assign(batch=7).to_csv(index=False), "batch"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_saved_table_gives_the_clean_result(file, name, content, named):
    found = result("gmm", file(content, name), k=2, starts=3)
    assert found["fit"]["log_likelihood"] == pytest.approx(of_classes(TABLE))
    assert named is None or named in found["warnings"][0]


@pytest.mark.parametrize(
    ("model", "content", "options", "words"),
    [
        pytest.param("kmeans", "x\n1\n1\n2\n2\n", {"k": 3}, "only 2 distinct", id="too few values"),
        pytest.param("gmm", TABLE.assign(z=3 * TABLE.x).to_csv(index=False), {}, "x, z are collinear", id="collinear"),
        pytest.param("hmm", "id,s\n1,a\n2,b\n3,a\n", {"group": "id"}, "no transition", id="one step"),
        pytest.param("gmm", gzip.compress(CLEAN.encode())[:-99], {}, "data.csv is .* truncated", id="cut gzip"),
        pytest.param("gmm", CLEAN + "1,ca. 3\n", {}, "line 122, column 'y': 'ca. 3'", id="dirty cell"),
        pytest.param("gmm", CLEAN + "1,2,3\n" + BODY, {}, "line 122", id="ragged row"),
        pytest.param("mixture", "visits\n3\n-2\n1\n", {"family": "poisson"}, "'visits': -2", id="negative count"),
        pytest.param("lca", "who\n" + "".join(f"p{n}\n" for n in range(99)), {"columns": "who"}, "identif", id="ids"),
    ],
)
def test_a_refusal_names_the_cause(file, model, content, options, words):
    with pytest.raises(InputError, match=words):
        fit(model, file(content), **{"k": 2} | options)


def test_a_typo_in_a_spec_gets_a_suggestion(file):
    with pytest.raises(InputError, match=r"'covariace'.*'covariance'"):
        fit("gmm", TABLE, spec=file("covariace: diag\n", "spec.yaml"))


def test_a_spec_knows_numbers_from_names(file):
    found = result("gmm", file("no,on\n" + BODY), spec=file("k: 2\ntol: 1e-8\ncolumns: [no]\n", "spec.yaml"))
    assert (found["spec"]["tol"], found["fit"]["log_likelihood"]) == (1e-8, pytest.approx(of_classes(TABLE.x)))


def test_masked_bases_count_and_n_is_missing(file):
    found = likelihood("hmm", file(">one\nACGTNNacgg\n>two\nttNA\n", "genome.fa"), k=1)
    assert found == pytest.approx(of_labels("ACGTACGGTTA"))


@pytest.mark.parametrize("separator", [" ", "\n", ", "])
def test_one_sequence_as_people_type_it(file, separator):
    words = np.random.default_rng(7).choice(["walk", "shop", "clean"], 60).tolist()
    found = result("hmm", file(separator.join(words) + "\n", "days.txt"), k=1)
    assert (found["data"]["units"], found["fit"]["log_likelihood"]) == (1, pytest.approx(of_labels(words)))
