"""A Beancount ledger as plain entries. Loading writes nothing, and runs no code that it names."""

import ast
import datetime
import os
import pkgutil
import sys
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from midsight.core.errors import InputError, needs_extra
from midsight.core.types import Document

Plugins = Literal["built-in", "skip", "run"]
"""What to do about plugins that are not Beancount's own: refuse, leave them out, or run them."""

_ROOTS = ("assets", "liabilities", "equity", "income", "expenses")


@dataclass(frozen=True, slots=True)
class Posting:
    account: str
    number: Decimal
    currency: str


@dataclass(frozen=True, slots=True)
class Entry:
    """A transaction, pad, balance, price, event or note. `line` is its first.

    A balance or a price has one posting, with its amount. Their `payee` is the account or the
    commodity; an event's is its type.
    """

    kind: str
    date: datetime.date
    file: str
    line: int
    payee: str
    narration: str = ""
    postings: tuple[Posting, ...] = ()

    @property
    def name(self) -> str:
        return ", ".join(part for part in (self.payee, self.narration) if part)

    @property
    def heading(self) -> str:
        kind = "" if self.kind == "transaction" else self.kind
        return " ".join(part for part in (str(self.date), kind, self.name) if part)

    @property
    def text(self) -> str:
        """The entry on one line, with every posting."""
        if self.kind in ("balance", "price"):
            return f"{self.heading}: {money(self.postings[0].number, self.postings[0].currency)}"
        legs = ", ".join(f"{p.account} {money(p.number, p.currency)}" for p in self.postings)
        return f"{self.heading}: {legs}" if legs else self.heading

    @property
    def amount(self) -> str | None:
        """The entry's one amount, unsigned, if a single posting balances all the others."""
        if len({posting.currency for posting in self.postings}) == 1:
            for sign in (-1, 1):
                side = [posting for posting in self.postings if posting.number * sign > 0]
                if len(side) == 1:
                    return money(abs(side[0].number), side[0].currency)
        return None

    def citation(self) -> dict[str, Any]:
        return {"file": self.file, "line": self.line, "text": self.text}

    def document(self) -> Document:
        """The entry in few tokens: accounts by their last name, and a plain move's amount once."""
        text = self.text
        names = [posting.account.rpartition(":")[2] for posting in self.postings]
        if len(names) == 2 and self.amount:
            source, target = names if self.postings[0].number < 0 else names[::-1]
            text = f"{self.heading}: {self.amount} from {source} to {target}"
        elif len(names) > 1:
            amounts = (money(posting.number, posting.currency) for posting in self.postings)
            text = f"{self.heading}: {', '.join(map(' '.join, zip(names, amounts, strict=True)))}"
        return Document(text, date=str(self.date))


@dataclass(frozen=True)
class Problem:
    """An error that Beancount found."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


@dataclass(frozen=True)
class Journal:
    """`directives` and `options` are Beancount's own, and the directives are in date order."""

    directives: list[Any]
    options: dict[str, Any]
    errors: tuple[Problem, ...] = ()
    skipped_plugins: tuple[str, ...] = ()

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(filter(None, map(self.entry, self.directives)))

    @cached_property
    def roots(self) -> dict[str, str]:
        """Each type of account, such as "expenses", by what the ledger calls it."""
        return {self.options[f"name_{root}"]: root for root in _ROOTS}

    def root(self, account: str) -> str:
        return self.roots.get(account.partition(":")[0], "")

    def entry(self, directive: Any) -> Entry | None:
        kind, meta = type(directive).__name__.lower(), directive.meta
        place = directive.date, meta.get("filename", ""), meta.get("lineno", 0)
        if kind == "transaction":
            payee, narration = map(_one_line, (directive.payee, directive.narration))
            legs = tuple(Posting(p.account, *p.units) for p in directive.postings)
            return Entry("pad" if directive.flag == "P" else kind, *place, payee, narration, legs)
        if kind in ("balance", "price"):
            subject = directive.account if kind == "balance" else directive.currency
            return Entry(kind, *place, subject, postings=(Posting(subject, *directive.amount),))
        if kind == "event":
            return Entry(kind, *place, _one_line(directive.type), _one_line(directive.description))
        if kind == "note":
            return Entry(kind, *place, directive.account, _one_line(directive.comment))
        return None


def money(number: Decimal, currency: str) -> str:
    return f"{number:f} {currency}".rstrip()


def read_journal(path: str | os.PathLike[str], plugins: Plugins = "built-in") -> Journal:
    """The ledger at `path`, with its includes."""
    if plugins not in get_args(Plugins):
        raise InputError(f"plugins must be one of {', '.join(get_args(Plugins))}, not {plugins!r}.")
    file = os.path.abspath(Path(path).expanduser())
    if not os.path.isfile(file):
        raise InputError(f"The ledger {os.fspath(path)} does not exist, or is not a file.")
    directives, errors, options, skipped = _load(file, plugins)
    journal = Journal(directives, options, tuple(_problem(e, file) for e in errors), skipped)
    if not any(map(journal.entry, directives)):
        cause = f" Its first error: {journal.errors[0]}" if errors else ""
        raise InputError(f"{os.fspath(path)} holds no Beancount transaction.{cause}")
    return journal


def _load(file: str, plugins: Plugins) -> tuple[list[Any], list[Any], Any, tuple[str, ...]]:
    """Beancount's stages one by one: `load_file` would unpickle, write or delete a cache."""
    with needs_extra("ledger"):
        from beancount import loader
        from beancount.core.data import entry_sortkey
        from beancount.parser.booking import book

    try:
        parsed, errors, options = loader._parse_recursive([(file, True)], None)
    except UnicodeError as error:
        raise InputError(f"Cannot read {file}: {error}. Save the ledger as UTF-8.") from None
    foreign = [] if plugins == "run" else [p for p in options["plugin"] if not _is_safe(*p)]
    names = tuple(name for name, _ in foreign)
    if foreign and plugins == "built-in":
        raise InputError(
            f"The ledger would run code through the plugin {', '.join(names)}. If you trust it, "
            "pass --plugins run. To read the entries as they are written, pass --plugins skip."
        )
    options["plugin"] = [plugin for plugin in options["plugin"] if plugin not in foreign]
    folders = options["pythonpath"] if plugins == "run" else []
    booked, booking_errors = book(sorted(parsed, key=entry_sortkey), options)
    before = sys.path[:], sys.dont_write_bytecode
    sys.path[:0], sys.dont_write_bytecode = folders, True  # no __pycache__ beside the ledger
    try:
        entries, errors = loader.run_transformations(booked, errors + booking_errors, options, None)
    finally:
        sys.path[:], sys.dont_write_bytecode = before
    return entries, errors + _validate(entries, options), options, names


def _validate(entries: list[Any], options: Any) -> list[Any]:
    """Beancount's checks. The slowest, that each transaction balances, skips the plain ones."""
    from beancount.ops.validation import VALIDATIONS, validate_check_transaction_balances

    def plainly_balances(entry: Any) -> bool:
        legs: list[Any] = getattr(entry, "postings", [])
        plain = all(p.cost is p.price is None and p.units[1] == legs[0].units[1] for p in legs)
        return plain and not sum(p.units.number for p in legs)

    chosen = {validate_check_transaction_balances: [e for e in entries if not plainly_balances(e)]}
    return [error for check in VALIDATIONS for error in check(chosen.get(check, entries), options)]


def _is_safe(name: str, setting: str | None) -> bool:
    """Whether a plugin is Beancount's own. Some of those `eval` their setting."""
    from beancount import ops, plugins

    own = {
        module.name
        for package in (ops, plugins)
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    }
    if name not in own or name.endswith("_test"):
        return False
    if setting and not setting.replace(":", "").replace("-", "").isalnum():
        try:
            ast.literal_eval(setting.strip())
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return False
    return True


def _problem(error: Any, file: str) -> Problem:
    source = error.source or {}
    named = str(source.get("filename", "<"))
    message = " ".join(str(error.message).split())
    return Problem(file if named.startswith("<") else named, source.get("lineno") or 0, message)


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
