"""What an entry does with money, and exact sums of it. Currencies and verbs are never mixed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from midsight.ledger.journal import Entry, Posting, money

FUNDS = ("assets", "liabilities")
CATEGORIES = ("expenses", "income")

_VERBS = "paid refunded received earned lost moved added withdrew bought sold"
"""In the order in which they are told."""


class Part(NamedTuple):
    """One posting, read as a verb and an unsigned number."""

    verb: str
    number: Decimal
    currency: str
    account: str


def shape(entry: Entry, currencies: Collection[str]) -> str:
    """One of buy, sell, income, expense, refund and transfer."""
    if held := [posting for posting in entry.postings if posting.at_cost]:
        return "buy" if sum(posting.number for posting in held) >= 0 else "sell"
    net: dict[str, Decimal] = defaultdict(Decimal)
    for posting in in_money(entry.postings, currencies):
        net["funds" if posting.root in FUNDS else posting.root] += posting.number
    # Cash back on a purchase is an income posting too, but there the funds fall.
    if net["income"] and (net["funds"] >= 0 or not net["expenses"]):
        return "income"
    if net["expenses"]:
        return "expense" if net["expenses"] > 0 else "refund"
    return "transfer"


def in_money(postings: Sequence[Posting], currencies: Collection[str]) -> Sequence[Posting]:
    """The postings in real currencies, if there are any: a paycheck also counts holiday hours."""
    return [posting for posting in postings if posting.currency in currencies] or postings


def part(posting: Posting, positive: str = "received", negative: str = "paid") -> Part:
    if posting.at_cost:
        positive, negative = "bought", "sold"
    elif posting.root == "expenses":
        positive, negative = "paid", "refunded"
    elif posting.root == "income":
        positive, negative = "lost", "earned"
    verb = positive if posting.number > 0 else negative
    return Part(verb, abs(posting.number), posting.currency, posting.account)


def whole_parts(entry: Entry, form: str, flow: str, currencies: Collection[str]) -> list[Part]:
    """The amounts that stand for an entry of shape `form`, when no category was asked for."""
    postings = in_money(entry.postings, currencies)
    funds = [posting for posting in postings if posting.root in FUNDS and not posting.at_cost]
    falls = [posting for posting in funds if posting.number < 0]
    rises = [posting for posting in funds if posting.number > 0]
    if form in ("buy", "sell"):
        return [part(posting) for posting in (*funds, *(p for p in entry.postings if p.at_cost))]
    if form == "transfer" and len(funds) > 1 and any(p.root == "equity" for p in postings):
        return [part(posting, "added", "withdrew") for posting in funds]  # opening balances
    if form == "transfer":
        moved = [part(posting, "moved", "moved") for posting in falls or rises]
        if len(falls) == len(rises) == 1:
            return [moved[0]._replace(account=f"{falls[0].account} to {rises[0].account}")]
        return moved
    if form == "income":
        earned = [posting for posting in postings if posting.root == "income"]
        return [part(posting) for posting in (earned if flow == "earn" else funds + earned)]
    spent = [posting for posting in postings if posting.root == "expenses"]
    if form == "expense" and flow != "spend" and falls and len(spent + falls) < len(postings):
        # More was paid than spent, as for a mortgage, or less, as with cash back.
        return [part(posting) for posting in falls]
    return [part(posting) for posting in spent]


def totals(parts: Iterable[Part]) -> dict[tuple[str, str], dict[str, Decimal]]:
    """Sums by account, for each verb and currency."""
    sums: dict[tuple[str, str], dict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for verb, number, currency, account in parts:
        if number:
            sums[verb, currency][account] += number
    return {key: sums[key] for key in sorted(sums, key=lambda key: _VERBS.split().index(key[0]))}


def describe(parts: Iterable[Part]) -> str:
    """Such as "paid 70.00 USD (Expenses:Phone); refunded 5.00 USD (...); net 65.00 USD paid"."""
    sums = totals(parts)
    phrases = []
    for (verb, currency), accounts in sums.items():
        largest = sorted(accounts, key=lambda account: -accounts[account])
        shares = [f"{account} {accounts[account]:f}" for account in largest[:4]]
        if len(largest) > 4:
            shares.append(f"{len(largest) - 4} more")
        where = largest[0] if len(largest) == 1 else ", ".join(shares)
        total = sum(accounts.values(), Decimal())
        received = sums.get(("received", currency))
        gross = verb == "earned" and received is not None and total > sum(received.values())
        amount = money(total, currency) + " before deductions" * gross
        phrases.append(f"{verb} {amount} ({where})")
        if verb == "refunded" and ("paid", currency) in sums:
            net = sum(sums["paid", currency].values(), -total)
            phrases.append(f"net {money(abs(net), currency)} {'paid' if net >= 0 else 'refunded'}")
    return "; ".join(phrases) or "no amount"
