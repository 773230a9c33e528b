"""Send only the retriever's first documents."""

from dataclasses import dataclass

from midsight.core.errors import InputError
from midsight.fixes.base import Fix, Plan, Stack
from midsight.scorers.base import Case


@dataclass(frozen=True, kw_only=True)
class First(Fix):
    """Keep the first `keep` documents as they stand, unscored. `midsight tune` finds the number."""

    name = "first"
    drops = True

    keep: int = 1

    def __post_init__(self) -> None:
        if self.keep < 1:
            raise InputError(f"first keeps at least one document, not {self.keep}.")

    def apply(self, case: Case, plan: Plan) -> Plan:
        return plan.moved(list(range(min(self.keep, len(plan.order)))))


def cap_of(stack: Stack) -> int | None:
    """How many of the retriever's documents `stack` starts from, if not all."""
    return stack.fixes[0].keep if isinstance(stack.fixes[0], First) else None
