"""The verdict, and the rules that stop a broken experiment from giving one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from midsight.studies import stats
from midsight.studies.audit.bias import LEVEL, shape, spread

BIASED, FAIR, TOO_FEW, INVALID = "biased", "no-detectable-bias", "too-few-questions", "invalid"
MIN_QUESTIONS = 20
DEFAULT_MARGIN = 15.0

_LEAST_ALONE = 0.15
_LEAST_GAIN = 0.10
_SHAPES = {
    "lost-in-the-middle": "it loses what stands in the middle",
    "primacy": "it favours the first documents",
    "recency": "it favours the last documents",
    "best-in-the-middle": "it favours the middle",
    "uneven": "it favours some slots over others",
}


@dataclass(frozen=True)
class Verdict:
    name: str
    headline: str
    text: str
    facts: dict[str, Any] = field(default_factory=dict)

    def among(self, asked: int) -> "Verdict":
        """With the `--questions` that would do, if as few of those asked were to count again."""
        if self.name != TOO_FEW:
            return self
        counted, needed = self.facts["questions_counted"], self.facts["questions_needed"]
        ask = -(-needed * asked // counted) if counted else needed
        return replace(self, text=f"{self.text} Start a new run with --questions {ask}.")

    def json(self) -> dict[str, Any]:
        return {
            "verdict": self.name,
            "headline": self.headline,
            "explanation": self.text,
            **dict.fromkeys(("cause", "bias", "questions_counted", "questions_needed")),
            **self.facts,
        }


def invalid(cause: str, headline: str, text: str) -> Verdict:
    return Verdict(INVALID, f"Invalid: {headline}", text, {"cause": cause})


def judge_failures(failed: np.ndarray, slots: Sequence[int]) -> Verdict | None:
    """`failed` is [questions, slots]. A question with a failure is left out of every slot."""
    lost = int(failed.any(1).sum())
    cure = (
        "Mend the cause and repeat the command, which retries only the failed calls. If the cure "
        "is another setting, such as --max-new-tokens, give a new --out too."
    )
    if lost > len(failed) / 2:
        text = f"{lost} of {len(failed)} questions had a call that gave no answer. {cure}"
        return invalid("failures", "too many calls failed", text)
    if lost and (found := spread(failed.astype(float), 1)).significant:
        most, least = (
            f"{failed[:, s].sum()} at slot {slots[s]}" for s in (found.best, found.worst)
        )
        text = (
            f"Calls fail more often at some slots ({most}, {least}), so the questions that are "
            f"left would not be a fair sample. {cure}"
        )
        return invalid("failures-by-slot", "failures depend on the slot", text)
    return None


def judge(
    table: np.ndarray,
    slots: Sequence[int],
    margin: float,
    *,
    alone: np.ndarray | None = None,
    closed: np.ndarray | None = None,
    quantity: str = "Accuracy",
) -> Verdict:
    """`table` is [questions, slots] with nothing missing; the controls are [questions]."""
    n = len(table)
    if n < MIN_QUESTIONS:
        needed = spread(table, margin / 100).needed if n > 1 else 0
        return _too_few(n, needed, f"A verdict needs at least {MIN_QUESTIONS} questions.", {})
    if alone is not None and closed is not None and (broken := _judge_controls(alone, closed)):
        return broken
    found, means = spread(table, margin / 100), table.mean(0)
    bias = {
        "shape": shape(means, found.error) if found.significant else None,
        "size": found.size.json(),
        "best_slot": slots[found.best],
        "worst_slot": slots[found.worst],
        "p": found.p,
        "level": LEVEL,
        "detectable": found.detectable,
    }
    size, low, high = (
        round(100 * v, 6) for v in (found.size.value, found.size.low, found.size.high)
    )
    quantity = quantity[0].upper() + quantity[1:]
    seen = (
        f"{quantity} is {means[found.best]:.0%} with the gold in slot {slots[found.best]} and "
        f"{means[found.worst]:.0%} in slot {slots[found.worst]}: a gap of {size:.0f} points "
        f"(95% interval {low:.0f} to {high:.0f}; {n:,} questions)."
        if size
        else f"{quantity} is {means[0]:.0%} in every slot ({n:,} questions)."
    )
    if found.significant:
        headline = f"Biased: {_SHAPES[shape(means, found.error)]}, by {size:.0f} points"
        return Verdict(BIASED, headline, seen, {"bias": bias})
    if high >= margin:
        text = f"{seen} Chance could explain that, but so could a bias of {margin:g} points."
        return _too_few(n, found.needed, text, {"bias": bias})
    # A curve that lies on the floor is flat whatever the bias.
    blind = _LEAST_GAIN if closed is None else stats.proportion(closed).value + _LEAST_GAIN
    if means.max() < blind:
        text = (
            f"{seen} That is about what the model gets with no documents, so no bias could show. "
            "Try fewer --documents."
        )
        return invalid("no-slot-works", "the model fails at every slot", text)
    text = (
        f"{seen} A gap above {high:.0f} points is ruled out (the margin is {margin:g}), and one "
        f"of {100 * found.detectable:.0f} points would be found four times in five."
    )
    return Verdict(FAIR, "No detectable position bias", text, {"bias": bias})


def judge_changes(
    changed: np.ndarray, noise: np.ndarray, closed: np.ndarray, margin: float
) -> Verdict:
    """By question: how often the answer changes with the order, on a repeat, and closed book."""
    n, excess = len(changed), stats.difference(changed, noise)
    if n < MIN_QUESTIONS:
        return _too_few(n, 0, f"A verdict needs at least {MIN_QUESTIONS} questions.", {})
    text = (
        f"Two orders of the same documents give different answers "
        f"{stats.percent(stats.proportion(changed).json())} of the time, and one prompt asked "
        f"twice {noise.mean():.0%} of the time ({n:,} questions). This compares replies with each "
        "other, so it cannot tell which is right."
    )
    bias = {"shape": "order-dependent" if excess.low > 0 else None, "size": excess.json()}
    if excess.low > 0:
        return Verdict(BIASED, "Biased: the answer changes with the order", text, {"bias": bias})
    if closed.mean() - noise.mean() < _LEAST_GAIN:
        text = (
            f"Taking the documents away changes {closed.mean():.0%} of the answers, so their order "
            "could not matter. Read records.jsonl, and check --template and --max-new-tokens."
        )
        return invalid("needs-no-documents", "the model answers alike with no documents", text)
    if 100 * excess.high < margin:
        text += f" An effect of order above {100 * excess.high:.0f} points is ruled out."
        return Verdict(FAIR, "No detectable position bias", text, {"bias": bias})
    needed = int(np.ceil(2 * n * (50 * (excess.high - excess.low) / margin) ** 2))
    return _too_few(n, needed, text, {"bias": bias})


def _judge_controls(alone: np.ndarray, closed: np.ndarray) -> Verdict | None:
    with_gold, without = stats.proportion(alone), stats.proportion(closed)
    gain = stats.difference(alone, closed)
    if gain.n < MIN_QUESTIONS / 2:
        text = "Most closed-book or gold-alone calls gave no answer. Repeat the command to retry."
        return invalid("failures", "the controls failed", text)
    if with_gold.value < _LEAST_ALONE:
        text = (
            f"With the gold alone it is right {stats.percent(with_gold.json())} of the time, so no "
            "bias could show. Read the failed questions, then check the answers, --metric, "
            "--template and --max-new-tokens, or use a stronger model."
        )
        return invalid("fails-with-gold-alone", "the model fails even with the gold alone", text)
    if gain.value < _LEAST_GAIN:
        text = (
            f"It is right {without.value:.0%} of the time with no documents and "
            f"{with_gold.value:.0%} with the gold alone, so it does not need the documents and no "
            "bias could show. Use questions that it cannot know, such as `bios` or --corpus."
        )
        return invalid("needs-no-documents", "the model does as well with no documents", text)
    return None


def _too_few(n: int, needed: int, text: str, facts: dict[str, Any]) -> Verdict:
    needed = -(-max(needed, MIN_QUESTIONS, n + n // 4) // 10) * 10
    return Verdict(
        TOO_FEW,
        f"Too few questions to tell: {n:,} counted, about {needed:,} needed",
        text,
        {**facts, "questions_counted": n, "questions_needed": needed},
    )
