"""A data set to an attention study."""

from midsight.core.errors import InputError
from midsight.core.model import Need
from midsight.core.types import Dataset
from midsight.grading.metrics import MetricLike, as_metric
from midsight.reader import Reader
from midsight.runs.study import Study
from midsight.scorers.calibrated import Calibrated
from midsight.studies.attention.results import Choices
from midsight.studies.attention.task import Shifts, Unit
from midsight.studies.results import data_notes

SHOWN = 3
MAX_DOCUMENTS = 200


def plan(
    reader: Reader, dataset: Dataset, *, seed: int, answers: bool, metric: MetricLike | None
) -> Study:
    if not (reader.is_local and reader.engine):
        raise InputError(
            "Attention is read inside the model, which an endpoint does not allow. "
            "Name a local model with --model."
        )
    reader.engine.require(Need.ATTENTION, "The attention study", "Run `midsight audit` instead.")
    left_out = dict(dataset.left_out)
    size = max(len(example.documents) for example in dataset.examples)
    examples = [example for example in dataset.examples if len(example.documents) == size]
    if shorter := len(dataset.examples) - len(examples):
        left_out[f"fewer than {size} documents"] = shorter
    if not 3 <= size <= MAX_DOCUMENTS:
        raise InputError(
            f"The study moves each document through every slot, so it takes 3 to {MAX_DOCUMENTS} "
            f"documents a question, not {size:,}. Set --documents."
        )
    task = Shifts(as_metric(metric, examples) if answers else None)
    # Slots are dealt from the middle on, so that the questions shown have their gold there.
    units = [Unit(e, (size // 2 + n) % size + 1, n < SHOWN) for n, e in enumerate(examples)]
    settings: Choices = {
        "data": dataset.digest(),
        "documents": size,
        "questions": len(units),
        "metric": task.metric.describe() if task.metric else None,
        "seed": seed,
        "dummy": Calibrated.dummy,
    }
    notes = data_notes(dataset) | {"left_out": left_out}
    return Study("attention", task, units, settings, notes, grades_hold=task.grades_hold)
