"""The audit of a local model: its sweep, its records and its resume."""

from collections import defaultdict
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from fake_server import FakeServer
from tiny import tiny_model

import midsight
from midsight import Document, Example, MidsightError
from midsight.cli.main import main
from midsight.core.profile import HeadWeights
from midsight.core.types import Dataset, Turn
from midsight.report.charts import Chart
from midsight.runs.store import Result, start_run
from midsight.studies.audit.asking import Asking
from midsight.studies.audit.records import prompts
from midsight.studies.audit.summary import _families
from midsight.studies.audit.task import recall
from midsight.studies.sweep import choose_slots, sweeps


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr(Chart, "save", lambda chart, folder: "")


@pytest.fixture(scope="module")
def reader(tokenizer):
    """A random model that never writes the mark that opens reasoning."""
    model = tiny_model("llama")
    model.lm_head.weight.data[tokenizer.convert_tokens_to_ids("<think>")] = 0
    return midsight.load(model, tokenizer, max_new_tokens=6)


def data(questions, **changes):
    def example(number):
        documents = tuple(Document(f"Town {number} has {k} mills.") for k in range(4))
        return replace(Example(f"Mills of {number}?", documents, ("1",), (1,)), **changes)

    return Dataset("mills", tuple(map(example, range(questions))))


def test_only_the_gold_moves_and_it_moves_as_a_block():
    rng = Random(0)
    for trial in range(100):
        size = rng.randint(5, 20)
        gold = tuple(sorted(rng.sample(range(size), rng.randint(1, 3))))
        example = Example(f"q{trial}", tuple(Document(str(i)) for i in range(size)), ("a",), gold)
        slots = {count: choose_slots(None, count) for count in (4, size)}
        for sweep, count in zip(sweeps(example, slots, "answers", 0), slots, strict=True):
            others = set()
            for slot, order in sweep.orders.items():
                shown = [sweep.kept[index] for index in order]
                places = [place for place, index in enumerate(shown, 1) if index in gold]
                assert len(set(shown)) == count
                assert slot in places == list(range(places[0], places[0] + len(gold)))
                others.add(tuple(index for index in shown if index not in gold))
            assert len(others) == 1
            assert len(set(sweep.orders.values())) == min(len(sweep.orders), count - len(gold) + 1)


def test_slots_and_tied_scores():
    assert choose_slots(None, 10) == (1, 3, 5, 8, 10)
    assert choose_slots(None, 3) == (1, 2, 3)
    for gold in np.eye(10, dtype=bool):
        assert recall(np.zeros(10), gold) == pytest.approx([0.1, 0.3])
    assert recall(np.array([5.0, 4, 3, 3]), np.array([False, False, True, False])) == [0, 0.5]


def test_each_record_is_what_answering_alone_gives(reader, tmp_path):
    examples = data(1).examples
    run = midsight.audit(reader, data(1), fixes="steer:scorer=calibrated,reorder", out=tmp_path)
    assert run.summary["settings"]["dummies"] == ["noise"]
    records = [record for record, _ in prompts(tmp_path)]
    assert len(records) == 4 * 3 + 2
    plain = {(r["number"], r["slot"]): r["order"] for r in records if r["fix"] == "none"}
    for record in records:
        given = plain.get((record["number"], record["slot"]), record["order"])
        documents = [examples[record["number"]].documents[index] for index in given]
        fix = record["fix"] if record["slot"] else "none"
        alone = reader.answer(record["question"], documents, fix, max_new_tokens=record.get("room"))
        assert alone.text == (record["output"] or "")
        assert [given[index] for index in alone.sources] == record["order"]
    assert run.summary["verdict"] == "too-few-questions"
    assert {"attention", "calibrated", "shortest"} <= run.summary["recall"].keys()
    assert run.summary["fixes"]["reorder"]["seconds"] > 0


def test_one_try_with_more_room_gives_the_records_of_two(reader, tmp_path, monkeypatch):
    ends = iter(range(100))
    lengths = defaultdict(lambda: (6, 7, 99)[next(ends) % 3])  # at, past and far past the limit
    monkeypatch.setattr(
        reader.engine, "_is_finished", lambda g: len(g.ids) == lengths[g.request.message]
    )
    options = {"fixes": "none", "slots": 2, "scorers": []}
    once = midsight.audit(reader, data(1), out=tmp_path / "a", **options)
    monkeypatch.setattr(Asking, "_in_one_try", lambda *_: None)
    twice = midsight.audit(reader, data(1), out=tmp_path / "b", **options)
    records = [record for record, _ in prompts(once.folder)]
    assert records == [record for record, _ in prompts(twice.folder)]
    assert {(r["finished"], r.get("room")) for r in records} == {
        (True, None),
        (True, 24),
        (False, 24),
    }
    assert once.summary["usage"]["calls"] == 4 < twice.summary["usage"]["calls"]


def test_a_prompt_near_the_window_gets_the_room_that_is_left(reader, tmp_path, monkeypatch):
    example = data(1).examples[0]
    message = reader.case(example.question, example.documents).message((0, 1, 2, 3))
    monkeypatch.setattr(reader.engine, "window", len(reader.engine.tokens.encode(message).ids) + 10)
    midsight.audit(reader, data(1), fixes="none", slots=2, scorers=[], out=tmp_path)
    assert {record["room"] for record, _ in prompts(tmp_path)} == {10}


@pytest.mark.parametrize("shared", [False, True])
def test_documents_keys_outlive_a_question_only_if_they_come_again(reader, tmp_path, shared):
    same = {"documents": data(1).examples[0].documents} if shared else {}
    fitted = replace(reader, profile=replace(reader.profile, probe=HeadWeights([[0, 0]], [[1, 1]])))
    midsight.audit(fitted, data(2, answers=(), **same), scorers="heads", out=tmp_path)
    assert bool(reader.engine.isolated.cached_bytes) == shared


def test_a_resumed_run_has_the_same_records(reader, tmp_path):
    def stop(done, total):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        midsight.audit(reader, data(2), out=tmp_path / "a", progress=stop)
    for name in "ab":
        midsight.audit(reader, data(2), out=tmp_path / name)
    first, second = ((tmp_path / name / "records.jsonl").read_bytes() for name in "ab")
    assert first == second != b""


def test_a_random_model_is_invalid_and_gets_its_gap(reader, tmp_path):
    options = {"fixes": "none", "slots": 2, "scorers": [], "max_new_tokens": 1}
    summary = midsight.audit(reader, data(20, answers=("zebra",)), out=tmp_path, **options).summary
    assert (summary["verdict"], summary["cause"]) == ("invalid", "unsure")
    assert {(r["correct"], r["room"]) for r, _ in prompts(tmp_path) if not r["finished"]} == {
        (None, 4)
    }
    assert summary["gap"]["prompts"] == 40
    assert summary["fixes"]["none"]["cut_share"] > 0.9
    assert any("--max-new-tokens" in warning for warning in summary["warnings"])


def test_gold_without_answers_audits_the_ranking(reader, tmp_path):
    summary = midsight.audit(reader, data(2, answers=()), out=tmp_path).summary
    assert (summary["measure"], summary["usage"]["calls"]) == ("ranking", 0)
    assert summary["recall"]["shortest"]["1"]["mean"]["value"] == 0.25
    assert [record["slot"] for record, _ in prompts(tmp_path)] == [1, 2, 3, 4] * 2


def test_a_fix_is_tuned_on_questions_that_are_not_reported(reader, tmp_path):
    fix = "channel:samples=2:tokens=64:candidates=1:questions=1"
    summary = midsight.audit(reader, data(10), fixes=fix, slots=2, out=tmp_path).summary
    assert summary["questions"] == 2
    assert summary["notes"]["left_out"] == {"kept for tuning a fix": 8}
    assert not reader.fix(summary["fixes"][fix]["method"]).fixes[0].needs_tuning
    assert f"found {summary['fixes'][fix]['method']}." in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_new_tokens": 4090}, "too long"),
        ({"slots": [1, 9]}, "no slot 9"),
        ({"documents": 1}, "two slots"),
        ({"fixes": "stear"}, "Unknown fix"),
        ({"margin": 0}, "margin"),
        ({"fixes": "reorder:recency=1"}, "date"),
    ],
)
def test_a_refused_command_does_not_block_the_corrected_one(reader, tmp_path, options, message):
    with pytest.raises(MidsightError, match=message):
        midsight.audit(reader, data(1), out=tmp_path, **options)
    assert midsight.audit(reader, data(1), fixes="none", out=tmp_path).summary["questions"] == 1


def test_a_dry_run_counts_and_writes_nothing(model_folder, tmp_path, capsys):
    line = ["audit", "kv", "--model", model_folder, "--questions", "4", "--documents", "3"]
    line += ["--fixes", "none", "--max-new-tokens", "2", "--out", str(tmp_path / "run")]
    assert main([*line, "--dry-run"]) == 0
    assert "20 calls" in capsys.readouterr().out
    assert not (tmp_path / "run").exists()
    assert main(line) == 0
    rebuilt = list(prompts(tmp_path / "run"))
    assert len(rebuilt) == 20
    assert "JSON data" in rebuilt[0][1].text


def test_a_local_run_resumes_after_its_judge_was_silent(reader, tmp_path):
    with FakeServer(lambda prompt: "Hmm") as server:
        judge = midsight.load("fake", base_url=server.url)
        options = {"judge": judge, "metric": "judge", "slots": 2, "fixes": "none", "out": tmp_path}
        first = midsight.audit(reader, data(2), **options).summary
        server.answer = lambda prompt: "Yes"
        second = midsight.audit(reader, data(2), **options).summary
    assert (first["unsure"]["count"], second["unsure"]["count"]) == (4, 0)
    assert first["usage"] == second["usage"]


def test_a_scorer_that_never_sees_the_order_cannot_clear_a_model(reader, tmp_path):
    run = midsight.audit(reader, data(20, answers=()), scorers="bm25", out=tmp_path)
    assert (run.summary["verdict"], run.summary["cause"]) == ("invalid", "order-free")


def test_a_history_and_an_unnumbered_prompt_are_rebuilt(reader, tmp_path):
    history = (Turn("user", "Tell me of mills."), Turn("assistant", "Gladly."))
    midsight.audit(reader, data(1, history=history), fixes="blind", slots=2, out=tmp_path)
    rebuilt = list(prompts(tmp_path))
    assert all("User: Tell me of mills." in message.text for _, message in rebuilt)
    numbered = {r["fix"]: "[1]" in message.text for r, message in rebuilt if r["slot"]}
    assert numbered == {"none": True, "blind": False}


def test_questions_that_share_a_gold_document_share_a_fold(tmp_path):
    with start_run(tmp_path, {"study": "audit", "settings": {}, "units": 4}) as store:
        for number, texts in enumerate(["a", "b", "ac", "c"]):
            unit = {"documents": [{"text": t} for t in texts], "gold": [*range(len(texts))]}
            store.put(number, Result(unit))
        first, second, third, fourth = _families(store, [0, 1, 2, 3])
    assert first == third == fourth != second
