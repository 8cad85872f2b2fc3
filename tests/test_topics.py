"""pLSA and LDA, against dense references and planted topics."""

import csv
import io
import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import emcli
from emcli.data.encode import encode
from emcli.data.readers import documents
from emcli.errors import InputError
from emcli.models.topics import dirichlet
from emcli.models.topics.corpus import Bags
from emcli.monitor import Monitor
from emcli.result.saved import Saved
from tests.battery.topics import bound, count_matrix, expected_logs
from tests.conftest import SAMPLES

both = pytest.mark.parametrize("model", ["plsa", "lda"])


def planted(k=4, n=300, length=60, size=120, alpha=0.1, seed=0):
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(size, 0.08), k)
    shares = rng.dirichlet(np.broadcast_to(alpha, k), n)
    return topics, shares, [" ".join(f"w{word}" for word in rng.choice(size, length, p=row @ topics)) for row in shares]


TOPICS, SHARES, TEXTS = planted()


def matched(truth, parameters):
    """For each true topic, its estimate's number and the total variation between the two."""
    estimate = np.zeros((len(parameters["topics"]), truth.shape[1]))
    estimate[:, [int(word[1:]) for word in parameters["vocabulary"]]] = parameters["topics"]
    distances = abs(truth[:, None] - estimate).sum(2) / 2
    rows, order = optimize.linear_sum_assignment(distances)
    return order, distances[rows, order]


def measure(figures):
    return figures.get("log_likelihood") or figures["bound"]


def fresh_start(model, texts, **options):
    """A model, random parameters, its shard, and the same counts as a dense matrix."""
    saved = Saved.of(emcli.fit(model, texts, k=3, starts=1, max_iter=0, **options).to_dict(), "the fit")
    rows = encode(saved.schema, next(documents.read_documents(texts, saved.options, Monitor())))
    counts = count_matrix(texts, saved.model.vocabulary)
    params = saved.params | {"topics": np.random.default_rng(0).dirichlet(np.ones(counts.shape[1]), (1, 3))}
    return saved.model, params, saved.model.prepare(rows), counts


def passes(model, params, shard):
    for _ in range(15):
        stats = model.expect(params, shard)
        yield params, float(stats["value"][0] + model.prior(params).get("value", [0])[0])
        params = model.maximize(params, stats, {})


# Large counts take the kernel's other path, and a word in over 64 documents takes several of its runs.
UNEVEN = [*TEXTS[:150], "w1 " * 500 + "w2 " * 32, "w3"]


@pytest.mark.parametrize(("model", "alpha", "eta"), [("plsa", 0, 0), ("lda", 0.3, 0.05)])
def test_each_pass_of_plain_and_smoothed_em_equals_a_dense_one(model, alpha, eta):
    ours, params, shard, counts = fresh_start(model, UNEVEN, **({"alpha": alpha, "eta": eta} if alpha else {}))
    shares, topics, last = np.full((len(counts), 3), 1 / 3), params["topics"][0], -np.inf
    for now, objective in passes(ours.smoothed if alpha else ours, params, shard):
        chances = shares @ topics
        prior = special.xlogy(alpha, shares).sum() + special.xlogy(eta, topics).sum()
        assert objective == pytest.approx(special.xlogy(counts, chances).sum() + prior, rel=1e-11)
        assert now["topics"][0] == pytest.approx(topics, abs=1e-11)
        assert objective > last
        ratios, last = np.divide(counts, chances, out=np.zeros_like(counts), where=counts > 0), objective
        shares, topics = alpha + shares * (ratios @ topics.T), eta + topics * (shares.T @ ratios)
        shares, topics = shares / shares.sum(1, keepdims=True), topics / topics.sum(1, keepdims=True)


@pytest.mark.parametrize("learn_alpha", [False, True])
def test_each_pass_of_variational_em_equals_a_dense_one(learn_alpha):
    model, params, shard, counts = fresh_start("lda", UNEVEN, alpha=0.3, eta=0.02, learn_alpha=learn_alpha)
    by_document, by_topic = np.ones((len(counts), 3)), params["topics"][0] * params["concentrations"].T
    last = -np.inf
    for now, objective in passes(model, params, shard):
        alpha = now["alpha"][0] if learn_alpha else 0.3
        assert objective == pytest.approx(bound(counts, by_document, by_topic, alpha, 0.02), rel=1e-10)
        assert objective > last
        shares, topics, last = np.exp(expected_logs(by_document)), np.exp(expected_logs(by_topic)), objective
        ratios = counts / (shares @ topics)
        by_document, by_topic = alpha + shares * (ratios @ topics.T), 0.02 + topics * (shares.T @ ratios)


@given(st.floats(-7, 9))
def test_gamma_functions_equal_scipys(exponent):
    x = np.array([10.0**exponent])
    log_gamma, digamma = dirichlet.gammas(x)
    assert log_gamma == pytest.approx(special.gammaln(x), rel=1e-12, abs=1e-12)
    assert digamma == pytest.approx(special.digamma(x), rel=1e-12, abs=1e-12)


@both
def test_planted_topics_and_shares_are_recovered(model):
    fit = emcli.fit(model, TEXTS, k=4)
    result = fit.to_dict()
    order, distances = matched(TOPICS, result["parameters"])
    assert distances.max() < 0.08
    assert abs(fit.predict(TEXTS)[[f"p_{z}" for z in order]].to_numpy() - SHARES).mean() < 0.03
    assert result["parameters"]["weights"] == sorted(result["parameters"]["weights"], reverse=True)
    assert np.array(result["parameters"]["weights"])[order] == pytest.approx(SHARES.mean(0), abs=0.02)
    assert result["fit"]["status"] == "converged"
    assert result["fit"]["trace"][-1] == pytest.approx(measure(result["fit"]), rel=1e-12)
    assert measure(fit.score(TEXTS)) == pytest.approx(measure(result["fit"]), rel=1e-3)


def test_a_single_start_finds_many_topics():
    topics, _, texts = planted(k=16, n=900, size=600)
    for seed in range(3):
        assert (
            matched(topics, emcli.fit("lda", texts, k=16, starts=1, seed=seed).to_dict()["parameters"])[1].max() < 0.2
        )


@pytest.mark.parametrize(("model", "skew"), [("plsa", 0), ("lda", 0), ("lda", 0.7)])
def test_no_topic_is_missed_in_short_documents(model, skew):
    """Even or uneven in size. A missed topic is about 0.9 from its match, and two in one are 0.5 from theirs."""
    sizes = np.arange(1.0, 31) ** -skew
    topics, _, texts = planted(k=30, n=4000, length=25, size=500, alpha=3 * sizes / sizes.sum())
    assert matched(topics, emcli.fit(model, texts, k=30, starts=1).to_dict()["parameters"])[1].max() < 0.45


@both
def test_blank_documents_change_nothing(model):
    fits = [emcli.fit(model, texts, k=4, starts=1, max_iter=3) for texts in (TEXTS, ["", *TEXTS, "", ""])]
    assert fits[0].statistics["trace"] == fits[1].statistics["trace"]


@both
def test_held_out_perplexity_picks_the_planted_k(model):
    result = emcli.fit(model, TEXTS, k="2..6", starts=2).to_dict()
    perplexities = {entry["k"]: entry["perplexity"] for entry in result["selection"]}
    assert result["spec"]["k"] == min(perplexities, key=perplexities.get) == 4
    assert result["fit"]["held_out_perplexity"] == perplexities[4]
    assert result["parameters"] == emcli.fit(model, TEXTS, spec=result["spec"]).to_dict()["parameters"]


def test_alpha_is_learnt():
    alpha = np.array([0.6, 0.3, 0.15])
    topics, _, texts = planted(k=3, n=800, length=100, alpha=alpha)
    parameters = emcli.fit("lda", texts, k=3, learn_alpha=True, starts=1).to_dict()["parameters"]
    assert np.array(parameters["alpha"])[matched(topics, parameters)[0]] == pytest.approx(alpha, rel=0.2)


@pytest.mark.parametrize("name", ["notes.txt", "apples_zh.txt"])
def test_alpha_converges_where_documents_have_one_topic_each(name):
    fit = emcli.fit("lda", SAMPLES / name, k=2, learn_alpha=True)
    assert fit.status == "converged"
    assert min(fit.parameters["alpha"]) == 0.001
    assert (np.diff(fit.statistics["trace"]) >= 0).all()


def test_one_topic_is_the_closed_form():
    plsa, lda = (emcli.fit(model, TEXTS, k=1).to_dict() for model in ("plsa", "lda"))
    counts = count_matrix(TEXTS, plsa["parameters"]["vocabulary"]).sum(0)
    assert plsa["fit"]["log_likelihood"] == pytest.approx(counts @ np.log(counts / counts.sum()))
    evidence = [
        special.gammaln(each).sum() - special.gammaln(each.sum()) for each in (counts + 0.01, counts * 0 + 0.01)
    ]
    assert lda["fit"]["bound"] == pytest.approx(evidence[0] - evidence[1])


@both
def test_shards_and_threads_change_nothing(model, monkeypatch):
    options = {"k": 4, "starts": 2, "tol": 0, "max_iter": 10}
    whole = emcli.fit(model, TEXTS, **options).to_dict()
    monkeypatch.setattr(documents, "BATCH_BYTES", 9000)
    one, two = (emcli.fit(model, TEXTS, threads=threads, **options).to_dict() for threads in (1, 2))
    assert one["parameters"] == two["parameters"]
    assert one["fit"]["trace"] == pytest.approx(whole["fit"]["trace"], rel=1e-9)
    assert one["fit"]["coherence"] == pytest.approx(whole["fit"]["coherence"])
    assert len(one["fit"]["trace"]) == 11


def test_coherence_is_the_mean_npmi_of_the_top_words():
    result, bags = emcli.fit("lda", TEXTS, k=4, starts=1).to_dict(), [set(text.split()) for text in TEXTS]

    def npmi(a, b):
        p_a, p_b, p_ab = (np.mean([words <= bag for bag in bags]) for words in ({a}, {b}, {a, b}))
        return np.log(p_ab / (p_a * p_b)) / -np.log(p_ab) if p_ab else -1

    expected = [np.mean([npmi(*pair) for pair in combinations(top, 2)]) for top in result["parameters"]["top_words"]]
    assert result["fit"]["coherence"] == pytest.approx(expected)


@both
def test_perplexity_is_by_completion(model):
    """It is a little above what the true shares would give, and documents do not affect each other."""
    fit, (_, shares, texts) = emcli.fit(model, TEXTS, k=4, starts=1), planted(n=600)
    chances = [
        (row @ TOPICS)[[int(word[1:]) for word in text.split()]] for row, text in zip(shares, texts, strict=True)
    ]
    ideal = np.exp(-np.log(chances[300:]).mean())
    assert ideal < fit.score(texts[300:])["perplexity"] < 1.1 * ideal
    assert fit.score(texts[300:305] * 3)["perplexity"] == pytest.approx(fit.score(texts[300:305])["perplexity"])
    assert fit.score(["nothing known"])["perplexity"] is None


def test_halves_are_fair_coins():
    counts = np.tile(np.array([1, 2, 200], np.uint32), 4000)
    bags = Bags(np.arange(0, 12_001, 3), np.arange(12_000, dtype=np.int32), counts)
    first, second = (np.bincount(half.words, half.counts, 12_000) for half in bags.halves())
    assert (first + second == counts).all()
    assert np.bincount(first[1::3].astype(int)) / 4000 == pytest.approx([0.25, 0.5, 0.25], abs=0.03)
    assert first[2::3].mean() == pytest.approx(100, abs=1)


@both
def test_an_earlier_fit_is_continued_with_its_vocabulary(model, tmp_path):
    earlier = emcli.fit(model, TEXTS, k=4, starts=1)
    earlier.save(tmp_path / "fit.json")
    again = emcli.fit(model, [*TEXTS, "novel novel novel"], init=str(tmp_path / "fit.json")).to_dict()
    assert again["parameters"]["vocabulary"] == earlier.to_dict()["parameters"]["vocabulary"]
    assert again["fit"]["trace"][0] == pytest.approx(measure(earlier.to_dict()["fit"]), rel=1e-3)


def test_typed_topics_give_the_order_and_keep_their_zeros():
    init = {"vocabulary": ["tea", "cup", "oak"], "topics": [[0, 0.5, 0.5], [0.5, 0.5, 0]]}
    result = emcli.fit("plsa", ["tea tea tea cup", "oak"], spec={"init": init, "names": ["wood", "drink"]})
    assert np.array(result.to_dict()["parameters"]["topics"]) == pytest.approx(
        np.array([[0, 0, 1], [0.75, 0.25, 0]]), abs=0.01
    )
    assert list(result.predict(["oak", "tea"])["label"]) == ["wood", "drink"]
    with pytest.raises(InputError, match="above 0"):
        emcli.fit("lda", ["tea cup", "oak"], spec={"init": init})


@both
def test_the_two_apples_part_ways(model):
    fit = emcli.fit(model, SAMPLES / "apples_zh.txt", k=2)
    top = fit.to_dict()["parameters"]["top_words"]
    fruit, phone = fit.predict(["苹果又甜又新鲜", "苹果发布了新手机"])["label"]
    assert {"苹果", "水果"} <= set(top[fruit]) - {"手机"} and {"苹果", "手机"} <= set(top[phone])
    assert list(fit.predict(SAMPLES / "apples_zh.txt")["label"]) == [fruit, phone] * 12
    assert fruit != phone


def test_from_text_to_topics_and_back(run, tmp_path):
    lines = (SAMPLES / "notes.txt").read_text().splitlines()
    (tmp_path / "notes.txt").write_text("\n".join([lines[0], "", "of the", *lines[1:]]))
    fitted = run("fit", "lda", "notes.txt", "-k", 4, "-o", "fit.json", "--trace", "trace.jsonl")
    text = (tmp_path / "fit.json").read_text()
    result = json.loads(text)
    assert "by --stop-words" in fitted.stderr and "telescope" in fitted.stderr and "coherence" in fitted.stderr
    assert result["data"]["empty_documents"] == 2 and "2 empty documents" in result["warnings"][0]
    assert result["data"]["columns"]["word"]["categories"] == "vocabulary"
    traced = [json.loads(line)["bound"] for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    assert traced == result["fit"]["trace"]

    header, *rows = csv.reader(io.StringIO(run("predict", "fit.json", "notes.txt").stdout))
    assert header == ["label", "p_0", "p_1", "p_2", "p_3"] and len(rows) == len(lines) + 2
    assert rows[1][1:] == rows[2][1:] == ["0.25"] * 4
    labels = [row[0] for row in [rows[0], *rows[3:42]]]
    assert labels == labels[:4] * 10 and len(set(labels)) == 4

    sample = run("sample", "fit.json", "-n", 50).stdout
    score = run("score", "fit.json", "-", input=sample).json
    assert (score["documents"], score["unknown_words"]) == (50, 0)
    assert score["perplexity"] < len(result["parameters"]["vocabulary"]) / 2


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("tea cup\noak\n", ["-k", 4], "only 3 words"),
        ("the of\nand 12\n", ["-k", 2], "vocabulary is empty after removing 4 words (4 distinct) by --stop-words"),
        ("\n... !\n", ["-k", 2], "no words"),
        ("tea cup\n", ["-k", "1..2"], "too little data"),
        ("tea cup\n", ["-k", 2, "--eta", "1e-300"], "--eta"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(run, text, flags, cause):
    assert cause in " ".join(run("fit", "lda", "-", *flags, input=text, exit=2).stderr.split())


@both
def test_a_group_without_words_fails_alone(run, tmp_path, model):
    (tmp_path / "t.csv").write_text("site,body\na,cat dog\nb,the of\na,dog fish\nb,\n")
    first, second = map(
        json.loads, run("fit", model, "t.csv", "--text", "body", "--by", "site", "-k", 1, exit=3).stdout.splitlines()
    )
    assert first["data"]["words"] == 4
    assert "lost all their words" in second["error"]


def test_plain_documents_have_no_columns_to_group_by_or_keep():
    with pytest.raises(InputError, match="--text"):
        emcli.fit("plsa", TEXTS, k=1, by="word")
    with pytest.raises(InputError, match="no column to keep"):
        emcli.fit("plsa", TEXTS, k=1).predict(TEXTS, keep="id")


def test_new_documents_without_a_known_word_are_counted():
    with pytest.warns(emcli.EmcliWarning, match="no word of 2 documents"):
        shares = emcli.fit("plsa", TEXTS, k=2, starts=1).predict([TEXTS[0], "zebra yak", ""])
    assert shares["p_0"].tolist()[1:] == [0.5, 0.5]
