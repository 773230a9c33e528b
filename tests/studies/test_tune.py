"""Tuning runs on simulated models whose best number of documents is known."""

import json
import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fake_server import MODEL, FakeServer

import midsight
from midsight import Document, Example, Profile, Reader
from midsight.cli.main import main
from midsight.core.errors import InputError, PromptTooLong
from midsight.core.model import Reply
from midsight.core.types import Dataset
from midsight.data.load import load_examples
from midsight.integrations.arranger import Arranger
from midsight.report.charts import Chart
from midsight.studies.audit.bounds import Bounds
from midsight.studies.audit.records import prompts
from midsight.studies.tune.effective import effective_length
from midsight.workflows.finishing import compare

SAVE = Chart.save


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr(Chart, "save", lambda chart, folder: "")


def example(number, documents=10):
    """The gold is first, second or third, and for one question in ten it was never retrieved."""
    keys = range(100 * number, 100 * number + documents)
    found = tuple(Document(f"The code of box{key} is word{key}.") for key in keys)
    key = 100 * number + (99 if number % 10 == 9 else number % 3)
    return Example(f"What is the code of box{key}?", found, (f"word{key}",))


def boxes(count=40, documents=10):
    return [example(number, documents) for number in range(count)]


def reading(most=5, past="word1234567"):
    """A model that reads up to `most` documents, and says `past` if there are more."""

    def answer(prompt):
        facts = dict(re.findall(r"(box\d+) is (word\d+)", prompt))
        asked = "".join(re.findall(r"code of (box\d+)\?", prompt))
        return facts.get(asked, "word7654321") if len(facts) <= most else past

    return answer


class Simulated:
    """A served model with no server. A token is a word."""

    name = MODEL

    def __init__(self, answer=None):
        self.answer, self.prompts = answer or reading(), []
        self.reader = Reader(self, None, Profile(MODEL, scorer="bm25", fix="none"))

    def describe(self):
        return {"name": MODEL}

    def complete(self, requests, max_new_tokens, on_text=None):
        texts = [request.message.text for request in requests]
        self.prompts += texts
        replies = (r if isinstance(r, Reply) else Reply(r) for r in map(self.answer, texts))
        return [
            replace(r, prompt_tokens=len(t.split())) for r, t in zip(replies, texts, strict=True)
        ]

    def tune(self, out, data=None, **options):
        return midsight.tune(self.reader, data or boxes(), out=out, **options).summary


def row(summary, documents, fix="none"):
    return next(r for r in summary["tried"] if (r["documents"], r["fix"]) == (documents, fix))


def write(path, examples, **more):
    rows = (
        {"question": e.question, "answers": e.answers, "documents": [d.text for d in e.documents]}
        for e in examples
    )
    path.write_text("".join(json.dumps(found | more) + "\n" for found in rows))
    return str(path)


def test_the_command_advises_and_its_profile_applies_the_advice(tmp_path, capsys, monkeypatch):
    drawn = ("accuracy-by-tokens", "outcomes")
    monkeypatch.setattr(Chart, "save", lambda c, to: SAVE(c, to) if c.name in drawn else "")
    data, out = write(tmp_path / "q.jsonl", boxes()), tmp_path / "run"
    with FakeServer(reading()) as server:
        line = ["tune", data, "--model", MODEL, "--base-url", server.url, "--out", str(out)]
        assert main(line) == 0
        assert "Send the first 3 documents with no fix. [confirmed]" in capsys.readouterr().out
        summary = json.loads((out / "summary.json").read_text())
        assert (summary["advice"]["documents"], summary["advice"]["fix"]) == (3, "none")
        assert summary["usage"]["calls"] == len(server.prompts)
        assert {message.text for _, message in prompts(out)} <= set(server.prompts)
        reader = midsight.load(MODEL, base_url=server.url, profile=out / "profile.json")
        asked = example(2)
        answer = reader.answer(asked.question, asked.documents)
    assert (answer.text, answer.sources, answer.dropped[0]) == ("word202", [0, 1, 2], 3)
    assert reader.arrange(asked.question, asked.documents).sources == [0, 1, 2]
    places = Arranger(reader, None, None, None, None, {}).arrange(asked.question, asked.documents)
    assert [place.index for place in places] == [0, 1, 2]
    assert row(summary, 3)["outcomes"]["never_retrieved"] == 4
    assert row(summary, 3)["outcomes"]["lost"] == 0 < row(summary, 10)["outcomes"]["lost"]
    assert row(summary, 1)["outcomes"]["not_sent"] > 0
    assert row(summary, 10)["dropped_after"] == 15
    length = summary["effective_length"]
    assert length["documents"] == 5
    assert length["value"] < length["high"]
    monkeypatch.setattr(Chart, "save", lambda chart, folder: "")
    assert main(["report", str(out), "--metric", "match"]) == 0
    assert "<h1>Send the first 3 documents with no fix</h1>" in (out / "report.html").read_text()


@pytest.mark.parametrize("documents", [5, 20])
def test_it_costs_less_than_two_audits_even_if_nothing_is_dropped(tmp_path, documents):
    data = [example(3 * n, documents) for n in range(22) if 3 * n % 10 != 9]
    tuned, audited = Simulated(reading(99)), Simulated(reading(99))
    summary = tuned.tune(tmp_path / "tune", data)
    assert not any(found["dropped_after"] for found in summary["tried"])
    assert "first document of every question" in summary["warnings"][0]
    midsight.audit(audited.reader, data, out=tmp_path / "audit")
    assert len(tuned.prompts) <= 2 * len(audited.prompts)
    assert len(" ".join(tuned.prompts).split()) <= 2 * len(" ".join(audited.prompts).split())


def test_too_few_questions_change_nothing_and_more_extend_the_run(tmp_path):
    model = Simulated(reading(99))
    for questions, candidate in ((12, None), (30, {"documents": 3, "fix": "none"})):
        advice = model.tune(tmp_path, boxes(80), questions=questions, fixes="none")["advice"]
        assert (advice["status"], advice["documents"]) == ("too-few-questions", 10)
        assert advice["candidate"] == candidate
        assert Profile.load(tmp_path / "profile.json").fix == "none"
    before, model.prompts = set(model.prompts), []
    summary = model.tune(tmp_path, boxes(80), fixes="none")
    assert (summary["advice"]["status"], summary["advice"]["documents"]) == ("confirmed", 3)
    assert "extended from 12" in summary["warnings"][0]
    assert not [p for p in before & set(model.prompts) if p.startswith("Answer")]


@pytest.mark.parametrize(
    ("fix", "documents"),
    [
        ("first:keep=3+reorder:scorer=bm25", 3),
        ("first:keep=4", 4),
        ("first:keep=10", 10),
        ("first:keep=20", 10),
        ("reorder:scorer=bm25+first:keep=3", 10),
    ],
)
def test_too_few_questions_keep_the_profiles_cap(tmp_path, fix, documents):
    model = Simulated(reading(99))
    model.reader = replace(model.reader, profile=Profile(MODEL, scorer="bm25", fix=fix))
    advice = model.tune(tmp_path, boxes(8))["advice"]
    assert f"keep sending {documents} documents" in advice["headline"]
    assert model.reader.fix(Profile.load(tmp_path / "profile.json").fix) == model.reader.fix()


def test_a_cap_that_loses_answers_is_raised(tmp_path):
    model = Simulated()
    model.reader = replace(model.reader, profile=Profile(MODEL, scorer="bm25", fix="first:keep=1"))
    advice = model.tune(tmp_path, fixes="none")["advice"]
    assert (advice["status"], advice["method"]) == ("confirmed", "first:keep=3")


def test_a_stopped_run_resumes_to_the_same_records(tmp_path):
    def stop(done, total):
        if done == 17:
            raise KeyboardInterrupt

    whole, parts = Simulated(), Simulated()
    whole.tune(tmp_path / "a", fixes="none")
    with pytest.raises(KeyboardInterrupt):
        parts.tune(tmp_path / "b", fixes="none", progress=stop)
    assert main(["report", str(tmp_path / "b")]) == 0
    assert "not finished" in (tmp_path / "b/report.html").read_text()
    parts.tune(tmp_path / "b", fixes="none")
    a, b = ((tmp_path / name / "records.jsonl").read_text() for name in "ab")
    assert a == b
    assert set(parts.prompts) == set(whole.prompts)


def test_written_questions_drop_nothing_unless_trusted(tmp_path):
    model, data = Simulated(), write(tmp_path / "q.jsonl", boxes(), labels="model-labelled")
    advice = model.tune(tmp_path / "run", data)["advice"]
    assert (advice["status"], advice["method"]) == ("not-own-questions", "none")
    assert (advice["documents"], advice["candidate"]["documents"]) == (10, 3)
    asked = len(model.prompts)
    summary = model.tune(tmp_path / "run", data, trust_questions=True)
    assert summary["advice"]["method"] == "first:keep=3"
    assert len(model.prompts) == asked
    assert "A model wrote these questions" in summary["warnings"][0]


@pytest.mark.parametrize(
    ("past", "outcome", "status"),
    [
        (Reply("", failure="overflow: too long"), "failed", "confirmed"),
        (Reply("Let me see", finished=False), "unsure", "unsure"),
    ],
)
def test_failures_and_cut_replies_are_not_wrong_answers(tmp_path, past, outcome, status):
    summary = Simulated(reading(past=past)).tune(
        tmp_path, boxes(40 + 30 * (outcome == "unsure")), fixes="none"
    )
    counts = row(summary, 10)["outcomes"]
    assert counts[outcome] == sum(counts.values()) > 0
    assert summary["advice"]["status"] == status
    assert summary["advice"]["documents"] == (3 if outcome == "failed" else 10)
    assert summary["effective_length"]["high"] is None


def test_a_model_that_is_never_right_gets_no_advice(tmp_path):
    advice = Simulated(reading(0)).tune(tmp_path, boxes(20), fixes="none")["advice"]
    assert (advice["status"], advice["method"]) == ("invalid", "none")


def test_a_server_that_truncates_gets_no_advice(tmp_path, capsys):
    with FakeServer(reading(), window=60) as server:
        where = ["--model", MODEL, "--base-url", server.url, "--out", str(tmp_path / "run")]
        assert main(["tune", write(tmp_path / "q.jsonl", boxes()), *where]) == 3
    assert "No advice: the server cuts prompts short" in capsys.readouterr().out
    assert not (tmp_path / "run/records.jsonl").read_text()


def test_a_local_model_is_tuned_within_its_window(reader, tmp_path):
    data = boxes(2, 3)
    summary = midsight.tune(reader, data, fixes="weigh:scorer=bm25", out=tmp_path).summary
    assert [found["documents"] for found in summary["tried"]] == [1, 2, 2, 3, 3]
    assert all(found["seconds"] > 0 and found["tokens"] > 20 for found in summary["tried"])
    stacked = reader.answer("What?", data[0].documents, "first:keep=2+weigh:scorer=bm25")
    assert sorted(stacked.sources) == [0, 1]
    long = Document("word " * reader.window)
    data = [replace(e, documents=(*e.documents, long)) for e in data]
    cost = midsight.tune(reader, data, fixes="none", dry_run=True, out=tmp_path / "long")
    assert cost.prompt_tokens < cost.calls * reader.window
    with pytest.raises(PromptTooLong):
        midsight.tune(reader, data, documents=[2, 4], dry_run=True)
    with pytest.raises(InputError, match="Take `first` out"):
        midsight.tune(reader, data, fixes="first:keep=2", dry_run=True)


def test_the_retrievers_list_is_left_as_it_is():
    texts = ["Nothing here.", "It is in Oslo.", "Oslo again.", "Nothing here."]
    rows = [
        {"question": "Where?", "answers": ["Oslo"], "documents": texts},
        {"question": "Which?", "answers": ["Bern"], "documents": texts},
        {"question": "Is it?", "answers": ["yes"], "documents": texts},
        {
            "question": "Both?",
            "answers": ["Oslo"],
            "documents": texts,
            "reference_contexts": [texts[1], "Lost."],
        },
        {"question": "Unanswered?", "answers": [], "documents": texts},
    ]
    data = load_examples(rows, documents=2, retrieved=True)
    assert all([d.text for d in e.documents] == texts for e in data.examples)
    assert [e.gold for e in data.examples] == [(1,), (), (), ()]
    assert {e.question for e in data.missed} == {"Which?", "Both?"}
    assert data.left_out == {"no answer": 1}


def test_questions_with_only_their_passage_get_bm25s_list():
    rows = [
        {"question": e.question, "answers": e.answers, "context": e.documents[n % 3].text}
        for n, e in enumerate(boxes(9))
    ]
    data = load_examples(rows, documents=4, retrieved=True)
    assert {(len(e.documents), e.gold) for e in data.examples} == {(4, (0,))}


def test_effective_length_brackets_the_point_where_accuracy_falls():
    accuracy, tokens = np.array([0.9, 0.9, 0.9, 0.77, 0.4]), np.array([50, 100, 200, 400, 800.0])
    right = np.linspace(0, 1, 100, endpoint=False)[:, None] < accuracy - 1e-9
    found = effective_length(Bounds.of(right), np.tile(tokens, (100, 1)), [2, 4, 8, 16])
    assert [found[key] for key in ("low", "value", "high", "documents")] == [200, 400, 800, 8]


def test_the_advice_is_right_nine_times_in_ten():
    simulation = runpy.run_path(Path(__file__).parents[2] / "benchmarks/tune_simulation.py")
    rng = np.random.default_rng(0)
    found = [simulation["outcomes"](rng, 200, 0.8, m, 8) for m in simulation["MODELS"].values()]
    assert sum(counts["right"] for counts in found) >= 36
    assert not any(counts["too few"] for counts in found)


def test_two_runs_are_paired_on_the_questions_that_they_share(tmp_path, capsys):
    data = [replace(e, gold=(n % 3,)) for n, e in enumerate(boxes(30, 5)) if n % 10 != 9]

    def audit(name, answer, examples):
        given = Dataset("boxes", tuple(examples))
        return midsight.audit(Simulated(answer).reader, given, slots=2, out=tmp_path / name).folder

    def flaky(prompt):
        return Reply("", failure="error: 500") if "box502?" in prompt else reading(99)(prompt)

    a, b = audit("a", reading(1), data[:-2]), audit("b", flaky, data[:2:-1])
    _, (found,) = compare([a, b], tmp_path / "both")
    assert (found.shared, found.only_first, found.only_second) == (22, 3, 2)
    rows = {paired.condition: paired.difference for paired in found.rows}
    assert (rows["with no fix"].value, rows["with no fix"].n) == (1, 21)
    assert rows["gold alone"].value == 0
    assert main(["report", str(b), str(a), "--out", str(tmp_path / "both")]) == 0
    assert "a is less accurate than b, with no fix: -100" in capsys.readouterr().out
    assert json.loads((tmp_path / "both/comparison.json").read_text())["pairs"][0]["shared"] == 22
