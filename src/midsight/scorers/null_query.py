"""The question's attention minus that of a question with no content."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from midsight.core.model import Need, Query
from midsight.core.prompt import NULL_QUESTION, as_template
from midsight.core.types import Document
from midsight.scorers.base import Case, Scorer, Scores


@dataclass(frozen=True, kw_only=True)
class NullQuery(Scorer):
    """In-context re-ranking (ICR, arXiv 2410.02642): one prefill and two short suffixes.

    The question must stand only after the documents. Where the user's template has it elsewhere,
    the built-in layout is read.
    """

    name = "null-query"
    positional = True
    needs = Need.ATTENTION

    def score(self, case: Case, documents: Sequence[Document]) -> Scores:
        template = case.template
        if "{question}" in template.text.partition("{documents}")[0]:
            template = replace(template, text=as_template().text)
        real, null = (
            case.local.tokens.encode(template.write(question, documents))
            for question in (case.question, NULL_QUESTION)
        )
        readings = case.workspace.read([Query(p.ids, p.question, p.spans) for p in (real, null)])
        layers = case.local.seeing_layers(len(real.ids))
        asked, unasked = (r.tokens[layers].sum(0) * case.local.heads for r in readings)
        values = []
        for (start, stop), (null_start, _) in zip(real.spans, null.spans, strict=True):
            gain = asked[start:stop] - unasked[null_start : null_start + stop - start]
            values.append(gain[gain >= gain.mean() - 2 * gain.std()].sum() if len(gain) else 0.0)
        return Scores(np.array(values), prompt=real)
