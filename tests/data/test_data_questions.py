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


def writer(prompt):
    valve = int(re.findall(r"valve V(\d+)", prompt)[-1])
    answer = f"{100 + valve % 20} bar"
    if prompt.startswith(writing.CHECK[:20]):
        return f"It opens at {answer}."
    return f"Answer: {answer}\nQuestion: At what pressure does valve V{valve} open?"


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
    assert not data.generated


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


def test_a_writer_that_contradicts_itself_gives_nothing(folder):
    def fickle(prompt):
        return "9 bar" if prompt.startswith(writing.CHECK[:20]) else writer(prompt)

    with FakeServer(fickle) as server, pytest.raises(InputError, match=r"another answer \(40\)"):
        write(server, folder, questions=5)
    assert not (folder.parent / "q.jsonl").exists()


TEXT = "The laser bay holds 3 people, and has a rule on dust. Yes, the bay is cold."


@pytest.mark.parametrize(
    ("reply", "flaw"),
    [
        ("Answer: 3 people\nQuestion: How many may be in the laser bay?", ""),
        ('Sure!\n**Question:** "How many may be in the laser bay?"\n\n**Answer:** 3.', ""),
        ("Question: How many may be in the laser bay? Answer: 3", ""),
        ("I cannot help.", "not a question"),
        ("Answer: 3\nQuestion: How many may be in the laser", "not a question"),
        (f"Answer: {TEXT}\nQuestion: What of the laser bay?", "not short"),
        ("Answer: 4 people\nQuestion: How many may be in the laser bay?", "not stand in the chunk"),
        ("Answer: the laser bay\nQuestion: Which laser bay holds 3?", "stands in the question"),
        ("Answer: Yes\nQuestion: Is the laser bay cold?", "stands in the question|yes or no"),
        ("Answer: 3\nQuestion: How many are there?", "understood alone"),
        ("Answer: 3\nQuestion: How many people does this bay hold?", "understood alone"),
        ("Answer: dust\nQuestion: What laser bay rule is in the passage?", "understood alone"),
    ],
)
def test_which_questions_are_kept(reply, flaw):
    found = writing.flaw(writing.Fact(Document(TEXT), "", TEXT), *writing.parse(reply))
    assert re.search(flaw or "^$", found)


def test_a_table_is_asked_about_row_by_row_and_text_stays_text():
    text = '# Rooms\n\n| Room | Most people |\n|---|---|\n| {0} "bay"\t | 3 at once |'
    [fact] = writing.facts([Document(text, "site")], 0)
    sentence = 'Room: {0} "bay"; Most people: 3 at once'
    assert writing.to_write(fact).text.endswith(f'"Rooms"\nFact: {json.dumps(sentence)}')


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
