"""The command where nobody watches: signals, full disks, closed pipes and bare machines."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from emcli import InputError, fit
from emcli.catalog import MODELS
from emcli.cli import main
from emcli.fitting import single
from emcli.runtime import machine
from tests.conftest import ROOT, SAMPLES

FAITHFUL = SAMPLES / "faithful.csv"
QUICK = ["fit", "gmm", str(FAITHFUL), "-k", "1"]
ENDLESS = ["-k", "3", "--starts", "1", "--tol", "0", "--max-iter", "100000000", "--no-accelerate"]
PLAIN = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
linux = pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's devices and processes.")


def start(*arguments, **details):
    details = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": PLAIN, "text": True} | details
    return subprocess.Popen([sys.executable, "-m", "emcli", *map(str, arguments)], **details)


def until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never happened.")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """In this process: the exit code and standard error."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main.run([str(each) for each in arguments]), capsys.readouterr().err)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_output_untouched_and_nothing_else(tmp_path, number):
    (tmp_path / "fit.json").write_text("earlier")
    arguments = ["fit", "gmm", FAITHFUL, *ENDLESS, "-o", "fit.json", "--memory", 100]
    with start(*arguments, cwd=tmp_path, env=PLAIN | {"TMPDIR": str(tmp_path)}) as process:
        next(line for line in process.stderr if "272 rows" in line)
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("fit.json", "earlier")]


def test_an_interrupt_does_not_wait_for_compiled_code(tmp_path):
    script = """if True:
        import hashlib, os, signal, tempfile, threading
        from emcli.cli.interrupts import interruptible
        from emcli.cli.terminal import destination
        from emcli.runtime.paths import SCRATCH
        with interruptible(), destination("out.csv"):
            tempfile.mkdtemp(prefix=SCRATCH)
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            hashlib.pbkdf2_hmac("sha256", b"one call", b"that takes many minutes", 2**31 - 1)
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=PLAIN | {"TMPDIR": "."}, timeout=60)
    assert done.returncode == 130 and not list(tmp_path.iterdir())


@linux
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_worker_outlives_the_command(tmp_path, number, code):
    arguments = ["fit", "gmm", FAITHFUL, FAITHFUL, "--each", "--threads", 2, *ENDLESS, "-o", "fits.jsonl"]
    with start(*arguments, cwd=tmp_path) as process:
        until(lambda: len(psutil.Process(process.pid).children()) == 2)
        workers = psutil.Process(process.pid).children()
        process.send_signal(number)
    until(lambda: all(map(is_gone, workers)))
    assert process.returncode == code and not list(tmp_path.iterdir())


@linux
@pytest.mark.parametrize("more", [[], ["--each"], ["-o", "/dev/full"], ["--trace", "/dev/full"]])
def test_a_full_disk_is_one_line_and_exit_1(more):
    with Path("/dev/full").open("w") as full, start(*QUICK, "-q", *more, stdout=full) as process:
        assert process.stderr.read() == "Error: No space left on device.\n"
    assert process.returncode == 1


@linux
def test_a_result_that_cannot_be_finished_leaves_the_earlier_one(tmp_path):
    import resource

    (tmp_path / "fit.json").write_text("earlier")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))  # noqa: E731
    env = PLAIN | {"PYTHONDONTWRITEBYTECODE": "1"}
    with start(*QUICK, "-q", "-o", "fit.json", cwd=tmp_path, preexec_fn=limit, env=env) as process:
        assert process.stderr.read() == "Error: File too large.\n"
    assert process.returncode == 1
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("fit.json", "earlier")]


@pytest.mark.parametrize("more", [[], ["--each"]])
def test_a_closed_pipe_ends_the_command_in_silence(more):
    with start(*QUICK, "-q", *more) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 1


def test_the_result_does_not_need_standard_error():
    with start(*QUICK) as process:
        process.stderr.close()
        assert json.load(process.stdout)["data"]["n"] == 272
    assert process.returncode == 0


@pytest.mark.parametrize("flag", ["-o", "--trace", "--checkpoint"])
@pytest.mark.parametrize("path", ["absent/out", "data.csv", "./link.csv", "spec.yaml", "init.json", "."])
def test_a_bad_output_is_refused_before_the_fit(command, tmp_path, monkeypatch, flag, path):
    shutil.copy(FAITHFUL, "data.csv")
    Path("link.csv").symlink_to("data.csv")
    Path("spec.yaml").write_text("k: 1\ninit: init.json\n")
    fit("gmm", FAITHFUL, k=1).save("init.json")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    monkeypatch.setattr(single.Fitter, "fit", None)
    code, message = command("fit", "gmm", "data.csv", "--spec", "spec.yaml", flag, path)
    assert code == 2 and path in message
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("path", ["fit.png", "data.svg", "absent/out.png"])
@pytest.mark.parametrize("name", ["predict", "score", "impute", "sample", "plot"])
def test_no_other_command_overwrites_its_input(command, tmp_path, name, path):
    shutil.copy(FAITHFUL, "data.svg")
    fit("gmm", FAITHFUL, k=1).save("fit.png")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    code, message = command(name, "fit.png", "data.svg", "-o", path)
    assert code == 2 and path in message
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_two_outputs_cannot_share_a_file(command):
    code, message = command(*QUICK, "-o", "out", "--trace", "./out")
    assert code == 2 and "both name" in message


def test_a_fault_is_one_line_and_exit_1(command, monkeypatch):
    monkeypatch.delenv("EMCLI_TRACEBACK", raising=False)
    monkeypatch.setattr(single, "load", lambda *_: {}["two\nlines"])
    code, message = command(*QUICK)
    assert code == 1 and message.startswith("Error: A fault in emcli (KeyError") and message.count("\n") == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [("fit gm x", "'gmm'"), ("fit gmm", "DATA"), ("fit gmm x --seeds 1", "--seed"), ("fit gmm x -k", "-k")],
)
def test_a_usage_error_is_one_plain_line(command, words, cause):
    code, message = command(*words.split())
    assert code == 2 and cause in message and message.count("\n") == 1 and message.isascii()


@pytest.mark.parametrize("model", MODELS)
def test_help_opens_with_an_example_and_lists_what_applies(capsys, model):
    assert main.run(["fit", model, "--help"]) == 0
    text = capsys.readouterr().out
    assert text.startswith(f"Example: emcli fit {model} ")
    assert ("  --covariance " in text) == (model in ("gmm", "hmm")) and "  -o, --output FILE" in text


def test_help_loads_nothing_heavy(run):
    imports = run("fit", "gmm", "--help", env=PLAIN | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "typer" in imports and not {"numpy", "pyarrow", "pandas", "yaml"} & set(imports)


def test_the_shell_completes_flags(run):
    asking = {"_EMCLI_COMPLETE": "complete_bash", "COMP_WORDS": "emcli fit gmm --cov", "COMP_CWORD": "3"}
    assert sorted(run(env=PLAIN | asking).stdout.split()) == ["--covariance", "--covariates"]


def test_an_ascii_locale_still_reads_and_writes_utf8(run, tmp_path):
    (tmp_path / "data.csv").write_text("größe\n小\n大\n大\n", encoding="utf-8")
    env = PLAIN | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = run("fit", "lca", "data.csv", "-k", 1, env=env)
    assert result.json["parameters"]["columns"]["größe"]["categories"] == ["大", "小"]
    assert "小" in run("predict", "-", "data.csv", "--keep", "*", input=result.stdout, env=env).stdout
    assert "gr" in run("show", "-", input=result.stdout, env=env).stdout


def test_it_runs_with_no_home_and_writes_nothing_into_its_install(run, tmp_path):
    shutil.copytree(ROOT / "emcli", tmp_path / "emcli", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "data.csv").write_text("x\n1\n2\n11\n12\n")
    before = set(tmp_path.rglob("*"))
    env = {"PATH": os.defpath, "HOME": os.devnull, "PYTHONDONTWRITEBYTECODE": "1"}  # Not even root can write there.
    assert run("fit", "kmeans", "data.csv", "-k", 2, env=env).json["fit"]["inertia"] == pytest.approx(1)
    assert set(tmp_path.rglob("*")) == before


@linux
def test_eight_processes_share_a_cold_cache(tmp_path):
    script = """if True:
        import numpy
        from emcli.runtime.compiled import kernel
        print(kernel("small_kernel", "first")(numpy.array([4.0])))
    """
    (tmp_path / "small_kernel.py").write_text(
        "import numba\nfrom emcli.runtime.compiled import JIT\n"
        "def first():\n    return numba.njit(**JIT)(lambda x: x[0])\n"
    )
    details = {"cwd": tmp_path, "env": PLAIN | {"XDG_CACHE_HOME": str(tmp_path / "cache")}, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script], **details) for _ in range(8)]
    assert [process.communicate()[0] for process in processes] == [b"4.0\n"] * 8
    assert len(list((tmp_path / "cache" / "emcli").glob("first-*"))) == 1
    assert subprocess.run([sys.executable, "-c", script], **details).stdout == b"4.0\n"


@pytest.mark.parametrize(
    ("variable", "files", "cores"),
    [
        ("", {}, 16),
        ("3,2", {}, 3),
        ("64", {"cpu.max": "max 100000\n"}, 16),
        ("0", {"cpu.max": "250000 100000\n"}, 3),
        ("many", {"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ("", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_threads_keep_to_affinity_quota_and_omp(tmp_path, monkeypatch, variable, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "Path", lambda _, name: tmp_path / name)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert machine.usable_cores() == cores


@pytest.mark.parametrize(
    ("model", "shape", "options", "words"),
    [
        ("gmm", (3, 100), {"k": "2..10000"}, "100,000,000 numbers, and the limit is 50,000,000"),
        ("lca", (20, 600), {"k": 10_000}, "12,000 columns .* 120,000,000 numbers, and the limit is 100,000,000"),
        ("hmm", (5, 1), {"k": 10_000}, "transitions among 10,000 states"),
        ("gmm", (3, 20), {"k": 2, "starts": 10**6}, "at most --starts 238095"),
    ],
)
def test_a_model_past_the_limits_is_never_built(monkeypatch, model, shape, options, words):
    monkeypatch.setattr(single.Fitter, "fit", None)
    with pytest.raises(InputError, match=words):
        fit(model, np.arange(np.prod(shape)).reshape(shape), **options)
