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
_NEAR, _SAME, _CLEARLY = 0.35, 0.75, 0.1
"""Cosines, and a difference between two."""
_POSSIBLE, _LIKELY, _ENTAILED = 0.1, 0.25, 0.9


def meant(phrase: str, accounts: Collection[str]) -> tuple[dict[str, bool], list[str]]:
    """The accounts that `phrase` covers, each with whether it is all of it; and those it may."""
    ordered = sorted(accounts)
    if not ordered:
        return {}, []
    vectors = _embedded(tuple(label for account in ordered for label in _labels(account)))
    cosines = (vectors @ embedder.embed([phrase])[0]).reshape(-1, 2)  # [accounts, labels]
    cosine = dict(zip(ordered, cosines.max(1), strict=True))
    near = sorted((a for a in ordered if cosine[a] >= _NEAR), key=cosine.__getitem__, reverse=True)
    parents = (account.rpartition(":")[0] for account in near[:_CANDIDATES])
    tried = list(dict.fromkeys([*near[:_CANDIDATES], *(p for p in parents if p in near)]))
    if not tried:
        return {}, []
    say = "I spent money on {}.".format
    pairs = [(say(label), say(phrase.lower())) for a in tried for label in _labels(a)]
    chances = embedder.entailment(pairs + [pair[::-1] for pair in pairs]).reshape(2, -1, 2)
    covered, possible = {}, []
    for account, (leaf, full), (to_leaf, to_full) in zip(tried, *chances, strict=True):
        synonym = cosine[account] >= _SAME and leaf >= _LIKELY
        # "Auto fuel" entails "car" through its parent alone, and Food under Dog is no "groceries".
        if synonym or (leaf >= _ENTAILED and full >= _ENTAILED - 0.05):
            covered[account] = to_full >= _POSSIBLE or to_leaf >= _ENTAILED
        elif cosine[account] + min(leaf, full) >= _SAME:
            possible.append(account)
    return {a: whole for a, whole in covered.items() if not _outdone(a, covered, cosine)}, possible


def _outdone(account: str, covered: dict[str, bool], cosine: dict[str, float]) -> bool:
    """Whether its parent or child fits better: as all of the phrase, or as clearly nearer."""
    kin = (a for a in covered if a.startswith(f"{account}:") or account.startswith(f"{a}:"))
    merit = {a: whole + cosine[a] for a, whole in covered.items()}
    return any(merit[other] >= merit[account] + _CLEARLY for other in kin)


def _labels(account: str) -> Sequence[str]:
    """Its last name, and its last two, in words."""
    parts = account.split(":")[1:]
    return [" ".join(humps(" ".join(parts[-depth:]))).lower() for depth in (1, 2)]


@lru_cache(maxsize=8)
def _embedded(texts: tuple[str, ...]) -> np.ndarray:
    return embedder.embed(texts)
