"""Which accounts a phrase means, when it shares no word with them.

Embeddings find the nearest accounts, but put "wine" as near to Alcohol as "booze", and "travel"
as near to Flights as "airfare". So spending on each must also entail spending on the other.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from beancount.core.account import parent

from midsight.engine import embedder
from midsight.ledger.terms import humps

_SENTENCES = {"expenses": "I spent money on {}.", "income": "I earned money from {}."}
_ANY, _AGAIN = "I have money in {}.", "The bill was for {}."
_CANDIDATES = 5
_NEAR, _CLOSE, _SAME, _CLEARLY = 0.4, 0.5, 0.77, 0.1
"""Cosines, and a difference between two."""
_POSSIBLE, _FAIR, _LIKELY, _ENTAILED, _CERTAIN = 0.15, 0.4, 0.65, 0.85, 0.97
"""Probabilities of entailment."""

_embedded = lru_cache(maxsize=8)(embedder.embed)
_entailment = lru_cache(maxsize=256)(embedder.entailment)


def meant(phrase: str, roots: Mapping[str, str]) -> dict[str, bool]:
    """The accounts that `phrase` may mean, each with whether it surely means just that.

    `roots` has the type of each account, such as "expenses".
    """
    likeness = _Likeness(phrase.lower(), roots)
    best, mean = likeness.best, likeness.mean
    nearby = sorted((a for a in roots if best[a] >= _NEAR), key=lambda a: -best[a])
    near = nearby[:_CANDIDATES]
    near += [a for a in nearby[_CANDIDATES:] if a in map(parent, near)]
    fits = list(filter(likeness.same, near))
    if not fits:
        return {a: False for a in near if best[a] >= _CLOSE and min(likeness.part(a)) >= _POSSIBLE}
    winner = max(fits, key=lambda a: mean[a] + (_CLEARLY if parent(a) in fits else 0))
    rivals = [a for a in near if mean[a] >= mean[winner] - _CLEARLY]
    if best[winner] < _SAME - _CLEARLY:  # Energy is not all of "utilities", if Water may be some
        rivals += likeness.below(parent(winner))[-_CANDIDATES:]
    rivals = [a for a in rivals if not _kin(a, winner)]
    rivals = [a for a in rivals if a in fits or min(likeness.part(a)) >= _LIKELY]
    return {winner: likeness.one_kind(winner)} | dict.fromkeys(rivals, False)


class _Likeness:
    """Compares a phrase with accounts. Each score is a pair, for an account's two `_labels`."""

    def __init__(self, phrase: str, roots: Mapping[str, str]) -> None:
        self.phrase, self.roots = phrase, roots
        labels = tuple(label for account in roots for label in _labels(account))
        cosines = (_embedded(labels) @ _embedded((phrase,))[0]).reshape(-1, 2)
        self.best = dict(zip(roots, cosines.max(1), strict=True))
        self.mean = dict(zip(roots, cosines.mean(1), strict=True))

    def part(self, account: str, of: str = "", sentence: str = "") -> np.ndarray:
        """How surely the account is a part of the phrase, or `of` other words."""
        say = (sentence or _SENTENCES.get(self.roots[account], _ANY)).format
        return _entailment(tuple((say(name), say(of or self.phrase)) for name in _labels(account)))

    def covers(self, account: str) -> np.ndarray:
        """How surely the phrase is a part of the account."""
        say = _SENTENCES.get(self.roots[account], _ANY).format
        return _entailment(tuple((say(self.phrase), say(name)) for name in _labels(account)))

    def below(self, account: str | None) -> list[str]:
        """Its children, the least like the phrase first."""
        return sorted((a for a in self.roots if parent(a) == account), key=self.best.__getitem__)

    def same(self, account: str) -> bool:
        children = self.below(account)[:_CANDIDATES]
        return (
            max(self.part(account)) >= _POSSIBLE
            and self._mutual(account)
            # A doctor is not all of Medical, if that holds Chemist.
            and all(self.part(child)[1] >= _ENTAILED for child in children)
            # Nor is it Medical, if that is only Medical:Insurance.
            and (len(children) != 1 or self.part(children[0])[0] >= _POSSIBLE)
        )

    def one_kind(self, account: str) -> bool:
        """However alike, Coffee is no "coffee machine", and Electricity is no "electrician"."""
        words = self.phrase.split()
        if len(words) > 1 and any(max(self.part(account, of=word)) < _FAIR for word in words):
            return False
        if self.roots[account] == "expenses" and _person(self.phrase) >= _CERTAIN:
            return _person(_labels(account)[0]) >= _LIKELY
        return True

    def _mutual(self, account: str) -> bool:
        """Whether each entails the other. The less alike their words, the surer that must be."""
        part, covers = self.part(account), self.covers(account)
        both = np.minimum(part, covers)
        # "Auto fuel" is like "car" through its parent alone, but like "car fuel" as a whole.
        mutual = max(both) if " " in self.phrase else both[0]
        if self.best[account] >= _SAME and mutual >= _POSSIBLE:
            return True
        # Food under Dog is no "groceries", and Vet under Pets is no "doctor".
        if self.mean[account] < _CLOSE and covers[1] < _POSSIBLE:
            return False
        return min(mutual, part[1]) >= _LIKELY and max(self.part(account, sentence=_AGAIN)) >= _FAIR


def _person(words: str) -> float:
    return _entailment(((f"I saw the {words}.", "I saw a person."),))[0]


def _kin(one: str, other: str) -> bool:
    return f"{one}:".startswith(f"{other}:") or other.startswith(f"{one}:")


def _labels(account: str) -> list[str]:
    """Its last name, and its last two, in words."""
    parts = account.split(":")[1:]
    return [" ".join(humps(" ".join(parts[-depth:]))).lower() for depth in (1, 2)]
