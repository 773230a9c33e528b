"""Whether gold numbers count from 0, count from 1, or are ids. One way holds for a whole file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from midsight.core.errors import InputError
from midsight.data.evidence import supported, traceable
from midsight.data.tables.rows import Row

FROM_ZERO, FROM_ONE, IDS = "indices from 0", "positions from 1", "the documents' ids"
OR_ANSWERS = "If that field holds the answers, name it with --columns answers=NAME."

_VOTERS = 200
"""The most rows whose answers are looked for."""
_UNSURE = (
    "The gold was read as indices from 0, but no label is 0 and no answer confirms it. If the "
    "labels count from 1, subtract 1 from each."
)

_Readings = dict[str, dict[int, tuple[int, ...]]]
"""For each numbering, the gold of the rows that it fits."""


def settle_numbers(rows: list[Row], places: Sequence[str]) -> tuple[list[Row], list[str]]:
    """The rows with their numbers as gold indices, and notes. `places` says where each row is."""
    labels = {at: row.numbers for at, row in enumerate(rows) if row.numbers}
    if not labels:
        return rows, []
    readings: _Readings = {
        way: {at: gold for at, label in labels.items() if (gold := label.readings.get(way))}
        for way in (FROM_ZERO, FROM_ONE, IDS)
        if any(way in label.readings for label in labels.values())
    }
    most = max(map(len, readings.values()))
    ways = [way for way, golds in readings.items() if len(golds) == most]
    if ways != [FROM_ZERO]:
        favoured = _favoured(rows, readings)
        # A stray label rules out the way that the answers show; it does not prove another.
        ways = [way for way in ways if way in favoured] or favoured
    way, golds = ways[0], readings[ways[0]]
    if stray := labels.keys() - golds.keys():
        at = min(stray)
        raise InputError(
            f"{places[at]}: The gold {labels[at].text:.40} names none of the row's "
            f"{len(rows[at].example.documents)} documents, where the file's labels are read as "
            f"{way}. Make every label count from 0. {OR_ANSWERS}"
        )
    if IDS in ways and any(readings[other] == readings[IDS] for other in ways if other != IDS):
        ways = [IDS]  # the ids are the places, and so show where counting starts
    elif IDS in ways[1:]:
        at = next(at for at in golds if golds[at] != readings[IDS][at])
        raise InputError(
            f"{places[at]}: The gold {labels[at].text:.40} may be a document's id or its place in "
            "the list, and no answer shows which. Rename the field to gold_id or gold_index."
        )
    golds = readings[ways[0]]
    settled = list(rows)
    for at, gold in golds.items():
        settled[at] = replace(rows[at], example=replace(rows[at].example, gold=gold), numbers=None)
    if len(ways) > 1:
        return settled, [_UNSURE]
    return settled, [f"The gold was read as {ways[0]}."] * (golds != readings.get(FROM_ZERO))


def _favoured(rows: Sequence[Row], readings: _Readings) -> list[str]:
    """The numberings whose gold holds the answer at least half as often as the best one's."""
    votes = Counter[str]()
    numbered = (at for at, row in enumerate(rows) if row.numbers and traceable(row.example))
    for at in islice(numbered, _VOTERS):
        example = rows[at].example
        votes.update(
            way
            for way, golds in readings.items()
            if supported(example, [example.documents[index] for index in golds.get(at, ())])
        )
    return [way for way in readings if 2 * votes[way] >= max(votes.values(), default=0)]
