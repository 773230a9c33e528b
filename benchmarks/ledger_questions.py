"""How many questions, as people type them, are answered rightly, declined, or answered wrongly.

    python benchmarks/ledger_questions.py [--part tuning|held-out] [--verbose]

The values come from beanquery itself, by the model-labelled queries in ledger_household.tsv. An
answer is right if its figures hold every value of one fair reading. Any other answer is wrong.
"""

import argparse
import re
import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path

import beanquery
from ledger_household import TODAY, write_household
from scipy.stats import binomtest

from midsight.ledger import open_ledger


def grade(answer, readings):
    if answer.status != "answered":
        return "declined"
    figures = re.findall(r"\d{4}-\d\d-\d\d|\d+(?:\.\d+)?", answer.text.partition(". Read as")[0])
    said = {figure if "-" in figure else Decimal(figure) for figure in figures}
    return "right" if any(values and values <= said for values in readings) else "wrong"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--part", choices=("tuning", "held-out"))
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    lines = Path(__file__).with_name("ledger_household.tsv").read_text().splitlines()[1:]
    counts = {"answerable": Counter(), "unanswerable": Counter()}
    with tempfile.TemporaryDirectory() as folder:
        path = write_household(Path(folder) / "household.beancount")
        ledger, reference = open_ledger(path), beanquery.connect(f"beancount:{path}")
    assert not ledger.errors
    for part, question, *queries in (line.split("\t") for line in lines):
        if arguments.part in (None, part):
            readings = [
                {
                    abs(v) if isinstance(v, Decimal | int) else str(v)
                    for (v,) in reference.execute(q)
                }
                for q in queries
            ]
            answer = ledger.ask(question, today=TODAY)
            mark = grade(answer, readings)
            counts["answerable" if queries else "unanswerable"][mark] += 1
            if arguments.verbose or mark != ("right" if queries else "declined"):
                print(f"{mark}: {question} -> {answer.text}", *readings * (mark != "right"))
                print(*(f"    {reading.text}\n" for reading in answer.readings), end="")
    for kind, marks in counts.items():
        for mark in ("right", "declined", "wrong"):
            low, high = binomtest(marks[mark], marks.total()).proportion_ci(method="wilson")
            print(f"- {kind}, {mark}: {marks[mark]} of {marks.total()} ({low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main()
