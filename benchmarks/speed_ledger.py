"""A question on 50,000 transactions against the same on 1,000, once both ledgers are loaded.

Both ledgers cover the same ten years with the same payees, so the larger has 50 times the matches
for everything but the monthly bill. No question here needs the model.
"""

import random
import tempfile
from datetime import date, timedelta
from pathlib import Path

from harness import QUICK, compare, measure, note

from midsight.ledger import open_ledger

SMALL, LARGE = 1000, 3000 if QUICK else 50_000
ROUNDS = 5 if QUICK else 300
SHOPS = [f"{a}{b} Market" for a in ("Al", "Bo", "Cu", "Di", "Em") for b in ("ra", "lo", "mi", "tu")]
QUESTIONS = {
    "look-up": "How much did I pay Verizon in March 2016?",
    "latest": "What was my latest Verizon bill?",
    "latest among many": "How much were my most recent groceries?",
    "balance": "What was my checking balance on 2016-03-01?",
    "unknown payee": "What was my latest Netflix bill?",
    "a month's total, citing every match": "How much did I spend on groceries in March 2016?",
}


def write_ledger(path, count):
    rng = random.Random(count)
    moves = [
        (date(2010 + month // 12, month % 12 + 1, 20), "Verizon", "Phone") for month in range(120)
    ]
    while len(moves) < count:
        day = date(2010, 1, 1) + timedelta(rng.randrange(3650))
        moves.append((day, rng.choice(SHOPS), "Groceries"))
    accounts = ("Assets:Checking", "Expenses:Phone", "Expenses:Groceries")
    lines, cents, month = [f"2009-01-01 open {account}" for account in accounts], 0, None
    for number, (day, payee, category) in enumerate(sorted(moves)):
        if month != (month := day.replace(day=1)):
            lines.append(f"{month} balance Assets:Checking {-cents / 100:.2f} USD")
        cents += (amount := rng.randrange(100, 9999))
        lines.append(f'{day} * "{payee}" "Receipt {number}"')
        lines.append(f"  Expenses:{category} {amount / 100:.2f} USD\n  Assets:Checking")
    path.write_text("\n".join(lines) + "\n")
    return path


with tempfile.TemporaryDirectory() as folder:
    ledgers = {}
    for size in (SMALL, LARGE):
        file = write_ledger(Path(folder) / f"{size}.beancount", size)
        loading = measure(lambda file=file: open_ledger(file))
        ledgers[size] = loading.result
        assert not loading.result.errors
        note(f"Loading and indexing {size:,} transactions takes {loading.seconds:.2g} s")


def asking(size, question):
    return lambda _: [ledgers[size].ask(question).status for _ in range(ROUNDS)]


def same(ours, theirs):
    assert ours == theirs


for name, question in QUESTIONS.items():
    compare(
        f"ledger, {name}: {ROUNDS} questions on {LARGE:,} transactions",
        asking(LARGE, question),
        f"on {SMALL:,}",
        asking(SMALL, question),
        repeats=5,
        target="at least 0.5×",
        check=same,
    )
