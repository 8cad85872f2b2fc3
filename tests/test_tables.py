"""Delimited text, as programs and people save it."""

import gzip
import io
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from emcli.data.batch import Labels
from emcli.data.readers.tables import read_table
from emcli.errors import InputError
from emcli.options import Options
from tests.reading import Notes, columns_of, lines_of

CLEAN = {"x": [1.5, -2.25, 3.0], "y": [10.0, 20.5, 30.0]}
NAMELESS = {"column_1": CLEAN["x"], "column_2": CLEAN["y"]}
quick = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def read(tmp_path, notes):
    def read(content, verbatim=(), **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_table(path, Options("gmm", **options), notes, verbatim))

    return read


@pytest.mark.parametrize(
    ("text", "lines", "note"),
    [
        ("x,y\n1.5,10\n-2.25,20.5\n3,30", [2, 3, 4], ""),
        ("\ufeffx,y\r\n1.5,10\r\n-2.25,20.5\r\n3,30\r\n\r\n,\r\n", [2, 3, 4], ""),
        ("x,y\r1.5,10\r-2.25,20.5\r3,30\r", [2, 3, 4], ""),
        ("x;y\n1,5;10\n-2,25;20,5\n3;30\n", [2, 3, 4], "decimal comma"),
        ('x,y\n"1,5",10\n"-2,25","20,5"\n3,30\n', [2, 3, 4], "decimal comma"),
        ("x y\n1,5 10,0\n-2,25 20,5\n3,0 30,0\n", [2, 3, 4], "decimal comma"),
        ("x\ty\n1.5\t10\n-2.25\t20.5\n3\t30\n", [2, 3, 4], "tabs"),
        ("x|y\n1.5|10\n-2.25|20.5\n3|30\n", [2, 3, 4], "bars"),
        ("     x    y\n  1.5   10 \n-2.25 \t20.5\n    3   30\n", [2, 3, 4], "spaces"),
        ("# made today\n# x y\n1.5e+00 10\n-2.25e+00 20.5\n3e+00 30\n", [3, 4, 5], "comment on line 2"),
        ("#x,y\n1.5,10\n-2.25,20.5\n3,30\n", [2, 3, 4], ""),
        ("sep=;\nx;y\n1.5;10\n-2.25;20.5\n3;30\n", [3, 4, 5], ""),
        ("Survey\n\nx,y\n1.5,10\n-2.25,20.5\n3,30\n", [4, 5, 6], "1 title line"),
        ("Survey,\n,\nx,y\n1.5,10\n-2.25,20.5\n3,30\n", [4, 5, 6], "1 title line"),
        ("Device,X1\nVersion,2\n\nx,y\n1.5,10\n-2.25,20.5\n3,30\n", [5, 6, 7], "2 title lines"),
        ('x,y\n\n1.5,10\n,\n# a "note, here\n-2.25,20.5\n#end\n3,30\n', [3, 6, 8], "skipped 3"),
        ("x,y\n1.5,10,\n-2.25,20.5,\n3,30,\n", [2, 3, 4], ""),
        ("x,y,\n1.5,10,\n-2.25,20.5\n3,30,,\n", [2, 3, 4], ""),
        (' x , "y"\n 1.5 , "10"\n-2.25, 20.5 \n3,30\n', [2, 3, 4], ""),
    ],
)
def test_each_form_gives_the_clean_table(read, notes, text, lines, note):
    batches = read(text)
    assert columns_of(batches) == CLEAN
    assert lines_of(batches) == lines
    assert note in notes.text if note else not notes.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5,10\n-2.25,20.5\n3,30\n", NAMELESS),
        ("1,5;10\n-2,25;20,5\n3;30\n", NAMELESS),
        ("Survey\n1.5,10\n-2.25,20.5\n3,30\n", NAMELESS),
        ('"","x","y"\n"1",1.5,10\n"2",-2.25,20.5\n"3",3,30\n', {"unnamed_1": [1, 2, 3], **CLEAN}),
        ('"x" "y"\n"a b" 1.5 10\n"c" -2.25 20.5\n"d" 3 30\n', {"unnamed_1": ["a b", "c", "d"], **CLEAN}),
        ('"x"\n"1" 1.5\n"2" 2.5\n', {"unnamed_1": [1, 2], "x": [1.5, 2.5]}),
        (",0,1\n0,5,6\n1,7,8\n", {"unnamed_1": [0, 1], "0": [5, 7], "1": [6, 8]}),
        ("0,1\n0.5,1.5\n2.5,3.5\n", {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
        ("0,1\n1,1\n1,0\n", {"column_1": [0, 1, 1], "column_2": [1, 1, 0]}),
        ("land,2019,2020\nPeru,1,2\nChad,3,4\n", {"land": ["Peru", "Chad"], "2019": [1, 3], "2020": [2, 4]}),
        ("yes,a\nno,b\nyes,a\n", {"column_1": ["yes", "no", "yes"], "column_2": ["a", "b", "a"]}),
        ("yes,\nno,b\nyes,a\nno,b\n", {"column_1": ["yes", "no", "yes", "no"], "column_2": [None, "b", "a", "b"]}),
        ("smoker,sex\nsmoker,f\nnever,f\n", {"smoker": ["smoker", "never"], "sex": ["f", "f"]}),
        ("Survey\np,q\nyes,a\nyes,b\n", {"p": ["yes", "yes"], "q": ["a", "b"]}),
        ("Survey\n\n,p\n0,1.5\n1,2.5\n", {"unnamed_1": [0, 1], "p": [1.5, 2.5]}),
        ("x,x,x_2\n1,2,3\n", {"x": [1], "x_2_2": [2], "x_2": [3]}),
        ("height\n1,75\n1,8\n2\n", {"height": [1.75, 1.8, 2]}),
        ("body mass\n1.5\n2\n", {"body mass": [1.5, 2]}),
        ("city\nNew York\nSan Jose\nRome\n", {"city": ["New York", "San Jose", "Rome"]}),
        ("a b\n1 x\xa0y\n\n2 z\n", {"a": [1, 2], "b": ["x\xa0y", "z"]}),
        ("a\n\ufeff\n\nb\n", {"a": ["\ufeff", "b"]}),
        ("dose\n5 mg\n10 mg\n", {"dose": ["5 mg", "10 mg"]}),
        ('x\n1\n""\n\nNA\n#N/A\n2\n', {"x": [1, None, None, None, 2]}),
        ("a,b\n1,x;y\n2,z;w\n", {"a": [1, 2], "b": ["x;y", "z;w"]}),
        ('a,b\n5" pipe,1\n7" pipe,2\n8" pipe,3\n', {"a": ['5" pipe', '7" pipe', '8" pipe'], "b": [1, 2, 3]}),
        ("a,b\n'=1+2,'x\n'@b,'-y\n", {"a": ["=1+2", "@b"], "b": ["'x", "-y"]}),
        ("a,b\n01,None\n1,1.0\n1.0,1\n", {"a": ["01", "1", "1"], "b": ["None", "1", "1"]}),
        ("a,b\n9007199254740993,1e300\n1,inf\n", {"a": ["9007199254740993", "1"], "b": [1e300, np.inf]}),
        ("a;b\n1,5;2,5\nca. 3;1\n", {"a": ["1.5", "ca. 3"], "b": [2.5, 1]}),
        ("a,b\nNA,NULL\n n/a ,nan\n1,\n", {"a": [None, None, 1], "b": [None, None, None]}),
    ],
)
def test_names_and_cells(read, text, expected):
    assert columns_of(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,b\nc,d\n", {"no_header": True}, {"column_1": ["a", "c"], "column_2": ["b", "d"]}),
        ("1,2\n3,4\n", {"no_header": False}, {"1": [3], "2": [4]}),
        ("a:b\n1:2\n", {"delimiter": ":"}, {"a": [1], "b": [2]}),
        ("a,b\tc\n1,2\t3\n", {"delimiter": "tab", "decimal": "."}, {"a,b": ["1,2"], "c": [3]}),
        ("a;b\n1,234;2\n", {"decimal": ","}, {"a": [1.234], "b": [2]}),
        ("1,5\n2,5\n", {"decimal": ","}, {"column_1": [1.5, 2.5]}),
        ("a,b\nNA,-99.0\n?,1\n,NaN\n", {"missing": ("?", "-99")}, {"a": ["NA", None, None], "b": [None, "1", "NaN"]}),
        ("a,b\nNA,9\n9,NA\n", {"missing": {"A": ("9",)}}, {"a": ["NA", None], "b": [9, None]}),
        ("größe\n1\n".encode("cp1252"), {"encoding": "cp1252"}, {"größe": [1]}),
        ("größe\tb\r\n1\t2\r\n".encode("utf-16"), {"encoding": "utf-16"}, {"größe": [1], "b": [2]}),
        (gzip.compress(b"a\n1\n", mtime=0), {}, {"a": [1]}),
        ("Id,b\n1.50,1.50\nNA,2\n", {"verbatim": ["id"]}, {"Id": ["1.50", "NA"], "b": [1.5, 2]}),
        ("Id,b\n1.50,1.50\nNA,2\n", {"verbatim": ["id"], "by": "ID"}, {"Id": ["1.50", None], "b": [1.5, 2]}),
        ("a,b\n1.50,1e3\n", {"verbatim": ["*"]}, {"a": ["1.50"], "b": ["1e3"]}),
    ],
)
def test_options(read, text, options, expected):
    assert columns_of(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no rows"),
        ("x,y\n", {}, "no rows"),
        ("x,y\n1,2\n3,4,5\n6,7\n", {}, "line 3: '3,4,5' has 3 cells"),
        ("x,y\n1,2\n6,7\n3\n", {}, "line 4: '3' has 1 cell"),
        ("x,y,z\n1,2\n3,4\n", {}, "line 2: '1,2' has 2 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", {}, "line 2.*--decimal"),
        ("x y\n1 2\n3  4\n5 6 7\n8 9\n", {}, "line 4"),
        ('x,y\n1,2\n3,"a\n4,b\n', {}, "line 3.*quote"),
        ('x,y\n1,2\n3,"a\n4,b\n5,"c\n', {}, "line 3.*quote"),
        ("x;y\n1,234;5\n", {}, "line 2: '1,234'.*--decimal"),
        ("x;y\n1,5;2,5\n1.234;3,5\n", {}, "line 3: '1.234'.*thousands"),
        ("?,5,2\n1,2,3\n4,5,6\n", {}, "line 1.*--no-header"),
        (b"x\n1\ngr\xf6\xdfe\n", {}, "line 3.*--encoding"),
        ("x\n1\n".encode("utf-16-le"), {}, "NUL.*--encoding"),
        ("x\n1\n", {"encoding": "klingon"}, "--encoding"),
        ("x\n1\n", {"delimiter": "::"}, "--delimiter"),
        ("size\n1\n", {"missing": {"sise": ("9",)}}, "Did you mean 'size'"),
        (gzip.compress(b"x\n" + b"1\n" * 99, mtime=0)[:-9], {}, "truncated"),
    ],
)
def test_refusals_name_the_place_and_the_remedy(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_a_missing_file_is_named(tmp_path, notes):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        next(read_table(tmp_path / "absent.csv", Options("gmm"), notes))


def test_standard_input_is_read_and_left_open(monkeypatch, notes):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"x\n1\n", mtime=0))))
    [batch] = read_table("-", Options("gmm"), notes)
    assert batch.place(0) == "standard input, line 2"
    assert not sys.stdin.closed


def test_a_long_file_streams_alike_on_any_number_of_threads(read, notes):
    text = "x,y\n" + "1.5,1\n" * 150_000 + "\n2.5,late\n"
    one, three = read(text, threads=1), read(text, threads=3)
    assert [batch.size for batch in one] == [batch.size for batch in three] == [65_537, 65_537, 18_927]
    assert columns_of(one) == columns_of(three)
    assert [isinstance(batch.columns["y"], Labels) for batch in one] == [False, False, True]
    assert lines_of(one) == [*range(2, 150_002), 150_003]
    assert notes.reports[-1] == (len(text), len(text))


def test_cells_of_several_lines_are_not_cut_between_batches(read, monkeypatch):
    monkeypatch.setattr("emcli.data.readers.request.BATCH_ROWS", 20)
    batches = read('n,"long\nname"\n' + "".join(f'{n},"a ""b""\n\n# c,\nd"\n' for n in range(400)))
    assert len(batches) > 10
    assert columns_of(batches) == {"n": list(range(400)), "long name": ['a "b"\n\n# c,\nd'] * 400}
    assert lines_of(batches) == list(range(3, 1603, 4))


def test_many_columns_may_turn_to_words_late(read):
    columns = columns_of(read("a,b,c,d,e,f\n" + "1,2,3,4,5,6\n" * 99 + "u,v,w,x,y,7\n"))
    assert [cells[-1] for cells in columns.values()] == ["u", "v", "w", "x", "y", 7]


def test_a_plain_file_loads_no_slow_library(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1.5,a\n,b\n")
    script = (
        "import sys; from emcli.data.readers.tables import *; list(read_table('data.csv', Options('gmm'), Monitor()));"
        "print(sorted({'pandas', 'pyarrow.compute'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[]\n"


_PIECES = [*",;\t| \"\n\n\r#.-01a'", "1,5", "NA", "x,y\n", "sep=", "\xa0", "é", "\x1f", "\x0c", "1e999", "²"]


@settings(quick, max_examples=400)
@given(st.binary(max_size=30) | st.lists(st.sampled_from(_PIECES), max_size=30).map("".join))
def test_any_bytes_give_batches_or_a_message(read, content):
    with suppress(InputError):
        batches = read(content)
        assert columns_of(batches)
        assert len(set(lines_of(batches))) == sum(batch.size for batch in batches)
