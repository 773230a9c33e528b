from decimal import Decimal
from random import Random

import pytest

from midsight import Example, MidsightError
from midsight.grading.metrics import as_metric, grade, token_f1


def score(output, *answers, match="", metric="match", question="Which one?"):
    example = Example(question, (), answers, match=match)
    return grade(as_metric(metric, [example]), example, [output])[0]


@pytest.mark.parametrize(
    ("output", "answer", "ours", "papers"),
    [
        ("It was in 1883.", "18", 0, 1),
        ("anything", "*", 0, 1),
        ("1250", "-12.50", 0, 1),
        ("1200.5 tonnes", "1,200.50", 1, 0),
        ("The answer is:\nthe Hague", "Hague", 1, 0),
        ("他住在北京市", "北京", 1, 1),
    ],
)
def test_match_avoids_the_papers_traps(output, answer, ours, papers):
    assert (score(output, answer), score(output, answer, metric="paper")) == (ours, papers)


@pytest.mark.parametrize(
    ("match", "answers", "right", "wrong"),
    [
        ("all", ["Ann", "Bo"], ["Bo and Ann"], ["Ann", "Ann and Bob"]),
        (
            "number",
            ["12.5", "12500000"],
            ["$12.5 million", "12,500,000", "12.50"],
            ["112.5", "-12.5", "12", "12.5 billion", "12.55"],
        ),
        ("number", ["-22.22"], ["-22.2%", "(22.22)", "−22.222"], ["22.22", "-22", "-22.3"]),
        ("number", ["2"], ["Two years.", "2"], ["2019", "12", "2.4", "Document [2] says 3"]),
        (
            "amount",
            ["64.30 USD"],
            ["$64.30.", "-64.3 USD", "USD 64.30", "On 2016-03-19 you paid 64.30", "64.30 dollars"],
            ["164.30 USD", "64.30 EUR", "€64.30", "6430 USD", "64.31", "9.10 USD or 64.30 USD"],
        ),
        ("number", ["20"], ["Twenty.", "RMB20", "20x", "20mn"], ["twenty-one", "on 20 May 2019"]),
        ("number", ["230", "230000"], ["230k", "$230 thousand"], ["230m", "$(230) million"]),
        (
            "amount",
            ["5 VACHR"],
            ["Two entries show 5", "VACHR 5", "On March 19, 2016 it was 5."],
            ["5 GLD", "$5", "five dollars"],
        ),
        ("amount", ["2016.00 USD"], ["2,016.00 USD"], ["On 2016-03-19, 5.00 USD"]),
        ("none", ["none"], ["None.", "No entry matches.", "It doesn't match any."], ["Entry 3"]),
    ],
)
def test_an_examples_own_match(match, answers, right, wrong):
    assert [output for output in right + wrong if score(output, *answers, match=match)] == right


def test_an_amount_matches_itself_and_no_neighbour():
    rng = Random(0)
    for _ in range(200):
        amount = Decimal(rng.randrange(1, 10**8)).scaleb(-2)
        assert score(f"It was ${amount:,}.", f"{amount} USD", match="amount")
        for other in (f"1{amount}", f"{amount}1", amount + Decimal("0.01")):
            assert not score(f"{other} USD", f"{amount} USD", match="amount")


def test_restating_the_question_earns_no_f1():
    question, truth = "What is the capital of France?", "The capital of France is Paris."
    assert score("The capital of France is Rome.", truth, metric="f1", question=question) == 0
    assert score("Paris", truth, metric="f1", question=question) == 1
    assert token_f1("red green", ["red blue black"]) == pytest.approx(0.4)


def test_a_callable_is_checked():
    assert score("x", "y", metric=lambda output, answers: answers == ["y"]) == 1
    with pytest.raises(MidsightError, match="from 0 to 1"):
        score("x", "y", metric=lambda output, answers: "yes")
    with pytest.raises(MidsightError, match="Unknown metric"):
        score("x", "y", metric="bleu")


def test_another_function_is_another_run():
    def longer(limit):
        return lambda output, answers: len(output) > limit

    functions = (longer(1), longer(1), longer(2), lambda output, answers: len(output) < 1)
    first, same, *others = (as_metric(function, []).describe() for function in functions)
    assert first == same
    assert first not in others


def test_a_worked_out_number_is_read_in_the_language_of_the_question():
    question = "Um wie viel ist der Umsatz in dem Jahr gestiegen?"
    assert score("Um 12,5.", "12.5", match="number", metric="answer", question=question) == 1
