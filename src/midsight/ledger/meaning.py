"""Which accounts a phrase means, when it shares no word with them.

Embeddings find the nearest accounts, but put "wine" as near to Alcohol as "booze", and "travel"
as near to Flights as "airfare". So spending on each must also entail spending on the other.
"""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np
from beancount.core.account import parent

from midsight.engine import embedder
from midsight.ledger.terms import humps

_SENTENCES = {"expenses": "I spent money on {}.", "income": "I earned money from {}."}
_ANY, _AGAIN = "I have money in {}.", "The bill was for {}."
_CANDIDATES = 5
_NEAR, _CLOSE, _SAME, _CLEARLY = 0.4, 0.5, 0.77, 0.1
"""Cosines, and a difference between two."""
_POSSIBLE, _FAIR, _LIKELY, _ENTAILED = 0.15, 0.4, 0.65, 0.85
"""Probabilities of entailment."""

_embedded = lru_cache(maxsize=8)(embedder.embed)


def meant(phrase: str, roots: Mapping[str, str]) -> dict[str, bool]:
    """The accounts that `phrase` may mean, each with whether it surely means just that.

    `roots` has the type of each account, such as "expenses".
    """
    labels = tuple(label for account in roots for label in _labels(account))
    cosines = (_embedded(labels) @ _embedded((phrase,))[0]).reshape(-1, 2)  # [accounts, labels]
    best, mean = (dict(zip(roots, f(cosines, 1), strict=True)) for f in (np.max, np.mean))

    @cache
    def entails(account: str, order: int = 1, sentence: str = "") -> np.ndarray:
        """[labels]: whether the account is a part of the phrase, or with -1 the reverse."""
        say = (sentence or _SENTENCES.get(roots[account], _ANY)).format
        pairs = [(say(label), say(phrase.lower())) for label in _labels(account)]
        return embedder.entailment([(b, a) for a, b in pairs] if order < 0 else pairs)

    def below(account: str | None) -> list[str]:
        return sorted((a for a in roots if parent(a) == account), key=best.__getitem__)

    def same(account: str) -> bool:
        if (part := entails(account)).max() < _POSSIBLE:
            return False
        # "Auto fuel" is like "car" through its parent alone, but like "car fuel" as a whole.
        mutual = np.minimum(part, entails(account, -1))[: 1 + (" " in phrase)].max()
        if best[account] < _SAME or mutual < _POSSIBLE:
            # Food under Dog is no "groceries", and Vet under Pets is no "doctor".
            far = mean[account] < _CLOSE and entails(account, -1)[1] < _POSSIBLE
            if far or min(mutual, part[1]) < _LIKELY or max(entails(account, 1, _AGAIN)) < _FAIR:
                return False
        # A doctor is not all of Medical, if that holds Chemist.
        return all(entails(child)[1] >= _ENTAILED for child in below(account)[:_CANDIDATES])

    near = sorted((a for a in roots if best[a] >= _NEAR), key=lambda a: -best[a])[:_CANDIDATES]
    near += [a for a in roots if a not in near and best[a] >= _NEAR and a in map(parent, near)]
    fits = list(filter(same, near))
    if not fits:
        return {a: False for a in near if best[a] >= _CLOSE and entails(a).min() >= _POSSIBLE}
    winner = max(fits, key=lambda a: mean[a] + _CLEARLY * (parent(a) in fits))
    # Energy is not all of "utilities", if Water may be some.
    others = [a for a in near if mean[a] >= mean[winner] - _CLEARLY]
    others += below(parent(winner))[-_CANDIDATES:] * bool(best[winner] < _SAME - _CLEARLY)
    apart = (a for a in others if not _kin(a, winner))
    return {winner: True} | {a: False for a in apart if a in fits or min(entails(a)) >= _LIKELY}


def _kin(one: str, other: str) -> bool:
    return f"{one}:".startswith(f"{other}:") or other.startswith(f"{one}:")


def _labels(account: str) -> list[str]:
    """Its last name, and its last two, in words."""
    parts = account.split(":")[1:]
    return [" ".join(humps(" ".join(parts[-depth:]))).lower() for depth in (1, 2)]
