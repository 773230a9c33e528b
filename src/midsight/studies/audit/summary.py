"""An audit's `summary.json`, `records.jsonl` and `profile.json`, from its store alone."""

import zlib
from collections import Counter
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from midsight.fixes.base import PLAIN
from midsight.grading.metrics import CORRECT
from midsight.runs.price import charge
from midsight.runs.store import Store
from midsight.studies import stats
from midsight.studies.audit import advice, records
from midsight.studies.audit.asking import USAGE
from midsight.studies.audit.bounds import gain, share
from midsight.studies.audit.grades import Grades
from midsight.studies.audit.judging import UNTRUSTED, judged_scorer, verdict_of
from midsight.studies.audit.tables import Tables
from midsight.studies.audit.task import CLOSED_BOOK, GOLD_ALONE, RECALL_AT
from midsight.studies.audit.verdict import DEFAULT_MARGIN

EXPLORED, _UNSURE_SHOWN = 40, 10
_MOST_KINDS = 30


def summarize(store: Store, renew_profile: bool = False) -> dict[str, Any]:
    """A profile that is there may have been edited or deployed, so only the audit renews it."""
    grades, notes = Grades(store), store.header["notes"]
    tables, settings = _read(store, grades), grades.settings
    margin, check = store.kept("margin") or DEFAULT_MARGIN, store.kept("truncation")
    verdicts = {
        count: verdict_of(tables, count, margin, store).among(int(tables.seen.sum()))
        for count in tables.slots
    }
    longest, counted = tables.documents, tables.counted
    fixes = {
        fix: {
            "method": method,
            **_fix(tables, longest, fix),
            "drops": fix in tables.dropping or fix in notes.get("dropping", ()),
            "kept_gold": stats.proportion(tables.kept_gold[fix]).json(),
            "seconds": float(np.median(tables.seconds[fix])) if tables.seconds[fix] else None,
            "timed_questions": len(tables.seconds[fix]),
            "cut_share": tables.replies[fix]["cut"] / (tables.replies[fix]["all"] or np.nan),
        }
        for fix, method in (settings["fixes"] | (store.kept("tuned") or {})).items()
    }
    plain = fixes.get(PLAIN, {}).get("by_slot", {})
    summary = {
        **verdicts[longest].json(),
        "margin": margin,
        "model": (settings["model"] or {}).get("name"),
        "data": notes["data"],
        "measure": tables.measure,
        "score_name": tables.score_name,
        "until_sure": tables.until_sure,
        "questions": int(tables.seen.sum()),
        "documents": longest,
        "slots": tables.slots[longest],
        "accuracy_by_slot": {slot: e["value"] for slot, e in plain.items() if e["n"]},
        "closed_book": share(tables.controls[CLOSED_BOOK][counted]).json(),
        "gold_alone": share(tables.controls[GOLD_ALONE][counted]).json(),
        "unsure": _unsure(tables),
        "fixes": fixes,
        "choice": None,
        "recall": {scorer: _recall(tables, scorer, counted) for scorer in tables.recall},
        "recall_by_chance": {k: min(1, k / longest) for k in RECALL_AT},
        "attention_by_slot": _attention(tables),
        "by_kind": _by_kind(tables),
        "by_length": {
            count: {
                **found.json(),
                "fixes": {fix: _fix(tables, count, fix) for fix in tables.fixes},
            }
            for count, found in verdicts.items()
            if len(verdicts) > 1
        },
        "gap": _gap(store, tables) if settings["gap"] else None,
        "failures": dict(tables.failures),
        "truncation": check,
        "usage": usage_of(tables.usage, check, store.kept("price")),
        "explored": _explored(tables, store),
        "settings": settings,
        "units": store.kept("stopped") or store.header["units"],
        "notes": {key: value for key, value in notes.items() if key != "profile"},
    }
    if tables.measure == "answers" and summary["cause"] not in UNTRUSTED and plain:
        summary["choice"] = advice.choose(store, tables, summary)
        if renew_profile or not (store.folder / advice.PROFILE).exists():
            advice.write_profile(store, summary)
    return summary | {"warnings": advice.warnings(store, tables, summary)}


def _read(store: Store, grades: Grades) -> Tables:
    """The tables. `records.jsonl` is written in the same pass."""
    tables = Tables(grades.settings)
    for work in store.kept("timing") or ():
        tables.add_spending(work)
    records.write(store.folder, grades, tables.add)
    return tables


def _fix(tables: Tables, count: int, fix: str) -> dict[str, Any]:
    if tables.measure == "changes":
        changed, usual = (tables.changed[count, name] for name in (fix, PLAIN))
        difference = None if fix == PLAIN else gain(changed, usual).json()
        return {"changed": share(changed).json(), "difference": difference}
    return _accuracy(tables, count, fix, tables.counted)


def _accuracy(tables: Tables, count: int, fix: str, among: np.ndarray) -> dict[str, Any]:
    """Overall and by slot, with the paired differences from `none`."""
    rows = tables.answered(count, fix, among)
    table, plain = tables.scores[count, fix][rows], tables.scores[count, PLAIN][rows]
    slots = tables.slots[count] if tables.swept[among].all() else []
    found: dict[str, Any] = {
        "accuracy": share(table).json(),
        "by_slot": {slot: share(table[:, c]).json() for c, slot in enumerate(slots)},
        "difference": None,
        "difference_by_slot": {},
    }
    if fix != PLAIN:
        found["difference"] = gain(table, plain).json()
        for column, slot in enumerate(slots):
            found["difference_by_slot"][slot] = gain(table[:, column], plain[:, column]).json()
    return found


def _unsure(tables: Tables) -> dict[str, Any]:
    """The plain replies with no grade, cut ones included. Without answers, the questions."""
    found, by_slot = np.zeros((0, 1), bool), {}
    if tables.measure == "changes":
        parts = (tables.changed[tables.documents, PLAIN], *tables.control_changed.values())
        found = np.any([part.unsure for part in parts], 0)[:, None]
    elif tables.measure == "answers":
        found = tables.scores[tables.documents, PLAIN].unsure & tables.counted[:, None]
        by_slot = dict(zip(tables.slots[tables.documents], found.sum(0).tolist(), strict=True))
    shown = [*np.flatnonzero(found.any(1)).tolist()]
    for control in tables.controls.values():
        shown += np.flatnonzero(control.unsure).tolist()
    shown = list(dict.fromkeys(shown))[:_UNSURE_SHOWN]
    return {"count": int(found.sum()), "by_slot": by_slot, "shown": shown}


def _recall(tables: Tables, scorer: str, among: np.ndarray) -> dict[int, Any]:
    slots = tables.slots[tables.documents] if tables.swept[among].all() else []
    return {
        k: {
            "mean": stats.proportion(table.mean(1)).json(),
            "by_slot": {s: stats.proportion(table[:, c]).json() for c, s in enumerate(slots)},
        }
        for k, table in zip(RECALL_AT, np.moveaxis(tables.recall[scorer][among], 2, 0), strict=True)
    }


def _attention(tables: Tables) -> dict[str, Any] | None:
    """The last token's attention on a token of a document, as a multiple of the prompt's mean."""
    gold, others = tables.gold_attention[tables.counted], tables.other_attention[tables.counted]
    if np.isnan(gold).all():
        return None
    slots = tables.slots[tables.documents]
    return {
        "gold": {slot: stats.mean(gold[:, column]).json() for column, slot in enumerate(slots)},
        "others": {slot: stats.mean(found).json() for slot, found in enumerate(others.T, 1)},
    }


def _by_kind(tables: Tables) -> dict[str, Any]:
    kinds, sizes = np.unique(tables.kinds[tables.seen].astype(str), return_counts=True)
    if tables.measure == "changes" or (len(kinds) < 2 and tables.counted[tables.seen].all()):
        return {}
    found = {}
    for kind in sorted(kinds[np.argsort(-sizes, kind="stable")[:_MOST_KINDS]]):
        among = tables.seen & (tables.kinds == kind)
        found[kind or "other"] = {
            "questions": int(among.sum()),
            "in_verdict": bool(tables.counted[among].any()),
            "gold_alone": share(tables.controls[GOLD_ALONE][among]).json(),
            "fixes": {f: _accuracy(tables, tables.documents, f, among) for f in tables.fixes},
            "recall": {scorer: _recall(tables, scorer, among) for scorer in tables.recall},
        }
    return found


def _gap(store: Store, tables: Tables) -> dict[str, Any] | None:
    """Fitted once for each set of questions and grades, since it is the slow part of a redraw."""
    from midsight.studies.probe.gap import measure_gap

    table, slots = tables.scores[tables.documents, PLAIN], tables.slots[tables.documents]
    rows = np.flatnonzero(table.whole & tables.counted).tolist()
    right = np.where(table.unsure, np.nan, table.low >= CORRECT)
    kept, stamp = store.kept("gap"), zlib.crc32(right[rows].tobytes())
    if kept is None or kept.get("stamp") != stamp:
        numbers = [number for number in rows if store.arrays(number)]
        found = measure_gap(
            (state for number in numbers for state in store.arrays(number)["states"]),
            slots * len(numbers),
            np.repeat(_families(store, numbers), len(slots)).tolist(),
            right[numbers].ravel().tolist(),
            seed=abs(store.header["settings"]["seed"]),
        )
        found = found and found | {"questions": len(numbers)}
        store.keep("gap", kept := {"stamp": stamp, "gap": found})
    return kept["gap"]


def _families(store: Store, numbers: list[int]) -> np.ndarray:
    """One label for the questions that share a gold document, which a probe could recognise."""
    texts: dict[str, int] = {}
    links = [
        (row, len(numbers) + texts.setdefault(unit["documents"][index]["text"], len(texts)))
        for row, unit in enumerate(store.data(number) or {} for number in numbers)
        for index in unit["gold"]
    ]
    if not links:
        return np.arange(len(numbers))
    graph = coo_array((np.ones(len(links)), np.transpose(links)), (len(numbers) + len(texts),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][: len(numbers)])


def usage_of(used: Counter[str], check: dict[str, Any] | None, price: Any) -> dict[str, Any]:
    usage: dict[str, Any] = {key: used[key] + (check or {}).get(key, 0) for key in USAGE}
    known = price and not usage["uncounted_calls"]
    cost = charge(price, usage["prompt_tokens"], usage["completion_tokens"]) if known else None
    return usage | {"cost": cost}


def _explored(tables: Tables, store: Store) -> dict[str, Any]:
    """The failed questions that the report shows. Those that depend on the slot come first."""
    plain = tables.documents, PLAIN
    if tables.measure == "ranking":
        scorer = judged_scorer(tables, store) or next(iter(tables.recall))
        found = tables.recall[scorer][..., int(tables.documents > RECALL_AT[-1])] < 1
    elif tables.measure == "changes":
        found = tables.changed[plain].low[:, None] > 0
    else:
        found = (tables.scores[plain].high < CORRECT) | (tables.failed[plain] == 1)
    failed = np.flatnonzero(found.any(1))
    shown = failed[np.argsort(found[failed].all(1), kind="stable")][:EXPLORED]
    return {"failed_questions": len(failed), "shown": shown.tolist()}
