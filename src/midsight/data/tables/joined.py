"""One text that holds several documents, cut where they were joined."""

import re

from midsight.core.errors import InputError
from midsight.core.types import Document

_NOUN = r"(?:document|doc|passage|source|chunk|context|excerpt|snippet|result)"
# At a line's start: [1], [Source 1], Document [1], Document 1: or a heading that is Document 1.
_MARK = re.compile(
    rf"^[ \t]*+(?:[#*=-]++ *+)?(?P<mark>\[(?:{_NOUN}[ _#]*+)?(?P<a>\d+)\]|{_NOUN} ?\[(?P<b>\d+)\]"
    rf"|{_NOUN}[ #]*+(?P<c>\d+)(?=[ *=-]*+$|\**+[:(]|\.\s))(?:[ *=-]*+$|\**+[:.]?\**+)",
    re.IGNORECASE | re.MULTILINE,
)
_TAG = re.compile(rf"<({_NOUN})(?:[ _]?\d+)?(?:\s[^<>]*+)?>", re.IGNORECASE)
_TITLE = re.compile(r"\(Title: (.*?)\) ")
RULE = re.compile(
    r"^[ \t]*+(?:-{3,}+|={3,}+|\*{3,}+|_{3,}+|#{3,}+|`{3}|\"{3})[ \t]*+$", re.MULTILINE
)
BLANK_LINE = re.compile(r"\n[ \t]*+\n\s*+")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)]) +", re.MULTILINE)


def first_document(text: str) -> int | None:
    """Where the first numbered or tagged document starts."""
    numbered = (mark for mark in _MARK.finditer(text) if int(_number(mark)[:9]) <= 1)
    found = (next(numbered, None), _TAG.search(text))
    return min((mark.start() for mark in found if mark), default=None)


def cut(text: str) -> tuple[list[Document], str]:
    """The documents, and what they were cut at: the clearest of the usual joints."""
    text = text.replace("\r\n", "\n").strip()
    if (opener := _TAG.match(text)) and (found := _tagged(text, opener[1])):
        # <context> around the whole is no document.
        return cut(found[0].text) if len(found) == 1 else (found, "their tags")
    if _MARK.match(text):
        return _numbered(text), "their numbers"
    if len(parts := _filled(RULE.split(text))) > 1:
        return parts, "ruled lines"
    paragraphs = BLANK_LINE.split(parts[0].text if parts else "")
    items = paragraphs if len(paragraphs) > 1 else text.split("\n")
    if len(items) > 1 and all(map(_BULLET.match, items)):
        return _filled([_BULLET.sub("", item, count=1) for item in items]), "their bullets"
    return _filled(paragraphs), "blank lines"


def _filled(texts: list[str]) -> list[Document]:
    return [Document(text.strip()) for text in texts if text.strip()]


def _number(mark: re.Match[str]) -> str:
    return mark["a"] or mark["b"] or mark["c"]


def _numbered(text: str) -> list[Document]:
    """Marks of another form than the first belong to a document's own text."""
    forms = [(mark, mark["mark"].replace(_number(mark), "")) for mark in _MARK.finditer(text)]
    marks = [mark for mark, form in forms if form == forms[0][1]]
    seen, documents = set(), []
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=True):
        if mark["mark"] in seen:
            raise InputError(
                f"Two lines start with {mark['mark']!r:.40}, so it is not clear where a document "
                'starts. Give the documents as a list, ["first", "second"].'
            )
        seen.add(mark["mark"])
        body = text[mark.end() : end].strip()
        if (last := body.rpartition("\n"))[0] and RULE.match(last[2]):
            body = last[0].strip()
        title = _TITLE.match(body)
        documents.append(Document(body[title.end() :], title[1]) if title else Document(body))
    return documents


def _tagged(text: str, name: str) -> list[Document]:
    """None if text stands between the tags: they then mark something else, such as a source."""
    *parts, rest = re.split(rf"</{name}(?:[ _]?\d+)?>", text, flags=re.IGNORECASE)
    openers = [opener for part in parts if (opener := _TAG.match(part.lstrip()))]
    if len(openers) < len(parts) or (len(parts) == 1 and rest):
        return []
    return [Document(opener.string[opener.end() :].strip()) for opener in openers]
