"""Is a reply right? A metric scores it from 0 to 1. Some examples name a check of their own."""

import hashlib
import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from types import CodeType, FunctionType
from typing import Any, Protocol

import numpy as np

from midsight.core.errors import InputError
from midsight.core.types import Example
from midsight.grading.answer import gives_answer, gives_every_answer, gives_number
from midsight.grading.quantities import holds_amount, holds_number
from midsight.text.matching import holds_answer, words
from midsight.text.reasoning import final_answer

CORRECT = 0.5
"""A score of at least this counts as correct."""

_NOTHING = re.compile(
    r"\b(?:none|nothing|no (?:\w+ ){0,2}(?:match\w*|entry|entries|transactions?)"
    r"|(?:not|n't|cannot) (?:\w+ ){0,2}(?:match|find|found)\w*)\b|n't (?:match|find)",
    re.IGNORECASE,
)
_UNPUNCTUATED = str.maketrans("", "", string.punctuation)


class Metric(Protocol):
    def describe(self) -> Any:
        """JSON for a run's identity."""

    def scores(self, example: Example, outputs: Sequence[str]) -> list[float | None]:
        """One score for each output; None where it could not be judged."""


MetricLike = str | Callable[[str, Sequence[str]], Any]


def paper_match(output: str, answers: Sequence[str]) -> bool:
    """Liu et al.'s substring test (arXiv 2307.03172), traps included, to compare with papers."""

    def normal(text: str) -> str:
        bare = text.lower().translate(_UNPUNCTUATED)
        return " ".join(re.sub(r"\b(a|an|the)\b", " ", bare).split())

    first_line = normal(output.strip().partition("\n")[0])
    return any(normal(answer) in first_line for answer in answers)


def token_f1(output: str, answers: Sequence[str], question: str = "") -> float:
    """SQuAD's F1 against the best answer, leaving out the question's own words.

    Otherwise a wrong reply that restates the question would score nearly as well as a right one.
    """
    articles = {"a", "an", "the"}
    said, best = words(output), 0.0
    for answer in map(words, answers):
        # An answer made of the question's words alone ("X or Y?") keeps them.
        choices: list[set[str]] = [articles | set(words(question)), articles, set()]
        given = next((found for found in choices if set(answer) - found), set())
        reply, truth = (Counter(w for w in text if w not in given) for text in (said, answer))
        if shared := (reply & truth).total():
            best = max(best, 2 * shared / (reply.total() + truth.total()))
    return best


DEFAULT = "answer"
METRICS: dict[str, Callable[[str, Example], float | None]] = {
    DEFAULT: gives_answer,
    "match": lambda output, example: holds_answer(output, example.answers),
    "paper": lambda output, example: paper_match(output, example.answers),
    "f1": lambda output, example: token_f1(output, example.answers, example.question),
}
MATCHES: dict[str, Callable[[str, Example], float | None]] = {
    **METRICS,
    "all": lambda output, example: all(holds_answer(output, [a]) for a in example.answers),
    "number": lambda output, example: holds_number(output, example.answers),
    "amount": lambda output, example: holds_amount(output, example.answers),
    "none": lambda output, example: bool(_NOTHING.search(output)),
}
# What the default makes of an example's own match. The others keep to the plain one.
_STRICT = {"all": gives_every_answer, "number": gives_number}


@dataclass(frozen=True)
class Named:
    name: str = DEFAULT

    def describe(self) -> str:
        return self.name

    def scores(self, example: Example, outputs: Sequence[str]) -> list[float | None]:
        name = example.match or self.name
        check = (_STRICT.get(name) if self.name == DEFAULT else None) or MATCHES[name]
        answers = map(final_answer, outputs) if self.name == DEFAULT else outputs
        found = (None if answer is None else check(answer, example) for answer in answers)
        return [None if score is None else float(score) for score in found]


@dataclass(frozen=True)
class Custom:
    """The user's `function(output, answers)`, which gives a bool or a number from 0 to 1."""

    function: Callable[[str, Sequence[str]], Any]

    def describe(self) -> str:
        name = getattr(self.function, "__qualname__", type(self.function).__qualname__)
        return f"{name}@{hashlib.sha256(repr(_essence(self.function)).encode()).hexdigest()[:8]}"

    def scores(self, example: Example, outputs: Sequence[str]) -> list[float | None]:
        found = [self.function(output, list(example.answers)) for output in outputs]
        for value in found:
            if not isinstance(value, Real | np.bool_) or not 0 <= float(value) <= 1:
                raise InputError(
                    f"The metric gave {value!r:.60}. Return a bool, or a number from 0 to 1."
                )
        return [float(value) for value in found]


def as_metric(metric: MetricLike | None, examples: Sequence[Example]) -> Metric:
    """The metric named. `auto` is the default, `answer`."""
    if unknown := {example.match for example in examples} - {"", *MATCHES}:
        raise InputError(f"Unknown match {min(unknown)!r}. Choose from {', '.join(MATCHES)}.")
    if callable(metric):
        return Custom(metric)
    name = str(metric or "auto").lower()
    name = DEFAULT if name == "auto" else name
    if name not in METRICS:
        raise InputError(
            f"Unknown metric {metric!r}. Choose from {', '.join(METRICS)}, "
            "or name a judge with --judge-model."
        )
    return Named(name)


def has_reference(example: Example) -> bool:
    return bool(example.answers) or example.match == "none"


def grade(metric: Metric, example: Example, outputs: Sequence[str]) -> list[float | None]:
    """Scores by the example's own `match` if it has one, else by `metric`. Copies count once."""
    distinct = list(dict.fromkeys(outputs))
    if example.match and not isinstance(metric, Named):
        metric = Named(example.match)
    scores = dict(zip(distinct, metric.scores(example, distinct), strict=True))
    return [scores[output] for output in outputs]


def _essence(value: Any) -> Any:
    """What a function is made of, as far as that is the same in every process.

    Another function must not resume this one's run, and one typed at a prompt has no source.
    """
    if isinstance(value, partial):
        return _essence((value.func, value.args, tuple(value.keywords.items())))
    if isinstance(value, FunctionType):
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        captured = tuple(cell for cell in cells if not callable(cell))
        return _essence((value.__code__, value.__defaults__, captured))
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _essence(value.co_consts)
    if isinstance(value, tuple):
        return tuple(map(_essence, value))
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return value if isinstance(value, str | Real) else type(value).__qualname__
