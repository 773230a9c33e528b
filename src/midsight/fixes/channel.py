"""Scale the one channel of the hidden state that carries position."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Lock
from weakref import WeakKeyDictionary

from midsight.core.errors import InputError
from midsight.core.model import Scaling
from midsight.core.types import Document
from midsight.fixes import channel_search as search
from midsight.fixes.base import Fix, Plan
from midsight.scorers.base import Case

_found: "WeakKeyDictionary[object, dict[object, Channel]]" = WeakKeyDictionary()
_searching = Lock()


@dataclass(frozen=True, kw_only=True)
class Channel(Fix):
    """The edit of Yu et al. (arXiv 2406.02536). A factor of 1 is the unedited model.

    `layers` defaults to the paper's 10 to 25 of 32, in proportion. The search averages `samples`
    random inputs of `tokens` tokens, keeps `candidates` channels, and tries them on `questions`.
    """

    name = "channel"
    edits_model = True

    channel: int | None = None
    factor: float | None = None
    layers: tuple[int, ...] | None = None
    samples: int = 16
    tokens: int = 1000
    candidates: int = 10
    questions: int = 8

    def __post_init__(self) -> None:
        for name, least in (("samples", 1), ("tokens", 16), ("candidates", 1), ("questions", 1)):
            if getattr(self, name) < least:
                raise InputError(f"The option {name} of channel must be at least {least}.")

    @property
    def needs_tuning(self) -> bool:
        return self.factor != 1 and None in (self.channel, self.factor)

    def apply(self, case: Case, plan: Plan) -> Plan:
        layers = self._layers(case)
        fix = self._tuned_once(case) if self.needs_tuning else self
        if fix.channel is None or fix.factor is None or fix.factor == 1:
            return plan
        return replace(plan, scaling=Scaling(fix.channel, fix.factor, layers))

    def tuned(self, cases: Sequence[Case], answers: Sequence[str]) -> "Channel":
        """Each case is read with its documents in their own order, so spread the gold."""
        if not self.needs_tuning:
            return self
        usable = [(c, a.strip()) for c, a in zip(cases, answers, strict=True) if a.strip()]
        if not usable:
            raise InputError("The search for a channel needs questions that have answers.")
        # The first rounds see only the first questions, which must not share a gold slot.
        usable = random.Random(0).sample(usable, min(self.questions, len(usable)))
        layers = self._layers(cases[0])
        if self.channel is None:
            states = search.mean_states(cases[0].local, self.samples, self.tokens)
            channels = search.positional_channels(states, self.candidates)
        else:
            channels = [self.channel]
        best = search.best_scaling(
            channels,
            search.FACTORS if self.factor is None else [self.factor],
            layers,
            len(usable),
            lambda question, scaling: search.answer_loss(*usable[question], scaling),
        )
        if best is None:
            return Channel(factor=1.0)
        return Channel(channel=best.channel, factor=best.factor, layers=self.layers)

    def _layers(self, case: Case) -> tuple[int, ...]:
        count = case.local.layers
        if self.layers is None:
            return tuple(range(round(count * 10 / 32), round(count * 26 / 32)))
        if not self.layers or not all(0 <= layer < count for layer in self.layers):
            raise InputError(f"The layers of channel must lie between 0 and {count - 1} here.")
        return self.layers

    def _tuned_once(self, case: Case) -> "Channel":
        """With no questions of the user's to tune on, search once per model on invented ones."""
        with _searching:
            known, key = _found.setdefault(case.local, {}), (self, case.template)
            if key not in known:
                known[key] = self.tuned(*_lookups(case, self.questions))
                logging.getLogger("midsight").warning(
                    "A search on invented questions chose the fix %s. Name that to skip the "
                    "search, or run `midsight audit DATA --fixes channel` to tune on your own.",
                    known[key],
                )
            return known[key]


def _lookups(like: Case, count: int, size: int = 10) -> tuple[list[Case], list[str]]:
    """Short key-value questions under the template of `like`, with the gold spread evenly."""
    rng, cases, answers = random.Random(0), [], []
    for number in range(count):
        pairs = [(rng.randbytes(3).hex(), rng.randbytes(3).hex()) for _ in range(size)]
        key, value = pairs[(2 * number + 1) * size // (2 * count)]
        documents = tuple(Document(f"The code of {k} is {v}.") for k, v in pairs)
        question = f"What is the code of {key}?"
        cases.append(Case(question, documents, like.template, like.profile, like.engine))
        answers.append(f"The code of {key} is {value}.")
    return cases, answers
