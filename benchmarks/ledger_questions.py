"""How many questions, as people type them, are answered rightly, declined, or answered wrongly.

    python benchmarks/ledger_questions.py LEDGER [--part PART] [--show PART] [--verbose]

The values come from beanquery itself, by the model-labelled queries in ledger_NAME.tsv. An
answer is right if its figures hold every value of one fair reading. Any other answer is wrong.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import redirect_stderr, redirect_stdout
from datetime import date
from decimal import Decimal
from pathlib import Path

import beanquery
import ledger_family
import ledger_flat
import ledger_household
from beancount.scripts.example import write_example_file
from scipy.stats import binomtest

from midsight.ledger import open_ledger

EXAMPLE_TODAY = date(2023, 11, 20)


def write_example(path):
    random.seed(4711)
    with path.open("w") as file:
        write_example_file(date(1985, 3, 4), date(2021, 1, 1), EXAMPLE_TODAY, True, file=file)
    return path


LEDGERS = {
    "household": (ledger_household.write_household, ledger_household.TODAY),
    "flat": (ledger_flat.write_flat, ledger_flat.TODAY),
    "family": (ledger_family.write_family, ledger_family.TODAY),
    "example": (write_example, EXAMPLE_TODAY),
}


def values(reference, query):
    with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr):  # each parse wraps them anew
        rows = reference.execute(query).fetchall()
    return {abs(value) if isinstance(value, Decimal | int) else str(value) for (value,) in rows}


def grade(answer, readings):
    if answer.status != "answered":
        return "declined"
    figures = re.findall(r"\d{4}-\d\d-\d\d|\d+(?:\.\d+)?", answer.text.partition(". Read as")[0])
    said = {figure if "-" in figure else Decimal(figure) for figure in figures}
    return "right" if any(values and values <= said for values in readings) else "wrong"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("ledger", choices=LEDGERS)
    parser.add_argument("--part", help="ask only this part of the questions")
    parser.add_argument("--show", default="tuning", help="the part whose failures are printed")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    lines = Path(__file__).with_name(f"ledger_{arguments.ledger}.tsv").read_text().splitlines()[1:]
    (write, today), counts = LEDGERS[arguments.ledger], defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder) / "main.beancount")
        ledger, reference = open_ledger(path), beanquery.connect(f"beancount:{path}")
    assert not ledger.errors
    for part, question, *queries in (line.split("\t") for line in lines):
        if arguments.part in (None, part):
            readings = [values(reference, query) for query in queries]
            assert all(readings), f"A query for {question!r} gives no row."
            answer = ledger.ask(question, today=today)
            mark = grade(answer, readings)
            counts[f"{part}, {'answerable' if queries else 'unanswerable'}"][mark] += 1
            failed = mark != ("right" if queries else "declined")
            if arguments.show == part and (arguments.verbose or failed):
                print(f"{mark}: {question} -> {answer.text}", *readings * (mark != "right"))
                print(*(f"    {reading.text}\n" for reading in answer.readings), end="")
    for kind, marks in sorted(counts.items()):
        for mark in ("right", "declined", "wrong"):
            low, high = binomtest(marks[mark], marks.total()).proportion_ci(method="wilson")
            print(f"- {kind}, {mark}: {marks[mark]} of {marks.total()} ({low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main()
