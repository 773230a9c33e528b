"""A question to a query. Every word is understood, found in the ledger, or refused."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

from midsight.ledger import wording
from midsight.ledger.index import LONGEST_NAME, Index
from midsight.ledger.instalments import Instalments, financed, find_instalments
from midsight.ledger.periods import COUNTS, MONTHS, Declined, Period, take_period
from midsight.ledger.sums import Sum, take_sum
from midsight.ledger.terms import WORD, folded, term, terms
from midsight.text.quantities import currencies as currencies_named

BEANQUERY = "For that, use beanquery (bean-query LEDGER)."

_ACCOUNT = re.compile(r"[^\W\d_][\w-]*(?::[\w-]+)+")
_PREPOSITIONS = {
    "from": "from",
    "to": "to",
    "into": "to",
    "at": "at",
    "with": "with",
    "on": "on",
    "using": "with",
}
_DETERMINERS = {"my", "our", "the", "a", "an"}
_HOW_MANY = re.compile(rf"\s*(\d{{1,3}}|{'|'.join(COUNTS)})\b", re.IGNORECASE)
_LIST = re.compile(r"\b(?:and|or)\b|&", re.IGNORECASE)
_INSTALMENTS = (
    re.compile(r"\b(\w+)(?: loan)?[ -]payments?\b", re.IGNORECASE),
    re.compile(r"\bpayments? (?:on|for|towards?) (?:my|our|the) (\w+)(?: loan)?\b", re.IGNORECASE),
)
_COMMON = wording.FILLERS | wording.SOFT | wording.UNSUPPORTED | wording.PERIODIC
_DATE_WORDS = {*MONTHS.split(), *(month[:3] for month in MONTHS.split())}


@dataclass(frozen=True)
class Word:
    """`after` is the preposition before it. A `soft` word may be let go if nothing has it."""

    text: str
    term: str
    start: int = 0
    after: str = ""
    soft: bool = False
    mine: bool = False
    """Whether it follows "my" or "our"."""


@dataclass
class Query:
    """`subject` is transaction, balance or price. Without a `pick`, every match is summed."""

    subject: str = "transaction"
    pick: str = ""
    count: int = 1
    flow: str = ""
    period: Period | None = None
    sum: Sum | None = None
    currencies: frozenset[str] = frozenset()
    payee: tuple[str, ...] = ()
    """The terms of a payee's whole name."""
    words: list[Word] = field(default_factory=list)
    periodic: bool = False
    pays: bool = False
    """Whether it speaks of paying, so that a card may be the payee and not the means."""
    refunds: bool = True
    """Whether a refund can be the entry picked."""
    instalments: Instalments | None = None


def parse(question: str, index: Index, today: date) -> Query:
    return _Parser(question, index).parse(today)


class _Parser:
    """Each step blanks out of `text` what it has understood, so that places never move."""

    def __init__(self, question: str, index: Index) -> None:
        plain = unicodedata.normalize("NFKC", question).replace("’", "'")
        self.text = self.whole = " ".join(plain.split()).rstrip("?!. ")
        self.index, self.query, self.present = index, Query(), False
        capitals = [word[0].isupper() for word in WORD.findall(self.text) if word.isalpha()]
        self.cased = not all(capitals) or len(capitals) < 3

    def parse(self, today: date) -> Query:
        query, index = self.query, self.index
        if re.search(r"(?i)\breconcil|\bstatement line", self.text):
            raise Declined("To reconcile, pass --statement FILE.csv --account NAME.")
        query.pays = bool(wording.PAYING.search(self.text))
        query.refunds = not wording.REPAYING.search(self.text)
        self._accounts()
        self._names()
        query.sum, self.text = take_sum(self.text, index.commodities)
        newest = min(today, index.entries[-1].date)
        query.period, self.text = take_period(self.text, today, newest)
        if self._take(wording.BALANCE):
            query.subject = "balance"
        elif self._take(wording.PRICE) and self._names_priced():
            query.subject = "price"
        self._pick()
        self._flow()
        self._take(wording.FILLER_PHRASES)
        self._words()
        query.words.sort(key=lambda word: word.start)
        self._refuse_lists()
        self._share_prepositions()
        if not (query.refunds or query.words or query.flow):
            query.flow = "pay"
        if self.present and query.words:
            query.pick = "latest"  # "How much is my rent?"
        if query.subject == "transaction" and query.flow in ("", "pay", "spend"):
            self._instalments()
        self._stop_at(today)
        return query

    def _instalments(self) -> None:
        """Takes "car payment" out of the words, but not "payment for my car insurance"."""
        query = self.query
        for match in filter(None, (pattern.search(self.whole) for pattern in _INSTALMENTS)):
            others = [w for w in query.words if not match.start() <= w.start < match.end()]
            longer = match.start(1) > match.start() and any(
                word.start == match.end() + 1 for word in others
            )
            if financed(self.index, match[1]) and not (longer or term(match[1]) in query.payee):
                query.instalments = find_instalments(self.index, match[1])
                query.words, query.flow = others, ""
                return

    def _stop_at(self, today: date) -> None:
        """An entry that is only scheduled is not the latest, and is not yet in a balance."""
        query, entries = self.query, self.index.entries
        period = query.period or Period()
        current = not query.period and (query.pick == "latest" or query.subject != "transaction")
        ahead = max(period.first, entries[0].date) <= today < min(period.last, entries[-1].date)
        if ahead and (current or wording.SO_FAR.search(self.whole)):
            query.period = Period(period.first, today)

    def _blank(self, start: int, stop: int) -> None:
        self.text = self.text[:start] + " " * (stop - start) + self.text[stop:]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = [
            match
            for match in pattern.finditer(self.text)
            if not self._is_category(match)
            and not (self._is_name(match) and self.index.has("text", term(match[0])))
        ]
        for match in found:
            self._blank(*match.span())
        return found[0] if found else None

    def _after(self, start: int) -> str:
        before = [folded(word) for word in WORD.findall(self.whole[:start])]
        last = [word for word in before if word not in _DETERMINERS][-2:]
        return "from" if last == ["out", "of"] else _PREPOSITIONS.get("".join(last[-1:]), "")

    def _is_name(self, match: re.Match[str]) -> bool:
        """Whether a common word is written as a name: "with Bill", "at Total"."""
        capital = self.cased and match.start() > 0 and match[0].istitle() and len(match[0]) > 2
        return capital and self.whole[match.start() - 2] not in ".?!:,"

    def _is_category(self, match: re.Match[str]) -> bool:
        """Whether a common word names an account: "on records", "bank charges"."""
        key, before = term(match[0]), terms(self.whole[: match.start()])[-1:]
        if not before or not self.index.has("expenses", key) or key == term("expenses"):
            return False
        together = {key, *before}
        return before[0] in ("on", "for") or any(
            together <= w for w in self.index.accounts.values()
        )

    def _flow(self) -> None:
        found = {flow: m for flow, pattern in wording.FLOWS if (m := self._take(pattern))}
        outward = found.keys() & {"spend", "buy", "pay"}
        if outward and "receive" in found and found["receive"][0].lower().startswith("deposit"):
            self._add(found.pop("receive"), term("deposit"))
        inward = found.keys() & {"receive", "earn", "wage", "sell", "refund"}
        if outward and inward and (inward != {"refund"} or _LIST.search(self.text)):
            raise Declined("The question asks for money in and money out. Ask about each.")
        self.query.flow = next(iter(found), "")

    def _add(self, match: re.Match[str], key: str, soft: bool = False) -> None:
        start = match.start()
        mine = self.whole[:start].lower().endswith((" my ", " our "))
        self.query.words.append(Word(match[0], key, start, self._after(start), soft, mine))

    def _accounts(self) -> None:
        for match in _ACCOUNT.finditer(self.text):
            if self.index.knows(match[0].casefold()):
                self._add(match, match[0].casefold())
                self._blank(*match.span())

    def _names(self) -> None:
        """Whole payees and narrations, longest first: their words are no dates or commands."""
        tokens = list(WORD.finditer(self.text))
        for length in range(min(LONGEST_NAME, len(tokens)), 0, -1):
            for run in (tokens[at : at + length] for at in range(len(tokens) - length + 1)):
                start, stop = run[0].start(), run[-1].end()
                key = tuple(term(token[0]) for token in run)
                if self.text[start:stop] != self.whole[start:stop] or not self._can_name(run):
                    continue
                if key in self.index.payees and not self.query.payee:
                    self.query.payee = key
                    for token in run:
                        self._add(token, term(token[0]))
                    self._blank(start, stop)
                elif length > 1 and key in self.index.narrations:
                    self._narration(run)

    def _narration(self, run: list[re.Match[str]]) -> None:
        for token in run:
            word = folded(token[0])
            if word in _DATE_WORDS:
                return
        for token in run:
            word = folded(token[0])
            if word.isdecimal() or word in wording.UNSUPPORTED or word in ("after", "before"):
                self._add(token, term(word))
                self._blank(*token.span())
            elif word in ("and", "or"):
                self._blank(*token.span())

    def _can_name(self, run: list[re.Match[str]]) -> bool:
        def common(token: re.Match[str]) -> bool:
            word = folded(token[0])
            keyword = any(p.fullmatch(word) for _, p in (*wording.PICKS, *wording.FLOWS))
            return keyword or word in _COMMON or word in _DATE_WORDS or word.isdecimal()

        if not all(map(common, run)):
            return True
        if len(run) == 1 and folded(run[0][0]) in _DATE_WORDS:
            return self._after(run[0].start()) in ("at", "with")
        return self._is_name(run[0]) or self._after(run[0].start()) == "at"

    def _names_priced(self) -> bool:
        paid = any(pattern.search(self.text) for _, pattern in wording.FLOWS)
        named = (word.upper() for word in re.findall(r"[\w.-]+", self.whole))
        return not paid and any(self.index.has("price", word) for word in named)

    def _pick(self) -> None:
        query = self.query
        picks = [(pick, m) for pick, pattern in wording.PICKS if (m := self._take(pattern))]
        if len(picks) > 1:
            raise Declined(f"The question asks for both the {picks[0][0]} and the {picks[1][0]}.")
        if picks:
            query.pick, match = picks[0]
            before = re.search(rf"(?<![\w.,-]){_HOW_MANY.pattern} $", self.text[: match.start()])
            if count := _HOW_MANY.match(self.text, match.end()) or before:
                query.count = max(1, COUNTS.get(count[1].lower()) or int(count[1]))
                self._blank(*count.span())
        elif query.period and query.period.closing:
            query.pick = "latest"
        elif not query.period and not query.sum and wording.PRESENT.match(self.whole):
            self.present = not wording.TOTAL.search(self.text)

    def _words(self) -> None:
        query, index = self.query, self.index
        tokens = list(WORD.finditer(self.text))
        while tokens:
            token = tokens.pop(0)
            word, key = folded(token[0]), term(token[0])
            if tokens and not (index.knows(key) and index.knows(term(tokens[0][0]))):
                joined = term(token[0] + tokens[0][0])
                if tokens[0].start() == token.end() + 1 and index.knows(joined):
                    self._add(token, joined)  # "River Bank" for RiverBank
                    tokens.pop(0)
                    continue
            named = self._is_name(token)
            if token[0].upper() in index.currencies & index.commodities or (
                currencies_named(word) and not index.knows(key)
            ):
                self._currency(token)
            elif word in wording.UNSUPPORTED and not (named and index.knows(key)):
                raise Declined(f"{token[0]!r} asks for more than a look-up or a sum. {BEANQUERY}")
            elif word in wording.PERIODIC:
                query.periodic = True
                self._add(token, key, soft=True)
            elif word in wording.SOFT:
                self._soft_word(token)
            elif word == "day" and self.whole[token.end() :].startswith(" of"):
                raise Declined("Give the day as a date, such as 2024-03-31.")
            elif word in wording.FILLERS and not named and not self._is_category(token):
                continue
            elif word.isdecimal() and not index.knows(key) and not query.sum:
                query.sum = Sum(Decimal(word), Decimal(word))
            else:
                alone = not tokens or folded(tokens[0][0]) in wording.FILLERS  # not "car loan"
                spent_on = query.subject == "transaction" and self._after(token.start()) == "on"
                self._add(token, self._known(word, spent_on and alone))

    def _soft_word(self, token: re.Match[str]) -> None:
        word, after = folded(token[0]), self._after(token.start())
        person = self._is_name(token) and not self._follows_word(token)
        person |= after == "with" and word == "bill"
        hard = person or self._is_category(token)
        if not hard and word in (*wording.BILLS, "payment", "payments"):
            self.query.refunds = False
            if word in wording.BILLS:
                self.query.flow = self.query.flow or "pay"
            if not self.index.has("category", term(word)):
                return
        self._add(token, self._known(word), soft=not hard)

    def _currency(self, token: re.Match[str]) -> None:
        named = currencies_named(folded(token[0])) or {token[0].upper()}
        if self.query.subject == "price" and self.index.has("price", token[0].upper()):
            self._add(token, term(token[0]))
        else:
            self.query.currencies = frozenset(named)

    def _follows_word(self, token: re.Match[str]) -> bool:
        return any(w.start + len(w.text) + 1 == token.start() for w in self.query.words)

    def _known(self, word: str, category: bool = False) -> str:
        """For a `category`, as in "on gas", the account Fuel outranks a narration with the word."""
        choices = [term(choice) for choice in (word, *wording.SYNONYMS.get(word, ()))]
        accounts = [key for key in choices if category and self.index.has("expenses", key)]
        return next(filter(self.index.knows, accounts + choices), term(word))

    def _refuse_lists(self) -> None:
        """A list such as "rent and groceries" could mean either or both."""
        hard = [word.start for word in self.query.words if not word.soft]
        for match in _LIST.finditer(self.text):
            if hard and hard[0] < match.start() < hard[-1]:
                raise Declined(f"The question names several things. Ask about each. {BEANQUERY}")

    def _share_prepositions(self) -> None:
        words = self.query.words
        for place in range(1, len(words)):
            last, word = words[place - 1 : place + 1]
            if not word.after and not terms(self.whole[last.start + len(last.text) : word.start]):
                words[place] = replace(word, after=last.after)
