"""A weighted sum of `heads` and of cheaper signals that err in other ways."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsight.core.errors import InputError, ModelError
from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores
from midsight.scorers.bm25 import Bm25
from midsight.scorers.cross_encoder import CrossEncoder
from midsight.scorers.heads import Heads
from midsight.scorers.titles import title_signals

UNFITTED_WEIGHTS = {"heads": 1.0, "bm25": 3.0, "named": 1.0, "cited": 4.0, "citing": 2.0}
# These make up about a fifth of English prose, and almost none of any other language.
_ENGLISH = re.compile(
    r"\b(?:the|and|of|to|at|by|with|that|this|from|which|it|he|his|she|her|are|were|has|have)\b"
)
_FOREIGN = re.compile(
    r"^(?:wer|wie|wo|wann|warum|welche\w*|was (?:ist|sind|war)|qui|quel\w*|quand|où|comment"
    r"|combien|pourquoi|qual\w?|quem|quando|waar|wat|hoe)\b|¿"
)


def cheap_signals(
    question: str, documents: Sequence[Document], heads: Scores, bm25: np.ndarray
) -> dict[str, np.ndarray]:
    """Every signal but the cross-encoder's."""
    titles = title_signals(question, documents, heads.probabilities)
    return {"heads": heads.standard, "bm25": bm25 / (bm25.max() or 1.0), **titles}


def cross_encoder_signal(case: Case) -> np.ndarray | None:
    """None where it cannot be trusted: it knows only English, and reads only 512 tokens."""
    if not _is_english(case):
        return None
    try:
        model = CrossEncoder().loaded(case)
    except ModelError as error:
        raise ModelError(
            f"{error} The default scorer, fusion, uses it. To do without, choose the scorer heads, "
            "or fit a profile with --no-cross-encoder."
        ) from None
    if not model.reads_whole(case.question, [case.documents[i].content for i in case.filled]):
        return None
    return case.raw_scores(CrossEncoder(), case.filled).values


def _is_english(case: Case) -> bool:
    question = case.question.lower()
    if sum(map(str.isascii, question)) < 0.9 * len(question) or _FOREIGN.search(question):
        return False
    texts = [case.documents[index].text.lower() for index in case.filled]
    shares = [len(_ENGLISH.findall(text)) / max(1, len(text.split())) for text in texts]
    return bool(np.median(shares) >= 0.06)


@dataclass(frozen=True, kw_only=True)
class Fusion(Scorer):
    """`heads`, BM25, mentions of titles and, if the profile has it, the cross-encoder."""

    name = "fusion"
    stops_early = True

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        heads, bm25 = (case.raw_scores(scorer, case.filled) for scorer in (Heads(), Bm25()))
        signals = cheap_signals(case.question, documents, heads, bm25.values)
        fitted = case.profile.fusions
        wanted = any(CrossEncoder.name in weights for weights in fitted)
        if wanted and (values := cross_encoder_signal(case)) is not None:
            signals[CrossEncoder.name] = values
        for weights in fitted or [UNFITTED_WEIGHTS]:
            if weights.keys() <= signals.keys():
                total = np.sum([weight * signals[name] for name, weight in weights.items()], 0)
                return Scores(total - total.mean(), logits=bool(fitted))
        raise InputError(
            "None of the profile's fusions can be used here. Run `midsight fit` again."
        )
