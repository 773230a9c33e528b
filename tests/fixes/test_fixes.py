from dataclasses import dataclass, replace

import numpy as np
import pytest
from tiny import DOCUMENTS, QUESTION

from midsight.core.errors import InputError
from midsight.fixes.needs import asks_for_several, names
from midsight.fixes.registry import FIXES, PRESETS
from midsight.scorers.base import Scorer, Scores


@dataclass(frozen=True, kw_only=True)
class Written(Scorer):
    """Each document begins with its own logit."""

    name = "written"

    def score(self, case, documents):
        return Scores(np.array([float(d.text.split()[0]) for d in documents]), logits=True)


def plan(reader, fix, documents, question=QUESTION):
    case = reader.case(question, documents)
    return reader.fix(fix, scorer=Written()).plan(case, tuple(range(len(documents))))


@pytest.mark.parametrize("name", [*FIXES, *PRESETS])
def test_every_fix_keeps_the_contract(reader, name):
    fix = "channel:channel=3:factor=0" if name == "channel" else name
    for documents in ([], ["one"], ["", *DOCUMENTS, DOCUMENTS[0]]):
        answer = reader.answer(QUESTION, documents, fix)
        assert sorted(answer.sources + answer.dropped) == list(range(len(documents)))
        assert name == "focus" or not answer.dropped
    assert reader.answer(QUESTION, documents, answer.fix) == answer  # the name is enough to repeat


@pytest.mark.parametrize(
    ("layout", "ranks"),
    [
        ("best-first", [1, 2, 3, 4]),
        ("best-last", [4, 3, 2, 1]),
        ("langchain", [2, 4, 3, 1]),
        ("langchain", [1, 3, 5, 4, 2]),
        ("haystack", [1, 3, 4, 2]),
        ("haystack", [1, 3, 5, 4, 2]),
        ("measured", [2, 4, 3, 1]),
    ],
)
def test_layouts(reader, layout, ranks):
    profile = replace(reader.profile, slot_accuracy={"1": 0.6, "4": 0.1, "10": 0.9})
    documents = [str(-rank) for rank in range(len(ranks), 0, -1)]
    found = plan(replace(reader, profile=profile), f"reorder:layout={layout}", documents)
    assert [-int(documents[index]) for index in found.order] == ranks


def test_focus_keeps_one_when_sure_and_more_when_not(reader):
    assert plan(reader, "focus", ["0", "5", "2", ""]).order == (1,)
    assert plan(reader, "focus", ["4.8", "5", "0"]).order == (1, 0)
    assert plan(reader, "focus:keep=2", ["0", "5", "2"]).order == (1, 2)


def test_focus_keeps_what_a_list_or_comparison_needs(reader):
    people = ["9 Ada Reed is 40.", "-9 Ada Hale is 31.", "-8 Tom Hale is 52.", "6 Tom Reed is 7."]
    assert plan(reader, "focus", people, "List the members.").order == (0, 3)
    assert plan(reader, "focus", people, "Was Ada Reed born before Tom Hale?").order == (0, 2)


@pytest.mark.parametrize(
    ("question", "several"),
    [
        ("Which cities have a harbour?", True),
        ("Which African countries border Chad?", True),
        ("Which river flows through the town?", False),
        ("Name three rivers in Spain", True),
        ("What European countries border Austria?", True),
        ("What side effects does aspirin have?", True),
        ("Who was born first, alice moore, bob hall and carl ross?", True),
        ("谁更年长，张三和李四？", True),
        ("Who are the members?", True),
        ("Who is older, Ada or Tom?", True),
        ("What is the total of the invoices?", True),
        ("哪些城市有港口？", True),
        ("Which city has a harbour?", False),
        ("What is the capital of Peru?", False),
        ("What does the mill grind?", False),
        ("Which actress won?", False),
    ],
)
def test_wording_that_asks_for_several(question, several):
    assert asks_for_several(question) == several


def test_focus_keeps_what_a_count_or_a_change_needs(reader):
    staff = ["5 Ada lives in Berlin.", "3 Tom lives in Berlin.", "3 Eve lives in Oslo."]
    assert plan(reader, "focus", staff, "How many live in Berlin?").order == (0, 1)
    years = ["9 Sales were 4 in 2021.", "1 Sales were 5 in 2020.", "0 Sales were 3 in 2019."]
    assert plan(reader, "focus", years, "How did sales change from 2019 to 2021?").order == (0, 2)


def test_focus_leaves_a_question_of_two_steps_its_best_ten_in_order(reader):
    documents = [
        {"title": "Tom Hale", "text": "0 He is a critic."},
        {"title": "Night Train", "text": "9 It stars Ada Reed."},
        {"title": "Ada Reed, actress", "text": "6 She was born in Leeds."},
    ]
    question = "Where was the star of Night Train born?"
    assert plan(reader, "focus", documents, question).order == (0, 1, 2)
    assert plan(reader, "focus", documents[:2], question).order == (1,)
    assert plan(reader, "focus", documents, "who is the star?").order == (1,)
    crowd = documents + [{"title": f"Extra{n}", "text": f"-{n} More."} for n in range(1, 12)]
    assert plan(reader, "focus", crowd, question).order == tuple(range(10))
    long = "in which town was the woman who plays the guard on that late train born"
    assert plan(reader, "focus", ["0 No.", "9 A train.", "7 Leeds."], long).order == (0, 1, 2)
    assert plan(reader, "focus", ["0 No.", "9 A train.", "5 Leeds."], long).order == (1,)


def test_names_are_runs_of_capitals():
    assert names("Is Ada Reed's boat in Leeds? Say so.") == ["ada reed", "leeds"]


def test_steering_weights_follow_their_documents(reader):
    found = plan(reader, "steer:temperature=1+reorder", ["0", "2", "1"])
    assert found.order == (1, 2, 0)
    assert found.steering.weights == pytest.approx(np.exp([2, 1, 0]) / np.exp([2, 1, 0]).sum())


def test_steering_no_layer_is_plain_answering(reader):
    plain = reader.answer(QUESTION, DOCUMENTS, "none", max_new_tokens=12).text
    assert reader.answer(QUESTION, DOCUMENTS, "steer", layers=[], max_new_tokens=12).text == plain


def test_attention_sorting_puts_the_largest_sum_last(reader):
    ranking = reader.rank(QUESTION, DOCUMENTS, "attention")
    sums = np.array(ranking.scores) * np.diff(ranking.prompt.spans)[:, 0]
    answer = reader.answer(QUESTION, DOCUMENTS, "attention-sorting:rounds=1")
    assert answer.sources == np.argsort(sums).tolist()


def test_with_no_profile_nothing_is_dropped(reader):
    answer = reader.answer(QUESTION, DOCUMENTS)
    assert (sorted(answer.sources), answer.dropped) == ([0, 1, 2, 3], [])
    assert answer.scorer == "fusion"
    assert reader.arrange(QUESTION, DOCUMENTS).dropped == []


def test_options_as_text_and_as_keywords_agree(reader):
    written = reader.fix("focus:keep=2:scorer=bm25 + Steer:scorer=bm25:layers=1-3:rows=question")
    named = reader.fix("focus+steer", scorer="bm25", keep=2, layers=range(1, 4), rows="question")
    assert written == named == reader.fix(str(named))
    assert str(reader.fix("steer:recency=2", scorer="bm25")) == "steer:scorer=bm25:recency=2"


@pytest.mark.parametrize(
    ("fix", "message"),
    [
        ("stear", "Unknown fix 'stear'. Choose from none"),
        ("steer:heat=1", "no option 'heat'"),
        ("steer:temperature=0", "above 0"),
        ("steer:temperature=nan", "finite"),
        ("steer:layers=2-9", "between 0 and 3"),
        ("steer:scorer=oracle", "Unknown scorer"),
        ("reorder:layout=sideways", "not one of best-first"),
        ("reorder:layout=measured", "needs accuracy by slot"),
        ("focus:keep=0", "at least one"),
        ("focus:3", "name=value"),
    ],
)
def test_a_bad_fix_names_its_fault(reader, fix, message):
    with pytest.raises(InputError, match=message):
        reader.answer(QUESTION, DOCUMENTS, fix)


@pytest.mark.real
def test_the_default_answers_from_the_evidence(smol):
    answer = smol.answer("What is the name of the river in the old town?", DOCUMENTS)
    assert answer.sources[0] == 1
    assert answer.dropped
    assert "Olm" in answer.text
