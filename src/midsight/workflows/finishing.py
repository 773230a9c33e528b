"""Every study by name, and the summary and report that are drawn from a run's store alone.

A study NAME has its types in `studies/NAME/results.py`, `summarize(store)` in `summary.py` beside
it, and `report/NAME.py` with `page(store, summary)` and `compare(summaries)`.
"""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from midsight.core.errors import InputError
from midsight.core.files import write_text
from midsight.runs.store import FILE, Store, open_run
from midsight.studies.pairing import Comparison, answers_of, pair
from midsight.studies.results import Framed

STUDIES = ("audit", "tune", "probe", "attention", "length")

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Run[Summary]:
    """A run's folder, and what its `summary.json` holds."""

    folder: Path
    summary: Summary = field(repr=False)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


def finish(folder: Folder, **options: Any) -> Run:
    """Write the summary, the report and the figures of the run in `folder`, finished or not.

    `options` go to the study's `summarize`.
    """
    from midsight.report.page import Details, Section, Table

    with open_run(Path(folder)) as store:
        summary = _summarize(store, **options)
        _write(store.folder / "summary.json", summary)
        page = import_module(f"midsight.report.{summary['study']}").page(store, summary)
    settings = Table(["setting", "value"], list(_flat(summary["settings"])))
    sections = [*page.sections, Section("Settings", [Details("The run's identity", [settings])])]
    replace(page, sections=sections, lead=[*page.lead, *_unfinished(summary)]).write(store.folder)
    return Run(store.folder, summary)


def regrade(folders: Sequence[Folder], metric: str) -> None:
    """Grade the replies of each audit or tuning run by another metric. No model is called."""
    from midsight.studies.audit.grades import grade_again

    for folder in folders:
        with open_run(Path(folder)) as store:
            if (study := store.header["study"]) not in ("audit", "tune"):
                raise InputError(f"{folder} holds a run of `midsight {study}`. Give an audit's.")
            grade_again(store, metric)


def compare(folders: Sequence[Folder], out: Folder) -> tuple[Path, list[Comparison]]:
    """Put several runs on the same charts, in `out`. Returns the page's path, and each run that
    grades answers paired with the first such run.
    """
    from midsight.report import pairing
    from midsight.report.page import Page, Section, Table

    if (Path(out) / FILE).exists():
        raise InputError(f"{out} holds a run, whose report would be lost. Choose another --out.")
    paths = list(dict.fromkeys(Path(folder).resolve() for folder in folders))
    distinct = len({path.name for path in paths}) == len(paths)
    summaries, answers = {}, {}
    for path in paths:
        with open_run(path) as store:
            label = path.name if distinct else os.path.relpath(path, os.path.commonpath(paths))
            summaries[label] = summary = _summarize(store)
            if summary["settings"].get("measure") == "answers":
                answers[label] = answers_of(store, summary)
    pairs = [pair(answers, next(iter(answers)), label) for label in list(answers)[1:]]
    paired = {"format": "midsight-comparison", "version": 1, "pairs": list(map(asdict, pairs))}
    _write(Path(out) / "comparison.json", _as_json(paired))
    settings = [dict(_flat(summary["settings"])) for summary in summaries.values()]
    rows = [["study", *(summary["study"] for summary in summaries.values())]]
    for key in dict.fromkeys(key for found in settings for key in found):
        values = [found.get(key) for found in settings]
        if key == "model.name" or len(set(values)) > 1:
            rows.append([key, *values])
    sections = [pairing.section(found) for found in pairs]
    for study in STUDIES:
        if runs := {label: s for label, s in summaries.items() if s["study"] == study}:
            sections += import_module(f"midsight.report.{study}").compare(runs)
    sections.append(Section("How the runs differ", [Table(["setting", *summaries], rows)]))
    lead = [f"{label}: {note}" for label, s in summaries.items() for note in _unfinished(s)]
    headline = f"{len(summaries)} runs compared"
    if len(summaries) == 2 and pairs:
        headline = pairing.headline(pairs[0])
    return Page("Midsight comparison", headline, sections, lead=lead).write(Path(out)), pairs


def _summarize(store: Store, **options: Any) -> Any:
    header = store.header
    if header["study"] not in STUDIES:
        raise InputError(
            f"{store.folder} holds the work of `midsight {header['study']}`, which has no report "
            "in this release."
        )
    module = import_module(f"midsight.studies.{header['study']}.summary")
    found = _as_json(module.summarize(store, **options))
    found["notes"].pop("profile", None)
    return dict.fromkeys(("format", "version", "study")) | found  # these open the file


def _write(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def _unfinished(summary: Framed) -> list[str]:
    done, total = summary["units_done"], summary["units"]
    text = f"This run is not finished: {done:,} of {total:,} units. Repeat its command to resume."
    return [text] * (done < total)


def _as_json(value: Any) -> Any:
    """Plain Python values, with null for a number that is not finite."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            yield prefix + key, text
