"""Which document did a reply take its words from?"""

import math
from collections import Counter
from collections.abc import Sequence

from midsight.core.types import Example
from midsight.text.matching import words


def sources(example: Example, outputs: Sequence[str]) -> list[int | None]:
    """For each output, the index of the document that shares most with it, weighted by rarity.

    The question's own words do not count. It is None where two documents are about level, or where
    no shared word belongs to one document alone.
    """
    held = [set(words(document.content)) for document in example.documents]
    holders = Counter(word for own in held for word in own)
    asked = set(words(example.question))
    found: list[int | None] = []
    for output in outputs:
        shared = [own & set(words(output)) - asked for own in held]
        scores = [math.fsum(math.log(len(held) / holders[w]) for w in own) for own in shared]
        best, second = sorted(range(len(held)), key=scores.__getitem__, reverse=True)[:2]
        clear = scores[best] > 1.25 * scores[second] and any(holders[w] == 1 for w in shared[best])
        found.append(best if clear else None)
    return found
