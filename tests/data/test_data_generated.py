import re
import statistics
import uuid

import pytest

from midsight.core.errors import InputError
from midsight.data.load import load_examples
from midsight.text.matching import holds_answer

TASKS = ["bios", "kv", "lists", "comparisons"]


@pytest.mark.parametrize("task", TASKS)
def test_the_seed_fixes_the_questions_and_more_only_adds_to_them(task):
    few, many = (load_examples(task, questions=n, seed=3).examples for n in (4, 9))
    assert few == many[:4]
    assert few != load_examples(task, questions=4, seed=4).examples


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("size", "questions"), [(4, 20), (10, 20), (300, 2)])
def test_only_the_gold_holds_an_answer(task, size, questions):
    for example in load_examples(task, questions=questions, documents=size).examples:
        assert len(set(example.documents)) == size
        for answer in example.answers:
            holders = [i for i, d in enumerate(example.documents) if holds_answer(d.text, [answer])]
            assert len(holders) == 1
            assert holders[0] in example.gold
        assert not holds_answer(example.question, example.answers)


def test_neither_length_nor_place_gives_the_gold_away():
    examples = load_examples(None, questions=400).examples
    shorter = [
        sum(len(d.text) < len(e.documents[e.gold[0]].text) for d in e.documents) for e in examples
    ]
    assert statistics.mean(shorter) == pytest.approx(4.5, abs=0.5)
    assert statistics.mean(e.gold[0] for e in examples) == pytest.approx(4.5, abs=0.5)


def test_key_value_pairs_are_version_4_uuids():
    data = load_examples("kv", questions=1)
    [example] = data.examples
    gold = example.documents[example.gold[0]]
    assert (data.template, gold.title, (gold.text,)) == ("kv", example.question, example.answers)
    assert {uuid.UUID(part).version for d in example.documents for part in (d.title, d.text)} == {4}


def test_lists_need_each_of_three_to_five_documents():
    examples = load_examples("lists", questions=40).examples
    assert {len(e.gold) for e in examples} == {3, 4, 5}
    assert all(e.match == "all" and len(e.answers) == len(e.gold) for e in examples)


def test_a_comparison_is_answered_by_the_winner():
    for example in load_examples("comparisons", questions=40).examples:
        texts = [example.documents[index].text for index in example.gold]
        assert all(" ".join(text.split()[:2]) in example.question for text in texts)
        pick = min if re.search("youngest|shortest|fewest", example.question) else max
        assert example.answers[0] in pick(texts, key=lambda text: int(re.search(r"\d+", text)[0]))


@pytest.mark.parametrize(
    ("task", "options"),
    [("lists", {"documents": 3}), ("bios", {"documents": 5000}), ("kv", {"questions": 0})],
)
def test_impossible_sizes_are_refused(task, options):
    with pytest.raises(InputError, match=r"documents|questions"):
        load_examples(task, **options)


def test_facts_are_planted_in_every_document_of_a_corpus(tmp_path):
    text = " ".join(f"Valve {n} opens at dawn." for n in range(300))
    (tmp_path / "manual.md").write_text(text)
    (tmp_path / ".private.txt").write_text("Hidden. " * 500)
    (tmp_path / "scan.pdf").write_bytes(b"%PDF\xff")
    data = load_examples(corpus=tmp_path, questions=10, documents=5)
    for example in data.examples:
        holding = [holds_answer(d.text, example.answers) for d in example.documents]
        assert holding == [index in example.gold for index in range(5)]
        for document in example.documents:
            planted = re.sub(r"Valve \d+ opens at dawn\.", "", document.text)
            assert "Valve" in document.text
            assert planted.count(".") == 1
    assert [note.split()[2] for note in data.notes[1:]] == [".private.txt:", "scan.pdf:"]
    assert (tmp_path / "manual.md").read_text() == text
    with pytest.raises(InputError, match="100 are needed"):
        load_examples(corpus=tmp_path, documents=100)


def test_a_corpus_without_spaces_is_cut_into_passages(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"第{n}号" for n in range(900)), encoding="utf-8")
    [example] = load_examples(corpus=tmp_path, questions=1, documents=4).examples
    assert all(len(document.text) < 600 for document in example.documents)
