import json
import random
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from midsight.cli.main import main
from midsight.ledger import open_ledger
from midsight.ledger.periods import take_period

MAIN = Path(__file__).parent / "main.beancount"
TODAY = date(2024, 4, 17)


@pytest.fixture(scope="module")
def ledger():
    return open_ledger(MAIN)


@pytest.mark.parametrize(
    ("question", "day", "says"),
    [
        ("How much did I pay Norvik in March 2024?", "03-20", "paid 64.30 USD"),
        ("HOW MUCH DID I PAY NORVIK IN MARCH 2024", "03-20", "paid 64.30 USD"),
        ("What did my phone cost last month?", "03-20", "paid 64.30 USD"),
        ("What was my latest Norvik bill?", "03-20", "paid 64.30 USD"),
        ("What Was My Last Norvik Payment?", "03-20", "paid 64.30 USD"),
        ("How much is my phone bill?", "03-20", "paid 64.30 USD"),
        ("latest Norvik transaction", "04-02", "refunded 10.00 USD"),
        ("How much did Norvik refund me?", "04-02", "refunded 10.00 USD"),
        ("How much did I pay Norvik in 2024?", "04-02", "net 173.85 USD paid"),
        ("First Norvik bill after 20 January 2024", "02-20", "58.45"),
        ("Norvik bills over $60", "03-20", "paid 125.40 USD"),
        ("My two largest Norvik bills", "03-20", "Together: paid 125.40 USD"),
        ("Which entry was for 58,45?", "02-20", "58.45"),
        ("What was my last paycheck?", "03-15", "received 2100.00 USD"),
        ("What was my salary in March?", "03-15", "earned 3000.00 USD"),
        ("How much state tax came out of my latest paycheck?", "03-15", "paid 200.00 USD"),
        ("How much did I pay Oakline?", "03-01", "paid 1500.00 USD"),
        ("What was my last mortgage payment?", "03-01", "paid 1500.00 USD"),
        ("How much interest did I pay Oakline?", "03-01", "paid 500.00 USD"),
        ("How much did I spend on groceries at Bulkmart?", "03-05", "paid 70.00 USD"),
        ("How much did I spend at Bulkmart?", "03-05", "paid 90.00 USD"),
        ("What did I pay at Last Call Diner in total?", "03-12", "paid 60.00 USD"),
        ("My latest dinner at last call diner", "03-09", "42.00"),
        ("When did I last eat with Bill?", "03-09", "42.00"),
        ("How much was lunch with April?", "03-12", "18.00"),
        ("How much did I spend at Total?", "03-13", "paid 55.00 USD"),
        ("How much did I pay Zoom?", "03-14", "such as Zoom Eats, are left out"),
        ("How much did I spend on records?", "03-18", "paid 31.00 USD"),
        ("How much did I pay Summit in March?", "03-25", "moved 200.00 USD"),
        ("How much did I spend on my Summit card in March?", "03-18", "paid 271.00 USD"),
        ("What was my last credit card payment?", "03-25", "200.00 USD"),
        ("My latest credit card charge in March", "03-18", "31.00 USD"),
        ("What was last month's Norvik bill?", "03-20", "64.30"),
        ("Norvik on 3/20", "03-20", "64.30"),
        ("How much did I move from checking to savings?", "03-26", " 400.00 USD"),
        ("How much did I move from savings to checking?", "03-28", " 150.00 USD"),
        ("How much did I pay for IDX?", "03-29", "paid 205.00 USD"),
        ("What did I pay Page and Spine?", "04-10", "20.00"),
        ("What did I pay at cafe lumiere?", "02-10", "paid 14.50 EUR"),
        ("How much did I spend at restaurants?", "03-16", "83.00 USD (Expenses:Food:Restaurant);"),
        ("How much did I spend at restaurants in euros?", "02-10", "paid 14.50 EUR"),
        ("How much did the Lyon trip cost?", "02-11", "paid 214.50 EUR"),
        ("How much was the hotel in USD?", "02-11", "paid 220.00 USD"),
        ("What is my checking balance?", "04-01", "has 4976.15 USD"),
        ("What was my checking balance at the end of January?", "01-02", "has 4938.90 USD"),
        ("How much do I owe on my credit card?", "04-10", "has -331.00 USD"),
        ("How much did I pay off on my credit card?", "03-25", " 200.00 USD"),
        ("How much did I put on my Summit in March?", "03-18", "paid 271.00 USD"),
        ("How much came out of savings in March?", "03-29", "withdrew 150.00 USD"),
        ("How much is left on my mortgage?", "03-01", "has 1000.00 USD"),
        ("What is the current price of IDX?", "04-05", "103.50 USD"),
        ("IDX price on April 3rd", "03-29", "100.00 USD"),
        ("What is my current location?", "02-14", "Portland"),
    ],
)
def test_the_first_citation_and_the_amount(ledger, question, day, says):
    answer = ledger.ask(question, today=TODAY)
    assert says in answer.text
    assert str(answer.sources[0].date) == f"2024-{day}"


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("How much did I pay Netflix in March 2024?", "no-match"),
        ("How much did I pay Norvik Energy?", "no-match"),
        ("How much did I pay Norvik in May 2024?", "no-match"),
        ("How much did I pay Norvik on Tuesdays?", "no-match"),
        ("How much did I pay Summit in February?", "no-match"),
        ("How much did I pay Quill Labs?", "no-match"),
        ("How much did I pay Norvik in GBP?", "no-match"),
        ("Which entry was for €64.30?", "no-match"),
        ("How much did I spend in March except at Bulkmart?", "declined"),
        ("What didn't I pay Norvik?", "declined"),
        ("What is my average phone bill?", "declined"),
        ("What was my second to last Norvik bill?", "declined"),
        ("How much did I pay Norvik and Bulkmart?", "declined"),
        ("Norvik in January and March", "declined"),
        ("Norvik on 03/04/2024", "declined"),
        ("Norvik on February 30, 2024", "declined"),
        ("What did I pay on the last day of March?", "declined"),
        ("What was my largest restaurant bill?", "declined"),
        ("How much did I earn and spend in March?", "declined"),
        ("What is it?", "declined"),
        ("What is the balance of Expenses:Food?", "declined"),
    ],
)
def test_no_amount_is_given_for_what_was_not_understood(ledger, question, status):
    answer = ledger.ask(question, today=TODAY)
    assert (answer.status, answer.sources) == (status, ())


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on the 3rd of March, 2023", "2023-03-03", "2023-03-03"),
        ("in Feb '24", "2024-02-01", "2024-02-29"),
        ("in may", "2023-05-01", "2023-05-31"),
        ("last April", "2023-04-01", "2023-04-30"),
        ("in March last year", "2023-03-01", "2023-03-31"),
        ("20.03.2023", "2023-03-20", "2023-03-20"),
        ("Q4 2023", "2023-10-01", "2023-12-31"),
        ("the first half of 2023", "2023-01-01", "2023-06-30"),
        ("from November to February 2023", "2022-11-01", "2023-02-28"),
        ("between March 1 and March 15, 2023", "2023-03-01", "2023-03-15"),
        ("in the last 7 days", "2024-04-11", "2024-04-17"),
        ("March 1-15, 2023", "2023-03-01", "2023-03-15"),
        ("from the 1st to the 15th of March", "2024-03-01", "2024-03-15"),
        ("from February 20 to 3 March", "2024-02-20", "2024-03-03"),
        ("two months ago", "2024-02-01", "2024-02-29"),
        ("the previous month", "2024-03-01", "2024-03-31"),
        ("the last twelve months", "2023-04-18", "2024-04-17"),
        ("last quarter", "2024-01-01", "2024-03-31"),
        ("before 2023", "0001-01-01", "2022-12-31"),
        ("since 2023-06", "2023-06-01", "9999-12-31"),
    ],
)
def test_periods(text, first, last):
    period, rest = take_period(text, TODAY, TODAY)
    assert (str(period.first), str(period.last)) == (first, last)
    assert rest.strip() in ("", "in", "on")


@pytest.mark.parametrize(
    ("question", "says"),
    [
        ("How much did I spend at Brewly?", "4 entries for 'Brewly'. In total: paid 15.00 USD"),
        ("My latest Brewly purchase", "paid 8.00 USD"),
        ("How much did I spend on Brewly?", "paid 15.00 USD"),
        ("What did I pay Brewly in April?", "such as Brewly Books, are left out"),
        ("How much did I spend on gas?", "paid 82.00 USD"),
        ("How much did I spend on my car?", "paid 82.00 USD"),
        ("How much do I owe on my car loan?", "has -900.00 USD"),
        ("How much did I transfer to savings?", "added 50.00 USD"),
        ("What was my opening balance?", "added 1700.00 USD"),
        ("What was my take-home pay in March?", "Quill: received 800.00 USD"),
        ("How much tax did I pay?", "paid 200.00 USD (Expenses:Tax)."),
        ("Find INV-778", "paid 30.00 USD"),
        ("What was my last rent payment?", "paid 500.00 USD"),
        ("How much rent have I paid so far?", "paid 500.00 USD"),
        ("How much rent do I pay in May 2024?", "paid 550.00 USD"),
        ("What is my bank balance?", "has 1255.00 USD"),
    ],
)
def test_a_ledger_as_importers_and_people_leave_it(question, says):
    assert says in open_ledger(MAIN.with_name("untidy.beancount")).ask(question, today=TODAY).text


UPKEEP = """plugin "beancount.plugins.auto_accounts"
2024-01-01 * "Dealer" "Car loan"
  Liabilities:AutoLoan  -9000 USD
  Assets:Car
2024-04-02 * "Pumpco" "Fuel for the car"
  Expenses:Car:Fuel  40 USD
  Assets:Bank
2024-04-02 * "Norvik" "AUTO PAYMENT"
  Expenses:Phone  60 USD
  Assets:Bank
2024-04-03 * "Safeco" "Car insurance payment"
  Expenses:Car:Insurance  90 USD
  Assets:Bank
"""


@pytest.mark.parametrize(
    "question",
    ["My car payment", "What is my monthly car payment?", "My last payment on the car"],
)
@pytest.mark.parametrize(
    "entry",
    [
        '""\n  Expenses:Car:Payment  300 USD',
        '"Car payment"\n  Expenses:Car  300 USD',
        '"Lease"\n  Expenses:Car  300 USD',
        '""\n  Liabilities:AutoLoan  280 USD\n  Expenses:Car:Interest  20 USD',
        "",
    ],
)
def test_a_car_payment_is_the_instalment(tmp_path, question, entry):
    path = tmp_path / "books.beancount"
    path.write_text(UPKEEP + (entry and f'2024-03-01 * "Lendco" {entry}\n  Assets:Bank\n'))
    ledger = open_ledger(path)
    answer = ledger.ask(question, today=TODAY)
    if entry:
        assert [source.payee for source in answer.sources] == ["Lendco"]
        assert "paid 300 USD" in answer.text
    else:
        assert answer.status == "declined"
    for other in ("My car insurance payment", "My payment for my car insurance"):
        assert "paid 90 USD" in ledger.ask(other, today=TODAY).text


def test_totals_cover_every_match_under_renamed_roots(tmp_path):
    rng, start = random.Random(1), date(2023, 1, 1)
    rows = [
        (start + timedelta(rng.randrange(365)), rng.choice(["Alba", "Brix"]), currency, number)
        for currency in ("EUR", "CHF") * 200
        for number in [Decimal(rng.randrange(1, 99999)) / 100]
    ]
    path = tmp_path / "buch.beancount"
    path.write_text(
        'option "name_assets" "Aktiva"\noption "name_expenses" "Aufwand"\n'
        "2020-01-01 open Aktiva:Bank\n2020-01-01 open Aufwand:Essen\n"
        + "".join(
            f'{day} * "{payee}" ""\n  Aufwand:Essen {number:.2f} {currency}\n  Aktiva:Bank\n'
            for day, payee, currency, number in rows
        )
    )
    ledger = open_ledger(path)
    for _ in range(20):
        first = start + timedelta(rng.randrange(200))
        last, payee = first + timedelta(rng.randrange(40, 160)), rng.choice(["Alba", "Brix"])
        answer = ledger.ask(f"How much did I spend at {payee} from {first} to {last}?")
        wanted = [row for row in rows if row[1] == payee and first <= row[0] <= last]
        assert len(answer.sources) == len(wanted)
        for currency in ("EUR", "CHF"):
            total = sum(row[3] for row in wanted if row[2] == currency)
            assert f"paid {total:.2f} {currency}" in answer.text


def test_any_jumble_of_words_gets_a_reply(ledger):
    rng = random.Random(2)
    words = "last first 3 0 2024 March may $5 between and to of Q1 Norvik IDX price balance card"
    words += " 13/13/2024 end before 9999 over euros Total with Bill 0001-01-01 : refund largest"
    for _ in range(1500):
        answer = ledger.ask(" ".join(rng.choices(words.split(), k=rng.randint(1, 7))))
        assert bool(answer.sources) == (answer.status == "answered")


def test_the_model_is_loaded_for_a_tie_only(model_folder, capsys):
    command = ["ledger", str(MAIN), "--json", "--model"]
    assert main([*command, "/no/such/model", "What did I pay at Café Lumière?"]) == 0
    (source,) = json.loads(capsys.readouterr().out)["sources"]
    assert (Path(source["file"]).name, source["line"]) == ("travel.beancount", 1)
    tie = "What did I buy on 2024-04-10?"
    assert main([*command, "/no/such/model", tie]) == 2
    assert "/no/such/model" in capsys.readouterr().err
    assert main([*command, model_folder, tie]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["scorer"]
    assert "paid 40.00 USD" in answer["text"]


def test_errors_are_shown_and_entries_stay_text(tmp_path, capsys):
    path = tmp_path / "books.beancount"
    path.write_text('2024-01-02 * "Kiosk" "\x1b[2J"\n  Assets:Cash -2 USD\n  Expenses:Tea\n')
    assert main(["ledger", str(path), "latest Kiosk"]) == 0
    out, err = capsys.readouterr()
    assert f"{path}:1: " in err
    assert "2 errors" in out
    assert "\x1b" not in out
