"""Sum up an attention run from its store, and export its arrays and records."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import safetensors.numpy

from midsight.core.files import write_text
from midsight.studies import stats
from midsight.studies.attention.additivity import CHECKS, additivity
from midsight.studies.attention.results import (
    Answer,
    Asked,
    AttentionStore,
    Empty,
    Ends,
    GoldFirst,
    Profiles,
    Record,
    Shown,
    Summary,
    WrongAnswers,
)
from midsight.studies.results import Estimate, frame

_FORMAT = {"format": "midsight-attention", "version": "1"}
_NO_REPLY = Answer(output=None, correct=None, source=None)


@dataclass(frozen=True)
class Question:
    """One stored question. `table` is [documents, slots], and `neutral` is [slots]."""

    number: int
    data: Asked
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


def summarize(store: AttentionStore) -> Summary | Empty:
    questions, totals = [], np.zeros(())
    for number, data in store.results():
        arrays = store.arrays(number)
        neutral = arrays["neutral"][data["layers"]].mean((0, 1))
        questions.append(Question(number, data, arrays["table"], neutral))
        totals = totals + np.stack([arrays["by_head"], arrays["neutral"]]) / questions[-1].unit
    if not questions:
        return {"questions": 0, **frame(store)}
    raw, neutral = (totals / len(questions)).astype(np.float32)  # each [layers, heads, slots]
    records = [record for question in questions for record in _records(question)]
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    write_text(store.folder / "records.jsonl", "".join(lines))
    stages, means = {"attention": raw, "calibrated": raw - neutral}, np.maximum(raw.mean(2), 1e-30)
    exported = {
        **stages,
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
        "by_layer": {stage: own.mean(1).tolist() for stage, own in stages.items()},
        "by_head": {stage: (_lift(own) / means).tolist() for stage, own in stages.items()},
        "shown": [_shown(q) for q in questions if q.data["documents"]],
        **frame(store),
    }


def relative_layers(summary: Summary) -> np.ndarray:
    """[stages, layers, slots]: each layer's profile less its mean, over its uncalibrated mean.

    Otherwise the layers that attend most would hide the others.
    """
    layers = np.array(list(summary["by_layer"].values()), float)
    means = layers.mean(2, keepdims=True)
    return np.asarray((layers - means) / means[0].clip(1e-30))


def _check(name: str, values: Sequence[float]) -> Estimate:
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


def _profiles(questions: Sequence[Question]) -> Profiles:
    """Over the shifts each document takes each slot once, so content cancels between slots."""
    raw = np.array([q.table.mean(0) / q.unit for q in questions])
    neutral = np.array([q.neutral / q.unit for q in questions])
    profiles = {"attention": raw, "neutral": neutral, "calibrated": raw - neutral}
    if labelled := [q for q in questions if q.is_gold.any() and not q.is_gold.all()]:
        profiles["gold"] = np.array([q.table[q.is_gold].mean(0) / q.unit for q in labelled])
        profiles["others"] = np.array([q.table[~q.is_gold].mean(0) / q.unit for q in labelled])
    lead = (profiles["gold"] - profiles["others"]).mean(1) if labelled else None
    return {
        "by_slot": {
            name: [stats.mean(slot).json() for slot in rows.T] for name, rows in profiles.items()
        },
        "ends_over_middle": {name: _ends(profiles[name]) for name in ("attention", "calibrated")},
        "gold_over_others": None if lead is None else stats.mean(lead).json(),
    }


def _ends(rows: np.ndarray) -> Ends:
    middle = rows[:, _middle(rows.shape[1])].mean(1)
    first, last = (stats.mean(rows[:, end] - middle).json() for end in (0, -1))
    return {"first": first, "last": last}


def _gold_first(questions: Sequence[Question]) -> GoldFirst | None:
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


def _records(question: Question) -> Iterator[Record]:
    data = question.data
    for shift in range(len(question.table)):
        order, attention = question.prompt(shift)
        reply = data["replies"][shift] if data["replies"] else _NO_REPLY
        source, rank = reply["source"], None
        if source is not None:
            rank = 1 + int((attention > attention[order == source]).sum())
        yield {
            "number": question.number,
            "question": data["question"],
            "answers": data["answers"],
            "gold": data["gold"],
            "order": order.tolist(),
            "attention": attention.tolist(),
            **reply,
            "source_rank": rank,
        }


def _wrong_answers(records: Sequence[Record], size: int) -> WrongAnswers | None:
    answered = [record for record in records if record["output"] is not None]
    if not answered:
        return None
    wrong = [record for record in answered if record["correct"] is False]
    traced = [record for record in wrong if record["source"] is not None]
    ranks, groups = np.array([r["source_rank"] for r in traced]), [r["number"] for r in traced]

    def share(hits: np.ndarray) -> Estimate | None:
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
        "by_rank": [found for rank in range(1, size + 1) if (found := share(ranks == rank))],
    }


def _shown(question: Question) -> Shown:
    data, (order, raw) = question.data, question.prompt(0)
    return {
        "question": data["question"],
        "answers": data["answers"],
        "output": data["replies"][0]["output"] if data["replies"] else None,
        "documents": data["documents"] or [],
        "gold": question.is_gold[order].tolist(),
        "attention": (raw / question.unit).tolist(),
        "calibrated": ((raw - question.neutral) / question.unit).tolist(),
    }
