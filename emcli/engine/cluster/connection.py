"""Reaching a scheduler, or starting one on this machine."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, LocalCluster

from emcli.errors import EmcliError, InputError

PATIENCE = 5  # seconds
_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1TB",  # Parameters may be large, and have to travel.
    # Dask's own value makes malloc hand back every working array at once, and fault it in again for the next block.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.nanny.environ": {"OPENBLAS_NUM_THREADS": "1"},
}


@contextmanager
def connect(address: str, local_workers: int) -> Iterator[Client]:
    """TLS and all else that Dask's own configuration says applies."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_SETTINGS))
        stack.enter_context(_silenced())
        target = stack.enter_context(_local_cluster(local_workers)) if address == "local" else address
        try:
            client = Client(target, timeout=PATIENCE, set_as_default=False)
        except OSError as error:
            raise EmcliError(
                f"Cannot reach a Dask scheduler at {address} ({error.__cause__ or error}). Check the address and that "
                "`dask scheduler` runs there, or try --cluster local."
            ) from None
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"--cluster cannot be '{address}' ({error}). Give an address such as tcp://host:8786, or local; "
                "tls:// needs certificates in Dask's configuration."
            ) from None
        yield stack.enter_context(client)


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    # Dask serves HTTP even without a dashboard, so that is held to loopback too.
    with (
        tempfile.TemporaryDirectory(prefix="emcli-", ignore_cleanup_errors=True) as folder,
        dask.config.set(temporary_directory=folder),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,  # The workers keep to --memory by themselves.
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _silenced() -> Iterator[None]:
    """Dask logs a traceback for what emcli either mends or reports in one sentence."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
    with ExitStack() as stack:
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield
