"""Reading a YAML spec."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from emcli.errors import InputError
from emcli.spec import MOST_BYTES, read_spec

quick = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "spec.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_spec(path)

    return read


def test_scalars_stay_text(read):
    spec = read("\ufeff---\r\ntol: 1e-8  # small\r\ncolumns: [no, '1:30', 010]\r\ninit:\r\n  weights: [.5]\r\n")
    assert spec == {"tol": "1e-8", "columns": ["no", "1:30", "010"], "init": {"weights": [".5"]}}


def test_only_unquoted_nulls_are_none(read):
    assert read("a:\nb: ~\nc: null\nd: 'null'\ne: ''\n") == {"a": None, "b": None, "c": None, "d": "null", "e": ""}


def test_an_empty_spec_sets_nothing(read):
    assert read("# nothing yet\n") == {}


_texts = st.text(st.characters(categories=["L", "N", "P", "S"]), max_size=5) | st.just("a\t😀\n")


@quick
@given(st.dictionaries(_texts, st.lists(_texts, max_size=3), max_size=3), st.booleans())
def test_json_is_a_spec(read, spec, escaped):
    assert read(json.dumps(spec, indent="\t", ensure_ascii=escaped)) == spec


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k: 2\nseed: 1\nk: 3\n", "line 3: the key 'k' is given twice"),
        ('{"k": 2,\n "k": 3}', "line 2: the key 'k' is given twice"),
        ("a: &x [1]\nb: *x\n", "line 2: the alias"),
        ("init:\n\tweights: [1]\n", "line 2 is indented with a tab"),
        ("names: [a, b\nk: 2\n", "line 2.*begins on line 1"),
        ("k: 2\n---\nk: 3\n", "line 3: a second document"),
        ("[a]: 1\n", "line 1: a key"),
        ("k:2\n", "space after the colon"),
        (b"k: 2\nnames: [\xe9]\n", "line 2.*UTF-8"),
        ("k: \x00\n", "control character"),
        pytest.param("k: " + "[" * 40 + "]" * 40, "deeper than the 32 levels", id="deep"),
        pytest.param("#" * (MOST_BYTES + 1), "10,000,000 bytes", id="large"),
    ],
)
def test_refusals_name_the_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_missing_spec_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml"):
        read_spec(tmp_path / "absent.yaml")


@settings(quick, max_examples=300)
@given(st.binary(max_size=20) | st.text("ab: \n\t-[]{},'\"&*!?|>%#~\\", max_size=25))
def test_any_bytes_give_a_mapping_or_a_message(read, content):
    with suppress(InputError):
        assert isinstance(read(content), dict)
