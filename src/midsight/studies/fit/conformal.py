"""The margin of `focus` that keeps all the gold on a promised share of new questions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from midsight.core.errors import InputError
from midsight.core.evidence import Promise
from midsight.core.profile import Profile
from midsight.core.types import Dataset, Example
from midsight.fixes.base import Stack
from midsight.fixes.focus import Focus
from midsight.fixes.weigh import Weigh
from midsight.reader import Reader
from midsight.runs.execute import Execution, execute
from midsight.runs.store import Result, open_run
from midsight.runs.study import Study
from midsight.studies import stats
from midsight.studies.fit.ranker import OnePass
from midsight.studies.sweep import case_of


def questions_needed(recall: float) -> int:
    """The fewest questions on which `recall` can be promised."""
    if not (isinstance(recall, float) and 0 < recall < 1):
        raise InputError(f"The recall is a share above 0 and below 1, such as 0.95, not {recall}.")
    share = Fraction(str(recall))
    return math.ceil(share / (1 - share))


def conformal_margin(needed: Sequence[float], recall: float) -> float:
    """Split conformal prediction: of the margins that n questions needed, the ceil((n + 1) *
    recall)-th smallest. A new question like them needs more with probability 1 - recall at most.
    """
    rank = math.ceil((len(needed) + 1) * Fraction(str(recall)))
    return math.ceil(sorted(needed)[rank - 1] * 1000) / 1000


@dataclass(frozen=True)
class Behind(OnePass):
    """The task that saves how far each document of one question is behind the best."""

    def run(self, reader: Reader, unit: Example, earlier: None) -> Result:
        case = case_of(reader, unit)
        scores = case.scores(reader.scorer(), tuple(range(len(unit.documents))))
        return Result({"behind": scores.behind.tolist()})


def promised(
    reader: Reader, dataset: Dataset, recall: float, runs: Path | None, execution: Execution
) -> Profile:
    """The reader's profile with `focus` set on `dataset`, which nothing was fitted on."""
    examples = dataset.examples
    study = Study("fit", Behind(), examples, {"data": dataset.digest(), "part": "margin"})
    with open_run(execute(study, reader, runs and runs / "margin", execution)) as store:
        found = [(examples[number], np.array(unit["behind"])) for number, unit in store.results()]
    margin = conformal_margin([behind[list(e.gold)].max() for e, behind in found], recall)
    kept = [
        np.average(behind <= margin, weights=[len(d.content) or 1 for d in example.documents])
        for example, behind in found
    ]
    promise: Promise = {
        "recall": recall,
        "questions": len(found),
        "text_kept": stats.proportion(kept).json(),
    }
    fix = Stack((Focus(margin=margin), Weigh()))
    return replace(reader.profile, fix=str(fix), evidence={"promise": promise})
