"""The Python interface."""

import copy
import re

import numpy as np
import pandas as pd
import pytest

import emcli
from tests.conftest import ROOT
from tests.saved_fits import data_path, fit_path

FAITHFUL = pd.read_csv(data_path("gmm"))


def test_a_frame_an_array_and_the_command_give_one_fit(run, tmp_path):
    result = run("fit", "gmm", data_path("gmm"), "-k", 2).json
    fit = emcli.fit("gmm", FAITHFUL, k=2)
    assert fit.parameters == result["parameters"] == emcli.fit("gmm", FAITHFUL.to_numpy(), k=2).parameters
    assert (fit.model, fit.k, fit.n, fit.columns, fit.status) == ("gmm", 2, 80, list(FAITHFUL), "converged")
    assert f"log_likelihood={result['fit']['log_likelihood']:.3f}" in repr(fit)
    fit.save(tmp_path / "fit.json")
    assert emcli.load(tmp_path / "fit.json").to_dict() == fit.to_dict() == copy.deepcopy(fit).to_dict()


def test_a_fit_cannot_be_changed_from_outside():
    fit = emcli.load(fit_path("gmm"))
    fit.parameters["weights"].clear()
    fit.to_dict()["fit"].clear()
    with pytest.raises(AttributeError):
        fit.k = 3
    assert fit.to_dict() == emcli.load(fit_path("gmm")).to_dict()
    assert fit.selection["k"].tolist() == [1, 2]


def test_the_index_and_the_kept_columns_are_the_frames_own():
    data = FAITHFUL.assign(day=pd.date_range("2020-01-01", periods=80)).set_axis([f"r{n // 2}" for n in range(80)])
    found = emcli.load(fit_path("gmm")).predict(data, keep=["day"])
    assert found["day"].equals(data["day"]) and found.index.equals(data.index)
    assert found["label"].dtype == np.int64


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(emcli.EmcliWarning, match="'site' is left out") as caught:
        fit = emcli.fit("gmm", FAITHFUL.assign(site="north"), k=1)
    assert [(each.filename, str(each.message)) for each in caught] == [(__file__, *fit.warnings)]


def test_a_mistyped_keyword_gets_a_suggestion():
    with pytest.raises(emcli.InputError, match="Did you mean 'delimiter'"):
        emcli.load(fit_path("gmm")).predict(FAITHFUL, delimeter=";")


def test_fits_by_group_are_a_mapping_that_can_be_saved_and_applied(tmp_path):
    data = FAITHFUL.assign(year=np.arange(80) % 2 + 2000)
    emcli.fit("gmm", data, k=1, by="year", threads=1).save(tmp_path / "fits.jsonl")
    fits = emcli.load(tmp_path / "fits.jsonl")
    assert list(fits) == ["2000", "2001"] and 1999 not in fits
    np.testing.assert_allclose(fits[2001].parameters["means"][0], FAITHFUL[1::2].mean())
    assert fits.predict(data)["year"].equals(data["year"])
    assert fits.score(data)["2000"] == fits[2000].score(FAITHFUL[::2])
    data.loc[1, ["eruptions", "waiting"]] = np.nan
    assert fits.impute(data)["waiting"][1] == pytest.approx(FAITHFUL["waiting"][1::2].mean())


def test_the_examples_of_the_manual_run(tmp_path, monkeypatch):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["fit"].log_likelihood == pytest.approx(-1130.264, abs=1e-3)


def test_predicted_categories_that_are_numbers_compare_with_the_data():
    data = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1], "y": [1, 1, 2, 2, 3, 3], "code": ["01", "01", "1", "1", "02", "02"]})
    ordinal = emcli.fit("regression", data, k=1, response="y", predictors="x", family="ordinal", prior=1)
    assert ordinal.predict(data)["prediction"].tolist() == [1, 1, 1, 3, 3, 3]
    nodes = emcli.fit("bayesnet", data, network={"x": [], "y": [], "code": []}).predict(data)
    assert nodes["label_y"].tolist() == data["y"].tolist()
    assert nodes["label_code"].tolist() == data["code"].tolist()


def test_only_the_predictors_that_lack_a_value_are_named():
    data = pd.read_csv(data_path("regression"))
    data.loc[0, "price"] = np.nan
    with pytest.warns(emcli.EmcliWarning, match=r"1 row cannot be used, for lack of a value in price\.$"):
        emcli.load(fit_path("regression")).predict(data)
