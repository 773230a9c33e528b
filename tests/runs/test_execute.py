import _thread
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import pytest
from distributed import LocalCluster
from fake_server import FakeServer, Fault
from toy_study import saved, toy_study

import midsight
from midsight.cli.main import main
from midsight.core.errors import InputError, ModelError
from midsight.report.charts import Chart
from midsight.runs import worker
from midsight.runs.cluster import make_job
from midsight.runs.execute import Execution, execute


def number_in(prompt):
    return re.search(r"note (\d+)", prompt)[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_units_of_one_request_still_fill_every_place(tmp_path):
    together, counts = threading.Barrier(8, timeout=30), []
    with FakeServer(lambda prompt: (together.wait(), number_in(prompt))[1]) as server:
        reader = midsight.load("fake", base_url=server.url, concurrency=8)
        execute(toy_study(24), reader, tmp_path, Execution(progress=lambda *c: counts.append(c)))
    assert [data["text"] for _, data, _ in saved(tmp_path)] == list(map(str, range(24)))
    assert server.peak == 8
    assert counts == [(done, 24) for done in range(25)]


@pytest.mark.parametrize("ending", [KeyboardInterrupt, ModelError])
def test_a_stopped_run_keeps_what_ended_and_does_not_wait_for_the_rest(tmp_path, ending):
    released, fifth = threading.Event(), threading.Event()

    def answer(prompt):
        if number_in(prompt) == "5":
            fifth.wait(30)
            if ending is ModelError:
                return Fault(401)
            _thread.interrupt_main()
        if int(number_in(prompt)) >= 5:
            released.wait(30)
        return "yes"

    with FakeServer(answer) as server:
        reader = midsight.load("fake", base_url=server.url)
        watching = Execution(progress=lambda done, total: done == 5 and fifth.set())
        with pytest.raises(ending):
            execute(toy_study(9), reader, tmp_path, watching)
        assert len(saved(tmp_path)) == 5
        server.answer = lambda prompt: "resumed"
        released.set()
        execute(toy_study(9), reader, tmp_path)
    assert [data["text"] for _, data, _ in saved(tmp_path)] == ["yes"] * 5 + ["resumed"] * 4


def test_what_cannot_be_spread_is_refused_before_a_run_starts(reader, tmp_path):
    with pytest.raises(InputError, match="needs a name"):
        execute(toy_study(1), reader, tmp_path / "run", Execution(workers=2))
    with FakeServer() as server:
        served = midsight.load("fake", base_url=server.url)
        with pytest.raises(InputError, match="cannot be sent"):
            execute(toy_study(1, threading.Lock()), served, tmp_path / "run", Execution(workers=2))
    with pytest.raises(InputError, match="Choose --workers"):
        Execution(2, "tcp://127.0.0.1:8786")
    assert not (tmp_path / "run").exists()


def test_workers_give_the_records_of_one_process(model_folder, tmp_path):
    reader = midsight.load(model_folder, max_new_tokens=5, system="Be brief.")
    before = dict(os.environ)
    spread = saved(execute(toy_study(8), reader, tmp_path / "two", Execution(workers=2)))
    assert dict(os.environ) == before
    alone = saved(execute(toy_study(8), reader, tmp_path / "one"))
    assert [row[:2] for row in spread] == [row[:2] for row in alone]
    for (*_, ours), (*_, theirs) in zip(spread, alone, strict=True):
        assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.fixture(scope="module")
def scheduler():
    """A cluster whose worker is in this process, to spare another import of torch."""
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    shape = {"n_workers": 1, "threads_per_worker": 4, "processes": False}
    with LocalCluster(**loopback, **shape, scheduler_kwargs={"dashboard": False}) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize(
    "command",
    [
        "audit --documents 3 --questions 3 --fixes steer,focus",
        "probe --documents 3 --questions 6 --repeats 1",
        "attention --documents 3 --questions 3",
        "length --window 64 --windows 5 --words 60 --passages 2 --rope-texts 2",
    ],
)
def test_every_study_gives_the_same_records_on_a_cluster(
    command, scheduler, model_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(Chart, "save", lambda *_: "")
    flags = [*command.split(), "--model", model_folder, "--max-new-tokens", "2"]
    assert main([*flags, "--out", str(tmp_path / "here")]) == 0
    monkeypatch.setattr("midsight.runs.execute.inline_lane", None)
    assert main([*flags, "--out", str(tmp_path / "there"), "--scheduler", scheduler]) == 0
    here, there = ((tmp_path / name / "records.jsonl").read_text() for name in ("here", "there"))
    assert here
    assert there == here


def test_a_scheduler_shares_the_limit_and_refuses_another_model(scheduler, tmp_path, monkeypatch):
    monkeypatch.setenv("MIDSIGHT_API_KEY", "secret-key")
    with FakeServer(number_in, key="secret-key", latency=0.02) as server:
        reader = midsight.load("fake", base_url=server.url, concurrency=2)
        there = Execution(scheduler=scheduler)
        spread = saved(execute(toy_study(12), reader, tmp_path / "there", there))
        assert spread == saved(execute(toy_study(12), reader, tmp_path / "here"))
        assert server.peak <= 2
        assert not any(held.reader for held in worker._held.values())
        assert "secret-key" not in repr(make_job(toy_study(1).task, reader, None))

        other = replace(reader, recipe=reader.recipe | {"extra_body": {"seed": 1}})
        with pytest.raises(ModelError, match="A worker's model is"):
            execute(toy_study(2), other, tmp_path / "other", there)
        assert saved(tmp_path / "other") == []


_DRIVER = """
import sys, midsight, toy_study
from midsight.runs.execute import Execution, execute
reader = midsight.load("fake", base_url=sys.argv[1], concurrency=2)
execute(toy_study.toy_study(40), reader, sys.argv[2], Execution(workers=2))
"""


@dataclass
class Gate:
    """Answers only as many requests as it is told to, so that a kill finds units in flight."""

    tickets: threading.Semaphore

    def __call__(self, prompt):
        self.tickets.acquire(timeout=120)
        return number_in(prompt)


def test_killing_a_worker_and_then_the_driver_loses_and_repeats_nothing(tmp_path):
    def done():
        return {row[0] for row in saved(tmp_path)} if (tmp_path / "run.sqlite").exists() else set()

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    gate = Gate(threading.Semaphore(8))
    with FakeServer(gate) as server:
        command = [sys.executable, "-c", _DRIVER, server.url, str(tmp_path)]
        with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as driver:
            try:
                until(lambda: len(done()) == 8 and len(server.bodies) == 10)
                family = psutil.Process(driver.pid).children(recursive=True)
                listening = [c for p in [psutil.Process(driver.pid), *family] for c in _ports(p)]
                assert set(listening) == {"127.0.0.1"}
                next(child for child in family if _ports(child)).kill()
                gate.tickets.release(12)
                until(lambda: len(done()) >= 19)  # one ticket went to the dead worker's request
                family += psutil.Process(driver.pid).children(recursive=True)
            finally:
                driver.kill()
        until(lambda: not any(map(alive, family)), 60)

        kept, asked = done(), Counter(map(number_in, server.prompts))
        assert asked.total() - len(asked) <= 1  # only the request that died with the worker
        server.answer = number_in
        gate.tickets.release(40)
        server.bodies.clear()
        reader = midsight.load("fake", base_url=server.url)
        execute(toy_study(40), reader, tmp_path)
        assert sorted(map(int, map(number_in, server.prompts))) == sorted(set(range(40)) - kept)
        assert saved(tmp_path) == saved(execute(toy_study(40), reader, tmp_path / "unbroken"))


def _ports(process):
    return [c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN]


def test_each_process_gets_its_own_gpu(monkeypatch):
    import torch

    from midsight.engine.gpus import devices_for

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert devices_for(4, torch.device("cuda:1")) == ["cuda:1", "cuda:2", "cuda:0", "cuda:1"]


@pytest.mark.parametrize("device_map", ["auto", {"model": "cpu", "lm_head": "cpu"}])
def test_a_device_map_gives_the_same_results(model_folder, device_map):
    task = toy_study(1).task
    plain, mapped = (
        task.run(midsight.load(model_folder, device_map=given, max_new_tokens=5), 0, None)
        for given in (None, device_map)
    )
    assert mapped.data == plain.data
    assert mapped.arrays["scores"] == pytest.approx(plain.arrays["scores"])
