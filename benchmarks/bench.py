"""Running one side of a row in a fresh process."""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import timing

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_data"
EMCLI = Path(sysconfig.get_path("scripts"), "emcli")
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "R_DATATABLE")]
THREAD_VARIABLES.append("VECLIB_MAXIMUM_THREADS")
UNTRUSTED = 3  # emcli's exit code for a result that it wrote but doubts


class Skipped(Exception):
    """Something that the row needs is absent."""


class Failed(Exception):
    """A side did not finish."""


@dataclass(frozen=True)
class Measurement:
    amount: float
    value: Any = None  # log-likelihood, inertia or perplexity
    unit: str = "s"
    capped: bool = False  # it was stopped, so the amount is a lower bound
    note: str = ""


@dataclass(frozen=True)
class Comparison:
    ours: Measurement
    peer: Measurement
    note: str = ""
    worse: bool = False  # our answer is worse, so no ratio meets the target

    @classmethod
    def of_likelihoods(cls, ours: Measurement, peer: Measurement) -> "Comparison":
        worse = peer.value is not None and ours.value < peer.value - 0.01
        return cls(ours, peer, "Our log-likelihood is lower." if worse else "", worse)


def environment(threads: int = 1) -> dict[str, str]:
    kept = {key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    return kept | dict.fromkeys(THREAD_VARIABLES, str(threads))


def _script(name: str) -> tuple[str | Path, ...]:
    if name.endswith(".R"):
        return "Rscript", ROOT / "benchmarks" / "scripts" / name
    return sys.executable, "-m", f"benchmarks.scripts.{name}"


def _run(name: str, command: tuple, cap: float, threads: int = 1) -> Measurement:
    """One run, with its standard output as the value."""
    words = [str(word) for word in command]

    def run() -> subprocess.CompletedProcess:
        return subprocess.run(words, capture_output=True, timeout=cap, cwd=ROOT, env=environment(threads))

    try:
        seconds, done = timing.timed(run)
    except subprocess.TimeoutExpired as stopped:
        return Measurement(cap, (stopped.stdout or b"").decode(), capped=True)
    untrusted = command[0] == EMCLI and done.returncode == UNTRUSTED
    if done.returncode and not untrusted:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        last_lines = lines[-3:] if command[0] == "Rscript" else lines[-1:]  # R's last words are "Execution halted".
        raise Failed(f"{name} exited {done.returncode}: {' '.join(line.strip() for line in last_lines)}")
    return Measurement(seconds, done.stdout.decode(), note="emcli exited 3: it doubts its result." if untrusted else "")


def _finish(name: str, command: tuple, cap: float, threads: int = 1) -> Measurement:
    """One run that has no meaning unless it ends."""
    run = _run(name, command, cap, threads)
    if run.capped:
        raise Failed(f"{name} was still running after {cap:g} s")
    return run


def _last_report(output: str) -> dict[str, Any]:
    reports = [line for line in output.splitlines() if line.startswith("{") and line.endswith("}")]
    return json.loads(reports[-1]) if reports else {"value": None}


def _repeated(measure: Callable[[], Measurement], *, compiles: bool) -> Measurement:
    first = timing.warmed(measure, compiles=compiles)
    return replace(first, amount=timing.median(first.amount, lambda: measure().amount, first.amount))


@cache
def _emcli(arguments: tuple, cap: float, threads: int) -> Measurement:
    return _repeated(lambda: _finish("emcli", (EMCLI, *arguments), cap, threads), compiles=True)


@cache
def _self_timed(name: str, arguments: tuple, cap: float, threads: int) -> Measurement:
    report = _last_report(_finish(name, (*_script(name), *arguments), cap, threads).value)
    return Measurement(report.get("seconds", 0.0), report["value"])


def log_likelihood(result: dict[str, Any]) -> float:
    return result["fit"]["log_likelihood"]


@dataclass(frozen=True)
class Bench:
    """The settings of a run, and the ways to measure a side. Rows that need the same measurement share it."""

    cap: float
    corpus: Path | None
    network: Path | None
    threads: int = 1  # for whole commands and scripts

    def size(self, full: int) -> int:
        return max(full // 50, 2) if timing.quick() else full

    def emcli(self, *arguments: object) -> Measurement:
        """A whole command of ours, with its standard output as the value."""
        return _emcli(arguments, 2 * self.cap, self.threads)

    def fit(self, *arguments: object, value: Callable[[dict], Any] = log_likelihood) -> Measurement:
        """A whole `emcli fit`, with a part of its result as the value."""
        run = self.emcli("fit", *arguments)
        return replace(run, value=value(json.loads(run.value)))

    def peer(self, script: str, *arguments: object, patience: float = 1) -> Measurement:
        """A peer's whole script, stopped at `patience` times the cap."""

        def measure() -> Measurement:
            run = _run(script, (*_script(script), *arguments), patience * self.cap, self.threads)
            report = _last_report(run.value)
            return replace(run, amount=run.amount - report.get("untimed", 0), value=report["value"])

        return _repeated(measure, compiles=False)

    def inside(self, script: str, *arguments: object, threads: int = 1) -> Measurement:
        """What a script measures within its own process."""
        return _self_timed(script, arguments, 2 * self.cap, threads)

    def our_pass(self, model: str, data: Path, start: Path | str = "", threads: int = 1, **options) -> Measurement:
        keywords = json.dumps({"threads": threads, **options})
        return self.inside("emcli_pass", model, data, start, keywords, threads=threads)
