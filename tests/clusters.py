"""A real Dask scheduler and its workers, as processes on loopback, and what tests send to them."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

# Dask serves HTTP even without a dashboard, so that address is held to loopback too.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
ROOT = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Processes:
    def __init__(self, folder):
        self.folder, self.started, self.workers = folder, [], []

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def grow_to(self, count, imports=ROOT):
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        for _ in range(count - len(self.workers)):
            self.workers.append(self._start("worker", self.address, "--nthreads", 1, "--no-nanny", imports=imports))
        with Client(self.address, set_as_default=False) as client:
            wait_until(lambda: sorted(client.run(os.getpid, on_error="ignore").values()) == self._ids())

    def kill(self, process):
        process.kill()
        process.wait()

    def _ids(self):
        return sorted(worker.pid for worker in self.workers)

    def _start(self, *arguments, imports=ROOT):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        environment = os.environ | {"PYTHONPATH": str(imports), "TMPDIR": str(self.folder)}
        with (self.folder / "log.txt").open("a") as log:
            self.started.append(subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log))
        return self.started[-1]


@contextmanager
def dask_processes(folder):
    processes = Processes(folder)
    try:
        processes.start_scheduler()
        yield processes
    finally:
        for process in processes.started:
            processes.kill(process)


@dataclass(frozen=True)
class Counter:
    """A shard whose state depends on every pass over it, and on their order."""

    stateful: ClassVar[bool] = True
    state: np.ndarray


def counter(batch):
    return Counter(np.array([batch.columns["x"].sum()]))


def advance(factor, shard):
    shard.state[:] = factor * shard.state + 1
    return float(shard.state[0])


def located(batch):
    return os.getpid(), batch.origin.lines[0], batch.columns["x"]
