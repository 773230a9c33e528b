"""Which accounts a phrase means, when it shares no word with them.

Embeddings find the nearest accounts, but put "wine" as near to Alcohol as "booze", and "travel"
as near to Flights as "airfare". So spending on each must also entail spending on the other.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from midsight.engine import embedder
from midsight.ledger.terms import humps

_CANDIDATES = 5
_NEAR, _CLOSE, _SAME, _CLEARLY = 0.35, 0.6, 0.75, 0.1
"""Cosines, and a difference between two."""
_POSSIBLE, _LIKELY, _ENTAILED = 0.2, 0.6, 0.85

_embedded = lru_cache(maxsize=8)(embedder.embed)


def meant(phrase: str, accounts: Collection[str], among: Collection[str] = ()) -> dict[str, bool]:
    """The accounts that `phrase` may mean, each with whether it surely means just that.

    With `among`, only those that are close to it and surely a part of it, of the accounts there.
    """
    labels = tuple(label for account in sorted(accounts) for label in _labels(account))
    cosines = (_embedded(labels) @ _embedded((phrase,))[0]).reshape(-1, 2)  # [accounts, labels]
    cosine = dict(zip(sorted(accounts), cosines.max(1), strict=True))
    near = [a for a in among or accounts if cosine[a] >= (_CLOSE if among else _NEAR)]
    near.sort(key=cosine.__getitem__, reverse=True)
    parents = (account.rpartition(":")[0] for account in near[:_CANDIDATES])
    tried = list(dict.fromkeys([*near[:_CANDIDATES], *(p for p in parents if p in near)]))
    covered, possible = {}, []
    for account, (leaf, full) in zip(tried, _entails(tried, phrase), strict=True):
        synonym = cosine[account] >= _SAME and leaf >= _POSSIBLE
        # "Auto fuel" entails "car" through its parent alone, and Food under Dog is no "groceries".
        if synonym or min(leaf, full) >= _ENTAILED:
            back = _entails([account], phrase, reverse=True).max()
            below = [a for a in accounts if a.rpartition(":")[0] == account][:_CANDIDATES]
            # A doctor is not all of Medical, if that holds Dentist and Optician.
            whole = not below or np.median(_entails(below, phrase)[:, 1]) >= _LIKELY
            covered[account] = whole and back >= (_POSSIBLE if synonym else _LIKELY)
        elif not among and (leaf >= _LIKELY or cosine[account] + min(leaf, full) >= _SAME):
            possible.append(account)
    # Energy is not all of "utilities", if Water may be some. Only a synonym has no such rivals.
    best = max((cosine[a] for a in covered if covered[a]), default=-1.0)
    least = best + _CLEARLY if best >= _CLOSE else best - 1.5 * _CLEARLY
    below = [f"{account}:" for account in covered]
    rivals = {a: False for a in possible if cosine[a] >= least and not a.startswith(tuple(below))}
    return rivals | {
        a: bool(sure) for a, sure in covered.items() if not _outdone(a, covered, cosine)
    }


def _entails(accounts: Sequence[str], phrase: str, reverse: bool = False) -> np.ndarray:
    """[accounts, labels]: whether spending on the account is spending on the phrase."""
    say = "I spent money on {}.".format
    pairs = [(say(label), say(phrase.lower())) for a in accounts for label in _labels(a)]
    ordered = [pair[::-1] for pair in pairs] if reverse else pairs
    return (embedder.entailment(ordered) if pairs else np.zeros(0)).reshape(-1, 2)


def _outdone(account: str, covered: dict[str, bool], cosine: dict[str, float]) -> bool:
    """Whether a parent, a child or another synonym fits better: as all of it, or as nearer."""
    margins = {other: 1.5 * _CLEARLY for other in covered if covered[account]}
    kin = (a for a in covered if a.startswith(f"{account}:") or account.startswith(f"{a}:"))
    margins |= dict.fromkeys(kin, 0.0)
    merit = {other: whole + cosine[other] for other, whole in covered.items()}
    return any(merit[other] > merit[account] + margin for other, margin in margins.items())


def _labels(account: str) -> Sequence[str]:
    """Its last name, and its last two, in words."""
    parts = account.split(":")[1:]
    return [" ".join(humps(" ".join(parts[-depth:]))).lower() for depth in (1, 2)]
