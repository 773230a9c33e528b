"""The whole audit command against a served model."""

import json
import subprocess
import sys
from collections import Counter

import pytest
from fake_server import FakeServer, Fault

from midsight.cli.main import main


@pytest.fixture
def audit(tmp_path):
    """Runs the command, and gives its exit code, summary and records."""

    def run(server, *options):
        status = main(arguments(server, tmp_path, *options))
        if not (tmp_path / "summary.json").exists():
            return status, None, None
        records = map(json.loads, (tmp_path / "records.jsonl").read_text().splitlines())
        return status, json.loads((tmp_path / "summary.json").read_text()), list(records)

    return run


def arguments(server, out, *options):
    size = ["--questions", "4", "--documents", "3", "--retries", "0"]
    return ["audit", "--model", "fake", "--base-url", server.url, f"--out={out}", *size, *options]


def test_truncation_is_invalid_until_the_server_is_cured(audit, capsys):
    with FakeServer(window=60) as server:
        status, summary, _ = audit(server)
        assert (status != 0, summary["verdict"]) == (True, "invalid")
        assert "OLLAMA_CONTEXT_LENGTH" in capsys.readouterr().out
        server.window, server.answer = None, lambda prompt: "cured"
        status, summary, records = audit(server)
    assert (status, summary["verdict"] != "invalid") == (0, True)
    assert {record["output"] for record in records} == {"cured"}


def test_failures_are_counted_apart_and_only_they_are_asked_again(audit):
    faults = [Fault(500), {"content": None}]
    failed = []

    def answer(prompt):
        if prompt.startswith("Answer") and "Document [3]" in prompt and len(failed) < len(faults):
            failed.append(prompt)
            return faults[len(failed) - 1]
        return "first"

    with FakeServer(answer) as server:
        _, _, records = audit(server, "--concurrency", "1")
        bad = [record for record in records if record["failure"]]
        kinds = Counter(record["failure"].partition(":")[0] for record in bad)
        assert kinds == {"error": 1, "null": 1}
        assert {record["correct"] for record in bad} == {None}
        server.bodies.clear()
        _, _, records = audit(server, "--concurrency", "4")
    assert sorted(p for p in server.prompts if p.startswith("Answer")) == sorted(failed)
    assert not any(record["failure"] for record in records)


def test_a_local_model_scores_for_reorder_and_focus(audit, model_folder):
    with FakeServer() as server:
        status, _, records = audit(server, "--scorer-model", model_folder, "--fixes=reorder,focus")
    assert status == 0
    assert {"reorder", "focus"} <= {record["fix"] for record in records}
    orders = {(r["question"], tuple(r["order"])) for r in records if r["fix"] == "reorder"}
    assert len(orders) == 4  # the scorer cannot see the slots, so each question has one order


def test_steering_is_refused_before_any_request(audit, capsys):
    with FakeServer() as server:
        assert audit(server, "--fixes", "steer:scorer=bm25") == (2, None, None)
    assert "insides" in capsys.readouterr().err
    assert server.bodies == []


def test_an_audit_imports_no_torch_and_writes_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("MIDSIGHT_API_KEY", "sk-secret-0123")
    code = (
        "import sys; from midsight.cli.main import main; status = main(sys.argv[1:]); "
        "sys.exit(status or sorted({'torch', 'transformers', 'dask'} & set(sys.modules)) or 0)"
    )
    with FakeServer(key="sk-secret-0123") as server:
        command = [sys.executable, "-c", code, *arguments(server, tmp_path, "--price", "1,2")]
        done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) >= 4
    assert b"sk-secret" not in b"".join([*written, done.stdout, done.stderr])
