"""The smallest study, in a module that workers can import without torch."""

from dataclasses import dataclass

import numpy as np

from midsight.runs.store import Result, open_run
from midsight.runs.study import Study


@dataclass(frozen=True)
class Asking:
    def run(self, reader, unit, earlier):
        documents = [f"Note {unit} is here.", "A railway reached the valley."]
        question = f"Where is note {unit}?"
        scores = reader.rank(question, documents).scores
        text = reader.answer(question, documents, "none").text
        return Result({"unit": unit, "text": text}, {"scores": np.array(scores)})


def toy_study(size, task=None):
    return Study("toy", task or Asking(), range(size), {"size": size})


def saved(folder):
    with open_run(folder) as store:
        return [(n, data, store.arrays(n)["scores"].tolist()) for n, data in store.results()]
