"""Shards on the workers of a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from emcli.data.store import Store
from emcli.engine.backends import Backend
from emcli.errors import InputError
from emcli.options import Options
from emcli.runtime.threads import Threads


@contextmanager
def open_cluster(options: Options, store: Store, threads: Threads) -> Iterator[Backend]:
    if not find_spec("distributed"):
        raise InputError(
            "--cluster needs Dask, which is not installed. In emcli's folder, run: pip install '.[cluster]'"
        )
    from emcli.engine.cluster.connection import connect
    from emcli.engine.cluster.crew import open_crew
    from emcli.engine.cluster.remote import Cluster

    assert options.cluster
    # Local workers divide this machine's memory; a remote one has the whole budget to itself.
    memory = max(1, store.budget // threads.count) if options.cluster == "local" else options.memory
    with connect(options.cluster, threads.count) as client, open_crew(client, options.cluster, memory) as crew:
        yield Cluster(crew, store, threads)
