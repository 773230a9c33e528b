import sqlite3
from contextlib import closing

import numpy as np
import pytest

from midsight.core.errors import InputError
from midsight.runs.store import FILE, Result, open_run, start_run

HEADER = {"study": "audit", "settings": {"seed": 0, "model": {"dtype": "float32"}}, "units": 2}


def test_units_survive_and_incomplete_ones_are_not_done(tmp_path):
    with start_run(tmp_path, HEADER) as store:
        store.put(1, Result({"a": 1}, {"x": np.arange(6).reshape(2, 3).T}))
        store.put(0, Result({"a": 0}, complete=False))
    with start_run(tmp_path, HEADER) as store:
        assert store.done() == {1}
        assert list(store.results()) == [(0, {"a": 0}), (1, {"a": 1})]
        assert store.arrays(1)["x"].tolist() == [[0, 3], [1, 4], [2, 5]]


def test_other_settings_never_mix_in(tmp_path):
    with start_run(tmp_path, HEADER) as store:
        store.put(0, Result({"a": 0}))
    before = (tmp_path / FILE).read_bytes()
    other = {**HEADER, "settings": {"seed": 0, "model": {"dtype": "bfloat16"}}}
    with pytest.raises(InputError, match="dtype was 'float32'"), start_run(tmp_path, other):
        pass
    assert (tmp_path / FILE).read_bytes() == before


def test_only_one_process_writes(tmp_path):
    second = start_run(tmp_path, HEADER)
    with start_run(tmp_path, HEADER), pytest.raises(InputError, match="Another process"), second:
        pass


def test_a_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="would overwrite"), start_run(tmp_path, HEADER):
        pass


def test_a_newer_or_damaged_store_is_refused(tmp_path):
    with start_run(tmp_path, HEADER), closing(sqlite3.connect(tmp_path / FILE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format version 99"), open_run(tmp_path):
        pass
    (tmp_path / FILE).write_text("not a database" * 20)
    with pytest.raises(InputError, match="Cannot use"), open_run(tmp_path):
        pass


def test_a_run_that_holds_no_work_does_not_block_the_corrected_command(tmp_path):
    with start_run(tmp_path, HEADER) as store:
        store.keep("note", [1])
        assert store.kept("note") == [1]
    with start_run(tmp_path, {**HEADER, "settings": {"seed": 1}}) as store:
        assert (store.header["settings"], store.kept("note")) == ({"seed": 1}, None)
