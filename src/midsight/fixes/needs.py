"""Signs that a question needs several documents. A score says only which one is likeliest."""

import re
from collections.abc import Sequence

from midsight.data.types import Document
from midsight.matching import words

_SEVERAL = re.compile(
    r"""\b(?:
        list | enumerate | compare | comparison | rank | sort | summari[sz]e | summary | overview
      | all | each | every(?:one|body|thing)? | both | respectively | altogether | combined
      | total | sum | average | differences? | differ | same | in\ common | among | versus | vs | or
      | (?:of|do|did|are|were)\ (?:these|those|them|the\ following)
      | (?:which|what|how\ many)\ (?:of|people|[a-z-]+\ people)
      | (?:who|what|which)\ (?:are|were|have|else)
      | (?:which|name\ the|give\ (?:me\ )?the|find\ the)\ (?!\w+ss\b|\w{1,3}\b|does\b)
        (?:[\w-]+\ )?(?!\w+ss\b|\w{1,3}\b|does\b)[\w-]+s
      | what\ (?!\w+ss\b|\w{1,3}\b|does\b)[\w-]+s
      | alle[nrs]? | jede[mnrs]? | beiden? | oder | welche\ \w+(?:en|er|e)\ (?:sind|haben|waren)
      | vergleich\w* | nenne\w* | tous | toutes | quel(?:le)?s | tod[oa]s | cuáles | quiénes
    )\b | 哪些 | 所有 | 列出 | 比较 | 分别 | 还是 | 总共 | すべて""",
    re.IGNORECASE | re.VERBOSE,
)
_TOKEN = re.compile(r"\w[\w'’-]*|\S")


def asks_for_several(question: str) -> bool:
    """Whether it is worded as a list, a comparison or a total."""
    return bool(_SEVERAL.search(question))


def names(question: str) -> list[str]:
    """Runs of capitalised words, less a lone one that opens a sentence."""
    found: list[list[str]] = [[]]
    opens = True
    for token in _TOKEN.findall(question):
        if token[0].isupper() and not opens:
            found[-1].append(re.sub(r"['’]s$", "", token))
        else:
            found.append([])
        opens = token in ".?!:" or (opens and not token[0].isalnum())
    return list(dict.fromkeys(" ".join(words(" ".join(run))) for run in found if run))


def holders(question: str, documents: Sequence[Document]) -> list[list[int]]:
    """For each name in the question, the places of the documents that hold it."""
    wanted = names(question)
    texts = [f" {' '.join(words(document.content))} " for document in documents if wanted]
    places = ([p for p, text in enumerate(texts) if f" {name} " in text] for name in wanted)
    return [found for found in places if found]
