"""Tables that are not delimited text."""

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from emcli.data.readers.files import RowGroups
from emcli.data.readers.tables import read_table
from emcli.errors import InputError
from emcli.options import Options
from tests.reading import Notes, columns_of, lines_of

CELLS = {"x": [1.5, None, 3.0], "n": [1, 2, 3], "code": ["01", "1", None]}
WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": lambda frame, path: frame.fillna({"code": ""}).to_stata(path, write_index=False, version=118),
    "sav": lambda frame, path: pyreadstat.write_sav(frame.fillna({"code": ""}), path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def read(source, verbatim=(), notes=None, **options):
    return list(read_table(source, Options("gmm", **options), notes or Notes(), verbatim))


@pytest.mark.parametrize("extension", WRITERS)
def test_each_format_is_known_by_its_name_and_by_its_content(tmp_path, extension):
    path = tmp_path / f"data.{extension}"
    WRITERS[extension](pd.DataFrame(CELLS), path)
    assert columns_of(read(path)) == CELLS
    path = path.rename(tmp_path / "data")
    assert columns_of(read(path, ["N"], missing=("2",), by="n"))["n"] == ["1", None, "3"]
    assert columns_of(read(path, ["N"], missing=("2",)))["n"] == ["1", "2", "3"]


@pytest.mark.parametrize("extension", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, extension):
    path = tmp_path / f"data.{extension}"
    WRITERS[extension](pd.DataFrame(CELLS), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=path.name):
        read(path)


def test_pandas_types_read_alike_from_a_frame_and_from_parquet(tmp_path):
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
            "kind": pd.Categorical([7, 8, None]),
            "count": pd.array([1, None, 3], "Int8"),
            "id": pd.array([2**53 + 1, None, 1], "Int64"),
            "single": np.array([0.5, np.nan, 2], np.float32),
            "flag": [True, False, True],
        }
    )
    frame.to_parquet(tmp_path / "data.parquet")
    for source in frame, tmp_path / "data.parquet":
        [batch] = read(source)
        assert columns_of([batch]) == {
            "size": ["low", None, "high"],
            "kind": [7, 8, None],
            "count": [1, None, 3],
            "id": [str(2**53 + 1), None, "1"],
            "single": [0.5, None, 2],
            "flag": ["True", "False", "True"],
        }
        assert batch.columns["size"].ordered
        assert batch.columns["size"].texts[0] == "low"


def test_parquet_is_read_by_row_groups(tmp_path):
    path = tmp_path / "data.parquet"
    pd.DataFrame({"x": range(10)}).to_parquet(path, row_group_size=4)
    assert [batch.size for batch in read(path)] == [4, 4, 2]
    batches = read(RowGroups(str(path), range(2, 3)))
    assert (columns_of(batches), lines_of(batches)) == ({"x": [8, 9]}, [9, 10])


def test_a_workbook_with_a_cover_sheet_titles_and_a_margin(tmp_path):
    workbook, notes = openpyxl.Workbook(), Notes()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("Data")
    for row in [], ["Survey"], [], ["x", "y"], [1.234, "2,5"], [], [3, 4]:
        sheet.append([None, *row])
    workbook.save(tmp_path / "data.xlsx")
    batches = read(tmp_path / "data.xlsx", notes=notes)
    assert columns_of(batches) == {"x": [1.234, 3], "y": [2.5, 4]}
    assert batches[0].place(1).endswith("data.xlsx, row 7")
    assert "read the sheet 'Data'" in notes.text


def test_spss_value_labels_and_missing_codes(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"view": [3.0, 1, 9, 2], "scale": [1.0, 2, 3, 2]}),
        tmp_path / "data.sav",
        variable_value_labels={"view": {1: "bad", 2: "good", 3: "good", 9: "refused"}, "scale": {1: "low", 3: "high"}},
        missing_ranges={"view": [9]},
    )
    [batch] = read(tmp_path / "data.sav")
    assert columns_of([batch]) == {"view": ["good (3)", "bad", None, "good (2)"], "scale": [1, 2, 3, 2]}
    assert batch.columns["view"].ordered
    assert batch.columns["view"].texts == ["bad", "good (2)", "good (3)"]


def test_stata_value_labels_keep_their_order(tmp_path):
    sizes = pd.Categorical(["high", None, "low"], ["low", "high"], ordered=True)
    pd.DataFrame({"size": sizes}).to_stata(tmp_path / "data.dta", write_index=False)
    [batch] = read(tmp_path / "data.dta")
    assert columns_of([batch]) == {"size": ["high", None, "low"]}
    assert batch.columns["size"].texts == ["low", "high"]


def test_json_lines_may_leave_keys_out_but_not_add_them_late(tmp_path, monkeypatch):
    path = tmp_path / "data.jsonl"
    path.write_text('{"a": 1.234e-12}\n\n{"b": true, "a": null}\n')
    assert columns_of(read(path)) == {"a": [1.234e-12, None], "b": [None, "true"]}
    assert lines_of(read(path)) == [1, 3]
    monkeypatch.setattr("emcli.data.readers.request.BATCH_ROWS", 20)
    path.write_text('{"a": 1}\n' * 1030 + '{"b": 1}\n')
    with pytest.raises(InputError, match="line 1031: the key 'b'"):
        read(path)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (np.array([[1, 2], [3, 4]]), {"column_1": [1, 3], "column_2": [2, 4]}),
        (np.array([True, False]), {"column_1": [1, 0]}),
        (np.ma.array([1, 2], mask=[False, True]), {"column_1": [1, None]}),
        (np.array([(1.5, "a")], [("x", "f8"), ("y", "U1")]), {"x": [1.5], "y": ["a"]}),
        ([[1, "a"], [None, "b"]], {"column_1": [1, None], "column_2": ["a", "b"]}),
        (pd.DataFrame([[1, 2]]), {"column_1": [1], "column_2": [2]}),
        (pd.Series([1, 2], name="x"), {"x": [1, 2]}),
    ],
)
def test_tables_in_memory(source, expected):
    assert columns_of(read(source)) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [([[1, 2], [3]], "differ in length"), (np.ones((2, 2, 2)), "3 dimensions"), ({"x": 1}, "a dict"), ([], "no rows")],
)
def test_what_is_no_table_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read(source)
