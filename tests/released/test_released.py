"""What each release stored opens whole. The folders beside this file are never written again."""

import json
import shutil
from pathlib import Path

import pytest
from tiny import DOCUMENTS, QUESTION, tiny_model

import midsight
from midsight.cli.main import main
from midsight.studies.audit.records import prompts

HERE = Path(__file__).parent
RUNS = sorted(path.parent for path in HERE.glob("*/*/run.sqlite"))
PROFILES = sorted([*HERE.glob("*/*.json"), *HERE.glob("*/*/profile.json")])


def name(path):
    return str(path.relative_to(HERE))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_holds(new, old, where=""):
    """Everything in `old` is in `new`, which may have more fields."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where}.{key}"
            assert_holds(new[key], value, f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for place, (found, value) in enumerate(zip(new, old, strict=True)):
            assert_holds(found, value, f"{where}[{place}]")
    else:
        assert new == (pytest.approx(old, abs=1e-3) if isinstance(old, float) else old), where


@pytest.mark.parametrize("stored", RUNS, ids=name)
def test_a_stored_run_is_drawn_again_with_all_that_it_held(stored, tmp_path):
    shutil.copy(stored / "run.sqlite", tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    assert_holds(lines(tmp_path / "records.jsonl"), lines(stored / "records.jsonl"))
    new, old = (json.loads((folder / "summary.json").read_text()) for folder in (tmp_path, stored))
    assert_holds(new, old)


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


def test_a_stored_profile_answers(tokenizer):
    reader = midsight.load(tiny_model("llama"), tokenizer, profile=HERE / "0.1.0/fitted.json")
    for fix in (None, "focus", "focus:margin=2:wide=6", "focus:margin=3+steer"):
        answer = reader.answer(QUESTION, DOCUMENTS, fix)
        assert answer.sources
        assert sorted(answer.sources + answer.dropped) == list(range(len(DOCUMENTS)))
