import random

import pytest

from midsight.core.errors import InputError
from midsight.data import mining
from midsight.data.assemble import NOT_HELD, NOT_TRACEABLE
from midsight.data.load import load_examples


def row(n, size=4, **changes):
    documents = [f"Shelf {n} has box b{n}x{k}." for k in range(size - 1)]
    documents.insert(n % size, f"Shelf {n} has the code c{n}.")
    return {
        "question": f"Code of shelf {n}?",
        "answers": [f"c{n}"],
        "documents": documents,
    } | changes


def texts(example):
    return [document.text for document in example.documents]


def test_a_file_keeps_its_own_number_of_documents():
    rows = [row(n) for n in range(6)]
    data = load_examples(rows)
    assert [texts(e) for e in data.examples] == [r["documents"] for r in rows]
    assert [e.gold for e in data.examples] == [(n % 4,) for n in range(6)]
    assert "mined" not in " ".join(data.notes)


def test_rows_that_cannot_be_used_are_counted_by_reason():
    odd = [row(10, answers=a) for a in (["*"], [], ["absent"], ["yes"])]
    odd += [row(11, question=" "), row(12, documents=[]), row(0)]
    data = load_examples([row(n) for n in range(8)] + odd)
    assert len(data.examples) == 8
    reasons = ["an answer with no letter or digit", "no answer", NOT_HELD, NOT_TRACEABLE]
    reasons += ["no question", "no documents", "a copy of another row"]
    assert data.left_out == dict.fromkeys(reasons, 1)


def test_only_the_gold_holds_the_answer_whatever_the_file():
    rng = random.Random(0)
    for _ in range(15):
        rows = [row(n, rng.randint(1, 8)) for n in range(12)]
        for item in rows:
            extras = ["", f"See c{rng.randrange(12)}", f"Also {item['answers'][0]}"]
            item["documents"] += rng.sample(extras + item["documents"], 2)
        size = rng.randint(2, 12)
        data = load_examples(rows, documents=size)
        assert len(data.examples) == 12
        for example in data.examples:
            holding = [example.answers[0] in text.strip(".").split() for text in texts(example)]
            assert holding == [index in example.gold for index in range(size)]
            assert (len(example.gold), len(set(texts(example)))) == (1, size)


def test_a_leaking_distractor_is_replaced_by_the_nearest_passage_and_counted():
    rows = [
        row(1, documents=["It is c1.", "Also c1.", "Dust."]),
        row(2, documents=["It is c2.", "Code of shelf 1 is c1.", "Code of shelf 1 is secret."]),
    ]
    data = load_examples(rows)
    assert texts(data.examples[0]) == ["It is c1.", "Dust.", "Code of shelf 1 is secret."]
    assert "hold the answer or copy the gold: 1." in " ".join(data.notes)


def test_a_sentence_finds_its_gold_by_the_words_it_adds():
    documents = ["Refunds are popular.", "Money goes back to your card within 14 days.", "We ship."]
    reference = "Refunds are paid to the card within 14 days."
    rows = [{"user_input": "How are refunds paid?", "reference": reference, "contexts": documents}]
    assert load_examples(rows).examples[0].gold == (1,)


def test_a_reference_context_that_was_not_retrieved_is_added_for_a_study_only():
    rows = [row(1, documents=["A.", "B.", "C."], reference_contexts=["It is c1."])]
    [example] = load_examples(rows).examples
    assert (texts(example), example.gold) == (["A.", "B.", "It is c1."], (2,))
    assert texts(load_examples(rows, as_given=True).examples[0]) == ["A.", "B.", "C."]


def test_gold_counted_from_one_gives_the_same_examples():
    zero, one = (load_examples([row(n, gold=n + first) for n in range(3)]) for first in (0, 1))
    assert one.examples == zero.examples


def test_a_single_label_beside_the_answer_is_not_believed():
    data = load_examples([row(0, gold=0), row(1, gold=1), row(2, gold=3)])
    assert data.left_out == {"a distractor holds the answer and the gold does not": 1}


@pytest.mark.parametrize(
    ("changes", "gold"),
    [({"answers": None, "gold": 2}, (2,)), ({"answers": None}, ()), ({"answers": ["absent"]}, ())],
)
def test_rows_without_answers_or_gold_are_kept_where_all_are_alike(changes, gold):
    examples = load_examples([row(n, **changes) for n in range(3)]).examples
    assert [(e.answers, e.gold, len(e.documents)) for e in examples] == [((), gold, 4)] * 3


def test_as_given_changes_nothing():
    lists = [[], ["", "a", "a"], ["z", " y "], ["z", " y "]]
    rows = [{"question": "Why?", "documents": documents} for documents in lists]
    assert [texts(e) for e in load_examples(rows, as_given=True).examples] == lists


def test_a_sample_is_seeded_and_only_it_is_mined(monkeypatch):
    asked, scores = [], mining.Index.scores
    monkeypatch.setattr(mining.Index, "scores", lambda *a: asked.append(a[1]) or scores(*a))
    monkeypatch.setattr(mining, "MAX_POOL", 50)
    rows = [row(n, 1) for n in range(200)]
    data = load_examples(rows, questions=8)
    assert asked == [e.question for e in data.examples] != [r["question"] for r in rows[:8]]
    assert len({e.gold for e in data.examples}) > 1
    assert load_examples(rows, questions=3).examples == data.examples[:3]
    assert load_examples(rows, questions=8, seed=1).examples != data.examples


def test_too_few_passages_are_an_error_with_a_cure():
    with pytest.raises(InputError, match=r"too few .* Lower --documents"):
        load_examples([row(0), row(1)], documents=9)


def test_a_dataset_passes_through_or_is_resized():
    data = load_examples("kv", questions=3, documents=30)
    assert load_examples(data) == data
    smaller = load_examples(data, documents=5)
    assert (smaller.template, {len(e.documents) for e in smaller.examples}) == ("kv", {5})
