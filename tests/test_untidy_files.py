"""What people and programs put around and among their data. Each form gives the clean result, or a message."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import emcli
from emcli.data.batch import Labels
from emcli.data.cells import Reading, encoded
from emcli.data.readers.tables import read_table
from emcli.errors import InputError
from emcli.options import Options
from tests.conftest import SAMPLES
from tests.reading import Notes, columns_of, lines_of, plain

_RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame({"x": _RNG.normal(5, 2, 40).round(2), "y": _RNG.integers(0, 30, 40)})
WORDS = pd.DataFrame({"smoker": _RNG.choice(["yes", "no"], 40), "size": _RNG.choice(["very big", "small"], 40)})


@pytest.fixture
def file(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def fit(model, data, **options):
    with warnings.catch_warnings(action="ignore"):
        return emcli.fit(model, data, k=1, **options)


def of_labels(*columns):
    counts = [np.unique(np.asarray(column, str), return_counts=True)[1] for column in columns]
    return pytest.approx(sum(each @ np.log(each / each.sum()) for each in counts))


def _drawn(text):
    head, *rows = (f"| {line.replace(',', ' | ')} |" for line in text.splitlines())
    return "\n".join([head, "|:--|--:|", *rows])


@pytest.mark.parametrize("table", [NUMBERS, WORDS], ids=["numbers", "words"])
@pytest.mark.parametrize(
    ("rewrite", "said"),
    [
        (lambda head, body: f"{head}(cm),[kg]\n{body}", "line 2 is left out"),
        (lambda head, body: f"{head},cm\n{body}", "line 2 is left out"),
        (lambda head, body: f"{head}Do you?,How much?\nQ1,Q2\n{body}", "line 3 is left out"),
        (lambda head, body: f"all,all\n{head}{body}", "names of the columns from line 2"),
        (lambda head, body: f"{head}----,---\n{body}\n(40 rows)\n", "without data"),
        (lambda head, body: f"```csv\n{head}{body}```\n", "without data"),
        (lambda head, body: _drawn(head + body), "bars"),
        (lambda head, body: head + body.replace("\n", f"\n\ufeff{head}", 9).replace(f"\ufeff{head}", "", 8), "line 11"),
        (lambda head, body: f"{head}{body}Total,999\nSD,1\n", "line 42 is left out"),
        (lambda head, body: f"{head}{body}Total,\n\nAsked in May,\nSource: a survey,\n", "line 45 is left out"),
        (lambda head, body: f"{head}{body}\x1a", ""),
    ],
)
def test_what_is_no_data_is_left_out_and_said(file, table, rewrite, said):
    head, *body = table.to_csv(index=False).splitlines(keepends=True)
    notes = Notes()
    found = columns_of(read_table(file(rewrite(head, "".join(body))), Options("gmm"), notes))
    assert {name: found[name] for name in table} == table.to_dict("list")
    assert said in notes.text + str(notes.warnings)


@pytest.mark.parametrize("last", ["{x},{y},", ",{y},All", "{mean_x:.1f},{mean_y:.1f},Mean"])
def test_sums_and_means_are_known_by_their_values_across_batches(file, monkeypatch, last):
    monkeypatch.setattr("emcli.data.readers.request.BATCH_ROWS", 16)
    figures = {**NUMBERS.sum().round(2), **NUMBERS.mean().add_prefix("mean_")}
    text = NUMBERS.assign(site="north").to_csv(index=False) + last.format(**figures)
    assert lines_of(read_table(file(text), Options("gmm"), Notes())) == list(range(2, 42))


@pytest.mark.parametrize("rows", [40, 150_000])
@pytest.mark.parametrize("form", ["subtotals below", "subtotals above", "total at the top"])
def test_totals_among_the_rows_are_left_out(file, rows, form):
    table = NUMBERS.sample(rows, replace=True, random_state=0).reset_index(drop=True)
    table.insert(0, "region", [f"r{row * 7 // rows}" for row in range(rows)])
    parts = [table[:0]]
    for name, part in [("", table)] if "top" in form else table.groupby("region"):
        total = pd.DataFrame([[f"{name} Total".strip(), round(part.x.sum(), 2), part.y.sum()]], columns=table.columns)
        parts += [part, total] if "below" in form else [total, part]
    notes = Notes()
    found = columns_of(read_table(file(pd.concat(parts).to_csv(index=False)), Options("gmm"), notes))
    assert found == table.to_dict("list")
    assert "a total of other rows" in notes.warnings[0]


def test_a_total_that_names_a_group_is_fitted(file):
    rows = "".join(f"Total,{2 * n + 5}\nmen,{n}\nwomen,{n + 5}\n" for n in range(20))
    assert list(emcli.fit("gmm", file("sex,count\n" + rows), k=1, by="sex")) == ["Total", "men", "women"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("kind,year,days\n" + "Partial hip,2020,3\nTotal hip,2020,3\n" * 10, {}),
        ("kind,days\n" + "Total,3\nPartial,1\nPartial,2\n" + "Total,4\nPartial,2\nPartial,5\n" * 9, {}),
        ("kind,days\n" + "Partial,3\nPartial,9\n" * 10 + "Total,5\n", {}),
        ("n\n" + "0\n1\n0\n0\n" * 3 + "3\n", {}),
        ("name,kind\nAda,rare\n" + "".join(f"p{n},usual\n" for n in range(900)), {}),
        ("name,x,y\nAda,,\n" + "".join(f"p{n},1,2\n" for n in range(99)) + "Bo Li,,\n", {}),
        ("a,b\nrare,odd\n" + "yes,no\nno,yes\n" * 20, {"no_header": False}),
        ("a,b\n" + "1,2\n---,---\n" * 3, {"missing": ("---",)}),
    ],
)
def test_rows_that_are_merely_unusual_stay(file, text, options):
    assert len(lines_of(read_table(file(text), Options("gmm", **options), Notes()))) == text.count("\n") - 1


@pytest.mark.parametrize("odd", ["VERY BIG", "Very big.", "very\xa0big", "very  big", "\u200bvery big", "ｖery big"])
def test_spellings_of_one_label_are_one_category(odd):
    table = pd.DataFrame({"size": [odd, *WORDS["size"]]})
    found = fit("lca", table)
    assert found.log_likelihood == of_labels(["very big", *WORDS["size"]])
    assert "is read as 'very big'" in found.warnings[0]
    assert fit("lca", WORDS[["size"]]).score(table) == fit("lca", WORDS[["size"]]).score(table.replace(odd, "very big"))


@pytest.mark.parametrize(
    ("labels", "options", "categories"),
    [
        ("AA Aa aa", {}, 3),
        ("AABB aabb", {}, 2),
        ("a A b B", {}, 4),
        ("mW MW", {}, 2),
        ("y Y n N", {}, 2),
        ("no No NO yes", {}, 2),
        ("+ - 0", {}, 3),
        ("yes Yes", {"categories": {"a": ["yes", "Yes"]}}, 2),
        ("yes ?", {"missing": "NA"}, 2),
        ("yes no ?", {"missing": "?"}, 2),
    ],
)
def test_labels_whose_difference_is_meant_stay_apart(labels, options, categories):
    found = fit("lca", pd.DataFrame({"a": labels.split() * 9}), **options)
    assert len(found.parameters["columns"]["a"]["categories"]) == categories


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        ("lca", "a\n" + "1\n2\n" * 15 + "#DIV/0!\n", "#DIV/0!"),
        ("lca", "a\n" + "1\n2\n" * 15 + "about 1\n", "line 32, column 'a': 'about 1' occurs once"),
        ("lca", "a\n" + "yes\nno\n" * 15 + "no # check\n", "'no # check' occurs once"),
        ("lca", "a\nyes\nTotal\n" + "yes\nno\n" * 15, "'Total' occurs once"),
        ("lca", '"a,b"\n' + '"yes,no"\n"no,no"\n' * 3, "quotes around each line"),
        ("lca", WORDS.to_string(index=False), "looks like several"),
        ("lca", WORDS.to_json(), "orient='records'"),
        *(
            ("gmm", NUMBERS.assign(y=NUMBERS.y.map(form.format)).to_csv(index=False), "column 'y'.*not a number")
            for form in ("USD {}", "{} kg/m2", "1\xa0{:03}", "np.float64({})")
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_what_is_ambiguous_is_refused(file, model, text, message):
    with pytest.raises(InputError, match=message):
        fit(model, file(text))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("policy_no", range(1001, 1041)),
        ("time", [*range(10)] * 4),
        ("Unnamed: 0", _RNG.integers(0, 40, 40)),
        ("joined", [f"{day % 28 + 1:02}.01.2024" for day in range(40)]),
    ],
)
def test_a_column_that_counts_or_dates_the_rows_is_not_modelled(name, values):
    found = fit("gmm", NUMBERS.assign(**{name: values}))
    assert found.columns == ["x", "y"]
    assert name in found.warnings[0]


def test_a_column_of_any_other_name_may_count_up():
    assert fit("gmm", NUMBERS.assign(dose=range(40))).columns == ["x", "y", "dose"]


def test_a_label_that_others_write_for_a_missing_cell_is_a_category_and_is_pointed_out(file):
    found = fit("lca", file("a\n" + "yes\nno\n?\n" * 9))
    assert found.parameters["columns"]["a"]["categories"] == ["?", "no", "yes"]
    assert "--missing 'NA,?'" in found.warnings[0]


def test_the_shared_timestamps_of_a_panel_are_no_categories():
    panel = pd.concat(NUMBERS.assign(pump=pump, at=[f"2024-03-01 00:{m:02}" for m in range(40)]) for pump in "abc")
    assert fit("hmm", panel, group="pump").columns == ["x", "y"]


def test_a_predictor_and_the_values_of_a_frequency_table_may_count_up():
    table = NUMBERS.assign(dose=range(40))
    assert "dose" in fit("gmm", table, weight="y").columns
    assert "dose" in fit("regression", table, response="x").parameters["terms"]


@pytest.mark.parametrize("text", ["HTTH\nhhT\n\nTTTH\n", "tosses\nHTTH\nHHT\nTTTH\n", "# coin\n1001\n110\n0001\n"])
def test_tosses_need_no_separator(file, text):
    found = fit("mixture", file(text), family="binomial")
    assert found.parameters["columns"]["tosses"]["probabilities"] == pytest.approx([5 / 11])
    assert found.score(file(text.splitlines()[-1][:2]))["log_likelihood"] == pytest.approx(2 * np.log(6 / 11))
    with pytest.raises(InputError, match="line 1: expected up to 4 tosses"):
        found.predict(file(text.splitlines()[-1] * 2))


@pytest.mark.parametrize("odd", [None, 2**53 + 1, "word", []])
def test_json_lines_read_as_the_same_table_in_csv_does(file, odd):
    rows = [{"x": 0.1 * n, "code": f"{n % 3:02}", "day": "2024-01-02", "ok": n < 9, "n": n} for n in range(1200)]
    rows[-1]["n"] = odd
    table = pd.DataFrame(rows, dtype=object).assign(ok=lambda table: table.ok.astype(str).str.lower())
    paths = file("".join(json.dumps(row) + "\n" for row in rows), "data.jsonl"), file(table.to_csv(index=False))
    first, second = (columns_of(read_table(path, Options("gmm"), Notes())) for path in paths)
    assert first == second


@pytest.mark.parametrize("texts", [["1.50", "-2e3", "NA"], ["C1_2", "2024-01-02", ""], ["1\n2", "3"], ["inf", "x"]])
@pytest.mark.parametrize("verbatim", [False, True])
def test_texts_that_need_no_cleaning_read_as_padded_ones_do(texts, verbatim):
    quick, careful = (Reading(verbatim=verbatim).labels(encoded(pad + text for text in texts)) for pad in ("", " "))
    assert (plain(quick), isinstance(quick, Labels)) == (plain(careful), isinstance(careful, Labels))


@pytest.mark.parametrize(
    ("model", "name", "also"),
    [("gmm", "faithful.csv", ""), ("lca", "gss82.csv", ""), ("hmm", "lambda_phage.fasta", "pyarrow"), ("gmm", "", "")],
)
def test_a_plain_fit_imports_no_slow_library(file, model, name, also):
    path = SAMPLES / name if name else file("x,y\n" + NUMBERS.to_csv(index=False, header=False) * 2000)
    command = [sys.executable, "-X", "importtime", "-m", "emcli", "fit", model, path, "-k", "2", "--starts", "2"]
    for _ in range(2):
        lines = subprocess.run(command, capture_output=True, check=True, text=True).stderr.splitlines()
        imported = {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time")}
        if "numba" not in imported:  # Else this run had to compile.
            break
    assert "numpy" in imported
    assert not imported & {"pandas", "pyarrow.compute", "numpy.ma", also}
