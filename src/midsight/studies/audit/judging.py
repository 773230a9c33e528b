"""A run's verdict: which of its tables decide it, and what makes it void."""

import numpy as np

from midsight.fixes.base import PLAIN
from midsight.scorers.registry import as_scorer
from midsight.studies.audit import facts, verdict
from midsight.studies.audit.results import AuditStore, Verdict
from midsight.studies.audit.tables import Tables
from midsight.studies.audit.task import CLOSED_BOOK, GOLD_ALONE, RECALL_AT

UNTRUSTED = ("truncated", "truncation-unchecked", "failures", "failures-by-slot", "cuts-by-slot")
"""Causes that spoil the comparison of fixes too."""


def verdict_of(tables: Tables, count: int, margin: float, store: AuditStore) -> Verdict:
    """The verdict on the prompts with `count` documents."""
    check = store.kept(facts.TRUNCATION)
    if check and check["truncated"]:
        return verdict.invalid("truncated", "the server cuts prompts short", check["message"])
    if tables.measure == "ranking":
        return _of_ranking(tables, margin, store)
    found = _of_replies(tables, count, margin)
    if (
        found["verdict"] == verdict.BIASED
        and check
        and check["truncated"] is None
        and not store.kept(facts.TRUSTED)
    ):
        text = (
            f"{found['explanation']} A server that drops part of a long prompt would show the "
            f"same. {check['message']} If you know that the prompts fit, add --trust-context."
        )
        return verdict.invalid("truncation-unchecked", "this may be truncation, not bias", text)
    return found


def judged_scorer(tables: Tables, store: AuditStore) -> str | None:
    """The first scorer that sees the documents' order. Another has no bias to find."""
    positional = store.header["notes"].get("positional")
    if positional is None:  # version 1 of the store did not note them
        positional = [name for name in tables.recall if as_scorer(name).positional]
    return next(iter(positional), None)


def _of_ranking(tables: Tables, margin: float, store: AuditStore) -> Verdict:
    if (scorer := judged_scorer(tables, store)) is None:
        text = (
            "These scorers never see the documents' order, so their recall is the same in every "
            "slot and no bias could show. Add one that does to --scorers, such as attention."
        )
        return verdict.invalid("order-free", "no scorer sees the order", text)
    place, slots = int(tables.documents > RECALL_AT[-1]), tables.slots[tables.documents]
    table, name = tables.recall[scorer][..., place], f"Recall@{RECALL_AT[place]} of {scorer}"
    rows = tables.counted & ~np.isnan(table).any(1)
    return verdict.judge(table[rows], slots, margin, quantity=name, until_sure=tables.until_sure)


def _of_replies(tables: Tables, count: int, margin: float) -> Verdict:
    slots, rows = tables.slots[count], tables.answered(count, PLAIN, tables.counted)
    if broken := verdict.judge_failures(
        tables.failed[count, PLAIN][tables.counted], slots
    ) or verdict.judge_cuts(tables.cut[count][rows], slots):
        return broken
    if tables.measure == "changes":
        parts = [tables.changed[count, PLAIN], *tables.control_changed.values()]
        rows &= np.all([part.whole for part in parts], 0)
        changed, noise, closed = (part[rows] for part in parts)
        return verdict.judge_changes(changed, noise, closed, margin, tables.until_sure)
    alone, closed = (tables.controls[label][rows] for label in (GOLD_ALONE, CLOSED_BOOK))
    return verdict.judge(
        tables.scores[count, PLAIN][rows],
        slots,
        margin,
        alone=alone,
        closed=closed,
        quantity=tables.score_name,
        until_sure=tables.until_sure,
    )
