"""Signs that a question needs several documents. A score says only which one is likeliest."""

import re
from collections.abc import Sequence

from midsight.data.types import Document
from midsight.matching import words

_PLURAL = r"(?!\w+ss\b|\w{1,3}\b|does\b)[\w-]+s\b"
# "Which river flows through" has a verb where "which African countries border" has a plural.
_NO_VERB = (
    r"(?!\ (?:the|an?|in|on|at|to|through|from|with|by|for|into|as|over|under|(?-i:[A-Z]\w*))\b)"
)
_SEVERAL = re.compile(
    rf"""\b(?:
        list | enumerate | compare | comparison | rank | sort | summari[sz]e | summary | overview
      | all | each | every(?:one|body|thing)? | both | respectively | altogether | combined
      | total | sum | average | differences? | differ | same | in\ common | among | versus | vs | or
      | (?:of|do|did|are|were)\ (?:these|those|them|the\ following)
      | (?:which|what|how\ many)\ (?:of|(?:[\w-]+\ )?(?:people|men|women|children))
      | (?:who|what|which)\ (?:are|were|have|else)
      | (?:which|what|(?:name|give|give\ me|find)\ the)\ {_PLURAL}
      | (?:which|(?:name|give|give\ me|find)\ the)\ [\w-]+\ {_PLURAL}{_NO_VERB}
      | alle[nrs]? | jede[mnrs]? | beiden? | oder | welche\ \w+\ (?:sind|haben|waren|wurden)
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
