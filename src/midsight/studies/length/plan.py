"""Plan the length study: which windows are read, and which passages are asked about."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from midsight.core.errors import InputError, PromptTooLong
from midsight.core.model import Need
from midsight.reader import Reader
from midsight.runs.store import Result
from midsight.runs.study import Cost, Study
from midsight.studies.length import scaling, texts
from midsight.studies.length.counts import Passage
from midsight.studies.length.position import MIN_WINDOWS, Window
from midsight.studies.length.results import Choices, Notes, RopeSettings

if TYPE_CHECKING:
    from midsight.engine.engine import Engine

PARTS = ("position", "counts", "rope")
_WINDOW, _WINDOWS, _GENERATED_WINDOWS = 1000, 60, 20
_MOST_TOKENS = 20_000_000
_LONGEST_WORD = 20  # characters, on average

Unit = Window | Passage


@dataclass(frozen=True, kw_only=True)
class Options:
    """The sizes of the study. docs/explain.md describes each."""

    parts: Sequence[str] = PARTS
    seed: int = 0
    window: int | None = None
    windows: int | None = None
    positions: int = 200
    words: int = 2000
    passages: int = 3
    rope_window: int | Literal["model"] | None = None
    rope_factor: float = 2.0
    rope_layers: int | None = None
    rope_texts: int = 4

    def __post_init__(self) -> None:
        if not self.parts or isinstance(self.parts, str) or set(self.parts) - set(PARTS):
            raise InputError(f"The parts must be a list of some of {', '.join(PARTS)}.")
        least = {"seed": 0, "windows": MIN_WINDOWS, "positions": 2, "words": 10, "passages": 1}
        least |= {"window": 8, "rope_window": 8, "rope_layers": 1, "rope_texts": 2}
        for name, floor in least.items():
            value = getattr(self, name)
            if value is None or (name, value) == ("rope_window", "model"):
                continue
            if not isinstance(value, int) or value < floor:
                raise InputError(f"{name} must be a whole number from {floor}, not {value!r}.")
        if not 1.25 <= self.rope_factor <= 64:
            raise InputError(f"rope_factor must lie between 1.25 and 64, not {self.rope_factor}.")


@dataclass(frozen=True)
class LengthTask:
    def run(self, reader: Reader, unit: Unit, earlier: Any) -> Result:
        return unit.run(reader, earlier)

    def cost(self, reader: Reader, unit: Unit) -> Cost:
        return unit.cost(reader)


def plan(
    reader: Reader, sources: texts.TextLike | Iterable[texts.TextLike], options: Options
) -> Study:
    engine = reader.engine if reader.is_local else None
    parts = [part for part in PARTS if part in options.parts and (engine or part == "counts")]
    if not parts:
        raise InputError("An endpoint does not give hidden states. Only the part counts can run.")
    notes = []
    if engine is None and set(options.parts) != {"counts"}:
        notes.append(
            "The position regression and the RoPE test read hidden states, which an endpoint "
            "does not give, so they were skipped."
        )
    for part, need in (("position", Need.STATES), ("rope", Need.FAST)):
        if engine and part in parts and (lack := engine.lacks(need)):
            parts.remove(part)
            notes.append(f"The part {part} cannot run: it needs {lack}.")
    window = _window(engine, options) if engine else 0
    rope = _rope_settings(engine, window, options, notes) if engine and "rope" in parts else None
    rope_tokens = (scaling.FIT_WINDOWS + options.rope_texts) * rope["tokens"] if rope else 0
    needed = [window * (options.windows or _WINDOWS), options.words * options.passages, rope_tokens]
    if max(needed) > _MOST_TOKENS:
        raise InputError(f"A part may read at most {_MOST_TOKENS:,} tokens. Ask for less.")
    given = texts.read_texts(sources, max(needed) * texts.CHARACTERS_PER_TOKEN)
    if given and not any(text.strip() for text in given):
        raise InputError("The text is empty. Give another, or none to use generated text.")
    count = options.windows or (_WINDOWS if given else _GENERATED_WINDOWS)
    corpus = given or [texts.generated_text(max(count * window, needed[1]), options.seed)]

    units: list[Unit] = []
    if engine and "position" in parts:
        units += _windows(engine, corpus, window, count, options, notes)
    if "counts" in parts:
        units += _passages(corpus, options, notes)
    if engine and rope:
        units += _stretches(engine, given, rope, options.seed, notes)
    if not units:
        raise InputError(notes[-1])
    digest = hashlib.sha256()
    for unit in units:
        digest.update(repr(unit).encode())
    settings: Choices = {
        "parts": parts,
        "seed": options.seed,
        "window": window or None,
        "windows": count,
        "positions": options.positions,
        "words": options.words,
        "passages": options.passages,
        "rope": rope,
        "text": digest.hexdigest()[:16],
    }
    about = Notes(text=f"{len(given)} given" if given else "generated", notes=notes)
    return Study("length", LengthTask(), units, settings, about)


def _window(engine: "Engine", options: Options) -> int:
    if options.window and engine.window and options.window > engine.window:
        raise PromptTooLong(
            f"Windows of {options.window:,} tokens do not fit the model's {engine.window:,}. "
            "Lower --window."
        )
    return options.window or min(_WINDOW, engine.window or _WINDOW)


def _cut(engine: "Engine", corpus: Sequence[str], size: int, count: int) -> list[tuple[int, ...]]:
    """Windows that open as the model's inputs do, with BOS if it has one."""
    bos = tuple(engine.tokens.tokenizer("").input_ids[:1])
    return [bos + ids for ids in texts.windows(corpus, engine.tokens.plain, size - len(bos), count)]


def _windows(
    engine: "Engine", corpus: list[str], size: int, count: int, options: Options, notes: list[str]
) -> list[Window]:
    cut = _cut(engine, corpus, size, count)
    if len(cut) < MIN_WINDOWS:
        raise InputError(
            f"Holding windows out needs at least {MIN_WINDOWS} different ones of {size:,} tokens, "
            f"and the text gives {len(cut)}. Give more text, a lower --window, or --parts counts."
        )
    if options.windows is None and len(cut) == _WINDOWS:
        notes.append(f"At most {count} windows are read, from each text's start. See --windows.")
    return [Window(ids, options.positions, (options.seed, n)) for n, ids in enumerate(cut)]


def _passages(corpus: list[str], options: Options, notes: list[str]) -> list[Passage]:
    cut = texts.passages("\n\n".join(corpus), options.words, options.passages)
    if sum(map(len, cut)) > _LONGEST_WORD * sum(len(text.split()) for text in cut):
        notes.append("Word counts were skipped: spaces do not divide this text into words.")
        return []
    return [Passage(number, text) for number, text in enumerate(cut)]


def _rope_settings(
    engine: "Engine", window: int, options: Options, notes: list[str]
) -> RopeSettings | None:
    from midsight.engine.rope import rope_types

    own = rope_types(engine)
    if not own:
        notes.append("This model has no rotary position embedding, so there is no RoPE to scale.")
        return None
    if own != ["default"]:
        notes.append(
            f"The checkpoint scales RoPE itself ({', '.join(own)}). 'none' keeps that, and each "
            "scaling replaces it."
        )
    limit = engine.window or window
    chosen = options.rope_window or (window if window * options.rope_factor <= limit else "model")
    stretched = limit if chosen == "model" else chosen
    if stretched > limit:
        raise InputError(f"rope_window is at most the model's own window of {limit:,} tokens.")
    tokens = round(stretched * options.rope_factor)
    return {
        "window": stretched,
        "model_window": limit,
        "factor": float(options.rope_factor),
        "tokens": tokens,
        "fitted_tokens": min(tokens, limit),
        "layers": min(engine.layers, options.rope_layers or max(2, math.ceil(engine.layers / 5))),
        "texts": options.rope_texts,
    }


def _stretches(
    engine: "Engine", given: list[str], rope: RopeSettings, seed: int, notes: list[str]
) -> list[scaling.Stretch]:
    count, size = scaling.FIT_WINDOWS + rope["texts"], rope["tokens"]
    cut = _cut(engine, ["\n\n".join(given)], size, count)
    if len(cut) < count:
        cut = _cut(engine, [texts.generated_text(count * size, seed)], size, count)
        if given:
            notes.append(f"The RoPE test needs {count * size:,} tokens, so its text is generated.")
    # Held-out texts are spread through the corpus, not all taken from its end.
    held = [(2 * text + 1) * count // (2 * rope["texts"]) for text in range(rope["texts"])]
    work: list[tuple[int, int, int | None, str]] = [
        (n, rope["fitted_tokens"], None, "none") for n in range(count) if n not in held
    ]
    work += [(n, size, text, kind) for text, n in enumerate(held) for kind in scaling.KINDS]
    shared = rope["window"], rope["factor"], rope["layers"]
    return [
        scaling.Stretch(cut[n][:length], scaling.POSITIONS, (seed, n), text, kind, *shared)
        for n, length, text, kind in work
    ]
