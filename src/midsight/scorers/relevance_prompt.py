"""Ask the model whether one document is relevant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsight.core.model import Need
from midsight.core.prompt import Template
from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores

# The question comes first, so that all the prompts share it as a prefix.
_TEMPLATE = Template(
    "Question: {question}\n\n{documents}\n\n"
    "Does the document answer the question? Reply Yes or No.\nAnswer:"
).unnumbered()


@dataclass(frozen=True, kw_only=True)
class RelevancePrompt(Scorer):
    """Relevance generation (Hsieh et al., arXiv 2406.16008): logit(Yes) - logit(No)."""

    name = "relevance-prompt"
    needs = Need.LIKELIHOODS

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        tokens = case.local.tokens
        # A base model continues the line; the lone space of some tokenizers is no reply.
        replies = [
            next(
                t
                for t in tokens.plain(" " * (not tokens.chat) + word)
                if tokens.decode([t]).strip()
            )
            for word in ("Yes", "No")
        ]
        prompts = [tokens.encode(_TEMPLATE.write(case.question, [d])).ids for d in documents]
        found = np.concatenate(case.local.log_probabilities(prompts, [[replies]] * len(prompts)))
        return Scores(found[:, 0] - found[:, 1])
