"""Reaching a scheduler, or starting one on this machine."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, LocalCluster, Security
from distributed.comm import get_address_host_port

from emcli.errors import EmcliError, InputError
from emcli.runtime.paths import SCRATCH

PATIENCE = 5  # seconds
_LOOPBACK = "127.0.0.1"
_HTTP = f"{_LOOPBACK}:0"  # Dask serves HTTP even without a dashboard, so that is held to loopback too.
_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1TB"}  # Parameters may be large, and have to travel.


@contextmanager
def connect(address: str, local_workers: int) -> Iterator[Client]:
    """TLS and all else that Dask's own configuration says applies."""
    with dask.config.set(_SETTINGS), _silenced(), ExitStack() as stack:
        target = stack.enter_context(_local_cluster(local_workers)) if address == "local" else _checked(address)
        try:
            client = Client(target, timeout=PATIENCE, set_as_default=False)
        except OSError as error:
            raise EmcliError(
                f"Cannot reach a Dask scheduler at {address} ({error.__cause__ or error}). Check the address and that "
                "`dask scheduler` runs there, or try --cluster local."
            ) from None
        stack.callback(client.close)
        yield client


def _checked(address: str) -> str:
    try:
        get_address_host_port(address)
    except (ValueError, ImportError) as error:
        raise InputError(
            f"--cluster cannot be '{address}': {error}. Give an address such as tcp://host:8786, or local."
        ) from None
    security, encrypted = Security(), address.startswith(("tls://", "wss://"))
    if address.startswith("tls://") and not security.get_connection_args("client")["ssl_context"]:
        raise InputError(f"{address} needs certificates. Name them under distributed.comm.tls in Dask's configuration.")
    if security.require_encryption and not encrypted:
        raise InputError("Dask's configuration requires encryption. Give --cluster an address that begins with tls://.")
    return address


@contextmanager
def _local_cluster(count: int) -> Iterator[str]:
    """The address of a scheduler in this process, once it has so many workers."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH, ignore_cleanup_errors=True))
        stack.enter_context(dask.config.set(temporary_directory=folder))
        settings = {"dashboard": False, "dashboard_address": _HTTP}
        cluster = LocalCluster(n_workers=0, host=_LOOPBACK, scheduler_kwargs=settings, silence_logs=logging.CRITICAL)
        stack.enter_context(cluster)
        workers = []
        for _ in range(count):
            workers.append(stack.enter_context(_start_worker(cluster.scheduler_address, folder)))
            stack.callback(workers[-1].kill)
        while len(cluster.scheduler.workers) < count:
            if any(worker.poll() is not None for worker in workers):
                raise EmcliError("A local worker did not start. Try fewer --threads, or check Dask's configuration.")
            time.sleep(0.02)
        yield cluster.scheduler_address


def _start_worker(scheduler: str, folder: str) -> "subprocess.Popen[bytes]":
    """Dask's own way of starting one would run the caller's script again, change this process's environment, and
    answer Ctrl-C with tracebacks. This one hears no Ctrl-C, and ends when its scheduler does."""
    flags = ["--nthreads", "1", "--memory-limit", "0", "--death-timeout", "60", "--no-nanny", "--no-dashboard"]
    places = ["--host", _LOOPBACK, "--dashboard-address", _HTTP, "--local-directory", folder]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "distributed.cli.dask_worker", scheduler, *flags, *places],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1", "TMPDIR": folder},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


@contextmanager
def _silenced() -> Iterator[None]:
    """Dask logs a traceback for what emcli either mends or reports in one sentence."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield
