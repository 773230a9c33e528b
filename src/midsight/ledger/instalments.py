"""A "car payment" is the instalment of a loan or a lease, and not all that the car costs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from midsight.ledger import wording
from midsight.ledger.index import Index
from midsight.ledger.journal import Entry, Posting
from midsight.ledger.periods import Declined
from midsight.ledger.terms import folded, term, terms

_LOANS = frozenset(map(term, wording.LOANS))
_MARKS = _LOANS | frozenset(map(term, wording.PAYMENTS))
_AUTOPAY = (term("auto"), term("payment"))
"""What banks write on any automatic debit."""


@dataclass(frozen=True)
class Instalments:
    """`text` is what the question calls them, and `mask` holds their entries."""

    text: str
    mask: np.ndarray


def financed(index: Index, word: str) -> bool:
    """Whether `word` is a thing that people buy on credit, or has both a loan and expenses here."""
    key = term(word)
    loan = any(key in words and words & _LOANS for words in index.accounts.values())
    owed = loan and index.has("funds", key) and index.has("expenses", key)
    return owed or folded(word) in wording.FINANCED


def find_instalments(index: Index, thing: str) -> Instalments:
    names = frozenset(map(term, wording.FINANCED.get(folded(thing), [thing])))

    def mentions(keys: frozenset[str]) -> np.ndarray:
        return index.mask(*((field, key) for field in ("text", "expenses", "to") for key in keys))

    mask = mentions(names) & mentions(_MARKS) | index.mask(*(("to", name) for name in names))
    mask &= index.mask(*(("shape", shape) for shape in ("expense", "refund", "transfer")))
    for number in mask.nonzero()[0]:
        mask[number] = _is_instalment(index, index.entries[number], names)
    if not mask.any():
        raise Declined(
            f"No loan, account or narration shows which entries are the {thing} payment. Name its "
            f"payee or account, or ask what you spent on the {thing} in all."
        )
    return Instalments(f"{thing} payment", mask)


def _is_instalment(index: Index, entry: Entry, names: frozenset[str]) -> bool:
    own = [posting for posting in entry.postings if names & index.accounts[posting.account]]
    if debts := [posting for posting in own if _is_debt(index, posting)]:
        return sum(posting.number for posting in debts) > 0  # and not the borrowing itself
    spent = [index.accounts[posting.account] for posting in own if posting.root == "expenses"]
    said = terms(entry.narration)
    if term("down") in set(said).union(*spent):
        return False
    pairs = set(pairwise(said)) - (set() if own else {_AUTOPAY})
    named = any(one in names and other in _MARKS for one, other in pairs)
    return named or any(words & _MARKS or _LOANS.intersection(said) for words in spent)


def _is_debt(index: Index, posting: Posting) -> bool:
    words = index.accounts[posting.account]
    return posting.root == "liabilities" and (term("card") not in words or bool(words & _LOANS))
