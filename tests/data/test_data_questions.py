import argparse
import json
import re

import pytest
from fake_server import MODEL, FakeServer, Fault

import midsight
from midsight.cli import questions as command
from midsight.core.errors import InputError
from midsight.core.types import Document
from midsight.data.corpus import writing
from midsight.data.load import load_examples
from midsight.text.matching import holds_answer
from midsight.workflows.questions import written_examples


@pytest.fixture
def folder(tmp_path):
    """Twenty chunks of two facts. Valves n and n + 20 have the same pressure."""
    (tmp_path / "docs").mkdir()
    for n in range(20):
        facts = [f"The valve V{m} opens at {100 + m % 20} bar." for m in (n, 20 + (n + 1) % 20)]
        (tmp_path / "docs" / f"part{n}.txt").write_text(" ".join(facts))
    return tmp_path / "docs"


def is_answering(prompt):
    return prompt.startswith(writing.ANSWER[:20])


def writer(prompt):
    valve = int(re.findall(r"valve V(\d+)", prompt)[-1])
    if is_answering(prompt):
        return f"According to the text, valve V{valve} opens at {100 + valve % 20} bar."
    return f"Question: At what pressure does valve V{valve} open?"


def write(server, folder, **options):
    options = {"out": folder.parent / "q.jsonl", "retries": 0} | options
    return midsight.questions(MODEL, folder, base_url=server.url, **options)


def test_the_file_has_one_gold_and_answer_free_distractors(folder):
    with FakeServer(writer) as server:
        written = write(server, folder, questions=20, documents=18)
    data = load_examples(written.path)
    assert data.examples == written.examples
    assert len({e.documents[e.gold[0]] for e in data.examples}) == 20
    for example in data.examples:
        holding = [holds_answer(d.text, example.answers) for d in example.documents]
        assert holding == [True] + [False] * 17
    assert "model-labelled" in data.notes[0]
    assert (data.generated, data.labelled) == (False, False)


def test_a_stopped_run_resumes_and_gives_the_same_file(folder):
    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    with FakeServer(writer) as server:
        whole = write(server, folder, questions=30, concurrency=1, out=folder.parent / "a.jsonl")
        calls = len(server.bodies)
        with pytest.raises(KeyboardInterrupt):
            write(server, folder, questions=30, progress=stop)
        write(server, folder, questions=20, documents=3)
        resumed = write(server, folder, questions=30)
        assert resumed.path.read_text() == whole.path.read_text()
        assert len(set(server.prompts[calls:])) == len(server.prompts[calls:])


def test_failed_requests_are_counted_and_tried_again_only_if_needed(folder):
    with FakeServer(lambda p: Fault(500) if "V3 " in p else writer(p)) as server:
        short = write(server, folder, questions=40)
        assert len(short.examples) == 38
        assert [count for why, count in short.rejected.items() if "no reply" in why] == [2]
        server.answer = writer
        assert write(server, folder, questions=38).examples == short.examples
        assert len(write(server, folder, questions=40).examples) == 40


def test_a_file_of_the_user_is_never_overwritten(folder):
    with FakeServer(writer) as server:
        path = write(server, folder, questions=2).path
        path.write_text("Edited")
        for out in (path, folder / "part0.txt"):
            before = out.read_text()
            with pytest.raises(InputError, match="another --out"):
                write(server, folder, questions=2, out=out)
            assert out.read_text() == before


def test_a_writer_with_wrong_answers_gives_nothing(folder):
    def fickle(prompt):
        return "9 bar" if is_answering(prompt) else writer(prompt)

    with FakeServer(fickle) as server, pytest.raises(InputError, match=r"asked about \(40\)"):
        write(server, folder, questions=5)
    assert not (folder.parent / "q.jsonl").exists()


TEXT = "The laser bay in Larch House holds 3 people, at up to 19 degrees, and is free of dust."
HOLDS = "How many people does the laser bay hold?"


@pytest.mark.parametrize(
    ("written", "answered", "kept"),
    [
        (HOLDS, "3 people", "3 people"),
        (f'Sure!\n**Question:** "{HOLDS}" It is 3.', "**Answer:** 3.\nI hope so.", "3"),
        ("How warm may the laser bay be?", "The text allows it up to 19 degrees.", "19 degrees"),
        ("Where is the laser bay?", "The laser bay is located in Larch House.", "Larch House"),
        ("What is the laser bay free of?", "Dust", "Dust"),
    ],
)
def test_questions_that_are_kept(written, answered, kept):
    fact, question = writing.Fact(Document(TEXT), "", TEXT), writing.question_in(written)
    assert (question[0].isupper(), question[-1], question in written) == (True, "?", True)
    assert writing.answer_in(answered, fact, question) == kept
    assert writing.question_flaw(fact, question) == writing.answer_flaw(fact, question, kept) == ""


@pytest.mark.parametrize(
    ("written", "answered", "flaw"),
    [
        ("I cannot help.", "", "no question"),
        ("How many are there?", "3", "understood alone"),
        ("How many people does this bay hold?", "3", "understood alone"),
        ("What laser bay rule is in the passage?", "dust", "understood alone"),
        ("What of the laser bay?", TEXT, "not short"),
        (HOLDS, "4 people", "does not stand in the sentence"),
        (HOLDS, "", "does not stand in the sentence"),
        (HOLDS, "19", "does not count"),
        ("Which laser bay holds 3 people?", "the laser bay", "stands in the question"),
    ],
)
def test_questions_that_are_not(written, answered, flaw):
    fact, question = writing.Fact(Document(TEXT), "", TEXT), writing.question_in(written)
    answer = writing.answer_in(answered, fact, question)
    assert flaw in (
        writing.question_flaw(fact, question) or writing.answer_flaw(fact, question, answer)
    )


def test_a_table_is_asked_about_row_by_row_and_text_stays_text():
    text = '# Rooms\n\n| Room | Most people |\n|---|---|\n| {0} "bay"\t | 3 at once |'
    [fact] = writing.facts([Document(text, "site")], 0)
    sentence = 'Room: {0} "bay"; Most people: 3 at once'
    assert writing.to_write(fact).text.startswith(f'Text on "Rooms": {json.dumps(sentence)}')


def test_a_study_gets_the_same_examples_each_time_with_the_files_passed_over(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    (folder / "photo.png").touch()
    with FakeServer(writer) as server:
        reader = midsight.load(MODEL, base_url=server.url)
        data = written_examples(reader, folder, questions=6, documents=4)
        server.answer = lambda prompt: "Other words."
        assert written_examples(reader, folder, questions=6, documents=4) == data
    assert (data.name, [len(e.documents) for e in data.examples]) == ("docs", [4] * 6)
    assert "photo.png" in data.notes[1]


def test_the_command(folder, capsys):
    (folder / "scan\x1b[2J.pdf").touch()
    command.add_arguments(parser := argparse.ArgumentParser())
    out = folder.parent / "q.jsonl"
    with FakeServer(writer) as server:
        served = ["--model", MODEL, "--base-url", server.url]
        line = [str(folder), "--questions", "50", "--out", str(out), *served]
        assert command.run(parser.parse_args(line)) == 0
    printed = capsys.readouterr()
    assert "Passed over scan\\x1b[2J.pdf" in printed.err
    assert "40 model-labelled questions" in printed.out
    assert "fewer than were asked for" in printed.out
    assert len(out.read_text().splitlines()) == 40


def test_a_gold_that_the_retriever_missed_is_marked_so_that_tune_never_sends_it(folder):
    def vague(prompt):
        """An even valve gets another name, so that its question's words are every chunk's."""
        reply = writer(prompt.replace("valve Q", "valve V"))
        return reply if is_answering(prompt) else re.sub(r"V(\d*[02468] )", r"Q\1(bar) ", reply)

    with FakeServer(vague) as server:
        written = write(server, folder, questions=12, documents=3)
    assert load_examples(written.path).examples == written.examples
    data = load_examples(written.path, retrieved=True)
    assert {(len(e.documents), " Q" in e.question) for e in data.missed} == {(2, True)}
    named = [example for example in data.examples if " V" in example.question]
    assert {example.gold for example in named} == {(0,)}
