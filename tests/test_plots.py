"""Figures: that the right one is chosen, that it shows the fit, and that text stays text."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.text import Text
from scipy import stats

import emcli
from tests.saved_fits import data_path, fit_path

FAITHFUL = pd.read_csv(data_path("gmm"))


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize(
    ("model", "kind", "expected"),
    [
        ("kmeans", None, "cluster"),
        ("kmeans", "profiles", "waiting"),
        ("mixture", None, "deaths"),
        ("lca", None, "A: 2"),
        ("hmm", None, "position"),
        ("hmm", "transitions", "from state"),
        ("regression", None, "premium"),
        ("dfactor", None, "loading"),
        ("bayesnet", None, "Bag\n(hidden)"),
        ("lda", None, "violin"),
        ("plsa", "trace", "iteration"),
        ("gmm", "criteria", "BIC"),
    ],
)
def test_each_model_has_its_figure(tmp_path, model, kind, expected):
    assert expected in texts(emcli.plot(emcli.load(fit_path(model)), data_path(model), tmp_path / "f.svg", kind=kind))
    assert "</svg>" in (tmp_path / "f.svg").read_text()


def test_topic_models_are_compared_by_perplexity():
    fit = emcli.fit("lda", data_path("lda"), k="1..2")
    assert (
        emcli.plot(fit, kind="criteria").axes[0].lines[0].get_ydata().tolist() == fit.selection["perplexity"].tolist()
    )


def test_the_curves_are_the_weighted_marginal_densities():
    fit = emcli.load(fit_path("gmm"))
    (ax,), p = emcli.plot(fit, FAITHFUL, columns="waiting").axes, fit.parameters
    for line, weight, mean, covariance in zip(ax.lines, p["weights"], p["means"], p["covariances"], strict=False):
        x, y = line.get_data()
        np.testing.assert_allclose(y, weight * stats.norm(mean[1], covariance[1][1] ** 0.5).pdf(x))
    assert sum(bar.get_width() * bar.get_height() for bar in ax.patches) == pytest.approx(1)


def test_an_ellipse_holds_95_percent():
    fit = emcli.load(fit_path("gmm"))
    offsets = emcli.plot(fit).axes[0].collections[0].get_paths()[0].vertices - fit.parameters["means"][0]
    distances = (offsets @ np.linalg.inv(fit.parameters["covariances"][0]) * offsets).sum(1)
    np.testing.assert_allclose(distances, stats.chi2(2).ppf(0.95))


def test_a_regression_line_has_its_slope():
    fit = emcli.load(fit_path("regression"))
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in emcli.plot(fit, columns="price").axes[0].lines]
    np.testing.assert_allclose(slopes, np.array(fit.parameters["coefficients"])[:, 1])


def test_dollars_and_underscores_stay_text(run, tmp_path):
    emcli.fit("gmm", FAITHFUL.set_axis(["$x^{2$", "<b>"], axis=1), names=["_a", r"$\b$"]).save(tmp_path / "fit.json")
    run("plot", "fit.json", "-o", "figure.svg")
    drawn = (tmp_path / "figure.svg").read_text()
    assert all(f">{text}" in drawn for text in ("$x^{2$", "&lt;b&gt;", "_a (", r"$\b$ ("))


def test_chinese_gets_a_font_that_has_it(tmp_path, recwarn):
    if not any(font_manager.get_font(path).get_char_index(ord("等")) for path in font_manager.findSystemFonts()):
        pytest.skip("no Chinese font is installed")
    figure = emcli.plot(emcli.fit("gmm", FAITHFUL.set_axis(["喷发", "等待"], axis=1), k=1))
    figure.savefig(tmp_path / "figure.png")  # Here, matplotlib itself would warn of a missing glyph.
    assert not recwarn.list


def test_a_script_without_a_font_is_reported(monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.warns(emcli.EmcliWarning, match="No installed font has 等"):
        emcli.plot(emcli.fit("gmm", FAITHFUL.set_axis(["a", "等"], axis=1), k=1))


@pytest.mark.parametrize(("name", "start"), [("figure.png", b"\x89PNG"), ("figure.PDF", b"%PDF")])
def test_the_name_decides_the_format(tmp_path, name, start):
    emcli.plot(emcli.load(fit_path("gmm")), FAITHFUL, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_figure_that_cannot_be_made_names_those_that_can(run, tmp_path):
    assert "profiles, trace" in run("plot", fit_path("lca"), "--kind", "network", "-o", "f.png", exit=2).stderr
    assert ".png, .svg or .pdf" in run("plot", fit_path("lca"), "-o", "f.jpg", exit=2).stderr
    assert not list(tmp_path.iterdir())
