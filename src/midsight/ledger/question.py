"""A question's grammar: what it asks for, and which of its words must name something.

The words here are the closed classes of such questions. What money went on is never listed: the
ledger's own names give that.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from babel.numbers import get_currency_name

from midsight.ledger.periods import COUNTS, Declined, Period, take_period
from midsight.ledger.terms import WORD, folded
from midsight.text.quantities import currencies


def _words(text: str) -> set[str]:
    return set(text.split())


_CUES = {
    "spend": "spend spends spent spending cost costs expense expenses buy bought purchased "
    "purchase purchases charge charged charges billed",
    "pay": "pay pays paid paying payment payments payoff repay repaid repayment give gave",
    "earn": "earn earned earnings income receive received",
    "paycheck": "paycheck paychecks paycheque payslip payslips paystub payday wagepay withheld "
    "deducted",
    "gross": "gross",
    "refund": "refund refunds refunded",
    "transfer": "transfer transfers transferred move moved",
    "contribute": "contribute contributed contribution contributions put save saved invest "
    "invested lend lent",
    "deposit": "deposit deposits deposited",
    "withdraw": "withdraw withdrew withdrawn withdrawal withdrawals",
    "sell": "sell sold",
    "balance": "balance balances worth value left remaining own hold holdings networth",
    "owe": "owe owed owing debt debts outstanding",
    "price": "price",
    "latest": "last latest newest recent",
    "earliest": "first earliest oldest",
    "largest": "largest biggest highest max maximum priciest topmost",
    "smallest": "smallest cheapest lowest min minimum",
    "total": "total sum altogether overall all ever far combined",
    "average": "average avg",
    "compare": "more less higher lower or vs versus than compare compared",
    "count": "times count",
    "many": "many",
    "units": "share shares units hours",
    "when": "when date",
    "which": "which",
    "who": "who where",
    "entry": "entry entries transaction transactions receipt receipts single",
    "monthly": "monthly",
    "breakdown": "breakdown",
    "month": "month months",
    "year": "year years",
    "account": "category categories",
    "payee": "payee payees merchant merchants vendor vendors",
    "present": "is are do does whats",
    "get": "get got make made",
    # These say nothing beside a name, as in "phone bill", and must be a name when alone.
    "thing": "bill bills order orders visit visits shop shops shopping ride rides run runs stock",
    "fee": "fee fees premium premiums membership subscription",
    "trip": "trip trips vacation holiday",
}
CUES = {word: cue for cue, words in _CUES.items() for word in words.split()}
_IDIOMS = {
    r"most recent(ly)?|last time": "latest",
    r"(?<=spen[dt] )(the )?most( money)? at": "largest payee at",
    r"(?<=spen[dt] )(the )?most": "largest breakdown",
    r"most expensive|the most(?= (i|we)\b)": "largest",
    r"top(?= \d+\b| three| five| ten)": "topmost",
    r"least expensive|the least(?= (i|we)\b)": "smallest",
    r"how often|number of(?! shares| units)": "times",
    r"how much (more|less)": "difference",
    r"net worth": "networth",
    r"^(i|do you|can you|could you)\b[\w' ]{0,16} (know|check|find out)": "show",
    r"^give me|look up|add up|c[ao]me to": "show",
    r"owes? (me|us)": "balance",
    r"(paid|pay|give|gave|sen[dt]) (me|us)|bring in|brought in": "earn",
    r"take[- ]home( pay)?|took home|net pay|pay check": "paycheck",
    r"(get|got|been|(was|were|am|are) (i|we)) paid": "wagepay",
    r"((?<=my )|(?<=our )|(?<=gross )|(?<=total )|(?<=my last )|^)pay": "wagepay",
    r"(was|were) (i|we) last paid": "last paycheck",
    r"trading at": "price",
    r"(pay|paid) (off|down)": "payoff",
    r"(get|got) back|returns? to": "refund",
    r"(came|come|went|go|take|took|taken) (out|off)": "withdraw",
    r"(came|come|went|go)(?= into)": "deposit",
    r"(put|blown?|blew|drop(ped)?|splurged?|wasted?)(?= (on|at)\b)|(shell|fork)(ed)? out": "spend",
    r"(per|each) (visit|trip|order|transaction)": "average entry",
    r"(broken down )?by(?= month)|(by|per|each)(?= year| categor| payee| merchant)": "breakdown",
    r"(each|every|per|a) month|usually|normally": "monthly",
    r"(?<=which )(shop|store|place)": "payee",
    r"(do|did) (i|we) (still |currently )?have(?! to)|have (i|we) (still )?got": "balance",
    r"(is|was|what'?s)( there| sitting)?(?= in\b)": "balance",
    r"except( for)?|without|not (counting|including)|but not|apart from|other than": "excluding",
    r"for (the )?tax year|(?<=in )(the )?tax year": "for",
    r"bucks": "dollars",
    r"quid": "pounds",
}
_KEPT = {
    "networth",
    "payment",
    "payoff",
    "bill",
    "wagepay",
    "topmost",
    "expense",
    "debt",
    "principal",
}
"""Words that are cues by themselves."""
_LEADS = _words("at on for in from to into with using of by during toward towards")
_LINKS = _words("and or vs versus than compared excluding")
_FILLERS = _words(
    "a an the my our me us i ive we weve you it its this that there what how much did was were "
    "am been be done has have had can could would please tell show list find so now right "
    "currently current still any anything about time amount money big large go went account "
    "accounts hey roughly exactly just actually again together see saw take took use used "
    "everything stuff thing things"
)
_THINGS = {word for word, cue in CUES.items() if cue in ("thing", "fee", "trip")}
_MODIFIERS = {"income", "transfer", "payment", "balance", "deposit", "refund", "purchase"}
_BEYOND = _words(
    "not no never besides but other mean median per each every most least top second third "
    "previous next will should if why percent percentage difference day days week weeks didnt "
    "dont havent"
)
GRAMMAR = {"", *CUES, *_LEADS, *_LINKS, *_FILLERS, *_BEYOND}
_NUMBER = r"(\d{1,3}(?:,\d{3}){1,4}(?:\.\d\d?)?|\d{1,12}(?:[.,]\d\d?)?)(?![\w/-]|[.,]\d)"
_SIGNS = {"over": ">", "above": ">", "more than": ">", "at least": ">=", "exactly": "="}
_SIGNS |= {"under": "<", "below": "<", "less than": "<", "at most": "<="}
_AMOUNT = re.compile(
    rf"(?:\b({'|'.join(_SIGNS)}) )?(?<![\w.,/-])([$€£¥₹])?{_NUMBER}(?= ([^\W\d]+)|)", re.IGNORECASE
)
_SUBJECT = r"\b(did|does|has) (the |my |our )?(X )+"
_UNCLEAR = {
    rf"{_SUBJECT}(spend|spent|buy|bought)\b": "The ledger does not say who spent the money.",
    r"\b(spen[dt]|earn|earned|make) (last|this) (?!in\b|on\b|at\b)\w": "Name the days, as a date.",
    r"^when (is|are|do|does)\b": "The ledger says only what has happened.",
}
"""Patterns for a question in which each name is an X."""


@dataclass(frozen=True)
class Phrase:
    """Words that must name something. `lead` is the preposition or verb before them.

    `parts` are its shorter phrases, if it is no name as a whole. `link` is "and" or "excluding".
    """

    words: tuple[str, ...]
    lead: str = ""
    parts: tuple["Phrase", ...] = ()
    link: str = ""

    def __str__(self) -> str:
        return " ".join(self.words)

    @property
    def gist(self) -> str:
        """The "cell phone" of "cell phone bill"."""
        *first, last = self.words
        return " ".join(first if first and last.lower() in _THINGS else self.words)


@dataclass(frozen=True)
class Question:
    """`size` is a comparison that an entry's amount must pass, such as "> 60"."""

    phrases: tuple[Phrase, ...]
    cues: frozenset[str]
    period: Period
    period_lead: str
    count: int
    size: str
    currency: str


def parse(
    text: str, knows: Callable[[Sequence[str]], bool], money: list[str], today: date, newest: date
) -> Question:
    """`knows` says whether words are one of the ledger's names. `money` has the main one first."""
    text = " ".join(text.replace("’", "'").replace(" + ", " and ").split())
    called = {f"{re.escape(get_currency_name(code, 1, 'en'))}s?": code for code in money}
    for idiom, word in (_IDIOMS | called).items():
        text = re.sub(rf"\b(?:{idiom})\b", word, text, flags=re.IGNORECASE)
    size, sign, text = _take_size(text, money)
    period, rest = take_period(text, today, newest)
    period_lead = re.search(r"\b(\w+) {3}", f" {rest}   ")
    rest = re.sub(r"(?<=\w), (?=[\w'&]+( [\w']+)?(,| and ))", " and ", rest.replace(" 's", "   "))
    words = re.findall(rf"\w+(?::[\w-]+)+|{WORD.pattern}|(?<= ) (?! )", rest)
    units = [word for word in [sign, *words] if _currencies(word, money)]
    named = {code for unit in units for code in _currencies(unit, money) & {*money} or {unit}}
    if size:  # "$5" is in the ledger's own dollars
        named = named & {*money[:1]} or named
    words, count = _take_count([word for word in words if word not in units])
    phrases, loose = _phrases(words, knows)
    shape = " ".join(filter(None, loose))
    for unclear, reason in _UNCLEAR.items():
        if re.search(unclear, shape):
            raise Declined(reason)
    # Who is named before "pay", or after "get paid", is the payer.
    shape = re.sub(rf"{_SUBJECT}(pay|paid)\b|wagepay(?=.* X)", "earn", shape)
    loose = shape.split()
    links = [word for word in loose if word in _LINKS][sum(bool(p.link) for p in phrases) :]
    if beyond := [word for word in loose if word in _BEYOND] + links:
        raise Declined(f"{beyond[0]!r} asks for more than one sum or look-up.")
    if len(named) > 1:
        raise Declined(f"Name one currency: {' or '.join(sorted(named))}.")
    cues = {CUES[word] for word in loose if word in CUES} | (_KEPT & set(map(str.lower, words)))
    lead = period_lead[1].lower() if period_lead else ""
    return Question(tuple(phrases), frozenset(cues), period, lead, count, size, "".join(named))


def _currencies(word: str, money: list[str]) -> set[str]:
    return {word.upper()} & {*money} or currencies(word)


def _take_size(text: str, money: list[str]) -> tuple[str, str, str]:
    """The comparison, its currency sign, and the text without them."""
    for match in _AMOUNT.finditer(text):
        compare, sign, digits, unit = (part or "" for part in match.groups())
        marked = sign or _currencies(unit, money) or re.search(r"[.,]", digits)
        named = compare or (unit in ("payment", "charge", "purchase") and len(digits) > 2)
        if marked or (named and not re.fullmatch(r"(19|20)\d\d", digits)):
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


def _content(
    words: list[str], keys: list[str], knows: Callable[[Sequence[str]], bool]
) -> list[bool]:
    """Which words must name something. Words of grammar do too, in the place of a name."""
    content = [key not in GRAMMAR for key in keys]
    for at, (before, key) in enumerate(zip(["", *keys], keys, strict=False)):
        modifies = key in _MODIFIERS | _THINGS and any(content[at + 1 : at + 2])
        placed = before == "at" or keys[at + 1 : at + 2] == ["account"]  # "current account"
        called = words[at].istitle() if before == "with" else placed and key[3:] and knows([key])
        # "Phone bill" and "trip to Rome" are one name, but "food on holiday" is two.
        near = [n for n, other in enumerate(keys) if n == at or other not in {"", *_FILLERS}]
        after = [n for n in near if n > at][:2]
        owned = any(content[n] for n in [n for n in near if n < at][-1:]) or (
            len(after) == 2 and keys[after[0]] in _LEADS and content[after[1]]
        )
        content[at] |= bool(modifies or called or (key in _THINGS and not owned))
    return content


def _phrases(
    words: list[str], knows: Callable[[Sequence[str]], bool]
) -> tuple[list[Phrase], list[str]]:
    """The phrases, and the words with an X for each that is not left to grammar."""
    keys = [folded(word.replace("'", "")) for word in words]
    content, spans, free = _content(words, keys, knows), [], [True] * len(words)
    for length in range(min(len(words), 8), 0, -1):  # the longest names first
        for start in range(len(words) - length + 1):
            span = slice(start, start + length)
            usable = all(free[span]) and any(content[span]) and all(keys[span])
            if usable and (length == 1 or knows(words[span])):
                spans.append(span)
                free[span] = [False] * length
    phrases: list[Phrase] = []
    end = 0
    for span in sorted(spans, key=lambda span: span.start):
        gap = [key for key in keys[end : span.start] if key not in _FILLERS]
        lead = "".join({*gap[-1:]} & {*_LEADS, "pay", "paid", "spend", "spent"})
        phrase, said = (
            Phrase(tuple(words[span]), lead),
            [k for k in gap if k not in _LEADS | _THINGS],
        )
        if phrases and span.start == end:
            last = phrases.pop()
            parts = (*(last.parts or [last]), phrase)
            phrase = replace(last, words=last.words + phrase.words, parts=parts)
        elif said[-1:] == ["excluding"]:
            phrase = replace(phrase, link="excluding")
        elif phrases and len(said) == 1 and said[0] in _LINKS:
            phrase = replace(phrase, lead=lead or phrases[-1].lead, link="and")
        phrases.append(phrase)
        end = span.stop
    return phrases, [key if loose else "X" for key, loose in zip(keys, free, strict=True)]
