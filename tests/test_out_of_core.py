"""Data beyond --memory: the store, its folder, and grouping on disk."""

import gc
import os
import resource
import signal
import stat
import subprocess
import sys
import tracemalloc
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emcli
from emcli.data import groups
from emcli.data.batch import Batch, Labels, Origin
from emcli.data.readers.tables import read_table
from emcli.data.store import Store
from emcli.monitor import Monitor
from emcli.options import Options
from tests.clusters import wait_until
from tests.conftest import SAMPLES

MB = 1_000_000


@pytest.fixture
def store(tmp_path):
    gc.collect()  # Shards of earlier tests would count against the budget.
    made = Store(4 * MB, str(tmp_path))
    yield made
    made.close()


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_shards_stay_in_memory_until_the_budget_is_spent_and_then_all_move(store, tmp_path):
    kept = [store.keep(np.full(MB // 8, float(value))) for value in range(2)]
    assert not list(tmp_path.iterdir())
    kept += [store.keep(np.full(MB // 8, float(value))) for value in range(2, 5)]
    assert len(files_in(tmp_path)) == 5
    assert stat.S_IMODE(next(tmp_path.iterdir()).stat().st_mode) == 0o700
    assert [each.apply(np.mean) for each in kept] == [0, 1, 2, 3, 4]
    del kept[1:]
    assert len(files_in(tmp_path)) == 1
    store.close()
    assert not list(tmp_path.iterdir())


def test_neither_dropped_shards_nor_shared_arrays_use_up_the_budget(store, tmp_path):
    shared = np.zeros(MB // 8)
    kept = [store.keep({"x": shared}) for _ in range(10)]
    for _ in range(10):
        store.keep(np.zeros(MB // 8))
    assert kept[0].get()["x"] is shared
    assert not list(tmp_path.iterdir())


def test_what_is_written_into_a_shard_survives_its_move_to_disk(store, tmp_path):
    def change(shard):
        shard["state"] += 1
        ballast.append(store.keep(np.zeros(MB)))  # This overflows the store in the middle of a change.
        shard["state"] += 1

    odd = {"empty": np.empty((0, 3)), "bytes": np.arange(3, dtype=np.int8), "strided": np.arange(10.0)[::3]}
    ballast, kept = [], [store.keep(odd | {"state": np.zeros((2, 3), order=order)}) for order in "CF"]
    for each in 2 * kept:
        each.apply(change)
    assert len(files_in(tmp_path)) == len(ballast) + 1
    for each in kept:
        np.testing.assert_equal(each.get(), odd | {"state": np.full((2, 3), 4)})


@given(st.lists(st.integers(0, 25), min_size=1, max_size=120), st.integers(1, 30), st.booleans())
def test_groups_are_the_same_from_disk_in_any_order_of_rows(ids, size, contiguous):
    ids = np.array(sorted(ids) if contiguous else ids)
    names = [f"g{number}" for number in range(26)]
    batches = [
        Batch({"id": Labels(part, names)}, len(part), Origin("a", range(at + 1, at + 1 + len(part))))
        for at in range(0, len(ids), size)
        if len(part := ids[at : at + size])
    ]

    def cut(memory):
        found = groups.grouped(batches, "id", memory)
        return [(list(b.units.names), np.diff(b.units.offsets).tolist(), list(b.origin.lines)) for b in found]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(groups, "batch_rows", lambda _: 8)
        in_memory = cut(10**12)
        assert cut(1) == cut(20_000) == in_memory
    order = list(dict.fromkeys(ids.tolist()))
    assert [name for each, _, _ in in_memory for name in each] == [names[number] for number in order]
    assert [line for _, _, each in in_memory for line in each] == [r + 1 for g in order for r in np.where(ids == g)[0]]


def test_a_sorted_table_five_times_the_budget_fits_within_it(tmp_path):
    rng, rows, path = np.random.default_rng(0), 2_000_000, tmp_path / "sorted.parquet"
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    frame.loc[int(0.9 * rows) :, "a"] += 10
    frame.to_parquet(path, row_group_size=20_000)
    emcli.fit("gmm", frame[:500], k=2, starts=1)  # Imports and compilation are no part of the measure.
    tracemalloc.start()
    try:
        fit = emcli.fit("gmm", path, k=2, starts=2, max_iter=2, memory="16M", threads=1).to_dict()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fit["parameters"]["weights"] == pytest.approx([0.9, 0.1], abs=1e-4)
    assert peak < 40 * MB  # half of the table


def command(folder, *arguments, **how):
    words = [sys.executable, "-m", "emcli", "fit", "gmm", SAMPLES / "faithful.csv", "-k", 2, "--memory", "1K"]
    environment = os.environ | {"TMPDIR": str(folder)}
    return subprocess.Popen([*map(str, words), *arguments], env=environment, stdout=subprocess.DEVNULL, **how)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_removes_the_folder(number, tmp_path):
    endless = ["--tol", "0", "--max-iter", "100000000", "--starts", "1", "--no-accelerate"]
    with command(tmp_path, *endless, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: list(tmp_path.glob("emcli-*/*")))
            process.send_signal(number)
            assert process.wait(60) == 128 + number
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())


def test_a_disk_without_room_is_reported(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    with command(tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=limit_files) as process:
        message = process.communicate()[1]
    assert process.returncode == 1
    assert "set TMPDIR" in message and "Traceback" not in message
    assert not list(tmp_path.iterdir())


def test_a_wide_parquet_file_gives_the_same_batches_some_columns_at_a_time(tmp_path, monkeypatch):
    frame = pd.DataFrame({"a": np.arange(70_000) / 4, "a.b": 7, "c": ["x", None] * 35_000})
    frame.assign(d=frame["c"].astype("category")).to_parquet(tmp_path / "wide.parquet")
    monkeypatch.setattr("emcli.data.readers.parquet._BAND", 1)
    monkeypatch.setattr("emcli.data.readers.parquet._PAGE_BYTES", 1000)

    def read(memory):
        batches = read_table(tmp_path / "wide.parquet", Options("gmm", memory=memory), Monitor())
        return [asdict(batch) for batch in batches]

    np.testing.assert_equal(read(1000), read(10**12))
