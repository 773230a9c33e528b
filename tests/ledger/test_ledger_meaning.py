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
