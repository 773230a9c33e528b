"""Part a reply's final answer from its reasoning, which quotes the documents."""

import re
from collections.abc import Iterator

UNFINISHED = "unfinished: the token limit came before the answer. Raise --max-new-tokens."

# Most families put a word for thinking in brackets of their own, and close with a slash or "end":
# <think>, <seed:think>, ◁think▷, <|begin_of_thought|>, <|START_THINKING|>, [THINK].
_THINKING = r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|scratch_?pad|reflection)"
_TAG = (
    rf"(?i:[<◁]\|?/?(?:[a-z]{{1,12}}[:_]){{0,3}}{_THINKING}(?:_[a-z]{{1,12}})?\|?[>▷])"
    rf"|\[/?(?:{_THINKING.upper()}|(?i:think(?:ing)?))\]"
)
# The others, as (opener, closer). Servers may drop special tokens, and leave the words between.
_PAIRS = (
    (r"<\|channel\|>(?:analysis|commentary)", r"<\|channel\|>final[^<]{0,40}<\|message\|>"),
    (r"\A\s{0,9}analysis(?=[^\W_a-z]|[\"'])", r"assistantfinal"),  # gpt-oss, both
    (r"<\|channel>|\A\s{0,9}thought\n", r"<channel\|>"),  # Gemma
    (r"<unused94>", r"<unused95>"),  # MedGemma
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"\A\s{0,9}Here is my thought process:", r"Here is my response:"),  # Granite 3.2
    (r"\A\s{0,9}Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    (r"\A\s{0,9}## Thinking\n", r"## Final Response\n"),  # HuatuoGPT-o1
    (r"\A\s{0,9}Thinking\.\.\.\r?\n", r"\.\.\.done thinking\."),  # Ollama
)
# These close as any other block does, so the closer counts only after its own opener.
_BLOCK = (
    rf"(?is:<details\b[^<>]{{0,200}}type=.?{_THINKING}\b[^<>]{{0,200}}>"
    r".*?(?:(?P<shut></details>)|\Z)"
    rf"|(?P<fence>`{{3,9}}) ?{_THINKING}\s"
    r"(?:```\w+\n.*?```|.)*?(?:(?P<ends>(?P=fence))(?!\w+\n)|\Z))"
)
_OPENERS, _CLOSERS = ("|".join(marks) for marks in zip(*_PAIRS, strict=True))
_MARK = re.compile(rf"(?P<tag>{_TAG})|{_BLOCK}|{_OPENERS}|(?P<closer>{_CLOSERS}|<\|content\|>)")
_CONTROL = re.compile(r"<\|start\|>assistant|<\|\w{1,30}\|>|\[END FINAL RESPONSE\]")
_HALF_A_MARK = re.compile(
    r"(?:<\|channel\|>[^>]{0,60}|<details[^>]{0,400}|[<◁][\w/|:]{0,30}|\[[A-Za-z/ ]{0,20}"
    r"|`{3,9} ?\w{0,12}|``?)\Z"
)
_PLAIN_OPENERS = (
    "analysis",
    "thought\n",
    "## Thinking\n",
    "Thinking...\n",
    "Here is my thought process:",
    "Here are my reasoning steps:",
)


def final_answer(text: str, opened: bool = False) -> str | None:
    """`text` without its reasoning, or None if the reasoning never ended.

    `opened` says that the chat template wrote the opening mark. That need be known only for a
    reply that was cut off: a closing mark without an opener shows it too.
    """
    kept, start, marked = "", 0, opened
    for mark, closes in _marks(text):
        if not opened:
            kept = "" if closes else kept + text[start : mark.start()]
        opened, start, marked = not closes, mark.end(), True
    if opened:
        return None
    kept += text[start:]
    return (_CONTROL.sub("", kept) if marked else kept).strip()


def answer_so_far(text: str, opened: bool = False) -> str | None:
    """`final_answer` for a reply that is still arriving: what may be half a mark is held back."""
    if not opened and any(opener.startswith(text.lstrip()) for opener in _PLAIN_OPENERS):
        return ""
    return final_answer(_HALF_A_MARK.sub("", text), opened)


def first_mark(text: str) -> str | None:
    """ "opener" or "closer", or None where nothing marks any reasoning."""
    return next(("closer" if closes else "opener" for _, closes in _marks(text)), None)


def _marks(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each mark, and whether it closes."""
    for mark in _MARK.finditer(text):
        tag = (mark["tag"] or "").lower()
        yield mark, bool(mark["closer"]) or "/" in tag or "end" in tag
        if mark["shut"] or mark["ends"]:
            yield mark, True
