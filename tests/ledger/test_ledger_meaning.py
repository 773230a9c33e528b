from pathlib import Path

import pytest

from midsight.ledger import open_ledger

pytestmark = pytest.mark.real
MAIN = Path(__file__).parent / "main.beancount"


@pytest.mark.parametrize(
    ("phrase", "figure"),
    [
        ("eating out", "83.00 USD"),
        ("petrol", "55.00 USD"),
        ("my cell phone bills", "173.85 USD"),
        ("lunch", "18.00 USD"),
        ("sushi", None),
        ("lyft", None),
        ("a phone case", None),
        ("transportation", None),
    ],
)
def test_an_account_is_taken_for_its_synonym_and_not_for_a_part_or_a_whole(phrase, figure):
    answer = open_ledger(MAIN).ask(f"how much did I spend on {phrase}")
    assert (answer.status == "answered") == bool(figure)
    assert not figure or figure in answer.text


HOME = """
2024-01-01 * "Opening"
  Liabilities:Mortgage  -7000 USD
  Equity:Opening
2024-01-02 * "Costco" ""
  Expenses:Auto:Fuel  40 USD
  Expenses:Food:Coffee  5 USD
  Assets:Bank
2024-01-03 * "Utilico" ""
  Expenses:Utilities:Gas  70 USD
  Expenses:Utilities:Electricity  90 USD
  Expenses:Medical:Dentist  60 USD
  Assets:Bank
"""


def test_an_account_is_no_more_than_its_only_child(write):
    text = '2024-01-02 * "Quill"\n  Expenses:Health:Medical:Insurance 9 USD\n  Assets:Bank\n'
    text += '2024-01-03 * "Metro"\n  Expenses:Transport:Tram 2 USD\n  Assets:Bank\n'
    ledger = open_ledger(write(text))
    assert ledger.ask("how much did I spend on doctors").status != "answered"
    assert ledger.ask("how much did I spend on transportation").rows == (("USD", "2"),)


@pytest.mark.parametrize(
    ("question", "figure"),
    [
        ("costco gas in 2024", "40 USD"),
        ("what did we spend on power", "90 USD"),
        ("what did we pay the electrician", None),
        ("what did we spend on premium fuel", None),
        ("what did we spend on a coffee machine", None),
        ("what did we spend on dental insurance", None),
        ("what was the original mortgage", None),
    ],
)
def test_no_word_of_a_phrase_is_passed_over(write, question, figure):
    answer = open_ledger(write(HOME)).ask(question)
    assert (answer.status == "answered") == bool(figure)
    assert not figure or figure in answer.text
