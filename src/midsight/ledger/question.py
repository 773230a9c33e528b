"""A question's grammar: what it asks for, and which of its words must name something.

The words here are the closed classes of such questions. What money went on is never listed: the
ledger's own names give that.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from midsight.ledger.periods import COUNTS, Declined, Period, take_period
from midsight.ledger.terms import WORD, folded
from midsight.text.quantities import currencies

_CUES = {
    "spend": "spend spends spent spending cost costs expense expenses buy bought purchased "
    "purchase purchases charge charged charges billed withheld deducted",
    "pay": "pay pays paid paying payment payments payoff give gave",
    "earn": "earn earned earnings income receive received",
    "paycheck": "paycheck paychecks paycheque payslip paystub",
    "refund": "refund refunds refunded",
    "transfer": "transfer transfers transferred move moved",
    "contribute": "contribute contributed contribution contributions put save saved invest "
    "invested",
    "deposit": "deposit deposits deposited",
    "withdraw": "withdraw withdrew withdrawn withdrawal withdrawals",
    "sell": "sell sold",
    "balance": "balance balances worth value left remaining own hold holdings networth",
    "owe": "owe owed owing debt debts outstanding",
    "price": "price",
    "latest": "last latest newest recent",
    "earliest": "first earliest oldest",
    "largest": "largest biggest highest max maximum priciest",
    "smallest": "smallest cheapest lowest min minimum",
    "total": "total sum altogether overall all ever far combined",
    "count": "times count",
    "many": "many",
    "units": "share shares units hours",
    "when": "when date",
    "entry": "entry entries transaction transactions",
    "monthly": "monthly",
    "present": "is are do does whats",
    "get": "get got make made",
}
CUES = {word: cue for cue, words in _CUES.items() for word in words.split()}
_IDIOMS = {
    r"most recent(ly)?|last time": "latest",
    r"most expensive|the most(?= (i|we)\b| expensive)": "largest",
    r"least expensive|the least(?= (i|we)\b)": "smallest",
    r"how often|number of(?! shares| units)": "times",
    r"net worth": "networth",
    r"^give me|look up": "show",
    r"owes? (me|us)": "balance",
    r"(paid|pay|give|gave) (me|us)|bring in|brought in": "earn",
    r"take[- ]home( pay)?|took home|net pay|pay check": "paycheck",
    r"(get|got|been|(was|were|am|are) (i|we)) paid": "paycheck",
    r"(was|were) (i|we) last paid": "last paycheck",
    r"trading at": "price",
    r"(pay|paid) (off|down)": "payoff",
    r"(get|got) back|returns? to": "refund",
    r"(came|come|went|go|take|took|taken) out": "withdraw",
    r"(came|come|went|go)(?= into)": "deposit",
    r"put(?= on\b)": "charged",
    r"(each|every|per|a) month": "monthly",
    r"(do|did) (i|we) (still |currently )?have(?! to)": "balance",
    r"(is|was|what'?s)( there)?(?= in\b)": "balance",
    r"for (the )?tax year|(?<=in )(the )?tax year": "for",
}
_KEPT = {"networth", "payment", "payoff", "bill"}
"""Words that are cues by themselves."""
_LEADS = "at on for in from to into with using of by during toward towards"
_FILLERS = (
    "a an the my our me us i ive we weve you it its this that there what which who how much did "
    "was were been be has have had can could would please tell show list find so now right "
    "currently current still any anything about time amount money gross big large go went"
)
_THINGS = (
    "bill bills purchase purchases order orders visit visits account accounts premium premiums "
    "membership trip trips vacation holiday stock shop shopping"
)
"""They say nothing beside a name, as in "phone bill", and must be a name when alone."""
_MODIFIERS = {"income", "transfer", "payment", "balance", "deposit", "refund", "purchase"}
_BEYOND = (
    "and or not no never except excluding without besides but other than versus vs compare "
    "average avg mean median per each every most least more less top second third previous next "
    "will should if why percent percentage day days week weeks month months year years didnt dont "
    "havent"
)
_NUMBER = r"(\d{1,3}(?:,\d{3}){1,4}(?:\.\d\d?)?|\d{1,12}(?:[.,]\d\d?)?)(?![\w/-]|[.,]\d)"
_SIGNS = {"over": ">", "above": ">", "more than": ">", "at least": ">=", "exactly": "="}
_SIGNS |= {"under": "<", "below": "<", "less than": "<", "at most": "<="}
_AMOUNT = re.compile(
    rf"(?:\b({'|'.join(_SIGNS)}) )?(?<![\w.,/-])([$€£¥₹])?{_NUMBER}(?= ([^\W\d]+)|)", re.IGNORECASE
)


@dataclass(frozen=True)
class Phrase:
    """Words that must name something. `lead` is the preposition before them.

    `parts` are its shorter phrases, if it is no name as a whole.
    """

    words: tuple[str, ...]
    lead: str = ""
    parts: tuple["Phrase", ...] = ()

    def __str__(self) -> str:
        return " ".join(self.words)

    @property
    def gist(self) -> str:
        """The "cell phone" of "cell phone bill"."""
        return " ".join(w for w in self.words if w.lower() not in _THINGS.split()) or str(self)


@dataclass(frozen=True)
class Question:
    """`size` is a comparison that an entry's amount must pass, such as "> 60"."""

    phrases: tuple[Phrase, ...]
    cues: frozenset[str]
    period: Period | None
    period_lead: str
    count: int
    size: str
    currency: str


def parse(
    text: str, knows: Callable[[Sequence[str]], bool], money: set[str], today: date, newest: date
) -> Question:
    """`knows` says whether words are one of the ledger's names. `money` are its currencies."""
    text = " ".join(text.replace("’", "'").split())
    for idiom, word in _IDIOMS.items():
        text = re.sub(rf"\b(?:{idiom})\b", word, text, flags=re.IGNORECASE)
    size, sign, text = _take_size(text, money)
    period, rest = take_period(text, today, newest)
    period_lead = re.search(r"\b(\w+) {3}", f" {rest}   ")
    words = re.findall(rf"\w+(?::[\w-]+)+|{WORD.pattern}|(?<= ) (?! )", rest.replace(" 's", "   "))
    units = [word for word in [sign, *words] if _currencies(word, money)]
    named = {code for unit in units for code in _currencies(unit, money) & money or {unit}}
    words, count = _take_count([word for word in words if word not in units])
    phrases, loose = _phrases(words, knows)
    if beyond := [word for word in loose if word in _BEYOND.split()]:
        raise Declined(f"{beyond[0]!r} asks for more than one sum or look-up.")
    if len(named) > 1:
        raise Declined(f"Name one currency: {' or '.join(sorted(named))}.")
    cues = {CUES[word] for word in loose if word in CUES} | (_KEPT & set(words))
    lead = period_lead[1].lower() if period_lead else ""
    return Question(tuple(phrases), frozenset(cues), period, lead, count, size, "".join(named))


def _currencies(word: str, money: set[str]) -> set[str]:
    return {word.upper()} & money or currencies(word)


def _take_size(text: str, money: set[str]) -> tuple[str, str, str]:
    """The comparison, its currency sign, and the text without them."""
    for match in _AMOUNT.finditer(text):
        compare, sign, digits, unit = (part or "" for part in match.groups())
        marked = sign or _currencies(unit, money) or re.search(r"[.,]", digits)
        if marked or (compare and not re.fullmatch(r"(19|20)\d\d", digits)):
            number = Decimal(re.sub(r",(?=\d{3})", "", digits).replace(",", "."))
            rest = f"{text[: match.start()]}amount{text[match.end() :]}"
            return f"{_SIGNS.get(compare.lower(), '=')} {number}", sign, rest
    return "", "", text


def _take_count(words: list[str]) -> tuple[list[str], int]:
    """The 3 of "last 3" or "three largest"."""
    for at, word in enumerate(words):
        count = int(word) if re.fullmatch("[0-9]{1,2}", word) else COUNTS.get(word.lower())
        beside = {CUES.get(other.lower()) for other in words[max(at - 1, 0) : at + 2]}
        if count and beside & {"latest", "earliest", "largest", "smallest"}:
            return words[:at] + words[at + 1 :], count
    return words, 1


def _phrases(
    words: list[str], knows: Callable[[Sequence[str]], bool]
) -> tuple[list[Phrase], list[str]]:
    """The phrases, and the words that are left to grammar."""
    keys, leads = [folded(word.replace("'", "")) for word in words], _LEADS.split()
    grammar = {"", *CUES, *f"{_LEADS} {_FILLERS} {_THINGS} {_BEYOND}".split()}
    content = [key not in grammar for key in keys]
    for at, key in enumerate(keys):
        before = keys[at - 1] if at else ""
        modifies = key in _MODIFIERS and any(content[at + 1 : at + 2])
        placed = before == "at" or keys[at + 1 : at + 2] == [
            "account"
        ]  # "at next", "current account"
        called = (placed and len(key) > 3 and knows([key])) or (
            before == "with" and words[at].istitle()
        )
        content[at] |= modifies or called
    if not any(content):
        content = [key in _THINGS.split() and not key.startswith("purchase") for key in keys]
    spans, free = [], [True] * len(words)
    for length in range(min(len(words), 8), 0, -1):  # the longest names first
        for start in range(len(words) - length + 1):
            span = slice(start, start + length)
            if (
                all(free[span])
                and any(content[span])
                and (length == 1 or (all(keys[span]) and knows(words[span])))
            ):
                spans.append(span)
                free[span] = [False] * length
    phrases: list[Phrase] = []
    end = -1
    for span in sorted(spans, key=lambda span: span.start):
        earlier = [key for key in keys[: span.start] if key not in _FILLERS.split()][-1:]
        phrase = Phrase(tuple(words[span]), "".join(set(earlier) & {*leads, "pay", "paid"}))
        if span.start == end:
            last = phrases.pop()
            parts = (*(last.parts or [last]), phrase)
            phrase = Phrase(last.words + phrase.words, last.lead, parts)
        phrases.append(phrase)
        end = span.stop
    return phrases, [key for key, loose in zip(keys, free, strict=True) if loose]
