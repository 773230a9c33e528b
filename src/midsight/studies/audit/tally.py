"""What an audit and a tuning run both count: questions, calls and failures."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

import numpy as np

from midsight.runs.study import charge
from midsight.studies.audit import facts
from midsight.studies.audit.asking import USAGE
from midsight.studies.audit.grades import Grader, Grades
from midsight.studies.audit.results import Account, Answer, Asked, GradedStore
from midsight.studies.results import model_name


class Tally(ABC):
    """A run's graded units, gathered into arrays with one row for each question."""

    def __init__(self, questions: int) -> None:
        self.seen = np.zeros(questions, bool)
        self.usage: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self._first_failure: str | None = None

    @abstractmethod
    def add(self, number: int, unit: Asked) -> None: ...

    def grade(self, grader: Grader, store: GradedStore, numbers: range) -> None:
        """Grade the units of a round that has ended, and add them."""
        grader.grade(store, numbers)
        grades = Grades(store)
        for number in numbers:
            self.add(number, grades.unit(number))

    def account(self, store: GradedStore, margin: float) -> Account:
        """The study adds its own `warnings`."""
        check, price = store.kept(facts.TRUNCATION), store.kept(facts.PRICE)
        calls, uncounted, prompt, new = (self.usage[key] for key in USAGE)
        if check:
            calls, prompt = calls + check["calls"], prompt + check["prompt_tokens"]
            new += check["completion_tokens"]
        return {
            "margin": margin,
            "model": model_name(store.header["settings"]),
            "data": store.header["notes"]["data"],
            "questions": int(self.seen.sum()),
            "failures": dict(self.failures),
            "truncation": check,
            "usage": {
                "calls": calls,
                "uncounted_calls": uncounted,
                "prompt_tokens": prompt,
                "completion_tokens": new,
                "cost": charge(price, prompt, new) if price and not uncounted else None,
            },
            "warnings": [],
        }

    def failure_note(self) -> str:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.failures.most_common())
        return (
            f"Calls without an answer ({kinds}) are not scored. Repeat the command to retry "
            f"them; other settings need a new --out. The first was: {self._first_failure:.300}"
        )

    def _empty(self, *shape: int) -> np.ndarray:
        return np.full((len(self.seen), *shape), np.nan)

    def _count(self, number: int, unit: Asked) -> Iterator[tuple[Answer, int]]:
        """Each reply, with the number of its text as `Bounds` has it."""
        self.seen[number] = True
        self.usage.update(unit["usage"])
        texts: dict[str | None, int] = {}
        for reply in unit["replies"]:
            if failure := reply["failure"]:
                self.failures[failure.partition(":")[0]] += 1
                self._first_failure = self._first_failure or failure
            yield reply, texts.setdefault(reply["output"], 1 + len(texts)) * reply["finished"]
