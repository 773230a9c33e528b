"""Which accounts a phrase means, when it shares no word with them.

Embeddings find the nearest accounts, but put "wine" as near to Alcohol as "booze". So an account
counts only if spending on it entails spending on the phrase.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from midsight.ledger.terms import humps

_CANDIDATES = 6
_NEAR, _SAME = 0.35, 0.75
"""Cosines."""
_POSSIBLE, _ENTAILED = 0.1, 0.85


def meant(phrase: str, accounts: Collection[str]) -> tuple[list[str], list[str]]:
    """The accounts that `phrase` covers, and those that it may. The nearest come first."""
    from midsight.engine.embedder import embed, entailment

    labels = [(account, _label(account, depth)) for account in sorted(accounts) for depth in (1, 2)]
    labels = list(dict.fromkeys(labels))
    if not labels:
        return [], []
    cosines = _embedded(tuple(text for _, text in labels)) @ embed([phrase])[0]
    near = {labels[at]: cosines[at] for at in np.argsort(-cosines) if cosines[at] >= _NEAR}
    if not (tried := list(near)[:_CANDIDATES]):
        return [], []
    above = [(parent, _label(parent, 1)) for parent in (a.rpartition(":")[0] for a, _ in tried)]
    tried = list(dict.fromkeys(tried + [label for label in above if label in near]))
    say = "I spent money on {}.".format
    chances = entailment([(say(text), say(phrase.lower())) for _, text in tried])
    scored = [(label, near[label], p) for label, p in zip(tried, chances, strict=True)]
    same = [label for label, cosine, p in scored if cosine >= _SAME and p >= _POSSIBLE]
    sure = same or [label for label, _, p in scored if p >= _ENTAILED]
    # "Auto fuel" entails "car" only through its parent's name.
    whole = {account for account, _ in sure}
    own = [
        a for a, text in sure if same or text == _label(a, 1) or a.rpartition(":")[0] not in whole
    ]
    return _branches(own), _branches([a for (a, _), cosine, p in scored if cosine + p >= _SAME])


def _label(account: str, depth: int) -> str:
    """The last names below the root, in words."""
    return " ".join(humps(" ".join(account.split(":")[1:][-depth:]))).lower()


@lru_cache(maxsize=8)
def _embedded(texts: tuple[str, ...]) -> np.ndarray:
    from midsight.engine.embedder import embed

    return embed(texts)


def _branches(accounts: Sequence[str]) -> list[str]:
    """Of an account and its parent, only the one that comes first."""
    kept: list[str] = []
    for one in accounts:
        if not any(f"{one}:".startswith(f"{k}:") or k.startswith(f"{one}:") for k in kept):
            kept.append(one)
    return kept
