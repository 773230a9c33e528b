"""Go on with a stored run: after a stop, with more questions, or from an earlier release."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any, Self

from midsight.core.digest import digest_of
from midsight.core.errors import InputError
from midsight.core.profile import Profile
from midsight.core.types import Example
from midsight.runs.store import Header, Result, differences
from midsight.runs.study import Study
from midsight.studies.audit import facts
from midsight.studies.audit.asking import is_final
from midsight.studies.audit.results import GradedStore, Stored
from midsight.studies.audit.task import example_fields

_FREE = ("data", "questions", "metric")
"""Settings that may differ. Version 1 of the store counted the metric among them."""


@dataclass(frozen=True)
class Planned[Task]:
    """The plan of an audit or of a tuning run. Each of the study's units has an `example`."""

    study: Study
    task: Task
    unit: Callable[[int, Example], Any]
    """Makes a unit from its number and its example."""
    tuning: Sequence[Example] = ()
    """The questions that are kept out of the study to tune fixes on."""

    def with_examples(self, examples: Sequence[Example]) -> Self:
        units = list(starmap(self.unit, enumerate(examples)))
        return replace(self, study=replace(self.study, units=units))


def continues(planned: Planned, header: Header, store: GradedStore) -> bool:
    """Whether the plan asks all that the stored run asked, in the same way, and perhaps more."""
    if store.header["study"] != header["study"]:
        return False
    old, new = dict(store.header["settings"]), json.loads(json.dumps(header["settings"]))
    try:  # a profile's digest changes when a release gives profiles another field
        old["profile"] = Profile.from_json(store.header["notes"]["profile"]).digest()
    except (KeyError, InputError):
        return False
    if any(differences(old | dict.fromkeys(_FREE), new | dict.fromkeys(_FREE), "settings")):
        return False
    if old["data"] == new["data"]:
        return True
    grows = new["questions"] > old["questions"] and store.numbers()
    known_tuning = store.kept(facts.HELD_OUT) or not store.kept(facts.TUNED)
    return bool(grows and known_tuning and arranged(planned, store))


def arranged(planned: Planned, store: GradedStore) -> Planned | None:
    """The plan with each stored question under its stored number; None if one is not in the plan.

    A larger sample of a file need not start with the smaller one, so they are found by content.
    """
    examples = [*(unit.example for unit in planned.study.units), *planned.tuning]
    places = defaultdict(list)
    for place, example in reversed(list(enumerate(examples))):
        places[key_of(example)].append(place)
    count = len(planned.study.units)
    wanted = {number: _key(unit) for number, unit in store.results()}
    wanted |= enumerate(store.kept(facts.HELD_OUT) or (), count)
    try:
        taken = {number: places[key].pop() for number, key in wanted.items()}
    except IndexError:
        return None
    free = iter(sorted(set(range(len(examples))).difference(taken.values())))
    ordered = [examples[taken[n] if n in taken else next(free)] for n in range(len(examples))]
    return replace(planned.with_examples(ordered[:count]), tuning=ordered[count:])


def migrate(planned: Planned, store: GradedStore) -> None:
    """Give each unit its example's `match`, and reopen one whose cut replies had no second try.

    Version 1 of the store had neither.
    """
    for number in sorted(store.numbers()):
        unit, match = store.unit(number), planned.study.units[number].example.match
        if unit.get("match") != match:
            complete = all(is_final(reply) for reply in unit["replies"])
            store.put(number, Result({**unit, "match": match}, complete=complete))


def key_of(example: Example) -> str:
    return _key(example_fields(example))


def _key(unit: Stored) -> str:
    names = ("question", "answers", "kind", "gold", "documents")
    return digest_of([*map(unit.get, names), unit.get("history", [])])
