"""Sum up an attention run from its store, and export its arrays and records."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import safetensors.numpy

from midsight.core.files import write_text
from midsight.runs.store import Store
from midsight.studies import stats
from midsight.studies.attention.additivity import CHECKS, additivity

_FORMAT = {"format": "midsight-attention", "version": "1"}


@dataclass(frozen=True)
class Question:
    """One stored question. `table` is [documents, slots], and `neutral` is [slots]."""

    number: int
    data: dict[str, Any]
    table: np.ndarray
    neutral: np.ndarray

    @property
    def unit(self) -> float:
        """The question's mean. Attention falls with length, so questions are compared in this."""
        return float(self.table.mean()) or 1.0

    @property
    def is_gold(self) -> np.ndarray:
        return np.isin(np.arange(len(self.table)), self.data["gold"])

    def prompt(self, shift: int) -> tuple[np.ndarray, np.ndarray]:
        """The index of the document in each slot, and the attention on it."""
        order = np.roll(self.data["order"], shift)
        return order, self.table[order, np.arange(len(order))]


def summarize(store: Store) -> dict[str, Any]:
    questions, totals = [], np.zeros(())
    for number, data in store.results():
        arrays = store.arrays(number)
        neutral = arrays["neutral"][data["layers"]].mean((0, 1))
        questions.append(Question(number, data, arrays["table"], neutral))
        totals = totals + np.stack([arrays["by_head"], arrays["neutral"]]) / questions[-1].unit
    if not questions:
        return {"questions": 0}
    raw, neutral = (totals / len(questions)).astype(np.float32)  # each [layers, heads, slots]
    records = [record for question in questions for record in _records(question)]
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    write_text(store.folder / "records.jsonl", "".join(lines))
    exported = {
        "attention": raw,
        "calibrated": raw - neutral,
        "shifts": np.stack([question.table for question in questions]),
        "neutral": np.stack([question.neutral for question in questions]),
        "gold": np.stack([question.is_gold for question in questions]),
    }
    (store.folder / "attention.safetensors").write_bytes(safetensors.numpy.save(exported, _FORMAT))
    checks = [additivity(question.table) for question in questions]
    return {
        "questions": len(questions),
        **_profiles(questions),
        "gold_first": _gold_first(questions),
        "additivity": {name: _check(name, [c[name] for c in checks]) for name in CHECKS},
        "wrong_answers": _wrong_answers(records, raw.shape[2]),
        "layers": questions[0].data["layers"],
        "by_layer": {"attention": raw.mean(1), "calibrated": (raw - neutral).mean(1)},
        "by_head": {
            "attention": _lift(raw) / np.maximum(raw.mean(2), 1e-30),
            "calibrated": _lift(raw - neutral) / np.maximum(raw.mean(2), 1e-30),
        },
        "shown": [_shown(q) for q in questions if q.data["documents"]],
    }


def _check(name: str, values: Sequence[float]) -> dict[str, Any]:
    """The mean over questions, with its interval kept to the values that the check can take."""
    found = stats.mean(values)
    low, high = np.clip([found.low, found.high], 0 if name.endswith("agree") else -1, 1).tolist()
    return replace(found, low=low, high=high).json()


def _middle(size: int) -> slice:
    """The middle third of the slots."""
    return slice(size // 3, size - size // 3)


def _lift(profile: np.ndarray) -> np.ndarray:
    """The mean of the first and last slot, minus that of the middle third."""
    ends = profile[..., [0, -1]].mean(-1)
    return np.asarray(ends - profile[..., _middle(profile.shape[-1])].mean(-1))


def _profiles(questions: Sequence[Question]) -> dict[str, Any]:
    """Over the shifts each document takes each slot once, so content cancels between slots."""
    raw = np.array([q.table.mean(0) / q.unit for q in questions])
    neutral = np.array([q.neutral / q.unit for q in questions])
    profiles = {"attention": raw, "neutral": neutral, "calibrated": raw - neutral}
    if labelled := [q for q in questions if q.is_gold.any() and not q.is_gold.all()]:
        profiles["gold"] = np.array([q.table[q.is_gold].mean(0) / q.unit for q in labelled])
        profiles["others"] = np.array([q.table[~q.is_gold].mean(0) / q.unit for q in labelled])
    result: dict[str, Any] = {
        "by_slot": {
            name: [stats.mean(slot).json() for slot in rows.T] for name, rows in profiles.items()
        },
        "ends_over_middle": {},
        "gold_over_others": None,
    }
    for name in ("attention", "calibrated"):
        rows = profiles[name]
        middle = rows[:, _middle(rows.shape[1])].mean(1)
        result["ends_over_middle"][name] = {
            "first": stats.mean(rows[:, 0] - middle).json(),
            "last": stats.mean(rows[:, -1] - middle).json(),
        }
    if labelled:
        result["gold_over_others"] = stats.mean(
            (profiles["gold"] - profiles["others"]).mean(1)
        ).json()
    return result


def _gold_first(questions: Sequence[Question]) -> dict[str, Any] | None:
    """How often a gold document has the top score, on the one prompt that was calibrated."""
    hits, chance = [], []
    for question in (q for q in questions if q.is_gold.any()):
        order, raw = question.prompt(0)
        hits.append([question.is_gold[order[s.argmax()]] for s in (raw, raw - question.neutral)])
        chance.append(question.is_gold.mean())
    if not hits:
        return None
    before, after = np.array(hits, float).T
    return {
        "attention": stats.proportion(before).json(),
        "calibrated": stats.proportion(after).json(),
        "gain": stats.difference(after, before).json(),
        "chance": float(np.mean(chance)),
    }


def _records(question: Question) -> Iterator[dict[str, Any]]:
    data = question.data
    for shift in range(len(question.table)):
        order, attention = question.prompt(shift)
        reply = data["replies"][shift] if data["replies"] else {}
        source, rank = reply.get("source"), None
        if source is not None:
            rank = 1 + int((attention > attention[order == source]).sum())
        yield {
            "number": question.number,
            **{key: data[key] for key in ("question", "answers", "gold")},
            "order": order.tolist(),
            "attention": attention.tolist(),
            **{key: reply.get(key) for key in ("output", "correct", "source")},
            "source_rank": rank,
        }


def _wrong_answers(records: Sequence[dict[str, Any]], size: int) -> dict[str, Any] | None:
    answered = [record for record in records if record["output"] is not None]
    if not answered:
        return None
    wrong = [record for record in answered if record["correct"] is False]
    traced = [record for record in wrong if record["source"] is not None]
    ranks, groups = (np.array([r[key] for r in traced], int) for key in ("source_rank", "number"))

    def share(hits: np.ndarray) -> dict[str, Any] | None:
        return stats.clustered(hits, groups).json() if traced else None

    return {
        "replies": len(answered),
        "cut_short": sum(record["correct"] is None for record in answered),
        "wrong": len(wrong),
        "traced": len(traced),
        "most_attended": share(ranks == 1),
        "most_attended_chance": 1 / size,
        "upper_half": share(ranks <= size // 2),
        "upper_half_chance": size // 2 / size,
        "by_rank": [share(ranks == rank) for rank in range(1, size + 1)] if traced else [],
    }


def _shown(question: Question) -> dict[str, Any]:
    data, (order, raw) = question.data, question.prompt(0)
    return {
        "question": data["question"],
        "answers": data["answers"],
        "output": data["replies"][0]["output"] if data["replies"] else None,
        "documents": data["documents"],
        "gold": question.is_gold[order],
        "attention": raw / question.unit,
        "calibrated": (raw - question.neutral) / question.unit,
    }
