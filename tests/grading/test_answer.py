"""The default metric. The labels here and in `replies.jsonl` are model-labelled."""

import json
from itertools import permutations
from pathlib import Path
from random import Random

import pytest

from midsight.core.types import Example, as_documents
from midsight.data.generated.tasks import generate
from midsight.grading.meaning import same_meaning
from midsight.grading.metrics import as_metric, grade

LINES = Path(__file__).with_name("replies.jsonl").read_text().splitlines()
BERTHS = {1000: "K70", 1001: "L71", 1002: "M72"}
FERRIES = as_documents(f"Ferry {ferry} uses berth {berth}." for ferry, berth in BERTHS.items())
FERRY = Example("Where does ferry 1000 dock?", FERRIES, ("K70",), (0,))


def score(reply, example):
    return grade(as_metric(None, [example]), example, [reply])[0]


@pytest.mark.parametrize("row", [*map(json.loads, LINES)], ids=lambda row: row["kind"])
def test_known_replies(row):
    documents = as_documents(row.get("documents", ()))
    example = Example(row["question"], documents, row["answers"], (0,) * bool(documents))
    assert score(row["reply"], example) == row["right"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>L71?</think>K70", 1),
        ("K70\n\nQuestion: Where does ferry 1001 dock?\nAnswer: L71", 1),
        ("Candidates are L71 and K70. I pick K70.", 1),
        ("Many say L71, but it is K70.", 1),
        ("<think>K70?</think>L71", 0),
        ("K70 L71 M72", 0),
        ("The answer is K70. Wait, it is L71.", 0),
        ("I considered K70 but settled on L71.", 0),
        ("I can't confirm that it is K70.", 0),
        ("K70 is not the answer.", 0),
        ("<think>K70", None),
        ("K70 is listed, but the documents do not say where ferry 1000 docks.", None),
        ("K70, but the documents do not say why.", 1),
        ("Es ist nicht K70.", None),
        ("Es ist K70.", 1),
        ("K70. L71.", None),
        ("Any berth except K70.", None),
        ("Anywhere but K70.", None),
        ("It is unclear whether the answer is K70.", None),
        ("It is unclear whether it is K70 or L71.", 0),
        ("Is it K70? No.", None),
        ("Is it K70? Yes, it is K70.", 1),
        ("If I am not mistaken, K70.", 1),
        ("None other than K70.", 1),
        ("Nothing but K70.", 1),
    ],
)
def test_a_mention_is_not_an_answer(reply, expected):
    assert score(reply, FERRY) == expected


@pytest.mark.parametrize(
    ("ending", "expected"),
    [("", None), ("My choice: K70.", 1), ("In short, M72.", 0), ("I cannot tell.", 0)],
)
@pytest.mark.parametrize("form", ["Document {n} says that ferry {0} uses {1}. ", "- {0}: {1}\n"])
def test_a_walk_through_the_documents_is_graded_alike_in_every_order(form, ending, expected):
    for order in permutations(BERTHS.items()):
        walk = "".join(form.format(*pair, n=n) for n, pair in enumerate(order, 1))
        assert score(walk + ending, FERRY) == expected


@pytest.mark.parametrize(
    ("answer", "reply", "expected"),
    [
        ("Wilhelm Conrad Röntgen", "Wilhelm Rontgen", 1),
        ("Elena Keller", "Elena Castillo and Kenji Castillo", 0),
        ("William Clinton", "Bill Clinton", None),
        ("United States", "the US", None),
        ("Vitamin A", "A vitamin, namely vitamin C.", None),
        ("Can't Change Me", "The documents do not say.", 0),
        ("5 km", "5000 m", None),
        ("changed", "Nothing much will change.", None),
        ("Gary Changer", "Roger Federer will change.", 0),
        ("Gary Player", "Document [1](Title: Change) has Gary Player first.", 1),
        ("3 April 2020", "03/04/2020", None),
        ("3 April 2020", "2020", None),
        ("2020", "3 April 2020", 1),
        ("one", "1", 1),
        ("12", "It is on page 12.", None),
        ("12", "See section 12 of the guide.", None),
        ("12", "12% of them", None),
        ("12", "12, as page 12 says.", 1),
        ("12", "The document gives 12.", 1),
        ("12", "A dozen.", 1),
        ("12", "two dozen", 0),
        ("6", "half a dozen", 1),
        ("120", "a hundred and twenty", 1),
        ("1 million", "half a million", 0),
        ("-20", "minus twenty", 1),
        ("-$5 million", "negative $5 million", 1),
        ("20", "minus 20", 0),
        ("5", "plus or minus 5", None),
        ("Who Goes There?", "Who Goes There?", 1),
    ],
)
def test_other_forms_are_right_wrong_or_unsure(answer, reply, expected):
    assert score(reply, Example("What will change?", (), (answer,))) == expected


@pytest.mark.parametrize(
    ("question", "answer", "right", "wrong"),
    [
        ("본사는 어디에 있습니까?", "서울", "본사는 서울에 있습니다.", "서울이 아닙니다."),
        ("직원은 몇 명입니까?", "25", "25명입니다.", "125명입니다."),
        ("언제 열었습니까?", "1998년 7월 4일", "1998-07-04", "1998년 7월 14일입니다."),
        ("Ile dni ma urlop?", "26", "Dwadzieścia sześć dni.", "Nie 26, ale 10."),
        ("Kiedy otwarto tunel?", "4 lipca 1998", "04.07.1998", "4 czerwca 1998"),
        ("Hur många dagar är det?", "7", "Sju dagar.", "Det är inte 7."),
        ("Bu fabrika nerede?", "Bursa", "Bursa'da.", "Bursa'da değil."),
        ("Di mana pabriknya?", "Bandung", "Ada di Bandung.", "Bukan di Bandung."),
        ("أين يقع المصنع؟", "الرباط", "يقع بالرباط.", "لا يقع في الرباط"),
        ("कितने दिन की छुट्टी है?", "7", "सात दिन", "सात नहीं"),
        ("Город завода?", "Самара", "В Самаре.", "Не в Самаре."),
        ("有多少名员工？", "25000", "两万五千名", "两万名"),
        ("À quelle heure ferme le musée ?", "18h30", "À 18:30.", "À 18 h 45."),
    ],
)
def test_other_languages(question, answer, right, wrong):
    example = Example(question, (), (answer,))
    assert (score(right, example), score(wrong, example)) == (1, 0)


@pytest.mark.parametrize("task", ["bios", "kv", "lists", "comparisons"])
def test_generated_questions_are_always_settled(task):
    for example in generate(task, questions=15).examples:
        answer = ", ".join(example.answers)
        assert score(f"According to Document [1], the answer is {answer}.", example) == 1
        assert score(f"It is not {example.answers[0]}.", example) == 0


@pytest.mark.parametrize(
    ("question", "gold", "reply"),
    [
        ("What share left?", "In May, 12% left.", "12% of them"),
        ("What percentage left?", "Left | 12", "12% of them"),
        ("On which page is the map?", "Map: 12", "It is on page 12."),
        ("How many leave if it rains?", "In rain, 12 leave.", "If it rains 12 leave."),
    ],
)
def test_what_the_question_or_the_gold_says_raises_no_doubt(question, gold, reply):
    assert score(reply, Example(question, as_documents([gold]), ("12",), (0,))) == 1


def test_a_clause_after_a_comma_is_no_item_of_a_list():
    documents = as_documents(["The mine closed in 1987.", "The mill closed in 1921."])
    example = Example("When did the mine close?", documents, ("1987",), (0,))
    assert score("The mine, which had opened in 1921, closed in 1987.", example) == 1
    assert score("It closed in 1921, in 1987.", example) == 0
    assert score("It closed in 1921 or closed in 1987.", example) == 0


def test_a_list_with_a_rival_in_it_is_wrong():
    example = Example("Which berths?", FERRIES, ("K70", "L71"), (0, 1), match="all")
    assert [score(r, example) for r in ("L71 and K70", "K70", "K70, L71, M72")] == [1, 0, 0]
    assert grade(as_metric("match", []), example, ["K70, L71, M72"]) == [1]


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("K70", "As far as I can make out, you should go to K70.", True),
        ("Document [1] says that it uses K70.", "Document [3] says that it uses K70.", True),
        ("K70", "If I am not mistaken, you need to head for K70.", True),
        ("K70", "K70, if I am not mistaken.", True),
        ("K70", "I am not sure, but it seems to be K70.", True),
        ("There are seven.", "7", True),
        ("I do not know.", "The documents do not say.", True),
        ("It ties up at K70 by the old house.", "It ties up at L71 by the old house.", False),
        ("It uses berth K70.", "It does not use berth K70.", False),
        ("It costs $5.", "It costs €5.", False),
        ("K70", "I do not know.", False),
        ("Fares rose.", "Fares fell.", None),
    ],
)
def test_meaning_counts_and_wording_does_not(a, b, same):
    assert same_meaning(FERRY, a, b) is same_meaning(FERRY, b, a) is same


def test_any_text_gets_a_grade():
    rng = Random(0)
    words = "K70 L71 not or and Document answer so May 河 七 yes no one million A The Ann Lee first"
    words += " minus dozen except ?"
    marks = ", . : ( ) [1] 1 3. 2020 $ % - ² ٣ 1/2/2020 12:30"
    pieces = [*words.split(), *marks.split(), "\n"]

    def text(size):
        return rng.choice([" ", ""]).join(rng.choices(pieces, k=rng.randrange(size)))

    for _ in range(1500):
        match = rng.choice(["", "", "all", "number"])
        example = Example(text(8), as_documents([text(12), text(12)]), (text(6),), match=match)
        a, b = text(14), text(14)
        assert score(f"{a} {example.answers[0]} {b}", example) in (0, 1, None)
        assert score(a, example) in (0, 1, None)
        assert same_meaning(example, a, a) is True
        assert same_meaning(example, a, b) is same_meaning(example, b, a)
