import json
import random
from datetime import date, timedelta
from decimal import Decimal
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import pytest

from midsight.cli.main import main
from midsight.core.errors import InputError
from midsight.ledger import Statement, open_ledger, read_statement
from midsight.ledger.statement import Row

FOLDER = Path(__file__).parent
MAIN = FOLDER / "main.beancount"
EXPECTED = [(date(2024, 3, 4), Decimal("-1500")), (date(2024, 3, 15), Decimal("64.3"))]


def read(folder, text, encoding="utf-8", **options):
    (folder / "bank.csv").write_bytes(text.encode(encoding))
    return read_statement(folder / "bank.csv", **options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "Konto;DE02\r\n\r\nBuchungstag;Text;Betrag (€)\r\n04.03.24;Café;-1.500,00\r\n"
        "15.03.24;Lohn;64,30\r\nSaldo;;12,00\r\n",
        'Posted Date,Payee,Debit,Credit\n03/04/2024,Café,"$1,500.00",\n,,,\n3/15/2024,Pay,,64.30\n',
        "Date\tDetails\tMoney out\tMoney in\n4 Mar 2024\tCafé\t-1500\t-\n15-MAR-24\tPay\t\t64.3\n",
        "Date;Libellé;Montant\n4 mars 2024;Café;1 500,00-\n15 mars 2024;Paie;+64,30 €\n",
        "Datum,Naam,Af Bij,Bedrag,Omschrijving\n20240304,,Af,1500,Café\n20240315,,Bij,64.30,\n",
        "date,memo,amount\n2024-03-04T09:30:00Z,Café,(1500.00)\n2024/3/15 08:00,Pay,64.30 CR\n",
        '"03/04/2024","-1500.00","","Café"\n"03/15/2024","64.30","","Pay"\n',
        "Date,Memo,Amount\n2024-03-04,Café,1500.00\n2024-03-15,Pay,64.30 CR\n",
        "Date,Memo,Amount,Type\n2024-03-04,Café,-1500,Debit\n2024-03-15,Refund,64.30,Debit\n",
        "Date,Memo,Amount,Debit,Credit\n2024-03-04,Café,1500,1500,\n2024-03-15,Pay,64.3,,64.3\n",
        "Date,Memo,Amount (out),Amount (in)\n2024-03-04,Café,1500,0\n2024-03-15,Pay,0,64.30\n",
        "Date,Memo,Amount (Foreign),Amount (EUR)\n2024-03-04,Café,9,-1500\n2024-03-15,,,64.30\n",
        "Date,Memo,Amount\n24/03/04,Café,-1500\n24/03/15,Pay,64.30\n",
        "Date,Memo,Amount\n04-03-24,Café,-1500\n15-03-24,Pay,64.30\n",
        "Date,Memo,Amount\nMon 04/03/2024,Café,-1500\n15/03/2024 (Fri),Pay,64.30\n",
        "Datum;Text;Betrag\nMo., 04.03.24;Café;-1500\nFreitag, 15. März 2024;Lohn;64,30\n",
        "Date;Memo;Amount\nMar 4, 2024;Café;-1500\nFri Mar 15 2024 09:30;Pay;64.30\n",
        "Date,Memo,Amount,Balance\n2024-03-04,Café,-1500,850.00,\n2024-03-15,,64.30,914.30,\n",
        "Datum;Text;Belastung;Gutschrift\n04.03.2024;Café;1'500.-;\n15.03.2024;Lohn;;64.30\n",
    ],
)
def test_statements_as_banks_write_them(tmp_path, text, encoding):
    rows = read(tmp_path, text, encoding).rows
    assert [(row.date, row.amount) for row in rows] == EXPECTED
    assert rows[0].description == "Café"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("04/03/2024;-1.50", "csv:2: .*--date-order dmy for 2024-03-04"),
        ("24/03/15;1\n24/03/16;1", "dmy for 2015-03-24, or --date-order ymd for 2024-03-15"),
        ("2024-03-04;-1.500", "csv:2: .*--decimal , for -1500"),
        ("13/03/2024;1\n03/14/2024;1", "cannot read the date"),
        ("2024-03-04;1.50\n2024-03-05;1,50", "cannot read the amount"),
        ("2024-03-04;1.50\n2024-02-30;1.50", "csv:3: cannot read the date"),
        ("2024-03-04;1;50", "csv:2: the row has more cells"),
        ('2024-03-04;"1.50\n2024-03-05;2.50', "csv:2: a quote is not closed"),
        ("Tue 2024-03-04;1.50", "csv:2: cannot read the date"),
        ("", "no row"),
    ],
)
def test_doubt_is_reported_and_never_guessed(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"Date;Amount\n{rows}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,Type,Amount\n2024-03-04,Debit,5\n2024-03-05,Fee,2\n", "csv:3: .*neither a debit"),
        ("Date,Amount (EUR),Amount (USD)\n2024-03-04,-5,-6\n", "2 and 3 .*--columns amount=2"),
    ],
)
def test_a_doubtful_side_or_column_is_reported(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "Amount,Note\n2024-03-04,Rent,-1,850.00,\n2024-03-05,Tea,-2.00,",
        "Amount,Note\n2024-03-04,Rent,-1,850.00\n2024-03-05,Tea,-2.00",
        "Amount,Balance\n2024-03-04,Rent,-1,850.00,",
        "Amount,\n2024-03-04,Tea,-2,50,\n2024-03-05,Tea,-3,50,",
        "Debit,Credit\n2024-03-04,Rent,1,850.00,\n2024-03-05,Pay,,5.00",
        "Note,Debit,Credit\n2024-03-04,Shop, Inc,,5.00,\n2024-03-05,Tea,,2.00,",
    ],
)
def test_a_comma_before_an_empty_last_column_is_reported(tmp_path, text):
    with pytest.raises(InputError, match=r"csv:2: .*Put quotes"):
        read(tmp_path, f"Date,Memo,{text}\n")


def test_a_whole_amount_beside_a_balance_is_not_cut(tmp_path):
    (row,) = read(tmp_path, "Date,Amount,Balance\n2024-03-04,-5,850.00\n").rows
    assert row.amount == -5


@pytest.mark.parametrize("row", ['2024-03-04,,"2,100.50"', "2024-03-04;;2,100.50"])
def test_a_quoted_credit_beside_an_empty_debit_is_not_cut(tmp_path, row):
    header = row[10].join(["Date", "Debit", "Credit"])
    assert read(tmp_path, f"{header}\n{row}\n").rows[0].amount == Decimal("2100.50")


def test_a_weekday_settles_the_order(tmp_path):
    assert read(tmp_path, "Date,Amount\nWed 04/03/2024,1\n").rows[0].date == date(2024, 4, 3)


@pytest.mark.parametrize("header", ["Amount (EUR)", "Betrag in €", "amount_eur", "Amount [Euro]"])
def test_a_currency_in_the_header_counts(tmp_path, header):
    statement = read(tmp_path, f"Date,{header}\n2024-04-11,-20.00\n")
    found = open_ledger(MAIN).reconcile(statement, "Visa")
    assert not found.matched
    assert "the statement is in EUR, and the account moves in USD" in found.notes[0]


@pytest.mark.parametrize(
    ("cell", "code"), [("\uff25\uff35\uff32", "EUR"), ("BTC", "BTC"), ("$", "")]
)
def test_a_currency_column_is_not_passed_over(tmp_path, cell, code):
    assert read(tmp_path, f"Date,Amount,Currency\n2024-04-11,-2,{cell}").rows[0].currency == code


def test_options_settle_doubt(tmp_path):
    options = {"date_order": "dmy", "decimal": ",", "columns": {"date": "When", "amount": "3"}}
    (row,) = read(tmp_path, "When;Left;Moved\n04/03/2024;7;-1.500\n", **options).rows
    assert (row.date, row.amount) == EXPECTED[0]


def test_reconciling_a_month(capsys):
    command = ["ledger", str(MAIN), "--statement", str(FOLDER / "checking.csv"), "--account"]
    assert main([*command, "checking", "--json", "--model", "/never/needed"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [pair["row"]["line"] for pair in found["matched"]] == [2, 3, 4, 6, 7]
    assert [row["description"] for row in found["unmatched_rows"]] == ["SERVICE FEE"]
    assert [entry["amount"] for entry in found["unmatched_entries"]] == ["-400.00"]
    assert [entry["date"] for entry in found["nearby"]] == ["2024-04-02"]
    assert main([*command, "Assets:Harbor:Checking"]) == 0
    assert "5 matched, 1 only on the statement, 1 only in the ledger" in capsys.readouterr().out
    assert main([*command, "Assets:Harbour:Checking"]) == 2
    assert "such as: Assets:Harbor:Checking" in capsys.readouterr().err


def test_a_cards_positive_charges_pair_by_name(tmp_path):
    text = "Date,Description,Amount\n2024-04-11,PINE HDWR,20.00\n2024-04-12,PAGE SPINE,20.00\n"
    found = open_ledger(MAIN).reconcile(read(tmp_path, text), "Visa")
    assert [move.entry.payee for _, move in found.matched] == ["Pine Hardware", "Page and Spine"]
    assert "read as charges" in found.notes[0]


@pytest.mark.parametrize("payee", ["Pine Hardware", "Page and Spine"])
def test_the_scorer_breaks_a_tie(tmp_path, payee):
    def rank(question, documents, scorer, prior):
        order = sorted(range(len(documents)), key=lambda at: payee not in documents[at].text)
        return SimpleNamespace(order=order, scorer="fake")

    statement = read(tmp_path, "Date,Description,Amount\n2024-04-11,POS 5512,-20.00\n")
    found = open_ledger(MAIN, SimpleNamespace(rank=rank)).reconcile(statement, "Visa")
    assert (found.matched[0][1].entry.payee, found.scorer) == (payee, "fake")


def test_pairing_is_the_best_of_all_pairings(write):
    rng = random.Random(0)

    def draw():
        days = sorted(date(2024, 1, 1) + timedelta(rng.randrange(14)) for _ in range(5))
        return [(day, Decimal(rng.choice([5, 7]))) for day in days]

    def merit(pairs):
        gaps = [abs((a[0] - b[0]).days) for a, b in pairs if a[1] == b[1]]
        return sum(gap <= 3 for gap in gaps), -sum(gap for gap in gaps if gap <= 3)

    for _ in range(40):
        rows, moves = draw(), draw()
        ledger = write("".join(f'{day} * ""\n  Assets:B {n} USD\n  Income:A\n' for day, n in moves))
        statement = Statement("s", tuple(Row(line, *row) for line, row in enumerate(rows)))
        matched = open_ledger(ledger).reconcile(statement, "Assets:B", days=3).matched
        assert len({move.entry.line for _, move in matched}) == len(matched)
        ours = merit((rows[row.line], (move.entry.date, move.amount)) for row, move in matched)
        assert ours[0] == len(matched)
        assert ours == max(merit(zip(rows, order, strict=True)) for order in permutations(moves))


@pytest.mark.parametrize(
    ("case", "amounts", "currency", "note"),
    [
        ("fee-column", "1000 -101.50 -6.20", "EUR", "(Fee) is taken off"),
        ("sum-is-balance", "1000 -600 -6.20", "", "the amounts are in column 3 (Movement)"),
        ("naira-sign", "450000 -120000 -3500", "NGN", ""),
        ("reverted-row", "1000 -6.20", "EUR", "'REVERTED' on line 3"),
        ("dk-direction", "1000 -600 -6.20", "", ""),
        ("trailing-cr", "40 -80 -6.20", "", ""),
    ],
)
def test_columns_that_change_an_amount(case, amounts, currency, note):
    statement = read_statement(FOLDER / "statements" / f"{case}.csv")
    assert [row.amount for row in statement.rows] == list(map(Decimal, amounts.split()))
    assert statement.rows[0].currency == currency
    assert note in " ".join(statement.notes)


@pytest.mark.parametrize("fault", ["none", "fee", "unsigned", "swapped", "unposted"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_running_balance_settles_columns_of_any_name(tmp_path, fault, order):
    rng = random.Random(fault)
    for _ in range(10):
        balance, lines, truth = Decimal(rng.randrange(10**6)) / 100, [], []
        for day in range(1, 13):
            amount = Decimal(rng.randrange(1, 10**5)) / 100 * (-1 if day % 3 else 1)
            fee = Decimal(rng.randrange(1, 300) * (fault == "fee" and day % 2)) / 100
            posted = fault != "unposted" or day not in (4, 9)
            balance += (amount - fee) * posted
            truth += [amount - fee] * posted
            shown = abs(amount) if fault == "unsigned" else amount
            cells = [f"{shown:.2f}", f"{balance:.2f}" * posted][:: -1 if fault == "swapped" else 1]
            lines.append(f"2024-03-{day:02},{'XY'[amount > 0]},{cells[0]},{fee:.2f},{cells[1]}")
        statement = read(tmp_path, "\n".join(["Date,Kulcs,Amount,Dij,Egyenleg", *lines[::order]]))
        assert [row.amount for row in statement.rows] == truth[::order]
        assert bool(statement.notes) == (fault != "none")


@pytest.mark.parametrize(
    ("text", "message", "columns", "last"),
    [
        ("Amount,Fee\n2024-03-04,-9,1.50", "fee=3 to take them off", {"fee": "3"}, "-10.50"),
        ("Amount,Fee\n2024-03-04,-9,1.50", "or fee=none", {"fee": "none"}, "-9"),
        ("Amount,Balance\n2024-03-04,-1,50\n2024-03-05,-2,7", "csv:3", {"balance": "none"}, "-2"),
    ],
)
def test_what_no_balance_settles_needs_an_option(tmp_path, text, message, columns, last):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"Date,{text}")
    assert read(tmp_path, f"Date,{text}", columns=columns).rows[-1].amount == Decimal(last)


def test_a_missing_row_and_an_unused_column_are_noted(tmp_path):
    rows = [f"2024-03-0{day},-1,{20 - day}" for day in (1, 2, 3, 5, 6)]
    assert "on line 5" in read(tmp_path, "\n".join(["Date,Amount,Balance", *rows])).notes[0]
    assert "column 3 (Dij)" in read(tmp_path, "Date,Amount,Dij\n2024-03-04,-9,1.50").notes[0]


@pytest.mark.parametrize("cell", ["#DIV/0!", "n/a", "1.0E+03"])
@pytest.mark.parametrize("cents", [".00", ""])
@pytest.mark.parametrize("header", ["Date,Movement,Sum", "Date,Fee,Amount"])
def test_an_unreadable_cell_in_what_may_be_the_amounts_is_refused(tmp_path, header, cents, cell):
    rows = f"2024-03-01,{cell},1250{cents}\n2024-03-04,-600{cents},650{cents}"
    with pytest.raises(InputError) as refusal:
        read(tmp_path, f"{header}\n{rows}")
    assert f"csv:2: cannot read the amount {cell!r}" in str(refusal.value)


@pytest.mark.parametrize(
    ("last", "columns"), [(",Note", {"amount": "3"}), (",Balance", {})], ids=["named", "checked"]
)
def test_an_unreadable_column_is_only_noted_once_the_amounts_are_settled(tmp_path, last, columns):
    text = f"Date,Rate,Amount{last}\n2024-03-01,n/a,-5.00,95.00\n2024-03-04,1.08,-6.00,89.00"
    statement = read(tmp_path, text, columns=columns)
    assert [row.amount for row in statement.rows] == [-5, -6]
    assert "(Rate) were not used" in statement.notes[0]


def test_unknown_direction_marks_are_caught_by_the_ledger(tmp_path):
    text = "Date,Amount,Irany\n2024-03-15,2100.00,J\n2024-03-20,64.30,T\n"
    with pytest.raises(InputError, match="the ledger has line 3 with the other"):
        open_ledger(MAIN).reconcile(read(tmp_path, text), "Checking")
