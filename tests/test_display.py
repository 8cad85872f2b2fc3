"""What a person sees: the table of iterations, the summary and `show`, through a pipe and on a terminal."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emcli
from emcli.cli import live, main
from emcli.cli.summary import describe
from emcli.cli.table import Table, decimals_for, number, plain_lines, width_of
from emcli.monitor import Iteration
from tests.battery import all_cases
from tests.conftest import CONFIGS, SAMPLES

GSS, FAITHFUL = SAMPLES / "gss82.csv", SAMPLES / "faithful.csv"
CASES = {case.name: case for case in all_cases()}
AWKWARD = "[/s] [mm] :smile:,身高\n" + "".join(f"{'ab'[i % 2]}\x1b[2J,{'高矮'[i % 3 == 0]}\n" for i in range(12))


@pytest.fixture
def on_terminal(tmp_path):
    """All that the command writes to a terminal of this width, and the same without its escape codes."""
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")

    def command(*arguments, width=100):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, width))
        env = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "LINES", "NO_COLOR")}
        line, chunks = [sys.executable, "-m", "emcli", *map(str, arguments)], []
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(line, cwd=tmp_path, env=env | {"TERM": "xterm", "PYTHONUTF8": "1"}, **streams) as process:
            os.close(theirs)
            try:
                while chunk := os.read(ours, 65536):
                    chunks.append(chunk)
            except OSError:  # On Linux, that is how a terminal ends.
                pass
        os.close(ours)
        raw = b"".join(chunks).decode()
        assert process.returncode == 0, raw
        return raw, re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", raw).replace("\r\n", "\n")

    return command


def iteration_numbers(text):
    return [int(found) for found in re.findall(r"^ *(\d+) +-?\d+\.\d{6} ", text, re.MULTILINE)]


def test_a_pipe_gets_plain_thinned_lines_and_no_rich(run):
    arguments = ("-k", 2, "--starts", 1, "--no-accelerate", "--tol", 0, "--max-iter", 345)
    done = run(
        "fit", "gmm", FAITHFUL, *arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "FORCE_COLOR": "1"}
    )
    assert iteration_numbers(done.stderr) == [*range(20), *range(20, 100, 10), 100, 200, 300, 345]
    assert "-1130.263960" in done.stderr
    assert "stopped at the limit of 345 iterations" in done.stderr
    assert not re.search(r"\x1b|\r|\| +rich\b", done.stderr)


def test_the_measures_are_named(run):
    assert re.search(
        r"log-likelihood +log-posterior +change +time", run("fit", "lca", GSS, "-k", 2, "--prior", 1).stderr
    )
    assert re.search(r"iteration +inertia +change", run("fit", "kmeans", FAITHFUL, "-k", 2).stderr)


def test_quiet_leaves_only_warnings(run, on_terminal):
    assert on_terminal("fit", "gmm", FAITHFUL, "-k", 1, "-q", "-o", "fit.json")[0] == ""
    done = run("fit", "lca", GSS, "-k", 2, "--columns", "ACCURACY", "--starts", 1, "-q")
    assert done.stderr.splitlines() == [f"Warning: {text}" for text in done.json["warnings"]] != []


def test_a_long_task_says_now_and_then_how_far_it_is(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(live.time, "monotonic", lambda: clock[0])
    with live.watching(quiet=False) as monitor:
        monitor.stage("k = 2")
        for second in range(1, 14):
            clock[0] = second
            monitor.progress("Trying 200 starts", second, 20)
        for count in range(24):
            clock[0] += 6 * (count == 22)
            monitor.iteration(Iteration(count, {"bound": -100.0 + count}, 0.0))
    shown = capsys.readouterr().err
    assert shown.splitlines()[:2] == ["Trying 200 starts (k = 2): 30%", "Trying 200 starts (k = 2): 60%"]
    assert iteration_numbers(shown) == [*range(21), 22, 23]


def test_a_terminal_gets_the_table_the_result_and_then_the_summary(on_terminal):
    raw, text = on_terminal("fit", "gmm", FAITHFUL, "-k", "1..3", "--starts", 10)
    assert raw.rindex("\x1b[?25h") > raw.rindex("\x1b[?25l")  # The cursor is back.
    assert text.rindex("iteration ") < text.index('"format"') < text.index("Candidates") < text.index("converged after")
    assert json.loads(text[text.index("{\n") : text.rindex("\n}") + 2])["spec"]["k"] == 2
    assert re.search(r"2 +-1130\.26 +11 +2322\.19\* +2282\.53.* 35\.6% +\d+/10", text)


def test_a_narrow_terminal_cuts_no_number(run, on_terminal):
    run("fit", "lca", GSS, "-k", "1..3", "--starts", 20, "--standard-errors", "-o", "fit.json")
    text = on_terminal("show", "fit.json", width=50)[1]
    assert max(map(width_of, text.splitlines())) <= 50
    numbers = [sorted(re.findall(r"-?\d+\.\d+", each)) for each in (text, run("show", "fit.json").stdout)]
    assert numbers[0] == numbers[1]


def test_users_text_stays_text(run, on_terminal, tmp_path):
    (tmp_path / "odd.csv").write_text(AWKWARD, encoding="utf-8")
    summary = run("fit", "lca", "odd.csv", "-k", 1, "-o", "fit.json").stderr
    shown = run("show", "fit.json").stdout
    for text in (summary, shown, on_terminal("show", "fit.json")[0], on_terminal("fit", "lca", "odd.csv", "-k", 1)[0]):
        assert "[/s] [mm] :smile:" in text
        assert r"a\x1b[2J" in text
        assert "\x1b[2J" not in text
    classes = shown[shown.index("Classes") :].split("\n\n")[0].splitlines()[1:]
    assert len(set(map(width_of, classes))) == 1


def test_show_has_the_tables_of_a_paper(run):
    result = run("fit", "lca", GSS, "-k", 3, "--standard-errors")
    text = run("show", "-", input=result.stdout).stdout
    for pattern in (
        r"G-squared +21\.892",
        r"weight +0\.621 \(0\.046\) +0\.207 \(0\.052\) +0\.172 \(0\.035\)",
        r"UNDERSTA +Fair/Poor +0\.000 \(b\) +0\.687 \(0\.154\)",
        r"\(b\) on the boundary",
        r"UNDERSTA +COOPERAT +2\.\d\d",
    ):
        assert re.search(pattern, text), pattern


def test_show_uses_the_users_names(run):
    weather = run("fit", "hmm", SAMPLES / "weather.txt", "--spec", CONFIGS / "weather.yaml", "--max-iter", 0).stdout
    assert re.search(r"to Rainy +to Sunny\n-+\nfrom Rainy +0\.700 +0\.300", run("show", "-", input=weather).stdout)


def test_show_has_topics_and_groups(run):
    topics = run("fit", "plsa", SAMPLES / "notes.txt", "-k", 2)
    assert " ".join(topics.json["parameters"]["top_words"][1]) in run("show", "-", input=topics.stdout).stdout
    groups = run("fit", "lca", GSS, "-k", 1, "--by", "PURPOSE").stdout
    assert len(re.findall("^== group ", run("show", "-", input=groups).stdout, re.MULTILINE)) == 3


def test_show_refuses_a_damaged_result(run):
    result = run("fit", "gmm", FAITHFUL, "-k", 1, "--standard-errors").json
    result["standard_errors"]["means"] = [[1, 2, 3]]
    assert "damaged" in run("show", "-", input=json.dumps(result), exit=2).stderr


def test_a_table_without_rows_is_left_out(run):
    result = run("fit", "dfactor", "-", input="a,b\nx,y\nx,y\n", exit=None).stdout
    assert "Effects" not in run("show", "-", input=result).stdout


def test_the_summary_of_a_wide_model_is_short():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 100))).add_prefix("x")
    result = emcli.fit("gmm", wide, k=1, covariance="diag").to_dict()
    brief, full = (list(plain_lines(describe(result, brief))) for brief in (True, False))
    assert len(brief) < 45 < 200 < len(full)
    assert brief[-1] == "emcli show has 177 more rows."


@pytest.mark.parametrize("name", CASES)
def test_every_model_is_described(name):
    case = CASES[name]
    options = {**case.options, "starts": 1, "max_iter": 1}
    result = emcli.fit(case.model, case.simulate(np.random.default_rng(1), 200), **options).to_dict()
    for brief in (True, False):
        tables = [each for each in describe(result, brief) if isinstance(each, Table) and each.header]
        assert tables
        assert all(len(row) == len(table.header) for table in tables for row in table.rows)
    text = "\n".join(plain_lines(tables))
    assert "top_words" in result["parameters"] or all(column in text for column in result["spec"].get("columns", ()))


@given(st.floats(-1e300, 1e300), st.floats(0, 1e300))
def test_a_number_keeps_two_digits_beside_any_other(value, other):
    decimals = decimals_for(max(abs(value), other), 4)
    assert float(number(value, decimals)) == pytest.approx(value, rel=0.06, abs=0)


@pytest.mark.parametrize("name", ["predict", "score", "impute", "sample", "plot", "show", "export"])
def test_every_help_opens_with_an_example(capsys, name):
    assert main.run([name, "--help"]) == 0
    example, _, usage, *rest = capsys.readouterr().out.splitlines()
    assert example.startswith(f"Example: emcli {name} ")
    assert re.fullmatch(rf"Usage: emcli {name} FIT\.json( DATA\.\.\.| \[DATA\.\.\.\])? \[OPTIONS\]", usage)
    assert any(line.startswith("  --pick NAME") for line in rest)


def test_a_flag_of_other_models_names_them(capsys):
    assert main.run(["fit", "kmeans", "data.csv", "--covariance", "tied"]) == 2
    assert "--covariance does not apply to kmeans, only to gmm, hmm." in capsys.readouterr().err


def test_the_summary_has_the_criterion_that_chose_and_says_where_the_range_ended():
    def candidates(**options):
        return describe(emcli.fit("gmm", FAITHFUL, starts=5, **options).to_dict(), brief=True)[0]

    inside, at_the_end = candidates(k="1..3"), candidates(k="1..2", criterion="icl")
    assert "ICL" in at_the_end.header and "ICL" not in inside.header
    assert "No larger k" in at_the_end.note and "No larger k" not in inside.note


def test_show_opens_with_a_line_for_each_group_and_can_pick_one(run):
    groups = run("fit", "lca", GSS, "-k", 1, "--by", "ACCURACY").stdout
    table = run("show", "-", input=groups).stdout.split("\n\n")[0]
    for fit in map(json.loads, groups.splitlines()):
        assert re.search(
            rf"{fit['group']} +converged +1 +{fit['data']['n']} +{fit['fit']['log_likelihood']:.2f}", table
        )
    assert run("show", "-", "--pick", "Not true", input=groups).stdout.count("lca, k = 1") == 1
