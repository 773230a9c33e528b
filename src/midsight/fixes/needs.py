"""Signs that a question needs several documents. A score says only which one is likeliest."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from midsight.core.types import Document
from midsight.scorers.titles import Titles
from midsight.text.lexical import terms
from midsight.text.matching import words

_ASK = r"(?:which|what|how\ many|(?:name|give|give\ me|find|show|show\ me)(?:\ the)?)"
_PLURAL = r"(?!\w+[su]s\b|\w{1,3}\b|does\b|this\b)(?:[\w-]+s|people|women|children)\b"
_QUALITY = r"(?!(?:is|was|did|do|does|has|the|an?)\b)[\w-]+"
# "Which river flows through" has a verb where "which African countries border" has a plural.
_NO_VERB = r"(?!\ (?:the|an?|in|on|at|to|of|through|from|with|by|for|into|as|(?-i:[A-Z]\w*))\b)"
_SEVERAL = re.compile(
    rf"""\b(?:
        list | enumerate | compare[ds]? | comparison | rank | sort | summari[sz]e | summary
      | overview | all(?![\ -](?:time|star)) | each | every(?:one|body|thing)? | both | respectively
      | altogether | combined | together | total | sum | average | differences? | differ | same
      | in\ common | among | versus | vs | or | ,.+\ and
      | (?:of|do|did|are|were)\ (?:these|those|them|the\ following)
      | (?:which|how\ many)\ of | (?:who|what|which)\ (?:are|were|have|else)
      | (?:which|what|name|name\ the|find\ the)\ {_PLURAL}
      | (?!how){_ASK}\ {_QUALITY}\ {_PLURAL}{_NO_VERB}
      | {_ASK}\ (?:two|three|four|five|six|ten|some|several)
      | alle[nrs]? | jede[mnrs]? | beiden? | oder | welche\ \w+\ (?:sind|haben|waren|wurden)
      | vergleich\w* | nenne\w* | tous | toutes | quel(?:le)?s | tod[oa]s | cuáles | quiénes
    )\b | 哪些 | 所有 | 列出 | 比较 | 分别 | 还是 | 总共 | 谁更 | 哪个更 | すべて""",
    re.IGNORECASE | re.VERBOSE,
)
# Counts and extremes are sometimes stated in one document, and sometimes worked out from many.
_PERHAPS = re.compile(
    r"\b(?:how many|most|least|fewest|best|worst|\w{3,}est|than|between|changed?|from .+ to|and"
    r"|wie viele|meisten|combien|cuánt[oa]s)\b|最|多少|和",
    re.IGNORECASE,
)
_TWO_STEP_WORDS = 13
_TOKEN = re.compile(r"\w[\w'’-]*|\S")


def asks_for_several(question: str) -> bool:
    """Whether it is worded as a list, a comparison or a total."""
    return bool(_SEVERAL.search(question))


def need(question: str, documents: Sequence[Document], best: int) -> np.ndarray:
    """For each document, from 0 to 1: how strong a sign is there that the best is not enough?"""
    if asks_for_several(question):
        return np.ones(len(documents))
    asked = set(terms(question))
    shared = [asked.intersection(terms(document.content)) for document in documents]
    # One that has every word that the best has of the question may be one more item of a list.
    alike = np.array([found >= shared[best] for found in shared])
    return alike * (0.5 if _PERHAPS.search(question) else 0.25)


def second_steps(question: str, documents: Sequence[Document], best: int) -> np.ndarray:
    """For each document, from 0 to 1: how strong a sign is there that it is a second step?

    A long question may lead to any other subject. One that names something may lead to a document
    whose title is linked to it, or to the best document.
    """
    # "Casino, New South Wales" is mentioned as "Casino".
    titles = Titles([replace(d, title=d.title.partition(",")[0]) for d in documents])
    own, long = titles.of[best], len(words(question)) >= _TWO_STEP_WORDS
    others = np.array([title != own for title in titles.of])
    if long and not own and not asks_for_several(question):  # subjects cannot be told apart
        return 0.5 * (np.arange(len(documents)) != best)
    if long or all(name.isdigit() for name in names(question)):
        return others * float(long)
    mentioned = titles.within(question) | titles.within(documents[best].text)
    linked = [
        title in mentioned or own in titles.within(document.text)
        for title, document in zip(titles.of, documents, strict=True)
    ]
    return others * np.array(linked, float)


def names(question: str) -> list[str]:
    """Runs of capitalised words or numbers, less the word that opens a sentence."""
    found: list[list[str]] = [[]]
    opens = True
    for token in _TOKEN.findall(question):
        if (token[0].isupper() or token[0].isdigit()) and not opens:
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
