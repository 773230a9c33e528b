"""Which postings a question is about, given its verb and the kinds of account that it names."""

from collections.abc import Sequence

from midsight.ledger.bql import under
from midsight.ledger.catalog import FUNDS
from midsight.ledger.names import Name, Names
from midsight.ledger.periods import Declined
from midsight.ledger.question import Question
from midsight.ledger.shapes import GROUPS, ORDERS, Postings

MOVES = {"transfer", "contribute", "deposit", "withdraw"}
_TRADES = ("", "spend", "pay", "contribute", "sell")
_NEGATED = "neg(units(position))"


class Flows:
    """`flow` is a cue such as "spend", or empty. `names` are one meaning of each phrase."""

    def __init__(self, question: Question, flow: str, names: list[Name], ledger: Names) -> None:
        self.question, self.cues, self.flow = question, question.cues, flow
        self.names, self.ledger = names, ledger
        self.kinds = {name.kind for name in names}
        self.funds = self._named("assets") + self._named("liabilities")
        self.wages = _beside(self._named("income"))
        self.picks = bool(self.cues & ORDERS.keys())

    def _named(self, root: str) -> list[Name]:
        return [name for name in self.names if name.kind == root]

    def _in(self, root: str) -> list[str]:
        """Conditions for the named accounts of this type, or else for all of them."""
        return [name.condition for name in self._named(root)] or [self._any(root)]

    def _any(self, root: str) -> str:
        return f"account ~ {under([self.ledger.tops[root]])}"

    def _has(self, root: str) -> str:
        return f"has_account({under([self.ledger.tops[root]])})"

    def postings(self) -> list[Postings]:
        """One for each way to take the question."""
        flow, cues, expense = self.flow, self.cues, "expenses" in self.kinds
        debts = [n for n in self._named("liabilities") if n.lead not in ("with", "using", "by")]
        if not flow and "get" in cues and all(name.lead == "from" for name in self.names):
            flow = "earn"
        if "commodity" in self.kinds and flow in _TRADES:
            return [self._trades()]
        if flow == "sell":
            raise Declined("Name the commodity that was sold.")
        if flow == "paycheck" and not expense:
            return self._paychecks()
        if flow == "earn" or (not flow and self.wages and not expense):
            return [self._earned(*_beside(self.funds))]
        if flow in MOVES or (not flow and self.funds and not expense):
            return self._movements()
        if flow == "pay" and debts and not expense:
            return self._repayments(debts[0])
        if not flow and not self.names and (self.question.size or "entry" in cues):
            return [Postings("amount", ("number > 0",), "weight")]
        if not flow and not expense and (self.names or not cues & GROUPS.keys()):
            return [self._spending(), self._earned()]
        return [self._spending()]

    def _earned(self, *where: str) -> Postings:
        return Postings("earned", (*self._in("income"), *where), _NEGATED)

    def _trades(self) -> Postings:
        sold = self.flow == "sell"
        where = (*self._in("assets"), "number < 0" if sold else "number > 0")
        if self.cues >= {"units", "many"}:
            return Postings("sold" if sold else "bought", where)
        unsure = self.flow in ("", "sell") and "when" not in self.cues
        doubt = "Units bought and sold are counted at cost." if unsure else ""
        return Postings("cost", where, "cost(position)", doubt)

    def _paychecks(self) -> list[Postings]:
        gross = self._earned(*_beside(self.funds))
        if "gross" in self.cues:
            return [gross]
        where = [*self._in("assets"), *self.wages, "number > 0"]
        if self.ledger.spending and not self.funds:  # not a pension, or a count of leave
            where.append(f"account ~ {under(self.ledger.spending)}")
        net = Postings("received", tuple(where))
        return [net, gross] if "wagepay" in self.cues and "when" not in self.cues else [net]

    def _repayments(self, debt: Name) -> list[Postings]:
        lowered = (*self._in("liabilities"), "number > 0", self._has("assets"))
        principal = Postings("repaid", lowered)
        if "principal" in self.cues:
            return [principal]
        # What left the assets, with the interest; or, from a paycheck, what reached the debt.
        wage = self._has("income")
        left = (
            f"({self._any('assets')} AND number < 0 AND NOT {wage} OR {debt.condition} AND {wage})"
        )
        payments = f"id IN (SELECT id WHERE {' AND '.join(lowered)})"
        paid = Postings("paid", (left, *_beside(self.funds), payments), "units(abs(position))")
        return [paid, principal] if "payoff" in self.cues else [paid]

    def _spending(self) -> Postings:
        where = [*self._in("expenses"), *_beside(self.funds), *self.wages]
        purchase = self.picks and not self.names and not self.cues & GROUPS.keys()
        if purchase or (self.funds and not self.wages):
            # A paycheck's deductions are not paid from an account, and are no purchase.
            where.append(f"NOT {self._has('income')}")
        if self.flow == "refund":
            return Postings("refunded", (*where, "number < 0"), _NEGATED)
        tops = tuple(f"{account}:" for name in self._named("expenses") for account in name.accounts)
        doubt = self._spending_doubt(tops)
        if self.flow != "spend" and not tops and self.kinds & {"payee", "payer", "words"}:
            # What a payee is paid may also lower a debt, or buy shares.
            debt = f"{self._any('liabilities')} AND {self._has('assets')}"
            where[0] = f"({where[0]} OR number > 0 AND ({debt} OR cost_number > 0))"
            return Postings("paid", tuple(where), "cost(position)", doubt)
        refunds = any(f"{account}:".startswith(tops or "") for account in self.ledger.refunded)
        parts = (("before refunds", "number > 0"), ("refunded", "number < 0")) if refunds else ()
        return Postings("spent", tuple(where), doubt=doubt, parts=parts)

    def _spending_doubt(self, tops: tuple[str, ...]) -> str:
        banks = (name for name in self.funds if not self.ledger.is_card([name]))
        if "gross" in self.cues:
            return "Only income is given before tax."
        if not tops and self.kinds & {"payer", "income"}:
            return "These are deductions from income."
        if not tops and any(name.lead not in ("with", "using", "in") for name in banks):
            return "This counts expenses, and not all the money that moved."
        if "payment" in self.cues and sum(a.startswith(tops) for a in self.ledger.units) > 1:
            return "The payment may be an instalment, and these are several kinds of expense."
        return "" if "units" in self.cues else self.ledger.not_money([top[:-1] for top in tops])

    def _movements(self) -> list[Postings]:
        """Money that crosses an account's edge. Moves within it and opening balances do not."""
        flow, funds = self.flow, self.funds
        if "expenses" in self.kinds or not funds:
            raise Declined("Name the account that the money went into or came out of.")
        out = flow == "withdraw" or all(name.lead == "from" for name in funds)
        own, *others = sorted(funds, key=lambda name: (name.lead in ("from", "of")) != out)
        where = [own.condition, *_beside(others), *self.wages]
        doubt = ""
        if not flow:
            if not self.picks and "count" not in self.cues:
                doubt = "That may be the balance, or the money that moved."
            return [Postings("change", tuple(where), doubt=doubt)]
        if flow == "contribute" and self.ledger.is_card(funds):
            doubt = "That may be what was charged to the card, or what was paid off."
        elif flow != "contribute" and not any(name.lead for name in funds):
            doubt = "Say to or from which account."
        where += ["number < 0" if out else "number > 0", f"NOT {self._has('equity')}"]
        if flow == "transfer":
            where.append(f"NOT {self._has('income')}")
        noun, amount = ("withdrawn", "neg(cost(position))") if out else ("added", "cost(position)")
        sides: list[tuple[str, ...]] = [FUNDS]
        if flow in ("deposit", "withdraw"):  # also interest, or purchases
            sides.append((*FUNDS, "income", "expenses"))
        return [Postings(noun, (*where, self._across(own, s)), amount, doubt) for s in sides]

    def _across(self, own: Name, roots: Sequence[str]) -> str:
        """That the entry has an account of these types outside `own`."""
        others = under(self.ledger.tops[root] for root in roots)
        return f"has_account('^(?!{under(own.accounts)[2:-1]}){others[2:-1]}')"


def _beside(names: Sequence[Name]) -> list[str]:
    return [f"has_account({under(name.accounts)})" for name in names]
