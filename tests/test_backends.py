"""Memory, disk and a cluster give one result; and each way in which a cluster fails gives one sentence."""

import re
import socket
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import emcli
from emcli.data.readers.tables import read_table
from emcli.data.shards import Reader
from emcli.engine.backends import open_backend
from emcli.fitting.request import resolve
from emcli.fitting.single import fit_sources
from emcli.monitor import Monitor
from emcli.options import Options
from tests.battery import all_cases
from tests.clusters import advance, counter, dask_processes, located, wait_until
from tests.conftest import SAMPLES

CASES = all_cases()
ONE_FOR_EACH_MODEL = list({case.model: case for case in reversed(CASES)}.values())
BRIEF = {"starts": 2, "max_iter": 5}


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with dask_processes(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def cluster(processes):
    processes.grow_to(2)
    return processes


def name_of(case):
    return case.name


def files_of(case, folder):
    paths = [folder / f"{seed}.csv" for seed in range(3)]
    for seed, path in enumerate(paths):
        case.simulate(np.random.default_rng(seed), 300).to_csv(path, index=False)
    return paths


def assert_same(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = list(ours.values()), [theirs[key] for key in ours]
    if isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == (pytest.approx(theirs, rel=1e-9, abs=1e-9) if isinstance(ours, float) else theirs)


def fitted(model, paths, options, monitor=None, **resources):
    document = fit_sources(paths, resolve(model, None, options | BRIEF | resources), monitor or Monitor())
    return {"parameters": document["parameters"], "trace": document["fit"]["trace"], "warnings": document["warnings"]}


class Witness(Monitor):
    """Keeps the notes, and acts once when the winning start has taken a step."""

    def __init__(self, act=None):
        super().__init__()
        self.notes, self.act = [], act

    def note(self, text):
        self.notes.append(text)

    def iteration(self, iteration):
        if iteration.number and self.act:
            self.act, act = None, self.act
            act()

    def saw(self, words):
        return any(words in note for note in self.notes)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_disk_equals_memory(case, tmp_path):
    fit, witness = partial(fitted, case.model, files_of(case, tmp_path), case.options, starts=1), Witness()
    assert_same(fit(witness, memory="1K"), fit())
    assert witness.saw("kept on disk")


@pytest.mark.parametrize("case", ONE_FOR_EACH_MODEL, ids=name_of)
def test_a_cluster_equals_memory(case, cluster, tmp_path):
    fit = partial(fitted, case.model, files_of(case, tmp_path), case.options, starts=1)
    assert_same(fit(cluster=cluster.address), fit())


@pytest.mark.parametrize("model", ["gmm", "lda"])
def test_a_worker_that_is_killed_during_a_fit_changes_nothing(model, cluster, tmp_path):
    case = next(case for case in CASES if case.model == model)
    fit = partial(fitted, model, files_of(case, tmp_path), case.options, starts=1, tol=0)
    witness = Witness(lambda: cluster.kill(cluster.workers[0]))
    assert_same(fit(witness, cluster=cluster.address), fit())
    assert witness.saw("was lost")


def table(path, rows, **how):
    frame = pd.DataFrame({"x": np.arange(rows) % 1009 / 8})
    frame.to_parquet(path, **how) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return path


def loaded(backend, *paths):
    return backend.load([Reader(read_table, path, Options("gmm")) for path in paths], Monitor())


@pytest.mark.parametrize(
    ("name", "how"), [("a.csv", {}), ("one-group.parquet", {}), ("groups.parquet", {"row_group_size": 15_000})]
)
def test_workers_share_one_file_and_cut_it_as_one_machine_does(name, how, cluster, tmp_path):
    path = table(tmp_path / name, 200_000, **how)
    # So little memory that the workers use their disks, and that results are fetched a few at a time.
    with open_backend(Options("gmm", cluster=cluster.address, memory=100_000)) as backend:
        workers, lines, values = zip(*loaded(backend, path).gather(located), strict=True)
        assert list(cluster.folder.rglob("emcli-*"))
    assert set(workers) == {worker.pid for worker in cluster.workers}
    assert list(lines) == [batch.origin.lines[0] for batch in read_table(path, Options("gmm"), Monitor())]
    assert np.array_equal(np.concatenate(values), np.arange(200_000) % 1009 / 8)
    wait_until(lambda: not list(cluster.folder.rglob("emcli-*")))


def test_a_sequence_is_not_cut_at_row_groups(cluster, tmp_path):
    fit = partial(fitted, "hmm", [table(tmp_path / "a.parquet", 3000, row_group_size=500)], {"k": 2}, starts=1)
    assert_same(fit(cluster=cluster.address), fit())


def test_state_and_unfetched_results_outlive_their_worker(cluster, tmp_path):
    path = table(tmp_path / "a.parquet", 6000, row_group_size=500)

    def passes(options, mishap):
        with open_backend(options) as backend:
            shards = loaded(backend, path).map(counter)
            seen = [list(shards.gather(partial(advance, factor))) for factor in (2, 3)]
            results = shards.gather(partial(advance, 5))
            seen.append([next(results)])
            mishap()
            return [*seen, list(results), list(shards.gather(partial(advance, 7)))]

    remote = passes(Options("gmm", cluster=cluster.address, memory=100), lambda: cluster.kill(cluster.workers[1]))
    assert remote == passes(Options("gmm"), lambda: None)


def test_the_command_gives_relative_paths_and_repeats_what_workers_say(cluster, run, tmp_path):
    (tmp_path / "a.fa").write_text(">full\nACGTTTGACCA\n>hollow\n")
    done = run("fit", "hmm", "a.fa", "-k", 1, "--cluster", cluster.address)
    assert done.stderr.count("without letters: hollow") == 1
    assert "hollow" in done.json["warnings"][0]
    assert done.json["data"]["files"] == ["a.fa"]


@pytest.mark.parametrize(
    ("second", "message"),
    [("x,y\n1,2\n3\n", r"b\.csv, line 3: '3' has 1 cell"), ("x,y\n1,2\n3,1e200\n", r"b\.csv, line 3, column 'y'")],
)
def test_bad_input_on_a_worker_is_named(second, message, cluster, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1.5,2\n2.5,7\n4,1\n")
    (tmp_path / "b.csv").write_text(second)
    with pytest.raises(emcli.InputError, match=message):
        fitted("gmm", [tmp_path / "a.csv", tmp_path / "b.csv"], {"k": 1}, cluster=cluster.address)


@pytest.mark.parametrize(("path", "message"), [("absent.csv", "A worker cannot read"), ("-", "standard input")])
def test_data_that_workers_cannot_see_is_refused(path, message, cluster):
    with pytest.raises(emcli.InputError, match=message):
        fitted("gmm", [path], {"k": 1}, cluster=cluster.address)


def test_a_file_that_changed_is_not_read_again(cluster, tmp_path):
    path = table(tmp_path / "a.parquet", 2000, row_group_size=500)
    with open_backend(Options("gmm", cluster=cluster.address)) as backend:
        batches = loaded(backend, path)
        table(path, 2100, row_group_size=500)
        cluster.kill(cluster.workers[0])
        with pytest.raises(emcli.EmcliError, match="changed during the fit"):
            list(batches.gather(located))


def test_another_version_on_a_worker_is_refused(processes, tmp_path):
    (tmp_path / "emcli.py").write_text("__version__ = '0.0.1'")
    processes.grow_to(1 + sum(worker.poll() is None for worker in processes.workers), imports=tmp_path)
    with pytest.raises(emcli.EmcliError, match=r"worker at \S+ has emcli 0\.0\.1, but this is"):
        emcli.fit("gmm", SAMPLES / "faithful.csv", k=1, cluster=processes.address)
    processes.kill(processes.workers[-1])


def test_a_lost_scheduler_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr("emcli.engine.cluster.connection.PATIENCE", 2)
    monkeypatch.setattr("emcli.engine.cluster.crew.PATIENCE", 0)
    with dask_processes(tmp_path) as own:
        fit = partial(fitted, "gmm", [SAMPLES / "faithful.csv"], {"k": 2}, starts=1, cluster=own.address)
        with pytest.raises(emcli.EmcliError, match="has no workers"):
            fit()
        own.grow_to(1)
        with pytest.raises(emcli.EmcliError, match=r"scheduler at \S+ was lost"):
            fit(Witness(lambda: own.kill(own.scheduler)))


def test_an_unreachable_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr("emcli.engine.cluster.connection.PATIENCE", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    with pytest.raises(emcli.EmcliError, match="Cannot reach a Dask scheduler") as caught:
        emcli.fit("gmm", SAMPLES / "faithful.csv", k=1, cluster=address)
    assert caught.value.exit_code == 1


@pytest.mark.parametrize("address", ["127.0.0.1", "foo://127.0.0.1:1", "tls://127.0.0.1:1"])
def test_an_address_that_cannot_work_is_refused(address):
    with pytest.raises(emcli.InputError, match=re.escape(address)):
        emcli.fit("gmm", SAMPLES / "faithful.csv", k=1, cluster=address)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(emcli.InputError, match=r"pip install '\.\[cluster\]'"):
        emcli.fit("gmm", SAMPLES / "faithful.csv", k=1, cluster="local")


def test_a_local_cluster_listens_on_loopback_only_and_leaves_nothing(tmp_path, monkeypatch):
    import psutil

    def look():
        family = [psutil.Process(), *(set(psutil.Process().children(recursive=True)) - before)]
        hosts.extend(each.laddr.ip for process in family for each in process.net_connections() if not each.raddr)

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    hosts, before = [], set(psutil.Process().children(recursive=True))
    fit = partial(fitted, "gmm", [SAMPLES / "faithful.csv"], {"k": 2}, starts=1, threads=2)
    assert_same(fit(Witness(look), cluster="local"), fit())
    assert set(hosts) == {"127.0.0.1"}
    assert not list(tmp_path.iterdir())
