import json
import random
import sys
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import beanquery
import pytest
from beancount import loader

from midsight.cli.main import main
from midsight.core.errors import ModelError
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
        ("How much did I pay Norvik in March 2024?", "03-20", "64.30 USD"),
        ("HOW MUCH DID I PAY NORVIK IN MARCH 2024", "03-20", "64.30 USD"),
        ("What did my phone cost last month?", "03-20", "64.30 USD"),
        ("What was my latest Norvik bill?", "03-20", "64.30 USD"),
        ("What Was My Last Norvik Payment?", "03-20", "64.30 USD"),
        ("How much is my phone bill?", "03-20", "64.30 USD"),
        ("latest Norvik transaction", "04-02", "10.00 USD"),
        ("How much did Norvik refund me?", "04-02", "10.00 USD"),
        ("How much did I pay Norvik in 2024?", "04-02", "Paid 173.85 USD"),
        ("First Norvik bill after 20 January 2024", "02-20", "58.45"),
        ("Norvik bills over $60", "03-20", "125.40 USD"),
        (
            "My two largest Norvik bills",
            "03-20",
            "64.30 USD, Norvik Mobile; 2024-01-20, paid 61.10",
        ),
        ("Which entry was for 58,45?", "02-20", "58.45"),
        ("What was my last paycheck?", "03-15", "2100.00 USD"),
        ("What was my salary in March?", "03-15", "3000.00 USD"),
        ("How much state tax came out of my latest paycheck?", "03-15", "200.00 USD"),
        ("How much did I pay Oakline?", "03-01", "1500.00 USD"),
        ("What was my last mortgage payment?", "03-01", "1500.00 USD"),
        ("How much interest did I pay Oakline?", "03-01", "500.00 USD"),
        ("How much did I spend on groceries at Bulkmart?", "03-05", "70.00 USD"),
        ("How much did I spend at Bulkmart?", "03-05", "90.00 USD"),
        ("What did I pay at Last Call Diner in total?", "03-12", "60.00 USD"),
        ("My latest dinner at last call diner", "03-09", "42.00"),
        ("How much was lunch with April?", "03-12", "18.00"),
        ("How much did I spend at Total?", "03-13", "55.00 USD"),
        ("How much did I pay Zoom?", "03-14", "Zoom (not Zoom Eats)"),
        ("How much did I spend on records?", "03-18", "31.00 USD"),
        ("How much did I pay Summit in March?", "03-25", "200.00 USD"),
        ("How much did I spend on my Summit card in March?", "03-18", "271.00 USD"),
        ("What was my last credit card payment?", "03-25", "200.00 USD"),
        ("My latest credit card charge in March", "03-18", "31.00 USD"),
        ("What was last month's Norvik bill?", "03-20", "64.30"),
        ("Norvik on 3/20", "03-20", "64.30"),
        ("How much did I move from checking to savings?", "03-26", " 400.00 USD"),
        ("How much did I move from savings to checking?", "03-28", " 150.00 USD"),
        ("How much did I pay for IDX?", "03-29", "Cost 200.00 USD"),
        ("What did I pay Page and Spine?", "04-10", "20.00"),
        ("What did I pay at cafe lumiere?", "02-10", "14.50 EUR"),
        ("How much did I spend at restaurants?", "02-10", "83.00 USD"),  # the EUR row is first
        ("How much did I spend at restaurants in euros?", "02-10", "14.50 EUR"),
        ("How much did the Lyon trip cost?", "02-11", "214.50 EUR"),
        ("What is my checking balance?", "04-02", "4976.15 USD"),
        ("What was my checking balance at the end of January?", "01-20", "4938.90 USD"),
        ("How much do I owe on my credit card?", "04-10", "331.00 USD"),
        ("How much did I pay off on my credit card?", "03-25", " 200.00 USD"),
        ("How much did I put on my Summit in March?", "03-18", "271.00 USD"),
        ("What is the current price of IDX?", "04-05", "103.50 USD"),
        ("IDX price on April 3rd", "03-29", "100.00 USD"),
        ("What is my current location?", "02-14", "Portland"),
        ("How much was the lodging in USD?", "02-11", "220.00 USD"),
        ("How much came out of savings to checking?", "03-28", "150.00 USD"),
        ("What did my phone cost in 2024?", "04-02", "173.85 USD, before refunds 183.85 USD"),
        ("How many times did I go to Last Call Diner?", "03-12", "Entries 2."),
        ("When was I in Lyon?", "02-08", "2024-02-08"),
        ("How much is my IDX worth?", "03-29", "Held 2 IDX, worth 207.00 USD"),
        ("how much did i spend on grocries", "03-05", "70.00 USD"),
        ("Expenses:Taxes:State", "03-15", "200.00 USD"),
        ("What was my last purchase?", "04-10", "Page and Spine"),
        ("How much did I spend in March except at Bulkmart?", "03-29", "Spent 1650.30 USD"),
        ("What is my average phone bill?", "03-20", "61.28 USD"),
        ("average monthly phone spending in Q1 2024", "03-20", "61.28 USD"),
        ("How much did I pay Norvik and Bulkmart?", "04-02", "263.85 USD, the payee Norvik Mobile"),
        ("more on books or on records?", "04-10", "Books 20.00 USD, Expenses:Records 31.00"),
        ("Norvik in January and March", "03-20", "Paid 125.40 USD"),
        ("phone spending by month", "01-20", "2024-01, spent 61.10 USD; 2024-02, spent 58.45"),
        ("Where did I spend the most on food in March?", "03-05", "Bulkmart, spent 70.00 USD"),
        ("How many times did I pay Norvik?", "03-20", "Entries 3."),
        ("The total of my last two Norvik bills", "02-20", "Paid 122.75 USD"),
        ("How much have I got in savings?", "03-29", "45.00 USD"),
    ],
)
def test_the_first_citation_and_the_amount(ledger, question, day, says):
    answer = ledger.ask(question, today=TODAY)
    assert answer.status == "answered"
    assert says in answer.text
    assert str(answer.sources[0].date) == f"2024-{day}"


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ("How much did I pay Netflix in March 2024?", "no-match"),
        ("How much did I pay Norvik Energy?", "declined"),
        ("How much did I pay Norvik in May 2024?", "no-match"),
        ("How much did I pay Norvik on Tuesdays?", "no-match"),
        ("How much did I pay Summit in February?", "no-match"),
        ("How much did I pay Quill Labs?", "declined"),
        ("How much did I pay Norvik in GBP?", "no-match"),
        ("Which entry was for €64.30?", "no-match"),
        ("How much did I spend on food except in March?", "declined"),
        ("How much did I spend on food excluding the Visa?", "declined"),
        ("How much did Bill spend on dinner?", "declined"),
        ("How much did I make on IDX?", "declined"),
        ("How many times did I go to Lyon?", "declined"),
        ("How much did I spend on food on holiday?", "no-match"),
        ("How much did I spend at the end of March?", "declined"),
        ("When is my phone bill?", "declined"),
        ("Which restaurants did I go to?", "declined"),
        ("home and car fuel in March", "declined"),
        ("What didn't I pay Norvik?", "declined"),
        ("What is my average monthly phone bill?", "declined"),
        ("What was my second to last Norvik bill?", "declined"),
        ("How much did I pay Norvik and for books?", "declined"),
        ("Norvik in January and Bulkmart in March", "declined"),
        ("Norvik on 03/04/2024", "declined"),
        ("Norvik on February 30, 2024", "declined"),
        ("What did I pay on the last day of March?", "declined"),
        ("What was my largest restaurant bill?", "declined"),
        ("How much did I earn and spend in March?", "declined"),
        ("What is it?", "declined"),
        ("What is the balance of Expenses:Food?", "no-match"),
        ("How much did I spend on a new phone?", "declined"),
        ("How much income tax did I pay?", "declined"),
        ("Has my phone bill gone up?", "declined"),
        ("How much do I spend on restaurants?", "declined"),
        ("How many books did I buy?", "declined"),
    ],
)
def test_no_amount_is_given_for_what_was_not_understood(ledger, question, status):
    answer = ledger.ask(question, today=TODAY)
    assert (answer.status, answer.sources, answer.rows) == (status, (), ())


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
        ("How much did I spend at Brewly?", "15.00 USD"),
        ("How much do I owe on my car loan?", "900.00 USD"),
        ("How much did I transfer to savings?", "50.00 USD"),
        ("What was my take-home pay in March?", "800.00 USD"),
        ("How much tax did I pay?", "200.00 USD"),
        ("Find INV-778", "30.00 USD"),
        ("What was my last rent payment?", "500.00 USD"),
        ("How much rent have I paid so far?", "500.00 USD"),
        ("How much rent do I pay in May 2024?", "550.00 USD"),
        ("What is my bank balance?", "1255.00 USD"),
    ],
)
def test_a_ledger_as_importers_and_people_leave_it(question, says):
    answer = open_ledger(MAIN.with_name("untidy.beancount")).ask(question, today=TODAY)
    assert answer.status == "answered"
    assert f" {says}" in answer.text


ALIKE = """
2023-06-01 * "Quill" "Payroll"
  Expenses:Taxes:Y2023:SocSec  10 USD
  Assets:Allowance:PreTax401k  5 IRA
  Income:Allowance  -5 IRA
  Assets:Bank
2024-04-01 * "Filing"
  Expenses:Taxes:Y2023:SocSec  1 USD
  Assets:Bank
2023-07-01 * "Eataly Rome" ""
  Expenses:Food  20 USD
  Assets:Bank
2023-08-01 * "Inn" "" #rome-2023
  Expenses:Hotel  40 USD
  Assets:Bank
2024-02-01 * "Inn" "" #rome-2024
  Expenses:Hotel  80 USD
  Assets:Bank
2024-03-01 * "Lendco" ""
  Liabilities:CarLoan  280 USD
  Expenses:Car:Interest  20 USD
  Assets:Bank
2023-01-01 * "Dealer" "Down payment"
  Assets:Vehicle  900 USD
  Liabilities:CarLoan  -800 USD
  Assets:Bank
2024-01-05 * "Quill" "Payroll"
  Income:Salary  -50 USD
  Liabilities:Student:Loan  7 USD
  Expenses:PetInsurance  3 USD
  Assets:Bank
2024-01-06 * "Grocer" ""
  Expenses:Food  2 USD
  Assets:Bank
2024-01-07 * "GROCER EXPRESS" ""
  Expenses:Food  4 USD
  Assets:Bank
"""


@pytest.mark.parametrize(
    ("question", "status", "figures"),
    [
        ("social security tax for 2023", "answered", ["11"]),
        ("social security tax in 2023", "answered", ["10"]),
        ("social security tax 2023", "declined", ["11", "10"]),
        ("what did I spend on the rome trip 2024", "answered", ["80"]),
        ("how much did I spend in rome", "declined", ["40", "80", "120"]),
        ("how much is in my 401k", "declined", ["5"]),
        ("my last car payment", "answered", ["300"]),
        ("how much of the car loan have I paid off", "declined", ["300", "280"]),
        ("how much have I paid on my student loan", "answered", ["7"]),
        ("how much did I spend at grocer", "answered", ["6"]),
        ("how much did I spend on pets", "declined", ["3"]),
    ],
)
def test_readings_that_differ_are_listed_and_not_answered(write, question, status, figures):
    answer = open_ledger(write(ALIKE)).ask(question, today=TODAY)
    assert answer.status == status
    assert [one.rows[0][1].split()[0] for one in answer.readings or [answer]] == figures


HOUSEHOLD = """
2024-01-01 * "Opening"
  Assets:House  9000 USD
  Liabilities:Mortgage  -7000 USD
  Liabilities:Boat  -500 USD
  Equity:Opening
2024-01-05 * "Bistro" "Date night"
  Expenses:Food  30 USD
  Assets:Bank
2024-02-05 * "Bistro" "Date night"
  Expenses:Food  40 USD
  Assets:Bank
2024-02-06 * "Arms" "Quiz night"
  Expenses:Food  9 USD
  Assets:Bank
2024-02-07 * "Broker" ""
  Assets:Broker:IDX  3 IDX {100 USD}
  Assets:Bank
2024-03-07 * "Broker" ""
  Assets:Broker:IDX  -1 IDX {100 USD} @ 120 USD
  Assets:Bank  120 USD
  Income:Gains
2024-03-07 price IDX 120 USD
2024-03-08 * "Bills"
  Expenses:Car:Insurance  50 USD
  Expenses:Tax:NationalInsurance  200 USD
  Assets:Bank
"""


@pytest.mark.parametrize(
    ("question", "says"),
    [
        ("how much did date nights cost in 2024", "Spent 70 USD"),
        ("what'd we spend on food the month before last", "Spent 49 USD"),
        ("what I ended up paying for food over the whole of 2024, pls", "Spent 79 USD"),
        ("when's the last time I paid Bistro", "2024-02-05"),
        ("NI in 2024", "Spent 200 USD"),
        ("what is my house worth", "Held 9000 USD"),
        ("how much is an IDX share worth", "price 120 USD"),
        ("how much did I get when I sold IDX", None),
        ("how much do I owe on the house", None),
        ("what is my boat worth", None),
        ("how much did I spend on insurance", None),
        ("the least I spent on food in a month", None),
        ("how much did I spend at just food", None),
        ("how much did I spend on that", None),
        ("how much did I pay in IT costs", None),
        ("what did I spend on food before tax", None),
    ],
)
def test_a_word_is_taken_in_its_place(write, question, says):
    answer = open_ledger(write(HOUSEHOLD)).ask(question, today=TODAY)
    assert (answer.status == "answered") == bool(says)
    assert not says or says in answer.text


WORK = """
2024-01-01 * "Allowed for the year"
  Assets:PreTax401k  900 IRA
  Income:PreTax401k
2024-01-02 * "Employer match"
  Assets:Fundco:Cash  100 USD
  Income:Match401k
2024-01-03 * "Buy"
  Assets:Fundco:IDX  2 IDX {30 USD}
  Assets:Fundco:Cash
2024-01-04 * "Time off"
  Expenses:Vacation  8 HOURS
  Assets:Leave
2024-01-05 * "Cafe Uno" "Out with Bill"
  Expenses:Dining  11 USD
  Assets:Bank
2024-01-06 * "Harbor Cafe" ""
  Expenses:Dining  12 USD
  Assets:Bank
2024-01-07 * "Burger Bar" ""
  Expenses:Dining  13 USD
  Assets:Bank
2024-01-08 * "Joe's Diner" ""
  Expenses:Dining  14 USD
  Assets:Bank
2024-01-09 * "Opening"
  Assets:Wallet  15 USD
  Equity:Opening
"""


@pytest.mark.parametrize(
    ("question", "says"),
    [
        ("how much is in my 401k", "40 USD and 2 IDX"),
        ("how much cash is in my wallet", "Held 15 USD"),
        ("how much did I spend at cafe uno", "Spent 11 USD"),
        ("how much did I spend at joes", "Spent 14 USD"),
        ("how much did I spend with Bill", "Spent 11 USD"),
        ("how much did I spend at cafes", None),
        ("how much did I spend at the cafe", None),
        ("how much did I spend at burgers", None),
        ("how much did I spend at bars", None),
        ("how much did I spend on my harbor trip", None),
        ("what did the trip to Harbor cost", None),
        ("what did my last trip to Burger Bar cost", "13 USD"),
        ("how much did I spend on bills", None),
        ("how much did I spend on vacation", None),
    ],
)
def test_a_kind_is_not_taken_for_a_name_nor_a_count_for_money(write, question, says):
    answer = open_ledger(write(WORK)).ask(question, today=TODAY)
    assert (answer.status == "answered") == bool(says)
    assert not says or says in answer.text


def test_a_transaction_that_does_not_balance_is_an_error(write):
    legs = [
        "5 USD\n  Assets:Bank -5 USD",
        "5 USD\n  Assets:Bank -4 USD",
        "5 USD\n  Assets:Bank -5 EUR",
    ]
    legs.append("5 USD @ 2 EUR\n  Assets:Bank -5 USD")
    text = "".join(f'2024-01-02 * "Kiosk"\n  Expenses:Tea {leg}\n' for leg in legs)
    assert [error.line for error in open_ledger(write(text)).errors] == [5, 8, 11]


def test_the_query_shown_gives_the_figure_in_beanquery_itself(capsys):
    assert main(["ledger", str(MAIN), "How much did I pay Norvik in 2024?", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    entries, errors, options = loader.load_string(MAIN.read_text().replace("include", "; "))
    plain = beanquery.connect("beancount:", entries=entries, errors=errors, options=options)
    assert plain.execute(answer["query"]).fetchall() == [("USD", Decimal("173.85"))]
    assert answer["rows"] == [["USD", "173.85"]]
    assert (answer["version"], answer["scorer"], answer["errors"]) == (1, None, [])
    assert [source["line"] for source in answer["sources"]] == [20, 16, 12, 8]


def test_a_query_leaves_the_standard_streams_alone(ledger):
    before = sys.stdout, sys.stderr
    assert ledger.query("SELECT date WHERE payee = 'Total' LIMIT 1").rows == (("2024-03-13",),)
    assert (sys.stdout, sys.stderr) == before


def test_a_payee_stays_text_in_a_query(write):
    rng = random.Random(3)
    for _ in range(8):
        odd = "".join(
            rng.choices(["'", '"', "\\", "|.*", "(", "%s", "' OR TRUE --", ";", "["], k=4)
        )
        quoted = f"Kiosk {odd}".replace("\\", "\\\\").replace('"', '\\"')
        text = f'2024-01-02 * "{quoted}" ""\n  Expenses:Tea 2 USD\n  Assets:Cash\n'
        text += '2024-01-03 * "Other" ""\n  Expenses:Tea 5 USD\n  Assets:Cash\n'
        assert open_ledger(write(text)).ask("spent at kiosk").rows == (("USD", "2"),)


def test_without_the_encoders_a_question_is_declined_with_the_cause(ledger, monkeypatch):
    def offline(phrase, roots):
        raise ModelError("Cannot fetch it.")

    monkeypatch.setattr("midsight.ledger.meaning.meant", offline)
    answer = ledger.ask("how much did I spend eating out")
    assert (answer.status, answer.text) == ("declined", "Not answered. Cannot fetch it.")
    assert ledger.ask("how much did I spend on restaurants").status == "answered"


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
    for _ in range(8):
        first = start + timedelta(rng.randrange(200))
        last, payee = first + timedelta(rng.randrange(40, 160)), rng.choice(["Alba", "Brix"])
        answer = ledger.ask(f"How much did I spend at {payee} from {first} to {last}?")
        wanted = [row for row in rows if row[1] == payee and first <= row[0] <= last]
        assert len(answer.sources) == len(wanted)
        for currency in ("EUR", "CHF"):
            total = sum(row[3] for row in wanted if row[2] == currency)
            assert f"{total:.2f} {currency}" in answer.text


def test_any_jumble_of_words_gets_a_reply(ledger):
    rng = random.Random(2)
    words = "last first 3 0 2024 March may $5 between and to of Q1 Norvik IDX price balance card"
    words += " 13/13/2024 end before 9999 over euros Total with Bill 0001-01-01 : refund largest"
    for _ in range(60):
        answer = ledger.ask(" ".join(rng.choices(words.split(), k=rng.randint(1, 7))))
        assert bool(answer.sources) == (answer.status == "answered")


def test_errors_are_shown_and_entries_stay_text(tmp_path, capsys):
    path = tmp_path / "books.beancount"
    path.write_text('2024-01-02 * "Kiosk" "\x1b[2J"\n  Assets:Cash -2 USD\n  Expenses:Tea\n')
    assert main(["ledger", str(path), "latest Kiosk"]) == 0
    out, err = capsys.readouterr()
    assert f"{path}:1: " in err
    assert "2 errors" in out
    assert "\x1b" not in out
