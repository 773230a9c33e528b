"""No regular expression in the source takes quadratic time on a long run of one character."""

import ast
import re
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from random import Random

import midsight
from midsight.core.errors import MissingExtra

SOURCE = Path(midsight.__file__).parent
TEXTS = {path: path.read_text(encoding="utf-8") for path in sorted(SOURCE.rglob("*.py"))}
ANCHORED = {"match", "fullmatch"}
CHARACTERS = " \naA1.-é北"


def compiled(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, list | tuple):
        yield from (pattern for item in value for pattern in compiled(item))


def patterns(path, text):
    """Each with its place, and whether it is only ever tried at one position."""
    parts = path.relative_to(SOURCE.parent).with_suffix("").parts
    names = vars(import_module(".".join(parts)))
    for name, value in names.items():
        if re.search(rf"^(\w+, )*{name}\b[\w, ]* = ", text, re.MULTILINE):
            users = text if name.startswith("_") else "".join(TEXTS.values())
            for pattern in compiled(value):
                methods = set(re.findall(rf"\b{name}\.(\w+)", users))
                yield f"{path.name}: {name}", pattern, bool(methods) and methods <= ANCHORED
    for node in ast.walk(ast.parse(text)):
        called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if re.fullmatch(r"re\.(search|sub|split|find\w+|(full)?match)", called):
            with suppress(NameError):  # one that is made from its function's arguments
                pattern = re.compile(eval(ast.unparse(node.args[0]), dict(names)))
                yield f"{path.name}:{node.lineno}", pattern, called[3:] in ANCHORED


def seconds(pattern, anchored, text):
    start = time.thread_time()
    _ = pattern.fullmatch(text) if anchored else pattern.findall(text)
    return time.thread_time() - start


def slow_run(pattern, anchored):
    """An opening and a character, both of which may come from the pattern's own text."""
    if isinstance(pattern.pattern, bytes):
        return None
    pieces = sorted(set(re.findall(r"[a-z]{3,}|[^\w\\]", pattern.pattern)))
    marks = [piece for piece in pieces if len(piece) == 1]
    rng = Random(ascii(pattern.pattern))
    for character in dict.fromkeys([*CHARACTERS, *marks]):
        for opening in ("", "1", *rng.sample(pieces, min(2, len(pieces)))):

            def least(size, tries, run=(opening, character)):
                text = f"{run[0]}{run[1] * size}\0~"
                return min(seconds(pattern, anchored, text) for _ in range(tries))

            # Eight times the text takes eight times as long, or 64 times.
            if least(1000, 1) > 3e-4 and least(4000, 2) > 30 * least(500, 2) + 2e-3:
                return opening, character
    return None


def test_a_quadratic_pattern_is_noticed():
    assert slow_run(re.compile(r"\s+$"), anchored=False)
    assert not slow_run(re.compile(r"\s+$"), anchored=True)


def test_no_pattern_takes_quadratic_time():
    found = []
    for path, text in TEXTS.items():
        if "\nimport re\n" in text:
            with suppress(MissingExtra):
                found += patterns(path, text)
    assert len(found) > 100
    assert not [f"{place} {run}" for place, *tried in found if (run := slow_run(*tried))]
