"""An estimate on any scale, as text."""

from collections.abc import Mapping
from typing import Any


def number(estimate: Mapping[str, Any], layout: str = ".2f") -> str:
    """`0.71 (0.65 to 0.77)`"""
    if estimate["value"] is None:
        return "–"
    if estimate["low"] is None:
        return f"{estimate['value']:{layout}}"
    return (
        f"{estimate['value']:{layout}} ({estimate['low']:{layout}} to {estimate['high']:{layout}})"
    )
