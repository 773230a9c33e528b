"""The tables of keys in the docs, held to the types. `conftest.py` holds real runs to them."""

import json
import re
from pathlib import Path
from typing import get_args, get_type_hints, is_typeddict

import pytest
from result_types import module_of, summary_faults

from midsight.studies.audit.results import RankingRecord, Record, Summary

ROOT = Path(__file__).parents[2]


def section(opening):
    text = (ROOT / "docs/runs.md").read_text(encoding="utf-8")
    return text[text.index(opening) :].partition("\n## ")[0]


def names(text):
    return re.findall(r"`([a-z_][\w.]*)`", text)


def rows(text):
    """Of the first table: the keys that open each row, and the names in the rest of it."""
    table = text[text.index("|---") :].partition("\n\n")[0]
    return [tuple(map(names, line.split("|")[1:3])) for line in table.splitlines()[1:]]


def keys(kind):
    """Of a `TypedDict`, or of the one that a list, a mapping or an optional value holds."""
    if is_typeddict(kind):
        return get_type_hints(kind)
    return next(filter(None, map(keys, get_args(kind))), {})


@pytest.mark.parametrize(
    ("opening", "kind"),
    [
        ("## An audit's records", Record),
        ("## An audit's summary", Summary),
        ("## A tuning run", module_of("tune").Summary),
        ("## An attention run", module_of("attention").Summary),
        ("## A length run", module_of("length").Summary),
    ],
)
def test_the_docs_name_only_keys_that_the_types_have(opening, kind):
    for paths, described in rows(section(opening)):
        inner = {}
        for path in paths:
            found = kind
            for key in path.split("."):
                found = keys(found)[key]
            inner |= keys(found)
        if inner and "dict[str, list" not in str(found):
            assert set(described) <= set(inner), paths


def test_the_docs_name_only_keys_that_a_probe_run_has():
    probe, found = module_of("probe"), rows(section("## A probe run"))
    files = {paths[0]: described for paths, described in found}
    assert set(files["summary.json"]) <= set(keys(probe.Summary))
    assert set(files["records.jsonl"]) <= set(keys(probe.Record))


@pytest.mark.parametrize(
    ("opening", "kind"),
    [
        ("## An audit's records", Record),
        ("## An audit's records", RankingRecord),
        ("## An audit's summary", Summary),
    ],
)
def test_every_key_of_an_audit_is_described(opening, kind):
    assert set(keys(kind)) <= set(names(section(opening)))


def test_a_summary_of_another_shape_is_noticed():
    summary = json.loads((ROOT / "tests/released/0.1.0/length/summary.json").read_text())
    summary["settings"]["sead"] = summary["settings"].pop("seed")
    summary["position"]["layer"] = "3"
    assert sorted(summary_faults(summary)) == [
        ("extra_forbidden", ("sead",)),
        ("int_type", ("position", "layer")),
        ("missing", ("seed",)),
    ]
