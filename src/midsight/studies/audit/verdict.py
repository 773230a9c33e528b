"""The verdict, and the rules that stop a broken experiment from giving one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from midsight.studies import stats
from midsight.studies.audit import sequential
from midsight.studies.audit.bias import LEVEL, shape, spread
from midsight.studies.audit.bounds import Bounds, gain, share
from midsight.studies.audit.results import Bias, Verdict
from midsight.studies.stats import present_mean

BIASED, FAIR, TOO_FEW, INVALID = "biased", "no-detectable-bias", "too-few-questions", "invalid"
MIN_QUESTIONS = 20
DEFAULT_MARGIN = 15.0
LEAST_ALONE = 0.15
"""With less accuracy than this at its best, a model can show nothing."""

_LEAST_GAIN = 0.10
_SETTLE = (
    "Name a model to grade them with --judge-model and repeat the command, which asks nothing "
    "twice. Replies that were cut need a higher --max-new-tokens and a new --out."
)
_SHAPES = {
    "lost-in-the-middle": "it loses what stands in the middle",
    "primacy": "it favours the first documents",
    "recency": "it favours the last documents",
    "best-in-the-middle": "it favours the middle",
    "uneven": "it favours some slots over others",
}


def among(found: Verdict, asked: int, exhausted: bool = False) -> Verdict:
    """With the `--questions` that would do, if as few of those `asked` were to count again."""
    counted, needed = found["questions_counted"], found["questions_needed"]
    if needed is None:
        return found
    ask = -(-needed * asked // counted) if counted else needed
    cure = (
        f"The data has no more. Add rows to it, and extend this run with --questions {ask}."
        if exhausted
        else f"Add --questions {ask} to extend this run."
    )
    return {**found, "explanation": f"{found['explanation']} {cure}"}


def invalid(cause: str, headline: str, text: str) -> Verdict:
    return {**_verdict(INVALID, f"Invalid: {headline}", text), "cause": cause}


def judge_failures(failed: np.ndarray, slots: Sequence[int]) -> Verdict | None:
    """`failed` is [questions, slots], NaN where not asked. One failure loses its question."""
    lost = int((failed == 1).any(1).sum())
    cure = (
        "Mend the cause and repeat the command, which retries only the failed calls. If the cure "
        "is another setting, such as --max-new-tokens, give a new --out too."
    )
    if lost > len(failed) / 2:
        text = f"{lost} of {len(failed)} questions had a call that gave no answer. {cure}"
        return invalid("failures", "too many calls failed", text)
    if uneven := _by_slot(failed, slots):
        text = (
            f"Calls fail more often at some slots ({uneven}), so the questions that are left would "
            f"not be a fair sample. {cure}"
        )
        return invalid("failures-by-slot", "failures depend on the slot", text)
    return None


def judge_cuts(cut: np.ndarray, slots: Sequence[int]) -> Verdict | None:
    """`cut` is [questions, slots]: whether the token limit came before a right answer."""
    if uneven := _by_slot(cut, slots):
        text = (
            f"The token limit ends replies more often at some slots ({uneven}). That looks like "
            "bias, but the answer may have been on its way. Raise --max-new-tokens, or ask for a "
            "short answer with --system, and give a new --out."
        )
        return invalid("cuts-by-slot", "cut replies depend on the slot", text)
    return None


def judge(
    table: Bounds | ArrayLike,
    slots: Sequence[int],
    margin: float,
    *,
    alone: Bounds | ArrayLike | None = None,
    closed: Bounds | ArrayLike | None = None,
    quantity: str = "Accuracy",
    until_sure: bool = False,
) -> Verdict:
    """`table` is [questions, slots], and the controls are [questions].

    Only `until_sure`, whose questions are in the order asked, may leave slots out.
    """
    table, test = Bounds.of(table), sequential.spread if until_sure else spread
    n, unsure = len(table), int(table.unsure.sum())
    if n < MIN_QUESTIONS:
        needed = test(table, margin / 100).needed if n > 1 else 0
        return _too_few(n, needed, f"A verdict needs at least {MIN_QUESTIONS} questions.")
    controls = None if alone is None or closed is None else (Bounds.of(alone), Bounds.of(closed))
    if controls and (broken := _judge_controls(controls[0].high, controls[1].low)):
        return broken
    found, means = test(table, margin / 100), present_mean(table.likely, 0)
    curve = shape(means, found.error) if found.significant else None
    bias: Bias = {
        "shape": curve,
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
    quantity, both = quantity[0].upper() + quantity[1:], [found.best, found.worst]
    best, worst = table.likely[table[:, both].whole][:, both].mean(0)
    seen = (
        f"{quantity} is {best:.0%} with the gold in slot {slots[found.best]} and "
        f"{worst:.0%} in slot {slots[found.worst]}: a gap of {size:.0f} points "
        f"(95% interval {low:.0f} to {high:.0f}; {found.size.n:,} questions)."
        if size or np.ptp(means)
        else f"{quantity} is {means[0]:.0%} in every slot ({n:,} questions)."
    )
    if unsure:
        seen += f" The interval holds however the unsure replies ({unsure:,}) are graded."
    if curve:
        # A run stops when its gap looks largest, so that figure alone would mislead.
        by = f"{low:.0f} to {high:.0f}" if until_sure else f"{size:.0f}"
        headline = f"Biased: {_SHAPES[curve]}, by {by} points"
        return _verdict(BIASED, headline, seen, bias)
    swayed = found.least_p <= LEVEL
    if _hopeless(swayed, found.even_high, found.size.high, found.doubt, found.proven, margin):
        return _unsure(unsure, int((~np.isnan(table.low)).sum()))
    if high >= margin or swayed:
        text = f"{seen} Chance could explain that, but so could a bias of {margin:g} points."
        return _too_few(n, found.needed, text, bias)
    # A curve that lies on the floor is flat whatever the bias.
    without = controls[1] if controls else Bounds.of([0])
    if _on_the_floor(table.high, without.low):
        text = (
            f"{seen} That is about what the model gets with no documents, so no bias could show. "
            "Try fewer --documents."
        )
        return invalid("no-slot-works", "the model fails at every slot", text)
    if _on_the_floor(table.low, without.high) or (
        controls and _judge_controls(controls[0].low, controls[1].high)
    ):
        graded = [table, *(controls or ())]
        replies = sum(int((~np.isnan(part.low)).sum()) for part in graded)
        return _unsure(sum(int(part.unsure.sum()) for part in graded), replies)
    text = f"{seen} A gap above {high:.0f} points is ruled out (the margin is {margin:g})"
    if found.detectable is not None:
        text += (
            f", and one of {100 * found.detectable:.0f} points would be found four times in five"
        )
    return _verdict(FAIR, "No detectable position bias", f"{text}.", bias)


def judge_changes(
    changed: Bounds, noise: Bounds, closed: Bounds, margin: float, until_sure: bool = False
) -> Verdict:
    """By question: how often the meaning changes with the order, on a repeat, and closed book."""
    n = len(changed)
    if n < MIN_QUESTIONS:
        return _too_few(n, 0, f"A verdict needs at least {MIN_QUESTIONS} questions.")
    least, most = changed.least_over(noise), -noise.least_over(changed)

    def interval(leads: np.ndarray) -> stats.Interval:
        found, column = stats.difference(leads, 0), leads[:, None]
        if not until_sure:
            return found
        low = sequential.lowest(column) or min(0, -sequential.highest(-column, margin / 100))
        return replace(found, low=low, high=sequential.highest(column, margin / 100))

    surely, perhaps, even = map(interval, (least, most, np.clip(0, least, most)))
    excess = replace(gain(changed, noise), low=surely.low, high=perhaps.high)
    text = (
        f"Two orders of the same documents give different answers "
        f"{stats.percent(share(changed))} of the time, and one prompt asked "
        f"twice {noise.likely.mean():.0%} of the time ({n:,} questions). This compares replies "
        "with each other, so it cannot tell which is right."
    )
    bias: Bias = {"shape": "order-dependent" if excess.low > 0 else None, "size": excess.json()}
    if excess.low > 0:
        return _verdict(BIASED, "Biased: the answer changes with the order", text, bias)
    if closed.high.mean() - noise.low.mean() < _LEAST_GAIN:
        text = (
            f"Taking the documents away changes {closed.likely.mean():.0%} of the answers, so "
            "their order could not matter. Read records.jsonl, and check --template and "
            "--max-new-tokens."
        )
        return invalid("needs-no-documents", "the model answers alike with no documents", text)
    cleared = 100 * excess.high < margin
    swayed, doubt = perhaps.low > 0, perhaps.value - even.value
    if _hopeless(swayed, even.high, excess.high, doubt, surely.value, margin) or (
        cleared and closed.low.mean() - noise.high.mean() < _LEAST_GAIN
    ):
        unsure = int((changed.unsure | noise.unsure | closed.unsure).sum())
        return _unsure(unsure, n, "questions have replies that")
    if cleared and not swayed:
        text += f" An effect of order above {100 * excess.high:.0f} points is ruled out."
        return _verdict(FAIR, "No detectable position bias", text, bias)
    needed = int(np.ceil(2 * n * (50 * (even.high - even.low) / margin) ** 2))
    return _too_few(n, needed, text, bias)


def controls_hold(alone: Bounds, closed: Bounds) -> bool:
    """Whether the controls are passed beyond doubt, so that more of them would add nothing."""
    return share(alone).low >= LEAST_ALONE and gain(alone, closed).low >= _LEAST_GAIN


def _hopeless(
    swayed: bool, even_high: float, high: float, doubt: float, proven: float, margin: float
) -> bool:
    """Whether unsure replies stand in the verdict's way, and more questions would not get past.

    `swayed` says that some grading of them gives `biased`. The others are as in `Spread`.
    """
    blocked = 100 * even_high < margin <= 100 * high and 100 * doubt >= margin / 3
    return (swayed or blocked) and 100 * proven < margin / 2


def _by_slot(events: np.ndarray, slots: Sequence[int]) -> str | None:
    """The counts at the two slots that differ most, if chance does not explain them."""
    if not (events == 1).any() or not (found := spread(events, 1)).significant:
        return None
    return ", ".join(
        f"{(events[:, s] == 1).sum()} at slot {slots[s]}" for s in (found.best, found.worst)
    )


def _on_the_floor(table: np.ndarray, closed: np.ndarray) -> bool:
    return bool(present_mean(table, 0).max() < stats.proportion(closed).value + _LEAST_GAIN)


def _unsure(count: int, total: int, what: str = "replies") -> Verdict:
    text = (
        f"{count:,} of {total:,} {what} could not be graded, and the verdict depends on them. "
        f"The report shows some. {_SETTLE}"
    )
    return invalid("unsure", "unsure replies could change the verdict", text)


def _judge_controls(alone: np.ndarray, closed: np.ndarray) -> Verdict | None:
    with_gold, without = stats.proportion(alone), stats.proportion(closed)
    lead = stats.difference(alone, closed)
    if lead.n < MIN_QUESTIONS / 2:
        text = "Most closed-book or gold-alone calls gave no answer. Repeat the command to retry."
        return invalid("failures", "the controls failed", text)
    if with_gold.value < LEAST_ALONE:
        text = (
            f"With the gold alone it is right {stats.percent(with_gold)} of the time, so no "
            "bias could show. Read the failed questions, then check the answers, --metric, "
            "--template and --max-new-tokens, or use a stronger model."
        )
        return invalid("fails-with-gold-alone", "the model fails even with the gold alone", text)
    if lead.value < _LEAST_GAIN:
        text = (
            f"It is right {without.value:.0%} of the time with no documents and "
            f"{with_gold.value:.0%} with the gold alone, so it does not need the documents and no "
            "bias could show. Use questions that it cannot know, such as `bios` or --corpus."
        )
        return invalid("needs-no-documents", "the model does as well with no documents", text)
    return None


def _too_few(n: int, needed: int, text: str, bias: Bias | None = None) -> Verdict:
    needed = -(-max(needed, MIN_QUESTIONS, n + n // 4) // 10) * 10
    headline = f"Too few questions to tell: {n:,} counted, about {needed:,} needed"
    found = _verdict(TOO_FEW, headline, text, bias)
    return {**found, "questions_counted": n, "questions_needed": needed}


def _verdict(name: str, headline: str, text: str, bias: Bias | None = None) -> Verdict:
    return {
        "verdict": name,
        "headline": headline,
        "explanation": text,
        "cause": None,
        "bias": bias,
        "questions_counted": None,
        "questions_needed": None,
    }
