"""The words that shape a question. What money went on is never listed: the ledger names that."""


def _words(text: str) -> set[str]:
    return set(text.split())


_CUES = {
    "spend": "spend spends spent spending cost costs expense expenses expenditure outgoings buy "
    "bought purchased purchase purchases charge charged charges billed",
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
    "balance": "balance balances left remaining own hold holdings networth",
    "worth": "worth value",
    "owe": "owe owed owing debt debts outstanding",
    "price": "price",
    "latest": "last latest newest recent",
    "earliest": "first earliest oldest",
    "largest": "largest biggest highest max maximum priciest topmost",
    "smallest": "smallest cheapest lowest min minimum",
    "total": "overall all ever far",
    "sum": "total sum altogether combined",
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
    "present": "is are do does",
    "get": "get got gotten make made",
    "thing": "bill bills order orders visit visits shop shops shopping ride rides run runs stock",
    "fee": "fee fees premium premiums membership subscription",
    "trip": "trip trips vacation holiday",
}
CUES = {word: cue for cue, words in _CUES.items() for word in words.split()}

OWN_CUES = _words("networth payment payoff bill wagepay topmost expense debt principal share")
"""Words that are also cues by themselves."""

THINGS = {word for word, cue in CUES.items() if cue in ("thing", "fee", "trip")}
"""These say nothing beside a name, as in "phone bill", and must be a name when alone."""

MODIFIERS = {"income", "transfer", "payment", "balance", "deposit", "refund", "purchase", *THINGS}
"""Before another word these are part of a name, as in "income tax"."""

IDIOMS = {
    r"(what|when|where|who|how)'?s": r"\1 is",
    r"(what|when|where|who|how)'d": r"\1 did",
    r"(i|we)('?ve|'m|'re)|im": "we",
    r"^(i|do you|can you|could you)\b[\w' ]{0,16} (know|check|find out|see)": "show",
    r"^give me|look up|add(ed)? up|c[ao]me to|(end|ended|wind|wound) up|in the end$": "show",
    r"most recent(ly)?|last time": "latest",
    r"(?<=spen[dt] )(the )?most( money)? at": "largest payee at",
    r"(?<=spen[dt] )(the )?most": "largest breakdown",
    r"most expensive|the most(?= (i|we)\b)": "largest",
    r"top(?= \d+\b| three| five| ten)": "topmost",
    r"least expensive|the least(?= (i|we)\b)": "smallest",
    r"how often|number of(?! shares| units)": "times",
    r"how much (more|less)": "difference",
    r"(what|which) day(?= did| was)": "when",
    r"net worth": "networth",
    r"owes? (me|us)": "balance",
    r"(paid|pay|give|gave|sen[dt]) (me|us)|(bring|brought|c[ao]me) in": "earn",
    r"take[- ]home( pay)?|took home|net pay|pay check": "paycheck",
    r"(get|got|been|(was|were|am|are) (i|we)) paid": "wagepay",
    r"((?<=my )|(?<=our )|(?<=gross )|(?<=total )|(?<=my last )|^)pay": "wagepay",
    r"(was|were) (i|we) last paid": "last paycheck",
    r"before tax(es)?": "gross",
    r"trading at": "price",
    r"(pay|paid) (off|down)": "payoff",
    r"(get|got) back|returns? to": "refund",
    r"(came|come|went|go|take|took|taken) (out|off)": "withdraw",
    r"(came|come|went|go)(?= into)": "deposit",
    r"(put|blown?|blew|drop(ped)?|splurged?|wasted?)(?= (on|at)\b)": "spend",
    r"(shell|fork|splash)(ed)? out|sets? (me|us) back": "spend",
    r"(per|each) (visit|order|transaction)": "average entry",
    r"(usually|normally)(?=.* average)": "",
    r"(break|broken) down": "breakdown",
    r"by (type|kind)": "by category",
    r"by(?= month)|(by|per|each)(?= year| categor| payee| merchant)": "breakdown",
    r"(each|every|per|a) month|usually|normally": "monthly",
    r"(?<=which )(shop|store|place)": "payee",
    r"(do|did) (i|we) (still |currently )?have(?! to)|have (i|we) (still )?got": "balance",
    r"(?<!\bi )(is|was)( there| sitting)?(?= in\b)": "balance",
    r"except( for)?|without|not (counting|including)|but not|apart from|other than": "excluding",
    r"for (the )?tax year|(?<=in )(the )?tax year": "for",
    r"bucks": "dollars",
    r"quid": "pounds",
}
"""Turns of phrase, and the word that stands for each. They are replaced in this order."""


LEADS = _words("at on for in from to into with using of by during throughout toward towards")
LINKS = _words("and or vs versus than compared excluding")
FILLERS = _words(
    "a an the my our me us i we you it its this that there what how much did was were am been be "
    "done has have had can could would please pls plz thanks hey hi ok tell show list find so now "
    "right currently current still any anything about time amount money big large go went account "
    "accounts roughly approximately exactly just only alone actually really again together see "
    "saw take took use used everything stuff thing things"
)
BEYOND = _words(
    "not no never besides but other mean median per each every most least top second third "
    "previous next will should if why percent percentage difference day days week weeks didnt "
    "dont havent before after since until ago"
)
"""A question with one of these left over is declined."""

GRAMMAR = {"", *CUES, *LEADS, *LINKS, *FILLERS, *BEYOND}
