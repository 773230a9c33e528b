"""Is the first citation right, on ledgers that `bean-example` makes from seeds?

    python benchmarks/ledger_accuracy.py [--seeds 101,102,103]

The truth is read with Beancount itself, not through Midsight.
"""

import argparse
import logging
import random
import tempfile
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

from beancount import loader
from beancount.core import data
from beancount.scripts.example import write_example_file
from scipy.stats import binomtest

from midsight.ledger import open_ledger

BY_DAY = (
    "How much did I pay {who} on {day}?",
    "What did I spend at {who} on {day}?",
    "{who}, {day}: how much?",
    "Find the {who} transaction dated {day}",
    "On {day}, what did {who} charge me?",
    "can you tell me what the bill at {who} came to on {day}",
)
BY_MONTH = (
    "How much did I pay {who} in {month}?",
    "What was my {who} bill for {month}?",
    "How large was the {month} payment to {who}?",
    "Show me the {who} charge from {month}.",
    "What did {who} cost me during {month}?",
)
BY_AMOUNT = ("When did I pay {who} ${amount}?", "Which {who} entry was for {amount} USD?")
LATEST = (
    "What was my latest {who} bill?",
    "How much was my most recent payment to {who}?",
    "When did I last pay {who}?",
    "What did I pay {who} last time?",
    "newest {who} transaction",
    "What did {who} charge me most recently?",
)
LATEST_BEFORE = ("What was my last {who} payment before {day}?", "Latest {who} entry as of {eve}")
PRICE = ("What is the current price of {who}?", "What's the latest {who} price?")
DAYS = ("%Y-%m-%d", "%B %d, %Y", "%d %B %Y", "%b %d %Y", "%Y/%m/%d")
MONTHS = ("%B %Y", "%b %Y", "%Y-%m", "%m/%Y", "%B of %Y")


def make_ledger(seed, folder):
    path = Path(folder) / f"seed-{seed}.beancount"
    random.seed(seed)
    with path.open("w") as file:
        write_example_file(
            date(1980, 5, 12), date(2021, 1, 1), date(2023, 12, 31), False, file=file
        )
    return path


def questions(path, rng):
    """(kind, question, the lines of the entries that are right)"""
    series = defaultdict(list)
    for entry in loader.load_string(path.read_text())[0]:
        if isinstance(entry, data.Transaction) and entry.payee and entry.narration != "Payroll":
            series["payee", entry.payee].append(entry)
        elif isinstance(entry, data.Price):
            series["price", entry.currency].append(entry)

    def ask(forms, name, entry):
        first = name.split()[0]
        unique = sum(first.lower() in other.lower() for _, other in series) == 1
        who = rng.choice([name, name.lower(), *([first] if unique and len(first) > 5 else [])])
        day, month = (entry.date.strftime(rng.choice(styles)) for styles in (DAYS, MONTHS))
        amount = abs(entry.postings[0].units.number) if hasattr(entry, "postings") else None
        eve = date.fromordinal(entry.date.toordinal() - 1)
        return rng.choice(forms).format(who=who, day=day, month=month, amount=amount, eve=eve)

    def last_day(entries):
        return {e.meta["lineno"] for e in entries if e.date == entries[-1].date}

    for (what, name), entries in series.items():
        forms = {"payee": LATEST, "price": PRICE}[what]
        yield "recency", ask(forms, name, entries[-1]), last_day(entries)
        for entry in rng.sample(entries, min(2, len(entries))) if what == "payee" else ():
            if earlier := [other for other in entries if other.date < entry.date]:
                yield "recency", ask(LATEST_BEFORE, name, entry), last_day(earlier)
            for forms, key in (
                (BY_DAY, lambda e: e.date),
                (BY_MONTH, lambda e: (e.date.year, e.date.month)),
                (BY_AMOUNT, lambda e: abs(e.postings[0].units.number)),
            ):
                if sum(key(other) == key(entry) for other in entries) == 1:
                    yield "look-up", ask(forms, name, entry), {entry.meta["lineno"]}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", default="101,102,103")
    logging.disable()
    marks = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for seed in map(int, parser.parse_args().seeds.split(",")):
            path = make_ledger(seed, folder)
            ledger = open_ledger(path)
            for kind, question, lines in questions(path, random.Random(seed)):
                answer = ledger.ask(question)
                right = answer.sources and answer.sources[0].line in lines
                marks[kind].append("right" if right else "wrong" if answer.sources else "declined")
                if not right:
                    print(f"{marks[kind][-1]}: {question} -> {answer.text[:160]}")
    for kind, values in marks.items():
        low, high = binomtest(values.count("right"), len(values)).proportion_ci(method="wilson")
        print(f"- {kind}: {dict(Counter(values))}; right in {low:.1%} to {high:.1%}")


if __name__ == "__main__":
    main()
