"""Whatever small input it gets, the command gives a finite, valid result, or exit 2 or 3 with a message."""

import contextlib
import io
import json
import math
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from emcli.catalog import FAMILIES, MODELS
from emcli.cli import main
from emcli.options import declarations

# The inputs are small already, and shrinking one would take hundreds of fits.
examples = settings(max_examples=int(os.environ.get("EMCLI_EXAMPLES", 20)), phases=[Phase.generate])

TABLE_MODELS = [
    "gmm -k 2",
    "gmm -k 1..2 --covariance tied,diag,VEV --standard-errors",
    "gmm -k 2 --prior 1",
    "kmeans -k 2",
    "hmm -k 2",
    "hmm -k 2 --family poisson",
    "lca -k 2 --covariates b",
    "lca -k 2 --weight a",
    "dfactor",
    "dfactor --family gaussian",
    *(f"mixture -k 2 --family {family}" for family in FAMILIES),
    "mixture -k 2 --family binomial --trials 20",
    *(
        f"regression -k 2 --response a --predictors b --family {family}"
        for family in ("gaussian", "poisson", "binomial --trials 20", "multinomial", "ordinal")
    ),
]
USUAL = [1, 2, 1, 7, 3, 12, 4, 4, 9, 2]
EXTREMES = {
    "one row": [3],
    "constant": [5] * 10,
    "zeros": [0] * 10,
    "huge": [1e98 * value for value in USUAL],
    "large": [10**15 + value for value in USUAL],
    "tiny": [1e-300 * value for value in USUAL],
    "huge and tiny": [1e99, 1e-140] * 4 + [1, 2],
    "all missing": ["NA"] * 10,
    "one value": ["NA"] * 9 + [1],
}


def command(*arguments):
    """The exit code and the output, once they are known to keep the contract."""
    output, errors = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        code = main.run(arguments)
    text, message = output.buffer.getvalue().decode(), errors.getvalue()
    assert code in (0, 2, 3), message
    assert code == 0 or ("Error: " if code == 2 else "Warning: ") in message
    assert "is damaged" not in message
    assert "\x1b" not in message and not (code == 2 and arguments[0] == "fit" and text)
    return code, text, message


def check(words, files):
    """Fit the first file, and use the result in every way."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in files.items():
            Path(name).write_text(text, encoding="utf-8", newline="")
        data = next(iter(files))
        code, text, _ = command("fit", *words.split(), data, "--starts", "2", "--max-iter", "8", "--threads", "1")
        if code == 2:
            return
        result = json.loads(text, parse_constant=pytest.fail)
        Path("fit.json").write_text(text, encoding="utf-8")
        assert (code == 3) == (result["fit"]["status"] == "degenerate")
        assert command("show", "fit.json")[0] == 0
        if code == 0:
            check_sound(result, data)


def check_sound(result, data):
    assert (np.diff(result["fit"]["trace"]) >= 0).all()
    for key in result["parameters"].keys() & {"weights", "start", "transitions", "topics"}:
        assert np.min(result["parameters"][key]) >= 0 and np.allclose(np.sum(result["parameters"][key], axis=-1), 1)
    code, text, message = command("predict", "fit.json", data)
    assert code == 0, message
    assert not re.search(r"(?m)(^|,)-?(nan|inf)(,|$)", text) or "inf" in Path(data).read_text(encoding="utf-8")
    if "log_likelihood" in result["fit"] and "topics" not in result["parameters"]:
        code, text, message = command("score", "fit.json", data)
        assert code == 0, message
        scored = json.loads(text)["log_likelihood"]
        assert math.isclose(scored, result["fit"]["log_likelihood"], rel_tol=1e-6, abs_tol=1e-6)


def table(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in ["abc"[: len(columns)], *zip(*columns, strict=False)])


@pytest.mark.parametrize("kind", EXTREMES)
@pytest.mark.parametrize("words", TABLE_MODELS)
def test_an_extreme_column(words, kind):
    check(words, {"data.csv": table(EXTREMES[kind], USUAL[::-1])})
    if "--predictors" in words or "--covariates" in words:
        check(words, {"data.csv": table(USUAL, EXTREMES[kind])})


_ODD = st.sampled_from(["", "NA", "inf", "-0", "1e308", "5e-324", "01", "=1+1", "[/s]", '"', "\x1b[2J", "1,5", "é"])
_KINDS = [st.integers(0, 1), st.integers(0, 9), st.floats(-9, 9), st.floats(0.1, 1e9), st.sampled_from("xyz")]
_COLUMNS = st.sampled_from([*_KINDS, *(kind | st.just("") for kind in _KINDS), st.one_of(*_KINDS, _ODD)])


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 14))
    return table(
        *(draw(st.lists(draw(_COLUMNS), min_size=rows, max_size=rows)) for _ in range(draw(st.integers(2, 3))))
    )


@settings(examples, max_examples=3 * examples.max_examples)
@given(st.sampled_from(TABLE_MODELS), tables())
def test_any_table(words, text):
    check(words, {"data.csv": text})


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=30).map("".join)


@examples
@given(st.sampled_from(["-k 1", "-k 2"]), texts("A", "C", "N", "up", "1", "2.5", " ", ",", "\n", "\r\n", ">r\n", "NA"))
def test_any_sequence(k, text):
    check(f"hmm {k}", {"data.txt": text})


@examples
@given(st.sampled_from(["plsa", "lda"]), texts("cat ", "dog ", "Fish ", "the ", "7 ", "猫", ", ", "\n", "\n", "\x00"))
def test_any_corpus(model, text):
    check(f"{model} -k 2 --min-count 1", {"data.txt": text})


_SCALARS = st.sampled_from(
    [
        "0",
        "1",
        "2",
        "-1",
        ".5",
        "1e-8",
        "1e999",
        "nan",
        "a",
        "b",
        "c",
        "no",
        "~",
        "''",
        "1..2",
        "diag",
        "poisson",
        "gaussian",
        "weights",
        "means",
        "&x",
        "*x",
        "!!binary",
        "[",
        "{",
    ]
)
_KEYS = st.sampled_from(
    [
        "a",
        "b",
        "c",
        "weights",
        "means",
        "covariances",
        "columns",
        "rates",
        "probabilities",
        "centers",
        "start",
        "transitions",
    ]
)
_VALUES = st.recursive(
    _SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.tuples(_KEYS, inner).map(": ".join), max_size=2).map(lambda items: f"{{{', '.join(items)}}}")
    ),
    max_leaves=5,
)
_NOT_OF_ONE_FIT = {"cluster", "by", "each", "quiet"}


@settings(examples, max_examples=5 * examples.max_examples)
@given(st.sampled_from([model for model in MODELS if "weight" in declarations(model)]), st.data())
def test_any_spec(model, data):
    keys = st.sampled_from([key for key in declarations(model) if key not in _NOT_OF_ONE_FIT])
    needed = {"k": "2", "response": "a", "network": "{a: [], c: [a]}"}
    spec = {
        key: value
        for key, value in needed.items()
        if key in declarations(model) and (key, model) != ("response", "hmm")
    }
    spec |= data.draw(st.dictionaries(keys | st.just("init"), _VALUES, min_size=1, max_size=2))
    text = "".join(f"{key}: {value}\n" for key, value in spec.items())
    check(f"{model} --spec spec.yaml", {"data.csv": table(USUAL, USUAL[::-1], [0, 1] * 5), "spec.yaml": text})


BIF = re.findall(
    r"[\w.]+|\S",
    """network pair { }
    variable a { type discrete [ 2 ] { x, y }; }
    variable b { type discrete [ 2 ] { x, y }; }
    probability ( a ) { table 0.5, 0.5; }
    probability ( b | a ) { (x) 0.1, 0.9; (y) 1.0, 0.0; }""",
)
_TOKENS = st.sampled_from([*dict.fromkeys(BIF), "", "-1", "nan", "1e999", "99999999999", "default", "/*", "//", '"'])


@settings(examples, max_examples=3 * examples.max_examples)
@given(st.dictionaries(st.integers(0, len(BIF) - 1), _TOKENS, max_size=2))
def test_any_bif(changes):
    text = " ".join(changes.get(place, token) for place, token in enumerate(BIF))
    check("bayesnet --network pair.bif", {"data.csv": "a,b\nx,x\nx,y\ny,\n,x\n", "pair.bif": text})
