"""emcli against itself: more rows, threads, disk and a cluster."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.areas.mixtures import COLUMNS, ROWS, pass_inputs
from benchmarks.bench import Bench, Comparison, Failed, environment

# Dask serves HTTP even without a dashboard, so that address is held to loopback too.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def tenfold(bench: Bench) -> Comparison:
    return Comparison(*(bench.our_pass("gmm", *pass_inputs(bench, rows)) for rows in (ROWS, ROWS // 10)))


def threads(bench: Bench) -> Comparison:
    return Comparison(*(bench.our_pass("gmm", *pass_inputs(bench, ROWS), threads=count) for count in (2, 1)))


def disk(bench: Bench) -> Comparison:
    files = pass_inputs(bench, ROWS)
    fifth = bench.size(ROWS) * COLUMNS * 8 // 5
    return Comparison(bench.our_pass("gmm", *files, memory=f"{fifth // 1000}K"), bench.our_pass("gmm", *files))


def workers(bench: Bench) -> Comparison:
    files = pass_inputs(bench, 400_000, 32, 16)
    passes = []
    for count in (2, 1):
        with cluster(count) as address:
            passes.append(bench.our_pass("gmm", *files, cluster=address))
    return Comparison(*passes)


@contextmanager
def _dask(*arguments: object) -> Iterator[None]:
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _address(scheduler_file: Path) -> str:
    for _ in range(300):
        try:
            return json.loads(scheduler_file.read_text())["address"]
        except (FileNotFoundError, json.JSONDecodeError):
            time.sleep(0.1)
    raise Failed("the Dask scheduler did not start")


@contextmanager
def cluster(count: int) -> Iterator[str]:
    """The address of a scheduler with `count` workers of one thread each."""
    from distributed import Client

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(_dask("scheduler", "--port", 0, "--scheduler-file", folder / "scheduler.json"))
        address = _address(folder / "scheduler.json")
        for _ in range(count):
            stack.enter_context(_dask("worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", folder))
        with Client(address) as client:
            client.wait_for_workers(count, timeout=30)
        yield address
