"""A profile: what was fitted and chosen for one model and prompt, as small versioned JSON."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from midsight.core.digest import digest_of
from midsight.core.errors import InputError
from midsight.core.evidence import Evidence
from midsight.core.files import write_text
from midsight.core.prompt import Template, as_template

FORMAT, VERSION = "midsight-profile", 1
MAX_BYTES = 8 << 20
SHIPPED = Path(__file__).parent / "profiles"

DEFAULT_MAX_NEW_TOKENS = 64
UNFITTED_SCORER = "fusion"
DEFAULT_FIX = "weigh"


@dataclass(frozen=True)
class HeadWeights:
    """What the scorer `heads` weighs: a row of `weights` for each (layer, head) in `heads`."""

    heads: list[list[int]]
    weights: list[list[float]]
    length: float = 0.0
    """The weight of a document's log length."""

    @property
    def depth(self) -> int:
        return max(layer for layer, _ in self.heads) + 1

    def apply(self, features: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """A logit for each document, from [documents, layers, heads, 2] features."""
        layers, heads = np.transpose(self.heads)
        weighted = np.ascontiguousarray(features[:, layers, heads]) * self.weights
        return weighted.sum((1, 2)) + self.length * np.log(lengths)


@dataclass(frozen=True)
class Profile:
    """`fingerprint` identifies a local model's weights. An endpoint is known by `model` alone."""

    model: str
    fingerprint: str | None = None
    template: Template = field(default_factory=as_template)
    max_new_tokens: int = DEFAULT_MAX_NEW_TOKENS
    scorer: str = UNFITTED_SCORER
    fix: str = DEFAULT_FIX
    probe: HeadWeights | None = None
    """The head weights, under the name that the file format gives them."""
    fusions: list[dict[str, float]] = field(default_factory=list)
    """Weights by signal. The first whose signals can all be had for the text is used."""
    slot_bias: list[float] = field(default_factory=list)
    """A neutral document's attention in each slot, as a multiple of the mean."""
    slot_accuracy: dict[str, float] = field(default_factory=dict)
    """Accuracy by slot, as an audit measured it. The largest slot is the last."""
    evidence: Evidence = field(default_factory=lambda: Evidence())
    """What the choices rest on. It is for people to read, and changes no result."""

    def fits(self, fingerprint: str, partial: bool = False) -> bool:
        """Whether these are the profile's weights or, if `partial`, the first layers of them."""
        own = self.fingerprint or ""
        return own.startswith(fingerprint) if partial else own == fingerprint

    def under(self, template: Template, max_new_tokens: int) -> "Profile":
        """This profile for another prompt: the weights hold, but no choice measured on answers."""
        if template == self.template:
            return replace(self, max_new_tokens=max_new_tokens)
        return Profile(
            self.model,
            self.fingerprint,
            template,
            max_new_tokens,
            self.scorer,
            "none" if self.fix == "none" else DEFAULT_FIX if self.fingerprint else "reorder",
            probe=self.probe,
            fusions=self.fusions,
        )

    def digest(self) -> str:
        """A hash of all that can change a result."""
        return digest_of(self.to_json() | {"evidence": None, "model": None})

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, **asdict(self)}

    def save(self, path: str | os.PathLike[str]) -> None:
        lines = (
            f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False, allow_nan=False)}"
            for key, value in self.to_json().items()
        )
        write_text(Path(path), "{\n" + ",\n".join(lines) + "\n}\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Profile":
        try:
            if Path(path).stat().st_size > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
            return cls.from_json(json.loads(Path(path).read_bytes()))
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"Cannot use the profile {os.fspath(path)}: {error}") from None

    @classmethod
    def from_json(cls, data: Any) -> "Profile":
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise InputError("it is not a Midsight profile. `midsight fit` writes one.")
        if data.get("version") != VERSION:
            raise InputError(
                f"it has format version {data.get('version')}, and this release reads version "
                f"{VERSION}. Upgrade Midsight."
            )
        values = {key: value for key, value in data.items() if key not in ("format", "version")}
        try:
            values["template"] = Template(**values["template"])
            if values.get("probe") is not None:
                values["probe"] = HeadWeights(**values["probe"])
            profile = cls(**values)
            profile._check_types()
            profile = replace(profile, fix=_one_margin(profile.fix))
        except (TypeError, KeyError, ValueError, AttributeError) as error:
            raise InputError(f"it is damaged ({error}). Run `midsight fit` again.") from None
        return profile

    def _check_types(self) -> None:
        numbers = [self.max_new_tokens, *self.slot_bias, *self.slot_accuracy.values()]
        numbers += [weight for fusion in self.fusions for weight in fusion.values()]
        numbers += map(int, self.slot_accuracy)
        if self.probe:
            numbers += [self.probe.length, self.probe.depth]
            for head, (asked, gained) in zip(self.probe.heads, self.probe.weights, strict=True):
                numbers += [asked, gained]
                if not all(isinstance(place, int) and place >= 0 for place in head):
                    raise ValueError(f"{head} is no layer and head")
        if not all(isinstance(number, int | float) for number in numbers):
            raise TypeError("a number is missing")
        if not all(isinstance(t, str) for t in (self.scorer, self.fix, self.fingerprint or "")):
            raise TypeError("a name is missing")
        prompt = asdict(self.template) | {"system": self.template.system or "", "model": self.model}
        if wrong := [name for name, text in prompt.items() if not isinstance(text, str)]:
            raise TypeError(f"its {wrong[0]} is not text")
        if not (np.isfinite(numbers).all() and isinstance(self.evidence, dict)):
            raise ValueError("a number is not finite, or the evidence is no object")


def _one_margin(fix: str) -> str:
    """A stored `focus` may name `wide` beside `margin`. The larger one keeps all that it kept."""
    steps = fix.split("+")
    for place, step in enumerate(steps):
        name, *options = (part.strip() for part in step.split(":"))
        written = dict(option.partition("=")[::2] for option in options)
        if "wide" in written:
            written["margin"] = max(written.pop("wide"), written.get("margin", "1"), key=float)
            steps[place] = ":".join([name, *map("=".join, written.items())])
    return "+".join(steps)


@cache
def shipped_profiles() -> list[Profile]:
    return [Profile.load(path) for path in sorted(SHIPPED.glob("*.json"))]
