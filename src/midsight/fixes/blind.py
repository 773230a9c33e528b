"""Answer over documents that have no order."""

from dataclasses import dataclass, replace

from midsight.fixes.base import Plan
from midsight.fixes.weigh import Weigh
from midsight.scorers.base import Case


@dataclass(frozen=True, kw_only=True)
class Blind(Weigh):
    """`weigh` over documents that are encoded apart, unnumbered, and all on the same positions.

    Order cannot matter, and a document that was seen before is not read again (PINE, arXiv
    2407.01100; APE, arXiv 2502.05431). No document sees another, which costs lists their answers.
    """

    name = "blind"

    def apply(self, case: Case, plan: Plan) -> Plan:
        case.whole_depth = True
        return replace(super().apply(case, plan), apart=True)
