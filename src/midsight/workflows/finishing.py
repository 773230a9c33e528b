"""Every study by name, and the summary and report that are drawn from a run's store alone.

A study NAME has `studies/NAME/summary.py` with `summarize(store)`, and `report/NAME.py` with
`page(store, summary)` and `compare(summaries)`.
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

STUDIES = ("audit", "tune", "probe", "attention", "length")
FORMAT, VERSION = "midsight-summary", 1

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """A run's folder, and what its `summary.json` holds."""

    folder: Path
    summary: dict[str, Any] = field(repr=False)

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
        text = json.dumps(summary, indent=1, ensure_ascii=False)
        write_text(store.folder / "summary.json", text + "\n")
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


def compare(folders: Sequence[Folder], out: Folder) -> Path:
    """Put several runs on the same charts, in `out`, and return the page's path."""
    return compare_paired(folders, out)[0]


def compare_paired(folders: Sequence[Folder], out: Folder) -> tuple[Path, list[Comparison]]:
    """As `compare`, with each run that grades answers paired with the first such run."""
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
            summaries[label] = _summarize(store)
            if graded := answers_of(store, summaries[label]):
                answers[label] = graded
    pairs = [pair(answers, next(iter(answers)), label) for label in list(answers)[1:]]
    paired = {"format": "midsight-comparison", "version": 1, "pairs": list(map(asdict, pairs))}
    text = json.dumps(_as_json(paired), indent=1, ensure_ascii=False)
    write_text(Path(out) / "comparison.json", text + "\n")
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


def _summarize(store: Store, **options: Any) -> dict[str, Any]:
    header = store.header
    if header["study"] not in STUDIES:
        raise InputError(
            f"{store.folder} holds the work of `midsight {header['study']}`, which has no report "
            "in this release."
        )
    module = import_module(f"midsight.studies.{header['study']}.summary")
    found = module.summarize(store, **options)
    opening = {"format": FORMAT, "version": VERSION, "study": header["study"]}
    return _as_json({**opening, **found, "units_done": len(store.done()), **header} | found)


def _unfinished(summary: Mapping[str, Any]) -> list[str]:
    done, total = summary["units_done"], summary["units"]
    text = f"This run is not finished: {done:,} of {total:,} units. Repeat its command to resume."
    return [text] * (done < total)


def _as_json(value: Any) -> Any:
    """Plain Python values, with null for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield (
                prefix + key,
                ", ".join(map(str, value)) if isinstance(value, list) else str(value),
            )
