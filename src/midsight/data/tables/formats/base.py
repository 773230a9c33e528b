"""What adapters share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from midsight.core.types import Document
from midsight.data.tables.columns import Columns

TRAITS = "=traits"
"""The key under which an adapter gives values for a `Row`'s own fields, such as `unusable`."""


@dataclass
class Loading:
    """One file while it is read."""

    columns: Columns
    many_reports: bool
    """Whether a question on a report may stand among the documents of other reports."""
    reports: int = 0
    template: str | None = None
    labelled: bool = True


def flagged(gold: Iterable[Document], others: Iterable[Document]) -> list[dict[str, Any]]:
    """Documents in the plain format, the gold first."""
    return [{**vars(d), "isgold": True} for d in gold] + [vars(d) for d in others]
