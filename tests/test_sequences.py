"""Sequences from FASTA, text, tables and Python, and the grouping of rows."""

import gzip
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from emcli.data.batch import Batch, Labels, Origin
from emcli.data.groups import grouped
from emcli.data.names import find_column
from emcli.data.readers.sequences import read_sequences
from emcli.data.regroup import concatenate, take
from emcli.errors import InputError
from emcli.options import Options
from tests.reading import Notes, columns_of, lines_of, plain


@pytest.fixture
def read(tmp_path):
    def read(content, name="steps.txt", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_sequences(path, Options("hmm", **options), Notes()))

    return read


def sequences_of(batches, column="symbol"):
    steps = [(plain(batch.columns[column]), batch.units.offsets) for batch in batches]
    return [cells[start:stop] for cells, offsets in steps for start, stop in pairwise(offsets)]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a b  a\n\n# note\nb\ta\r\nb\n", {}, [["a", "b", "a"], ["b", "a"], ["b"]]),
        ('go out, "stay",, NA, stay,\n', {}, [["go out", "stay", None, None, "stay"]]),
        ("walk\nshop\nwalk\n\nwalk\nshop\n\n", {}, [["walk", "shop", "walk", None, "walk", "shop"]]),
        ("HTH\nTTHH\n", {}, [list("HTH"), list("TTHH")]),
        ("0110\n1001\n", {}, [[0, 1, 1, 0], [1, 0, 0, 1]]),
        ("13\n140\n8\n", {}, [[13, 140, 8]]),
        ("1.5\n-2.5\n", {}, [[1.5, -2.5]]),
        ("1 2 1\n2 2 1\n", {}, [[1, 2, 1], [2, 2, 1]]),
        ("1.5 2.5 3.5\n", {}, [[1.5, 2.5, 3.5]]),
        ("1.5 2.5 3.5\n4.5 5.5\n", {}, [[1.5, 2.5, 3.5], [4.5, 5.5]]),
        ("1.5 2.5\n1.5 2.5 3.5\n4.5 5.5\n", {}, [[1.5, 2.5], [1.5, 2.5, 3.5], [4.5, 5.5]]),
        ("1,5 2,5 3\n", {}, [[1.5, 2.5, 3]]),
        ("1, 2, 3\n", {}, [[1, 2, 3]]),
        ("1.5 2.5\n3.5 4.5\n", {"format": "text"}, [[1.5, 2.5], [3.5, 4.5]]),
        ("ab\nab\nab\n", {"symbols": "chars"}, [["a", "b"]] * 3),
        ("a é\n", {"symbols": "chars"}, [["a", "␣", "é"]]),
        ("walk\nshop\n", {"symbols": "words"}, [["walk", "shop"]]),
        ("1.5\n", {}, [[1.5]]),
        ("a|b|a|a\nb|a|b\n", {}, [list("abaa"), list("bab")]),
        ("up -> up -> down -> up\n", {}, [["up", "up", "down", "up"]]),
        ("A-B-A-A\n", {}, [list("ABAA")]),
        ("AC-GT-A\n", {}, [list("AC-GT-A")]),
        ("1 -2 -2 -2\n", {}, [[1, -2, -2, -2]]),
        ("['a', 'b'],\n[b a]\n", {}, [["a", "b"], ["b", "a"]]),
        ('"go out" "stay"\n"a b a b"\n', {}, [["go out", "stay"], list("abab")]),
        ("day1: a b\nday2: b a\n", {}, [["a", "b"], ["b", "a"]]),
        ("1. 2. 3.\n2. 1.\n", {"format": "text"}, [[1, 2, 3], [2, 1]]),
        ("a, b a\nb a b a\n", {}, [list("aba"), list("baba")]),
        ("```\na b\n```\n\x1a", {}, [["a", "b"]]),
        ("My diary\n\n" + "a b " * 10, {}, [list("ab" * 10)]),
        ("AC?T\n", {"missing": ("?",)}, [["A", "C", None, "T"]]),
        (">a one\r\nACgt\r\nNnRA\r\n\r\n>empty\n>b\n; note\nTT", {}, [[*"ACGT", None, None, None, "A"], ["T", "T"]]),
        ("\n>p\nMKNLEX*\n", {}, [[*"MKNLE", None, None]]),
        (gzip.compress(b">a\nACGU\n", mtime=0), {}, [list("ACGU")]),
    ],
)
def test_text_and_fasta(read, text, options, expected):
    assert sequences_of(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "1.5 2\n3.5 4\n", {"column_1": [1.5, 3.5], "column_2": [2, 4]}),
        ("a.txt", "x,y\n1.5,2\n3.5,4\n", {"x": [1.5, 3.5], "y": [2, 4]}),
        ("a.txt", "count\n13\n14\n", {"count": [13, 14]}),
        ("a.txt", ",x\n0,a\n1,b\n", {"unnamed_1": [0, 1], "x": ["a", "b"]}),
        ("a.csv", "0\na\nb\n", {"0": ["a", "b"]}),
        ("a.csv", "x\n\n1\n\n2\n\n", {"x": [None, 1, None, 2]}),
        ("a.csv", "x,y\n1,2\n,\n\n3,4\n", {"x": [1, None, 3], "y": [2, None, 4]}),
    ],
)
def test_a_table_is_one_sequence(read, name, text, expected):
    [batch] = read(text, name)
    assert columns_of([batch]) == expected
    assert batch.units.offsets.tolist() == [0, batch.size]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "\n\n", "no sequences"),
        ("a.fa", ">a\n", "no sequences"),
        ("a.fa", "ACGT\n", "does not begin"),
        ("a.fa", ">a\nACGTACGTACGT\n>b\nAC!T\n", "record 'b', position 3: '!'"),
        ("a.txt", "a\nb\n" * 600 + "a b\n", "line 1201 has separators"),
        ("a.txt", "weather\n" + "sun\nrain\n" * 30, "'weather' at the top.*--header"),
        ("a.txt", "5,25\n4,74\n6,28\n", "'5,25' may be one number or two steps"),
    ],
)
def test_refusals(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_short_sequences_are_packed_and_a_long_one_stands_alone(read):
    batches = read(
        "".join(f">s{n}\n{'ACGT' * 250}\n" for n in range(70)) + ">long\n" + "ACGTACGTAC\n" * 9000 + ">z\nA\n"
    )
    assert [len(batch.units.names) for batch in batches] == [65, 5, 1, 1]
    assert batches[2].columns["symbol"].codes.dtype == np.int8
    assert batches[2].place(89_999).endswith("record 'long', position 90000")


def test_groups_need_not_be_adjacent(read):
    batches = read("id,x\n01,1\n1,2\n,\n01,3\n1,4\n7,5\n", group="ID")
    assert sequences_of(batches, "x") == [[1, 3], [2, 4], [5]]
    assert batches[0].units.names == ["01", "1", "7"]
    assert lines_of(batches) == [2, 5, 3, 6, 7]


def test_a_row_without_a_group_is_refused(read):
    with pytest.raises(InputError, match="line 3: 'id' is missing"):
        read("id,x\na,1\n,2\n", group="id")


def test_no_group_crosses_batches():
    ids = np.arange(150_000.0) % 3000
    batches = list(grouped([Batch({"id": ids}, len(ids), Origin("a", range(1, len(ids) + 1)))], "id"))
    assert len(batches) == 3
    assert sequences_of(batches, "id") == [[number] * 50 for number in range(3000)]


def test_numbers_and_labels_are_joined_as_labels_and_taken_apart():
    numbers = Batch({"x": np.array([1.0, np.nan, 2.5])}, 3, Origin("a", range(2, 5)))
    words = Batch({"x": Labels(np.array([1, 0]), ["1", "b"])}, 2, Origin("a", np.array([7, 9])))
    whole = concatenate([numbers, words])
    assert plain(whole.columns["x"]) == ["1", None, "2.5", "b", "1"]
    part = take(whole, np.array([3, 1]))
    assert (plain(part.columns["x"]), part.columns["x"].texts, lines_of([part])) == (["b", None], ["b"], [7, 3])


def test_finding_a_column():
    known = ["Age", "x", "X", "Id", "ID"]
    assert [find_column(name, known, "a.csv") for name in ("age", "X")] == ["Age", "X"]
    with pytest.raises(InputError, match="'Id' and 'ID'"):
        find_column("id", known, "a.csv")
    with pytest.raises(InputError, match="Did you mean 'Age'"):
        find_column("agee", known, "a.csv")


@pytest.mark.parametrize(
    ("source", "column", "expected"),
    [
        ([["a", "b"], ["b", None, "a"]], "symbol", [["a", "b"], ["b", None, "a"]]),
        (["HTH", "TT"], "symbol", [list("HTH"), list("TT")]),
        ([0.5, 1.5], "symbol", [[0.5, 1.5]]),
        ([np.array([1, 2]), np.array([3])], "symbol", [[1, 2], [3]]),
        ([np.ones((2, 2)), np.zeros((1, 2))], "column_2", [[1, 1], [0]]),
        (pd.DataFrame({"x": [1, 2]}), "x", [[1, 2]]),
    ],
)
def test_sequences_in_memory(source, column, expected):
    assert sequences_of(read_sequences(source, Options("hmm"), Notes()), column) == expected


_PIECES = [*',;\t "\n\n\r#>.01aAN', "1,5", "NA", "é", "²", "\x0c"]


@settings(
    max_examples=300, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.binary(max_size=30) | st.lists(st.sampled_from(_PIECES), max_size=25).map("".join))
def test_any_bytes_give_sequences_or_a_message(read, content):
    with suppress(InputError):
        batches = read(content)
        assert columns_of(batches)
        for batch in batches:
            assert batch.units.offsets[-1] == batch.size
            assert (np.diff(batch.units.offsets) > 0).all()
