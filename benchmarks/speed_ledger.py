"""The command's processor time for a question on 50,000 transactions, against `bean-query`'s.

Both start afresh, and take turns. `bean-query` runs the query that Midsight showed, once with
Beancount's pickle cache switched off and once from that cache, which Midsight never reads.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path
from statistics import median

from harness import QUICK

SIZE, ROUNDS = (3000, 1) if QUICK else (50_000, 3)
LINE = "- {} takes {} s; bean-query {} s, or {} s from its cache; ratios {} and {}"
SHOPS = [f"{a}{b} Market" for a in ("Al", "Bo", "Cu", "Di", "Em") for b in ("ra", "lo", "mi", "tu")]
QUESTIONS = (
    "What was my latest Verizon bill?",
    "How much did I spend at the supermarket in 2016?",  # loads both encoders
    "What is my checking balance?",  # cites every entry
)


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


def timed(*command, **environment):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, "-m", *command],
        capture_output=True,
        check=True,
        env=os.environ | environment,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


with tempfile.TemporaryDirectory() as folder:
    plain, cached = (write_ledger(Path(folder) / f"{n}.beancount", SIZE) for n in ("a", "b"))
    timed("beanquery", cached, "SELECT count(*)")
    for question in QUESTIONS:
        rounds = []
        for _ in range(ROUNDS):
            ours, output = timed("midsight", "ledger", plain, question, "--json")
            answer = json.loads(output)
            assert answer["status"] == "answered"
            cold, table = timed(
                "beanquery", plain, answer["query"], BEANCOUNT_DISABLE_LOAD_CACHE="1"
            )
            assert answer["rows"][0][1].split()[0] in table.decode()
            warm, _ = timed("beanquery", cached, answer["query"])
            rounds.append((ours, cold, warm, ours / cold, ours / warm))
        cells = (
            f"{median(c):.1f} ({min(c):.1f} to {max(c):.1f})" for c in zip(*rounds, strict=True)
        )
        print(LINE.format(question, *cells), flush=True)
