"""Whole audits of a loopback server whose bias is known."""

import json
import re
import subprocess
import sys
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from fake_server import FakeServer, Fault

import midsight
from midsight import Document, Example
from midsight.cli.main import main
from midsight.core.types import Dataset
from midsight.report.charts import Chart
from midsight.studies.audit.records import prompts

SAVE = Chart.save


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr(Chart, "save", lambda chart, folder: "")


def example(number, documents=5, **changes):
    keys = range(10 * number, 10 * number + documents)
    found = tuple(Document(f"The code of box{key} is word{key}.") for key in keys)
    given = {"answers": (f"word{keys[0]}",), "gold": (0,), **changes}
    return Example(f"What is the code of box{keys[0]}?", found, **given)


def model(reads=lambda slot, count: True):
    """It finds the fact wherever `reads` lets it, and otherwise gives the first document's."""

    def answer(prompt):
        facts = re.findall(r"(box\d+) is (word\d+)", prompt)
        asked = re.findall(r"code of (box\d+)\?", prompt)
        for slot, (box, word) in enumerate(facts, 1):
            if [box] == asked and (seen := reads(slot, len(facts))):
                return word if seen is True else seen
        return facts[0][1] if facts else "I cannot tell."

    return answer


def questions_asked(server, since=0):
    """Without the prompts of the truncation check."""
    return [p for p in server.prompts[since:] if p.startswith("Answer") and p.endswith("Answer:")]


def ends(slot, count):
    return slot in (1, count)


def audit(server, out, examples=None, **options):
    data = Dataset("boxes", tuple(examples or map(example, range(20))))
    options = {"slots": 3, "base_url": server.url, "retries": 0, **options}
    return midsight.audit("fake", data, out=out, **options)


def command(server, folder, *options):
    rows = [
        {
            "question": e.question,
            "answers": e.answers,
            "ctxs": [{"text": d.text, "isgold": not i} for i, d in enumerate(e.documents)],
        }
        for e in map(example, range(20))
    ]
    (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    where = ["--model", "fake", "--base-url", server.url, "--out", str(folder / "run")]
    return ["audit", str(folder / "data.jsonl"), "--slots", "3", *where, *options]


def test_a_biased_model_is_found_and_its_profile_cures_it(tmp_path, capsys):
    with FakeServer(model(ends)) as server:
        line = command(server, tmp_path, "--fixes", "reorder", "--price", "1,2")
        assert main([*line, "--fail-on-bias", "10"]) == 1
        summary = json.loads((tmp_path / "run/summary.json").read_text())
        assert summary["verdict"] == "biased"
        assert summary["bias"]["shape"] == "lost-in-the-middle"
        assert summary["accuracy_by_slot"] == {"1": 1, "3": 0, "5": 1}
        assert summary["usage"]["calls"] == len(server.prompts)
        assert summary["usage"]["cost"] > 0
        rebuilt = list(prompts(tmp_path / "run"))
        assert len(rebuilt) == 20 * (3 * 2 + 2)
        assert {message.text for _, message in rebuilt} <= set(server.prompts)
        assert all(record["output"] == model(ends)(m.text) for record, m in rebuilt)

        printed = [row[4:] for row in capsys.readouterr().out.splitlines() if row[:4] == " " * 4]
        first = example(0)
        scope = {"question": first.question, "documents": first.documents[3:] + first.documents[:3]}
        exec("\n".join(printed), scope)
        assert (len(printed), scope["answer"].text) == (3, "word0")

        calls = len(server.prompts)
        assert main(line) == 0
        assert main([*line, "--seed", "1"]) == 2
        assert len(server.prompts) == calls


def test_a_fair_model_is_cleared_and_given_no_fix(tmp_path):
    with FakeServer(model()) as server:
        run = audit(server, tmp_path, fixes="focus")
    assert run.summary["verdict"] == "no-detectable-bias"
    assert midsight.Profile.load(tmp_path / "profile.json").fix == "none"


def test_failures_at_one_slot_are_no_bias_and_only_they_are_retried(tmp_path):
    examples = [example(number) for number in range(20)]
    with FakeServer(model(lambda slot, count: slot != 3 or Fault(400))) as server:
        summary = audit(server, tmp_path / "a", examples).summary
        assert (summary["verdict"], summary["failures"]) == ("invalid", {"error": 20})
        assert {r["correct"] for r, _ in prompts(tmp_path / "a") if r["slot"] == 3} == {None}
        server.answer, calls = model(), len(server.prompts)
        assert audit(server, tmp_path / "a", examples).summary["verdict"] == "no-detectable-bias"
        assert len(questions_asked(server, calls)) == 20
        audit(server, tmp_path / "b", examples)
    first, second = ((tmp_path / name / "records.jsonl").read_bytes() for name in "ab")
    assert first == second


def test_truncation_is_invalid_until_the_server_is_cured(tmp_path, capsys):
    with FakeServer(model(), window=50) as server:
        assert main(command(server, tmp_path)) == 3
        assert "num_ctx" in capsys.readouterr().out
        assert json.loads((tmp_path / "run/summary.json").read_text())["cause"] == "truncated"
        server.window = None
        assert main(command(server, tmp_path)) == 0


def test_with_no_answers_it_counts_changes(tmp_path):
    examples = [example(number, answers=(), gold=()) for number in range(20)]
    with FakeServer(model(lambda slot, count: slot == 1)) as server:
        assert audit(server, tmp_path / "a", examples).summary["verdict"] == "biased"
        server.answer = model()
        assert audit(server, tmp_path / "b", examples).summary["verdict"] == "no-detectable-bias"
        server.answer = lambda prompt: "I cannot tell."
        assert audit(server, tmp_path / "c", examples).summary["cause"] == "needs-no-documents"


def test_kinds_that_cannot_show_bias_stay_out_of_the_verdict(tmp_path):
    examples = [
        *(example(number, kind="span") for number in range(3)),
        example(3, kind="arithmetic", answers=("7",), match="number"),
        example(4, kind="no match", answers=("none",), gold=(), match="none"),
        example(5, kind="date order", pinned=True),
    ]
    with FakeServer(model()) as server:
        summary = audit(server, tmp_path, examples).summary
    assert summary["fixes"]["none"]["accuracy"]["n"] == 3
    kinds = summary["by_kind"].items()
    found = {k: (row["in_verdict"], row["fixes"]["none"]["accuracy"]["value"]) for k, row in kinds}
    assert found == {
        "span": (True, 1),
        "arithmetic": (False, 0),
        "no match": (False, 0),
        "date order": (False, 1),
    }
    assert [r["order"] for r, _ in prompts(tmp_path) if r["number"] == 5] == [[0, 1, 2, 3, 4]]


def test_a_judge_grades_and_its_silence_is_not_a_wrong_answer(tmp_path):
    def answer(prompt):
        if not prompt.startswith("Grade"):
            return model(ends)(prompt)
        said = Counter(re.findall(r"word\d+", prompt))
        return "Hmm" if "box0?" in prompt else "Yes." if 2 in said.values() else "No."

    with FakeServer(answer) as server:
        options = {"judge": "fake-judge", "metric": "judge"}
        summary = audit(server, tmp_path, map(example, range(4)), **options).summary
    assert summary["accuracy_by_slot"] == {"1": 1, "3": 0, "5": 1}
    assert summary["unsure"]["by_slot"] == {"1": 1, "3": 1, "5": 1}


def test_lengths_are_drawn_and_users_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.setattr(Chart, "save", SAVE)
    hostile = "<script>x</script> $\\bad$ \x1b 中"
    examples = [example(number, 8, kind=hostile + "ab"[number % 2]) for number in range(4)]
    with FakeServer(model(lambda slot, count: count < 5 or hostile)) as server:
        run = audit(server, tmp_path, examples, documents=[4, 8])
    lengths = run.summary["by_length"]
    assert [row["fixes"]["none"]["accuracy"]["value"] for row in lengths.values()] == [1, 0]
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(run.report.read_text())
    assert "svg" in tags
    assert not tags & {"script", "link", "img", "iframe"}
    texts = ElementTree.parse(tmp_path / "figures/accuracy-by-kind.svg").getroot().itertext()
    assert any("<script>x</script> $\\bad$" in text for text in texts)
    assert (tmp_path / "figures/length-by-slot.png").exists()


def test_a_stopped_run_reports_what_it_has_and_runs_compare(tmp_path):
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with FakeServer(model()) as server:
        with pytest.raises(KeyboardInterrupt):
            audit(server, tmp_path / "a", progress=stop, concurrency=1)
        audit(server, tmp_path / "b", map(example, range(2)))
    assert main(["report", str(tmp_path / "a")]) == 0
    assert "not finished" in (tmp_path / "a/report.html").read_text()
    both = ["report", str(tmp_path / "a"), str(tmp_path / "b"), "--out"]
    assert main([*both, str(tmp_path / "c")]) == 0
    assert "too-few-questions" in (tmp_path / "c/report.html").read_text()
    assert main([*both, str(tmp_path / "b")]) == 2
    assert main(["report", str(tmp_path)]) == 2


def test_a_killed_run_resumes_to_the_same_records_and_never_imports_torch(tmp_path):
    script = (
        "import sys; from midsight.cli.main import main; "
        "sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    )
    with FakeServer(model(ends)) as server:
        line = command(server, tmp_path, "--questions", "8", "--concurrency", "1")

        def answer(prompt):
            if len(server.prompts) == 30:
                process.kill()
            return model(ends)(prompt)

        server.answer = answer
        process = subprocess.Popen([sys.executable, "-m", "midsight", *line])
        assert process.wait() == -9
        subprocess.run([sys.executable, "-c", script, *line], check=True, capture_output=True)
        resumed = len(server.prompts)
        assert main([*line, "--out", str(tmp_path / "whole")]) == 0
        assert resumed - 30 < len(server.prompts) - resumed
    first, second = ((tmp_path / name / "records.jsonl").read_bytes() for name in ("run", "whole"))
    assert first == second


def test_records_made_before_truncation_was_found_never_count(tmp_path):
    def failing_check(prompt):
        return (
            model()(prompt) if prompt.startswith("Answer") and "Question" in prompt else Fault(500)
        )

    with FakeServer(failing_check, window=50) as server:
        # Cut prompts fail too. Sent at once, so many can fail in a row that the server is given up.
        assert audit(server, tmp_path, concurrency=1).summary["truncation"]["truncated"] is None
        server.answer = model()
        assert audit(server, tmp_path).summary["cause"] == "truncated"
        server.window = None
        assert "new --out" in audit(server, tmp_path).summary["explanation"]


def test_a_run_too_small_to_choose_keeps_the_readers_fix(tmp_path):
    given = midsight.Profile("fake", scorer="bm25", fix="reorder")
    with FakeServer(model(ends)) as server:
        audit(server, tmp_path, map(example, range(4)), profile=given)
    assert midsight.Profile.load(tmp_path / "profile.json").fix == "reorder"


def test_a_file_with_no_more_questions_needs_rows_and_not_just_a_flag(tmp_path, capsys):
    with FakeServer(model()) as server:
        line = command(server, tmp_path, "--margin", "1")
        assert main([*line, "--questions", "4"]) == 0
        assert "Add --questions" in capsys.readouterr().out
        for words in (line, ["report", str(tmp_path / "run")]):
            assert main(words) == 0
            assert "The data has no more. Add rows" in capsys.readouterr().out
