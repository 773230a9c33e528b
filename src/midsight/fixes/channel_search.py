"""Find the channels of the hidden state that follow position, and the best one to scale."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import polynomial

from midsight.core.model import Scaling
from midsight.scorers.base import Case

if TYPE_CHECKING:
    from midsight.engine.engine import Engine

FACTORS = (0.0, 0.5, -0.5, -1.0)
_SKIPPED = 0.3  # of the positions: near the start, every channel moves


def mean_states(engine: "Engine", samples: int, tokens: int) -> np.ndarray:
    """[layers, tokens, hidden]: the mean over random inputs, in which only position is left."""
    tokenizer, rng = engine.tokens.tokenizer, np.random.default_rng(0)
    ordinary = np.setdiff1d(np.arange(tokenizer.vocab_size), tokenizer.all_special_ids)
    bos, tokens = tokenizer("").input_ids[:1], min(tokens, engine.window or tokens)
    total = np.zeros((engine.layers, tokens, engine.hidden_size), np.float32)
    for _ in range(samples):
        total += engine.workspace().states(bos + rng.choice(ordinary, tokens - len(bos)).tolist())
    return total / samples


def positional_channels(states: np.ndarray, count: int) -> list[int]:
    """At most `count` channels whose cubic fit is monotone in over L / 4 layers, smoothest first.

    Roughness is the sum of squared second differences over the squared rise of the fit. Without
    the divisor, the quietest channels would win whether or not they follow position.
    """
    layers, tokens, _ = states.shape
    inner = states[2:-1] if layers > 3 else states
    start = round(_SKIPPED * tokens)
    powers = polynomial.polyvander(np.linspace(-1, 1, tokens - start), 3)
    roughness = []
    for layer in inner:
        curves = layer[start:].astype(np.float64)  # [positions, hidden]
        steps = np.diff(powers @ np.linalg.lstsq(powers, curves)[0], axis=0)
        monotone = (steps > 0).all(0) | (steps < 0).all(0)
        rise = np.maximum(steps.sum(0) ** 2, 1e-30)
        roughness.append(np.where(monotone, (np.diff(curves, 2, 0) ** 2).sum(0) / rise, np.inf))
    # A channel is judged by its best quarter of the layers: infinite unless all are monotone.
    score = np.sort(roughness, 0)[: layers // 4 + 1].mean(0)
    return [int(c) for c in np.argsort(score, kind="stable")[:count] if np.isfinite(score[c])]


def answer_loss(case: Case, answer: str, scaling: Scaling | None) -> float:
    """Nats per token of `answer` as the reply, with the rows edited that decoding would edit."""
    tokens = case.local.tokens
    prompt = tokens.encode(case.message(tuple(range(len(case.documents))))).ids
    target = tokens.plain(answer if tokens.chat else f" {answer}")
    (found,) = case.local.workspace(scaling).log_probabilities([prompt + target[:-1]], [target])
    return float(-found.mean())


def best_scaling(
    channels: Sequence[int],
    factors: Sequence[float],
    layers: tuple[int, ...],
    questions: int,
    loss: Callable[[int, Scaling | None], float],
) -> Scaling | None:
    """The edit with the least mean `loss(question, edit)`, or None if no edit beats the model.

    Each loss costs a prefill, so channels race at the first factor: the worse half leaves after
    2, 4, 8, ... questions. The winner then tries every factor on every question.
    """
    known = cache(loss)

    def total(scaling: Scaling | None, count: int = questions) -> float:
        return sum(known(question, scaling) for question in range(min(count, questions)))

    racing, count = [Scaling(channel, factors[0], layers) for channel in channels], 2
    while len(racing) > 1:
        losses = {scaling: total(scaling, count) for scaling in racing}
        racing, count = sorted(racing, key=losses.__getitem__)[: len(racing) // 2], 2 * count
    finalists = [Scaling(won.channel, factor, layers) for won in racing for factor in factors]
    return min([None, *finalists], key=total)
