"""An audit's `summary.json`, `records.jsonl` and `profile.json`, from its store alone."""

import zlib

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from midsight.core.evidence import Evidence
from midsight.fixes.base import PLAIN
from midsight.grading.metrics import CORRECT
from midsight.studies import stats
from midsight.studies.audit import advice, facts, records
from midsight.studies.audit.bounds import gain, share
from midsight.studies.audit.grades import Grades
from midsight.studies.audit.judging import UNTRUSTED, judged_scorer, verdict_of
from midsight.studies.audit.results import (
    Attention,
    AuditStore,
    Effect,
    Explored,
    Fix,
    Kind,
    Recall,
    Summary,
    Unsure,
)
from midsight.studies.audit.tables import Tables
from midsight.studies.audit.task import CLOSED_BOOK, GOLD_ALONE, RECALL_AT
from midsight.studies.audit.verdict import DEFAULT_MARGIN, among
from midsight.studies.probe.results import Gap
from midsight.studies.results import frame

EXPLORED, _UNSURE_SHOWN = 40, 10
_MOST_KINDS = 30


def summarize(store: AuditStore, renew_profile: bool = False) -> Summary:
    grades, dropping = Grades(store), store.header["notes"].get("dropping", [])
    tables, settings = Tables(grades.settings), grades.settings
    tables.dropping.update(dropping)
    for work in store.kept(facts.TIMING) or ():
        tables.usage.update(work["usage"])
        tables.add_seconds(work)
    records.write(store.folder, grades, tables.add)
    margin, asked = store.kept(facts.MARGIN) or DEFAULT_MARGIN, int(tables.seen.sum())
    exhausted = bool(store.kept(facts.EXHAUSTED)) and asked == store.header["units"]
    verdicts = {
        n: among(verdict_of(tables, n, margin, store), asked, exhausted) for n in tables.slots
    }
    longest, counted = tables.documents, tables.counted
    methods: dict[str, str] = settings["fixes"] | (store.kept(facts.TUNED) or {})
    fixes = {fix: _fix(tables, fix, method) for fix, method in methods.items()}
    plain = fixes[PLAIN].get("by_slot", {}) if fixes else {}
    summary: Summary = {
        **verdicts[longest],
        **tables.account(store, margin),
        "measure": tables.measure,
        "score_name": tables.score_name,
        "until_sure": tables.until_sure,
        "documents": longest,
        "slots": tables.slots[longest],
        "accuracy_by_slot": {slot: e["value"] for slot, e in plain.items() if e["n"]},
        "closed_book": share(tables.controls[CLOSED_BOOK][counted]).json(),
        "gold_alone": share(tables.controls[GOLD_ALONE][counted]).json(),
        "unsure": _unsure(tables),
        "fixes": fixes,
        "choice": None,
        "recall": {scorer: _recall(tables, scorer, counted) for scorer in tables.recall},
        "recall_by_chance": {str(k): min(1, k / longest) for k in RECALL_AT},
        "attention_by_slot": _attention(tables),
        "by_kind": _by_kind(tables),
        "by_length": {
            str(count): {**found, "fixes": {f: _effect(tables, count, f) for f in tables.fixes}}
            for count, found in verdicts.items()
            if len(verdicts) > 1
        },
        "gap": _gap(store, tables) if settings["gap"] else None,
        "explored": _explored(tables, store),
        **frame(store),
        "settings": settings,
        "units": store.kept(facts.STOPPED) or store.header["units"],
    }
    if tables.measure == "answers" and summary["cause"] not in UNTRUSTED and plain:
        summary["choice"] = choice = advice.choose(store, tables, summary)
        about = {key: summary.get(key) for key in ("data", "questions", "documents", "verdict")}
        advice.keep_profile(
            store,
            renew_profile,
            fix=choice["method"],
            slot_accuracy=summary["accuracy_by_slot"],
            evidence=Evidence(audit=about, choice=choice),
        )
    summary["warnings"] = advice.warnings(store, tables, summary)
    return summary


def _fix(tables: Tables, fix: str, method: str) -> Fix:
    seconds, replies = tables.seconds[fix], tables.replies[fix]
    return {
        "method": method,
        **_effect(tables, tables.documents, fix),
        "drops": fix in tables.dropping,
        "kept_gold": stats.proportion(tables.kept_gold[fix]).json(),
        "seconds": float(np.median(seconds)) if seconds else None,
        "timed_questions": len(seconds),
        "cut_share": replies["cut"] / replies["all"] if replies["all"] else None,
    }


def _effect(tables: Tables, count: int, fix: str) -> Effect:
    if tables.measure == "changes":
        changed, usual = (tables.changed[count, name] for name in (fix, PLAIN))
        difference = None if fix == PLAIN else gain(changed, usual).json()
        return {"changed": share(changed).json(), "difference": difference}
    return _accuracy(tables, count, fix, tables.counted)


def _accuracy(tables: Tables, count: int, fix: str, rows: np.ndarray) -> Effect:
    """Overall and by slot, with the paired differences from `none`."""
    whole = tables.answered(count, fix, rows)
    table, plain = tables.scores[count, fix][whole], tables.scores[count, PLAIN][whole]
    slots = tables.slots[count] if tables.swept[rows].all() else []
    columns, fixed = {str(slot): c for c, slot in enumerate(slots)}, fix != PLAIN
    return {
        "accuracy": share(table).json(),
        "by_slot": {slot: share(table[:, c]).json() for slot, c in columns.items()},
        "difference": gain(table, plain).json() if fixed else None,
        "difference_by_slot": {
            slot: gain(table[:, c], plain[:, c]).json() for slot, c in columns.items() if fixed
        },
    }


def _unsure(tables: Tables) -> Unsure:
    """The plain replies with no grade, cut ones included. Without answers, the questions."""
    found, by_slot = np.zeros((0, 1), bool), {}
    if tables.measure == "changes":
        parts = (tables.changed[tables.documents, PLAIN], *tables.control_changed.values())
        found = np.any([part.unsure for part in parts], 0)[:, None]
    elif tables.measure == "answers":
        found = tables.scores[tables.documents, PLAIN].unsure & tables.counted[:, None]
        by_slot = {
            str(s): int(found[:, c].sum()) for c, s in enumerate(tables.slots[tables.documents])
        }
    shown = [*np.flatnonzero(found.any(1)).tolist()]
    for control in tables.controls.values():
        shown += np.flatnonzero(control.unsure).tolist()
    shown = list(dict.fromkeys(shown))[:_UNSURE_SHOWN]
    return {"count": int(found.sum()), "by_slot": by_slot, "shown": shown}


def _recall(tables: Tables, scorer: str, rows: np.ndarray) -> dict[str, Recall]:
    slots = tables.slots[tables.documents] if tables.swept[rows].all() else []
    return {
        str(k): {
            "mean": stats.proportion(table.mean(1)).json(),
            "by_slot": {str(s): stats.proportion(table[:, c]).json() for c, s in enumerate(slots)},
        }
        for k, table in zip(RECALL_AT, np.moveaxis(tables.recall[scorer][rows], 2, 0), strict=True)
    }


def _attention(tables: Tables) -> Attention | None:
    """The last token's attention on a token of a document, as a multiple of the prompt's mean."""
    gold, others = tables.gold_attention[tables.counted], tables.other_attention[tables.counted]
    if np.isnan(gold).all():
        return None
    slots = tables.slots[tables.documents]
    return {
        "gold": {
            str(slot): stats.mean(gold[:, column]).json() for column, slot in enumerate(slots)
        },
        "others": {str(slot): stats.mean(found).json() for slot, found in enumerate(others.T, 1)},
    }


def _by_kind(tables: Tables) -> dict[str, Kind]:
    kinds, sizes = np.unique(tables.kinds[tables.seen].astype(str), return_counts=True)
    if tables.measure == "changes" or (len(kinds) < 2 and tables.counted[tables.seen].all()):
        return {}
    found: dict[str, Kind] = {}
    for kind in sorted(kinds[np.argsort(-sizes, kind="stable")[:_MOST_KINDS]]):
        rows = tables.seen & (tables.kinds == kind)
        found[str(kind) or "other"] = {
            "questions": int(rows.sum()),
            "in_verdict": bool(tables.counted[rows].any()),
            "gold_alone": share(tables.controls[GOLD_ALONE][rows]).json(),
            "fixes": {f: _accuracy(tables, tables.documents, f, rows) for f in tables.fixes},
            "recall": {scorer: _recall(tables, scorer, rows) for scorer in tables.recall},
        }
    return found


def _gap(store: AuditStore, tables: Tables) -> Gap | None:
    """Fitted once for each set of questions and grades, since it is the slow part of a redraw."""
    from midsight.studies.probe.gap import measure_gap

    table, slots = tables.scores[tables.documents, PLAIN], tables.slots[tables.documents]
    rows = np.flatnonzero(table.whole & tables.counted).tolist()
    right = np.where(table.unsure, np.nan, table.low >= CORRECT)
    kept, stamp = store.kept(facts.GAP), zlib.crc32(right[rows].tobytes())
    if kept is None or kept.get("stamp") != stamp:
        numbers = [number for number in rows if store.arrays(number)]
        found = measure_gap(
            (state for number in numbers for state in store.arrays(number)["states"]),
            slots * len(numbers),
            np.repeat(_families(store, numbers), len(slots)).tolist(),
            right[numbers].ravel().tolist(),
            seed=abs(store.header["settings"]["seed"]),
        )
        if found:
            found["questions"] = len(numbers)
        store.keep(facts.GAP, kept := {"stamp": stamp, "gap": found})
    return kept["gap"]


def _families(store: AuditStore, numbers: list[int]) -> np.ndarray:
    """One label for the questions that share a gold document, which a probe could recognise."""
    texts: dict[str, int] = {}
    links = [
        (row, len(numbers) + texts.setdefault(unit["documents"][index]["text"], len(texts)))
        for row, unit in enumerate(map(store.unit, numbers))
        for index in unit["gold"]
    ]
    if not links:
        return np.arange(len(numbers))
    graph = coo_array((np.ones(len(links)), np.transpose(links)), (len(numbers) + len(texts),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][: len(numbers)])


def _explored(tables: Tables, store: AuditStore) -> Explored:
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
