"""An audit's `summary.json`, `records.jsonl` and `profile.json`, from its store alone."""

import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from midsight.core.files import replacing
from midsight.core.profile import Profile
from midsight.fixes.base import PLAIN
from midsight.grading.metrics import CORRECT
from midsight.runs.price import charge
from midsight.runs.store import Store
from midsight.studies import stats
from midsight.studies.audit import records, verdict
from midsight.studies.audit.choice import Choice, choose_fix
from midsight.studies.audit.tables import APART, Tables
from midsight.studies.audit.task import CLOSED_BOOK, GOLD_ALONE, RECALL_AT

EXPLORED = 40
_MOST_KINDS = 30
_UNTRUSTED = ("truncated", "failures", "failures-by-slot")
_OFTEN_CUT = 0.1


def summarize(store: Store) -> dict[str, Any]:
    settings, notes = store.header["settings"], store.header["notes"]
    tables = _read(store)
    margin, check = store.kept("margin") or verdict.DEFAULT_MARGIN, store.kept("truncation")
    verdicts = {
        count: _verdict(tables, count, margin, check).among(int(tables.seen.sum()))
        for count in tables.slots
    }
    longest, counted = tables.documents, tables.counted
    methods = settings["fixes"] | (store.kept("tuned") or {})
    seconds = {fix: float(np.median(found)) for fix, found in tables.seconds.items()}
    fixes = {
        fix: {
            "method": method,
            **_fix(tables, longest, fix),
            "seconds": seconds.get(fix),
            "timed_questions": len(tables.seconds.get(fix, ())),
            "cut_share": tables.cut[fix] / (tables.replies[fix] or np.nan),
        }
        for fix, method in methods.items()
    }
    plain = fixes.get(PLAIN, {}).get("by_slot", {})
    summary = {
        **verdicts[longest].json(),
        "margin": margin,
        "model": (settings["model"] or {}).get("name"),
        "data": notes["data"],
        "measure": tables.measure,
        "score_name": tables.score_name,
        "questions": int(tables.seen.sum()),
        "documents": longest,
        "slots": tables.slots[longest],
        "accuracy_by_slot": {slot: e["value"] for slot, e in plain.items() if e["n"]},
        "closed_book": stats.proportion(tables.controls[CLOSED_BOOK][counted]).json(),
        "gold_alone": stats.proportion(tables.controls[GOLD_ALONE][counted]).json(),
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
        "usage": _usage(tables, check, store.kept("price")),
        "explored": _explored(tables),
        "notes": {key: value for key, value in notes.items() if key != "profile"},
    }
    if tables.measure == "answers" and summary["cause"] not in _UNTRUSTED and plain:
        scores = {fix: tables.scores[longest, fix] for fix in tables.fixes}
        choice = choose_fix(scores, seconds, settings["seed"])
        summary["choice"] = asdict(choice)
        _write_profile(store, summary, choice)
    return summary | {"warnings": _warnings(tables, summary)}


def apply_lines(summary: dict[str, Any], profile: str) -> str:
    """The three lines of Python that answer with the profile at the path `profile`."""
    settings = summary["settings"]
    options = {
        "base_url": settings["model"].get("base_url"),
        "scorer_model": (settings["scorer_model"] or {}).get("name"),
        "profile": profile,
    }
    written = "".join(f", {name}={value!r}" for name, value in options.items() if value)
    written += ", extra_body=extra_body" * ("extra_body" in settings["model"])  # kept as a hash
    return (
        f"import midsight\nreader = midsight.load({summary['model']!r}{written})\n"
        "answer = reader.answer(question, documents)"
    )


def _read(store: Store) -> Tables:
    """The tables. `records.jsonl` is written in the same pass."""
    settings = store.header["settings"]
    tables = Tables(settings)
    for work in store.kept("timing") or ():
        tables.add_spending(work)
    with replacing(store.folder / records.FILE) as file:
        for number, unit in store.results():
            tables.add(number, unit)
            for record in records.unit_records(number, unit, settings["template"]):
                file.write(json.dumps(record) + "\n")
    return tables


def _whole(table: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Of the rows `among`, those with nothing missing: every slot sees the same questions."""
    return among & ~np.isnan(table).any(1)


def _verdict(
    tables: Tables, count: int, margin: float, check: dict[str, Any] | None
) -> verdict.Verdict:
    if check and check["truncated"]:
        return verdict.invalid("truncated", "the server cuts prompts short", check["message"])
    slots, counted = tables.slots[count], tables.counted
    if broken := verdict.judge_failures(tables.failed[count][counted], slots):
        return broken
    if tables.measure == "changes":
        table = np.stack([tables.changed[count, PLAIN], *tables.control_changed.values()], 1)
        changed, noise, closed = table[_whole(table, counted)].T
        return verdict.judge_changes(changed, noise, closed, margin)
    if tables.measure == "ranking":
        scorer, place = next(iter(tables.recall)), int(count > RECALL_AT[-1])
        table, name = tables.recall[scorer][..., place], f"Recall@{RECALL_AT[place]} of {scorer}"
        return verdict.judge(table[_whole(table, counted)], slots, margin, quantity=name)
    table = tables.scores[count, PLAIN]
    rows = _whole(table, counted)
    alone, closed = (tables.controls[label][rows] for label in (GOLD_ALONE, CLOSED_BOOK))
    return verdict.judge(
        table[rows], slots, margin, alone=alone, closed=closed, quantity=tables.score_name
    )


def _fix(tables: Tables, count: int, fix: str) -> dict[str, Any]:
    if tables.measure == "changes":
        changed, usual = (tables.changed[count, name] for name in (fix, PLAIN))
        difference = None if fix == PLAIN else stats.difference(changed, usual).json()
        return {"changed": stats.proportion(changed).json(), "difference": difference}
    return _accuracy(tables, count, fix, tables.counted)


def _accuracy(tables: Tables, count: int, fix: str, among: np.ndarray) -> dict[str, Any]:
    """Overall and by slot, with the paired differences from `none`."""
    rows = _whole(tables.scores[count, fix], among)
    table, plain = tables.scores[count, fix][rows], tables.scores[count, PLAIN][rows]
    slots = tables.slots[count] if tables.swept[among].all() else []
    found: dict[str, Any] = {
        "accuracy": stats.proportion(table.mean(1)).json(),
        "by_slot": {slot: stats.proportion(table[:, c]).json() for c, slot in enumerate(slots)},
        "difference": None,
        "difference_by_slot": {},
    }
    if fix != PLAIN:
        found["difference"] = stats.difference(table.mean(1), plain.mean(1)).json()
        for column, slot in enumerate(slots):
            paired = stats.difference(table[:, column], plain[:, column])
            found["difference_by_slot"][slot] = paired.json()
    return found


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
            "gold_alone": stats.proportion(tables.controls[GOLD_ALONE][among]).json(),
            "fixes": {f: _accuracy(tables, tables.documents, f, among) for f in tables.fixes},
            "recall": {scorer: _recall(tables, scorer, among) for scorer in tables.recall},
        }
    return found


def _gap(store: Store, tables: Tables) -> dict[str, Any] | None:
    """Fitted once for each set of finished questions, since it is the slow part of a redraw."""
    from midsight.studies.probe.gap import measure_gap

    table, slots = tables.scores[tables.documents, PLAIN], tables.slots[tables.documents]
    rows = np.flatnonzero(_whole(table, tables.counted)).tolist()
    kept = store.kept("gap")
    if kept is None or kept["questions"] != len(rows):
        numbers = [number for number in rows if store.arrays(number)]
        found = measure_gap(
            (state for number in numbers for state in store.arrays(number)["states"]),
            slots * len(numbers),
            [number for number in numbers for _ in slots],
            (table[numbers] >= CORRECT).ravel().tolist(),
            seed=abs(store.header["settings"]["seed"]),
        )
        store.keep("gap", kept := {"questions": len(rows), "gap": found})
    return kept["gap"]


def _usage(tables: Tables, check: dict[str, Any] | None, price: Any) -> dict[str, Any]:
    keys = ("calls", "uncounted_calls", "prompt_tokens", "completion_tokens")
    usage: dict[str, Any] = {key: tables.usage[key] + (check or {}).get(key, 0) for key in keys}
    known = price and not usage["uncounted_calls"]
    cost = charge(price, usage["prompt_tokens"], usage["completion_tokens"]) if known else None
    return usage | {"cost": cost}


def _explored(tables: Tables) -> dict[str, Any]:
    """The failed questions that the report shows. Those that depend on the slot come first."""
    if tables.measure == "ranking":
        found = next(iter(tables.recall.values()))[..., int(tables.documents > RECALL_AT[-1])] < 1
    elif tables.measure == "changes":
        found = tables.changed[tables.documents, PLAIN][:, None] > 0
    else:
        found = (tables.scores[tables.documents, PLAIN] < CORRECT) | tables.failed[tables.documents]
    failed = np.flatnonzero(found.any(1))
    shown = failed[np.argsort(found[failed].all(1), kind="stable")][:EXPLORED]
    return {"failed_questions": len(failed), "shown": shown.tolist()}


def _write_profile(store: Store, summary: dict[str, Any], choice: Choice) -> None:
    base = Profile.from_json(store.header["notes"]["profile"])
    if base.fingerprint is None:  # an endpoint's probe belongs to the model that scores for it
        base = replace(base, probe=None, fusions=[], slot_bias=[])
    # A run that could not have shown a fix to help says nothing against the one in use.
    untested = choice.candidate is None or summary["verdict"] == verdict.INVALID
    fix = summary["fixes"][choice.fix]["method"]
    replace(
        base,
        fix=base.fix if untested and choice.fix == PLAIN else fix,
        slot_accuracy={str(slot): value for slot, value in summary["accuracy_by_slot"].items()},
        evidence={
            "audit": {key: summary[key] for key in ("data", "questions", "documents", "verdict")},
            "choice": asdict(choice),
        },
    ).save(store.folder / "profile.json")


def _warnings(tables: Tables, summary: dict[str, Any]) -> list[str]:
    found = []
    if summary["truncation"] and summary["truncation"]["truncated"] is None:
        found.append(summary["truncation"]["message"])
    if tables.failures:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in tables.failures.most_common())
        found.append(
            f"Calls without an answer ({kinds}) are not scored. Repeat the command to retry "
            f"them; other settings need a new --out. The first was: {tables.first_failure:.300}"
        )
    if (lost := tables.cut_and_wrong[PLAIN]) > _OFTEN_CUT * tables.replies[PLAIN]:
        found.append(
            f"{lost / tables.replies[PLAIN]:.0%} of the plain replies reached the token limit "
            "without a right answer. If they were on their way to one, raise --max-new-tokens."
        )
    if apart := [
        k for k, row in summary["by_kind"].items() if k in APART and not row["in_verdict"]
    ]:
        found.append(
            f"Questions of kind {' and '.join(apart)} are reported apart from the verdict."
        )
    fix = (summary["choice"] or {}).get("fix", PLAIN)
    if fix != PLAIN:
        by_slot = summary["fixes"][fix]["difference_by_slot"]
        parts = {f"at slot {slot}": difference for slot, difference in by_slot.items()}
        parts |= {
            f"on {k}": row["fixes"][fix]["difference"] for k, row in summary["by_kind"].items()
        }
        found += [
            f"{fix} helps overall but harms {where}: {stats.points(difference)} points."
            for where, difference in parts.items()
            if difference["n"] and difference["high"] < 0
        ]
    return found
