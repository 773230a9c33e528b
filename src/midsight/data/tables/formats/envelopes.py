"""LangSmith, Langfuse, Prompt flow and logged requests: the fields lie one level down."""

from typing import Any

from midsight.data.tables.cells import inside
from midsight.data.tables.columns import NAMES
from midsight.data.tables.formats.base import Loading
from midsight.data.tables.records import Fields

_INPUTS = ("inputs", "input", "vars", "request", "body")
_TRUTHS = ("expectedoutput", "referenceoutputs")
_ASKING = (*NAMES["question"], "messages")
# A flattened export has inputs.question or input_question for a name.
MARKS = (*_INPUTS, *_TRUTHS, *(start + name for start in _INPUTS[:2] for name in _ASKING))


def read(fields: Fields, loading: Loading) -> Fields:
    found = dict(fields)
    for name in _INPUTS:
        if (inner := _opened(fields, name)).keys() & _ASKING:
            found.pop(name, None)
            found = inner | found
            # A retriever's documents are among a chain's outputs.
            outputs = _opened(fields, "output") | _opened(fields, "outputs")
            found = {key: outputs[key] for key in NAMES["documents"] if key in outputs} | found
            # A data set's outputs are the truth, and a run's are a reply: as `answer` is.
            if (answer := _answer(_opened(fields, "outputs"))) is not None:
                found.setdefault("answer", answer)
            break
    for name in _TRUTHS:
        if (answer := _answer(_opened(fields, name))) is not None:
            found["expectedoutput"] = answer
    return found


def _opened(fields: Fields, name: str) -> dict[str, Any]:
    if name in fields:
        return inside(fields[name])
    return {key.removeprefix(name): fields[key] for key in fields if key.startswith(name)}


def _answer(outputs: Fields) -> Any:
    """The field that has an answer's name, or else the only one that holds no documents."""
    rest = [name for name in outputs if name not in NAMES["documents"] + NAMES["gold"]]
    named = [name for name in NAMES["answers"] if name in outputs] or rest * (len(rest) == 1)
    return outputs[named[0]] if named else None
