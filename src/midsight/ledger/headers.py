"""What banks call their columns."""

import re
from collections.abc import Mapping, Sequence

from midsight.ledger.terms import folded

# The best name comes first. Brackets, spaces, accents and a currency's code are left aside.
NAMES = {
    "date": "transactiondate transdate txndate date bookingdate buchungstag buchungsdatum buchung "
    "datum dateoperation datedoperation datedeloperation fecha fechaoperacion data dato posteddate "
    "postingdate postdate dateposted posted completeddate starteddate valuedate wertstellung "
    "valuta valutadatum .*date.* .*datum",
    "amount": "amount transactionamount betrag umsatz montant importe importo bedrag belopp valor "
    "netamount net value sum amt",
    "debit": "debits? debitamount amount(debit(ed)?|out) withdrawals? withdrawalam(oun)?t paidout "
    "moneyout outflow out charges? soll belastung ausgang debe cargo addebiti",
    "credit": "credits? creditamount amount(credit(ed)?|in) deposits? depositam(oun)?t paidin "
    "moneyin inflow in payments? haben gutschrift eingang haber abono accrediti",
    "direction": "debitcredit creditdebit(indicator)? drcr crdr dc cd sollhaben sh afbij "
    "direction transactiontype type",
    "fee": "(transaction|service)?fees?(amount)? gebuhr(en)? frais comision commission",
    "balance": "(running|closing|account)?bal(ance)? .*(balance|saldo|solde|stand).*",
    "status": "state status (transaction|payment)(state|status)",
    "currency": "currency ccy wahrung waehrung devise moneda",
    "description": ".*(description|payee|merchant|name|details|memo|narrati|reference|particulars"
    "|text|verwendungszweck|empfanger|empfaenger|beguenstigter|libelle|concepto|omschrijving).*",
}
_DEBITS = ("d", "dr", "db", "dbit", "debit", "s", "soll", "af", "out", "withdrawal")
_CREDITS = ("c", "k", "cr", "crdt", "credit", "h", "haben", "bij", "in", "deposit")
SIGNS = dict.fromkeys(_DEBITS, -1) | dict.fromkeys(_CREDITS, 1)
VOID = re.compile("revert|declin|denied|fail|cancel|reject|void", re.IGNORECASE)
"""The statuses of a row that moved no money. A reversed one did, and has a row that undoes it."""

_ASIDE = re.compile(
    r"\((?!(?i:foreign|original|fremd)).{0,200}?\)|\[.{0,200}?\]"
    r"|(?<=.)[ _](?:in )?(?i:usd|eur|gbp|chf|cad|aud|euros?|[€£₹])$"
)


def unit(name: str) -> str:
    """What a column's name has beside its role, such as the "(EUR)" of "Amount (EUR)"."""
    return " ".join(_ASIDE.findall(name) + re.findall(r"(?<=[a-z])[ _/]?[A-Z]{3}$|[€£₹]", name))


def find_columns(cells: Sequence[str], given: Mapping[str, str]) -> dict[str, list[int]]:
    """The places of each role in a row that may be the header. `given` names some, or numbers."""
    names = [(folded(cell), folded(_ASIDE.sub("", cell))) for cell in cells]
    found: dict[str, list[int]] = {}
    for role, patterns in NAMES.items():
        if given.get(role) == "none":
            continue
        if role in given:
            wanted = folded(given[role])
            places = [at for at, cell in enumerate(cells) if wanted in (folded(cell), str(at + 1))]
            if not places:
                return {}
        else:
            hits = (
                [at for at, forms in enumerate(names) if any(re.fullmatch(p, n) for n in forms)]
                for p in patterns.split()
            )
            places = next(filter(None, hits), [])
        if places:
            found[role] = places
    # Beside debit and credit columns, an amount often has no sign.
    two_sided = {"debit", "credit"} <= found.keys() or {"debit", "credit"} & given.keys()
    if "amount" in given or ("amount" in found and not two_sided):
        return {role: at for role, at in found.items() if role not in ("debit", "credit")}
    return {role: at for role, at in found.items() if role != "amount"}
