"""Do two replies to one question mean the same, where there is no reference answer?"""

from midsight.core.types import Example
from midsight.text.matching import words


def same_meaning(example: Example, a: str, b: str) -> bool | None:
    """None where the rules cannot tell."""
    return True if words(a) == words(b) else None
