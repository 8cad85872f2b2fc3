"""The workers of one run: checking them, giving each a task, and noticing that one is gone."""

import pickle
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, Future, KilledWorker

from emcli import __version__
from emcli.engine.cluster.connection import PATIENCE
from emcli.engine.cluster.holding import Failure, open_holding, serve
from emcli.errors import EmcliError
from emcli.frozen import frozen

_GLANCE = 0.5  # seconds between looks at which workers there are
_VERSION = "emcli:__version__"  # Asked through the standard library, which any worker has.


@frozen
class Member:
    address: str
    threads: int
    holding: str  # A worker that restarts may keep its address, but not this.
    lease: Future  # The worker lets go of its shards when Dask lets go of this, even if the client was killed.


class Crew:
    def __init__(self, client: Client, name: str, memory: int | None) -> None:
        self.members: list[Member] = []
        self._client, self._name, self._memory = client, name, memory
        self._running: dict[str, Future] = {}

    def enlist(self) -> None:
        """Take on every worker that is not a member yet, and wait a little if there is none at all."""
        deadline = time.monotonic() + 2 * PATIENCE
        while True:
            with self._reaching():
                threads = self._client.nthreads()
                self.members = [member for member in self.members if member.address in threads]
                self._admit(threads, sorted(threads.keys() - {member.address for member in self.members}))
            if self.members:
                return
            if time.monotonic() > deadline:
                raise EmcliError(f"The cluster at {self._name} has no workers. Start some with `dask worker ADDRESS`.")
            time.sleep(_GLANCE)

    def ask(self, calls: Mapping[Member, Callable[..., Any]]) -> dict[Member, Any]:
        """One task for each member, called with its holding. Whoever gives no answer is a member no longer."""
        with self._reaching():
            futures = {m.address: self._submit(m.address, serve, m.holding, pickle.dumps(calls[m], 5)) for m in calls}
            replies = self._collect(futures)
        answers = {member: pickle.loads(reply) for member in calls if (reply := replies.get(member.address))}
        self.members = [member for member in self.members if member in answers or member not in calls]
        return {member: Failure.raised(answer) for member, answer in answers.items()}

    def check_scheduler(self) -> None:
        """It unpacks the tasks, so it needs emcli too."""
        with self._reaching():
            try:
                version = self._client.run_on_scheduler(pkgutil.resolve_name, _VERSION)
            except ImportError as error:
                version = error
        _require_version(f"The scheduler at {self._name}", version)

    def watch(self, ended: threading.Event) -> None:
        """Dask would wait for ever for the one worker to which a task is tied."""
        while not ended.wait(_GLANCE):
            if running := self._running:
                with suppress(Exception):  # If the scheduler is gone, whoever waits for the tasks finds that out.
                    if gone := running.keys() - self._client.nthreads().keys():
                        self._client.cancel([running[address] for address in gone])

    def _admit(self, threads: Mapping[str, int], addresses: list[str]) -> None:
        if not addresses:
            return
        versions = self._client.run(pkgutil.resolve_name, _VERSION, workers=addresses, on_error="return")
        reached = [address for address in addresses if not isinstance(versions[address], OSError)]
        for address in reached:
            _require_version(f"The worker at {address}", versions[address])
        leases = {address: self._submit(address, open_holding, self._memory) for address in reached}
        self.members += [Member(at, threads[at], name, leases[at]) for at, name in self._collect(leases).items()]

    def _submit(self, address: str, function: Callable[..., Any], *arguments: Any) -> Future:
        return self._client.submit(function, *arguments, workers=[address], pure=False)

    def _collect(self, futures: dict[str, Future]) -> dict[str, Any]:
        self._running = futures
        try:
            results = self._client.gather({at: [future] for at, future in futures.items()}, errors="skip")
        finally:
            self._running = {}
        for address, future in futures.items():
            if future.status == "error" and not isinstance(error := future.exception(), KilledWorker):
                raise EmcliError(f"Dask could not run a task on the worker at {address}: {error!r}")
        return {address: result for address, (result,) in results.items() if result is not None}

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        lost = EmcliError(
            f"The scheduler at {self._name} was lost. Run again when it is back; --checkpoint keeps the progress."
        )
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise lost from None
            raise


def _require_version(who: str, version: object) -> None:
    if version != __version__:
        has = f"has emcli {version}" if isinstance(version, str) else f"cannot import emcli ({version})"
        raise EmcliError(
            f"{who} {has}, but this is emcli {__version__}. Install the same version there and restart it."
        )


@contextmanager
def open_crew(client: Client, name: str, memory: int | None) -> Iterator[Crew]:
    crew, ended = Crew(client, name, memory), threading.Event()
    threading.Thread(target=crew.watch, args=(ended,), daemon=True).start()
    try:
        crew.check_scheduler()
        crew.enlist()
        yield crew
    finally:
        ended.set()
