"""CSV and DataFrames of results, and files that are written whole."""

import gzip
import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from emcli.data.batch import Labels
from emcli.data.cells import encoded
from emcli.data.output import csv_chunks, data_frame
from emcli.data.readers.tables import read_table
from emcli.data.whole_file import whole_file
from emcli.errors import InputError
from emcli.options import Options
from tests.reading import Notes, columns_of


def csv_text(*tables):
    return b"".join(csv_chunks(tables)).decode()


def test_one_header_full_precision_and_empty_missing_cells():
    first = {"n": np.array([1, 2]), "p": np.array([0.1 + 0.2, np.nan]), "w": Labels(np.array([-1, 0], np.int8), ["é"])}
    second = {"n": np.array([3]), "p": np.array([1.234e-12]), "w": np.array([1.0])}
    assert csv_text(first, second) == "n,p,w\n1,0.30000000000000004,\n2,,é\n3,1.234e-12,1\n"


def test_only_what_needs_it_is_quoted_or_guarded():
    cells = encoded(["a b", "a,b", 'a"b', "a\nb", "=1+2", "@x", "-x", "-1.5", "+2"])
    assert csv_text({"=name": cells}) == '\'=name\na b\n"a,b"\n"a""b"\n"a\nb"\n\'=1+2\n\'@x\n\'-x\n-1.5\n+2\n'


def test_a_lone_missing_cell_is_not_a_blank_line():
    assert csv_text({"x": np.array([np.nan, np.nan, 1])}) == 'x\n""\n""\n1\n'


def test_a_long_table_of_strided_columns_keeps_its_order():
    values = np.arange(200_000.0).reshape(-1, 2)
    lines = csv_text({"a": values[:, 0], "b": values[:, 1]}).splitlines()
    assert lines[1:] == [f"{n},{n + 1}" for n in range(0, 200_000, 2)]


_texts = st.text("ab,;\"'=-@# \né01.", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(
    max_examples=200, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(st.tuples(_texts, st.floats(allow_nan=False)), min_size=1, max_size=6))
def test_what_is_written_is_read_back(tmp_path, rows):
    texts, numbers = map(list, zip(*rows, strict=True))
    path = tmp_path / "out.csv"
    path.write_bytes(b"".join(csv_chunks([{"text": encoded(texts), "x": np.array(numbers)}])))
    columns = columns_of(read_table(path, Options("gmm", decimal="."), Notes(), ["text"]))
    assert columns["text"] == texts
    assert list(map(float, columns["x"])) == numbers


def test_a_data_frame_joins_the_tables():
    frame = data_frame([{"n": np.array([1]), "w": encoded(["=a"])}, {"n": np.array([2]), "w": np.array([np.nan])}])
    assert frame["n"].dtype == np.int64
    assert frame["w"].fillna("missing").tolist() == ["=a", "missing"]


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "fit.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_link_is_followed_and_the_mode_is_kept(tmp_path):
    target, link = tmp_path / "fit.json", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with whole_file(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o600)


def test_a_named_pipe_is_written_directly(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with whole_file(tmp_path / "pipe") as file:
        file.write(b"new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)


def test_standard_output_that_leads_to_a_log_is_appended_to(tmp_path):
    script = "from emcli.data.whole_file import whole_file\nwith whole_file('/dev/stdout') as file: file.write(b'new')"
    (tmp_path / "log").write_text("old ")
    with (tmp_path / "log").open("ab") as log:
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "old new"


@pytest.mark.parametrize("name", ["absent/fit.json", "."])
def test_an_unwritable_path_is_refused_on_entry(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"), whole_file(tmp_path / name):
        pytest.fail("the work was started")


def test_a_name_that_ends_in_gz_is_gzipped(tmp_path):
    with whole_file(tmp_path / "out.csv.gz") as file:
        file.write(b"new")
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()) == b"new"
