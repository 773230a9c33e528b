"""What each release stored opens whole. The folders beside this file are never written again."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from fake_server import FakeServer
from result_types import record_faults, summary_faults
from tiny import DOCUMENTS, QUESTION, tiny_model

import midsight
from midsight.cli.main import main
from midsight.core.types import Dataset
from midsight.runs.store import open_run
from midsight.studies.audit.records import prompts
from midsight.studies.audit.task import example_of

HERE = Path(__file__).parent
RUNS = sorted(path.parent for path in HERE.glob("*/*/run.sqlite"))
PROFILES = sorted([*HERE.glob("*/*.json"), *HERE.glob("*/*/profile.json")])

REWORDED = r"Start a new run with (--questions \d+)\.", r"Add \1 to extend this run."
# A mean of graded scores has a wider interval. A small audit keeps its fix, and none chooses a fix
# that drops documents without knowing that the gold labels are the user's own.
RECALL = r"\.recall\.(attention\.3|null-query\.1)\.mean\.(low|high)"
CHOICE = r"\.choice\.(fix|reason|candidate)|\.warnings"
CHANGED = {
    "0.1.0/audit-local": f"{RECALL}|{CHOICE}",
    "0.1.0/audit-ranking": RECALL,
    "0.1.0/audit-served": rf"\.(fixes\.none\.accuracy|choice\.held_out\.none)\.(low|high)|{CHOICE}",
    "0.1.0/probe": r"\.intervals\.(probe|shuffled)_accuracy"
    r"|\.(by_layer\[\d\]|controls\.\w+\.(accuracy|reference))\.(low|high)",
}


def name(path):
    return str(path.relative_to(HERE))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_holds(new, old, where="", changed=None):
    """Everything in `old` is in `new`, which may have more fields, but for the `changed` paths."""
    if changed and re.fullmatch(changed, where):
        assert type(new) is type(old), where
    elif isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where}.{key}"
            assert_holds(new[key], value, f"{where}.{key}", changed)
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for place, (found, value) in enumerate(zip(new, old, strict=True)):
            assert_holds(found, value, f"{where}[{place}]", changed)
    else:
        assert new == (pytest.approx(old, abs=1e-3) if isinstance(old, float) else old), where


@pytest.mark.parametrize("stored", RUNS, ids=name)
def test_a_stored_run_is_drawn_again_with_all_that_it_held(stored, tmp_path):
    shutil.copy(stored / "run.sqlite", tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    assert_holds(lines(tmp_path / "records.jsonl"), lines(stored / "records.jsonl"))
    model = json.loads((stored / "summary.json").read_text())["settings"]["model"]["name"]
    assert re.search(f"<title>.*{re.escape(model)}", (tmp_path / "report.html").read_text())
    old = re.sub(*REWORDED, (stored / "summary.json").read_text())
    new = json.loads((tmp_path / "summary.json").read_text())
    assert_holds(new, json.loads(old), changed=CHANGED.get(name(stored)))
    assert summary_faults(new) + record_faults(tmp_path, new) == []
    assert {what for what, _ in summary_faults(json.loads(old))} <= {"missing"}  # keys added since
    if (stored / "profile.json").exists():
        assert midsight.Profile.load(tmp_path / "profile.json").fix.startswith("reorder")


def test_a_stored_audit_resumes_is_graded_again_and_is_extended(tmp_path):
    shutil.copy(HERE / "0.1.0/audit-served/run.sqlite", tmp_path)
    with open_run(tmp_path) as store:
        units = [unit for _, unit in store.results()]
        described, examples = store.header["settings"]["model"], list(map(example_of, units))
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as connection, connection:
        connection.execute("DELETE FROM units WHERE number = 23")
        cut = "json_set(json, '$.replies[1].finished', json('false'))"
        connection.execute(f"UPDATE units SET json = {cut} WHERE number = 0")
    assert main(["report", str(tmp_path), "--metric", "f1"]) == 0
    assert json.loads((tmp_path / "summary.json").read_text())["score_name"] == "token F1"

    with FakeServer(lambda prompt: "I do not know.") as server:
        reader = midsight.load("fake", base_url=server.url)
        reader.model.describe = lambda: described  # the port that the stored run's server had
        options = {"slots": 3, "fixes": "focus,reorder", "out": tmp_path}
        given = replace(reader, profile=replace(reader.profile, fix="none", scorer="bm25"))
        assert midsight.audit(given, Dataset("data", tuple(examples)), **options).summary["bias"]
        more = (*examples, replace(examples[0], question="Which river flows through town 24?"))
        summary = midsight.audit(given, Dataset("data", more), **options).summary
    assert (summary["units_done"], summary["verdict"]) == (25, "biased")
    asked = [re.search(r"town (\d+)\?\nAnswer:$", p) for p in server.prompts if p[:6] == "Answer"]
    assert {found[1] for found in asked if found} == {"0", "23", "24"}
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (2,)


@pytest.mark.parametrize("stored", [run for run in RUNS if "audit" in run.name], ids=name)
def test_stored_records_give_their_prompts(stored):
    found = list(prompts(stored))
    assert len(found) == len(lines(stored / "records.jsonl"))
    assert all(record["question"] in message.text for record, message in found)


@pytest.mark.parametrize("stored", PROFILES, ids=name)
def test_a_stored_profile_keeps_every_field(stored):
    old = json.loads(stored.read_text())
    del old["version"]
    assert_holds(midsight.Profile.load(stored).to_json(), old)


@pytest.mark.parametrize("fix", ["reorder", "focus", "focus:margin=2:wide=6", "focus:wide=3+steer"])
def test_a_stored_profile_answers(tokenizer, tmp_path, fix):
    stored = json.loads((HERE / "0.1.0/fitted.json").read_text()) | {"fix": fix}
    (tmp_path / "profile.json").write_text(json.dumps(stored))
    reader = midsight.load(tiny_model("llama"), tokenizer, profile=tmp_path / "profile.json")
    answer = reader.answer(QUESTION, DOCUMENTS)
    assert answer.sources
    assert sorted(answer.sources + answer.dropped) == list(range(len(DOCUMENTS)))
