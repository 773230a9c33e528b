"""The English that questions are written in. A word that is not here must be in the ledger."""

# ruff: noqa: SIM905

import re


def _patterns(**meanings: str) -> list[tuple[str, re.Pattern[str]]]:
    return [(key, re.compile(rf"\b(?:{text})\b", re.IGNORECASE)) for key, text in meanings.items()]


PICKS = _patterns(
    largest="largest|biggest|highest|most expensive|priciest|max(?:imum)?|most(?= I)|top",
    smallest="smallest|lowest|cheapest|least expensive|min(?:imum)?|least(?= I)",
    earliest="first|earliest|oldest",
    latest="latest|last|newest|(?:most )?recent(?:ly)?|current(?:ly)?(?! account)|final"
    "|(?:right )?now|these days|nowadays|at the moment|at present|up[- ]to[- ]date",
)
FLOWS = _patterns(
    wage="(?:take|took)[- ]home(?: pay| salary)?|net (?:pay|salary)|gross pay",
    refund="refund(?:s|ed)?|(?:get|got|money) back",
    receive="(?:pay|pays|paid|send|sent|give|gave) (?:me|us)|(?:get|got|getting|was I|am I) paid"
    "|receiv(?:e|ed)|(?:get|got)(?= (?:from|in)\\b)|deposit(?:s|ed)?",
    earn="earn(?:ed|ings)?|gross|income(?! tax)|(?<=did I )make(?= (?:in|from|at)\\b| *$)",
    sell="sell|sold|sales?(?! tax)",
    transfer="transfer(?:s|r?ed|r?ing)?|move[d]?",
    spend="spen(?:d|t|ding)|expenses?|expenditures?|put(?= on\\b)",
    buy="buy|bought|buying|purchas(?:e|es|ed)",
    pay="pay(?:ing)?|paid|charged?|charges|billed|costs?|owed|send|sent",
)
PAYING = re.compile(r"\b(?:pay|paid|paying|payments?|bills?)\b", re.IGNORECASE)
REPAYING = re.compile(r"\b(?:pay|paid|paying) (?:off|down)\b", re.IGNORECASE)
SO_FAR = re.compile(r"\bso far\b", re.IGNORECASE)
BALANCE = re.compile(
    r"\b(?:(?<!opening )balances?(?: (?:assertion|check))?|owe"
    r"|(?:do|did) (?:I|we) (?:have|own|hold)(?= *$| (?:in|on|at|left)\b)"
    r"|(?<=much )(?:money |cash )?(?:is|was) (?:(?:left |there )?in|left on))\b",
    re.IGNORECASE,
)
PRICE = re.compile(r"\b(?:prices?|priced|quoted?|trading|(?:exchange )?rate)\b", re.IGNORECASE)
FILLER_PHRASES = re.compile(
    r"\b(?:how (?:big|large|high|expensive)|(?:to|in) (?:my|the|our) books|thank you)\b",
    re.IGNORECASE,
)
PRESENT = re.compile(r"\b(?:(?:what|how much)(?:'s| is| do| does| am)|cost)\b", re.IGNORECASE)
TOTAL = re.compile(r"\b(?:total|sum|all|altogether|overall|ever|many|often|far)\b", re.IGNORECASE)

UNSUPPORTED = frozenset(
    """not no never without except excluding exclude besides other apart non didnt dont wasnt
    isnt average mean median typical typically usual usually per each difference compare
    compared versus vs than more less most least increase increased decrease decreased
    change changed trend percent percentage second third fourth fifth penultimate
    previous prior next ago why should will forecast predict half twice minus plus
    beginning start early mid late week weeks weekend weekends big large small month
    months quarter year years days converted worth tomorrow contribute contributed save
    saved""".split()
)
"""These change what is asked in a way that look-ups and sums do not cover."""

PERIODIC = frozenset("daily weekly monthly quarterly yearly annual annually".split())

FILLERS = frozenset(
    """a an the i me my mine we our us you your it its this that these those there they them
    their what whats which when where who whom how much many often is was were are am be
    been being do does did done have has had ive id im get got gotten go goes went gone
    come came make made take took put give tell show find list look lookup see know want
    need like remind check search fetch display pull please can could may hey hi thanks
    ok just exactly exact again ever very so far up out off on in at to into from for of
    by with via using use used during over about around as back and or all any every
    some one ones total sum altogether overall amount amounts money figure value size
    number count time times date day dated entry entries transaction transactions record
    records recorded ledger account accounts booked posted logged listed known happen
    happened occur occurred end ended run ran set drop dropped visit visits visited stop
    stopped shop shopped details detail payee most according cited cite called named
    tagged tag only really actually s thing things item items toward towards would let
    wonder wondering curious precisely kindly if whether remember recall identify locate
    retrieve report dig read say says shows showing listing dates occasion line due
    outstanding present activity cleared settled incurred handed forked shelled then
    still already something anything making matching""".split()
)

GENERIC = frozenset(
    """bill bills tab payment payments invoice invoices receipt statement order orders company
    provider store service plan share shares stock unit units fund hours withheld
    withholding deducted deduction net eat ate eating dine dined dining meal meals
    shopping premium premiums utility utilities""".split()
)
"""Words for the kind of thing, which only some of its entries use. Other words outrank them."""

SOFT = GENERIC | frozenset(
    "trip dinner lunch breakfast subscription ride fare pass ticket tickets bank card".split()
)
"""These narrow a search if they can. Otherwise the answer says that they were let go."""

BILLS = frozenset("bill bills tab".split())
LOANS = frozenset("loan mortgage lease leasing finance financing".split())
PAYMENTS = frozenset("payment repayment instalment installment".split())
FINANCED = {
    **{word: (word,) for word in "mortgage truck van motorcycle boat".split()},
    **dict.fromkeys(("car", "auto", "vehicle"), ("car", "auto", "vehicle")),
    **dict.fromkeys(("house", "home"), ("house", "home", "mortgage")),
}
"""Things whose "payment" is an instalment and not their upkeep, each with its other names."""
WAGES = frozenset("payroll paycheck salary wage".split())

SYNONYMS = {
    word: meanings.split()
    for words, meanings in {
        "paycheck paychecks paycheque payslip payday wage wages": "payroll paycheck salary wage",
        "salary": "payroll paycheck wage",
        "payroll": "paycheck salary wage",
        "dinner lunch meal meals eat ate eating dine dined dining": "eating restaurant dining",
        "restaurant restaurants": "dining",
        "mobile cell cellphone telephone": "phone mobile",
        "broadband wifi": "internet",
        "power": "electricity",
        "supermarket": "groceries",
        "transit transportation": "transport",
        "fuel petrol gasoline gas": "gas fuel gasoline petrol",
        "car vehicle": "auto car vehicle",
        "medical healthcare": "medical health",
        "chequing": "checking",
        "landlord": "rent",
    }.items()
    for word in words.split()
}
"""For a word that the ledger lacks: the first of these that it has. After "on", an account wins."""
