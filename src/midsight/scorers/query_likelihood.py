"""How likely is the question, given one document?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsight.core.model import Need
from midsight.core.prompt import Template
from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores

_TEMPLATE = Template(
    "Write a question that this passage answers.\n\n{documents}\n\nQuestion: {question}"
).unnumbered()


@dataclass(frozen=True, kw_only=True)
class QueryLikelihood(Scorer):
    """Query generation (Hsieh et al., arXiv 2406.16008): the question's mean log-probability."""

    name = "query-likelihood"
    needs = Need.LIKELIHOODS

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        prompts = [case.local.tokens.encode(_TEMPLATE.write(case.question, [d])) for d in documents]
        found = case.local.log_probabilities(
            [prompt.ids[: prompt.question[1] - 1] for prompt in prompts],
            [prompt.ids[slice(*prompt.question)] for prompt in prompts],
        )
        return Scores(np.array([tokens.mean() for tokens in found]))
