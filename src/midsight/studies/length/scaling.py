"""Does RoPE scaling make positions read as smaller? Fit unscaled, then read under each scaling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from midsight.reader import Reader
from midsight.runs.store import Result, Store
from midsight.studies import stats
from midsight.studies.length import position, ridge
from midsight.studies.length.results import Rope, RopeSettings, Shift, Stretched
from midsight.studies.results import Estimate

KINDS = ("none", "linear", "dynamic", "yarn")
FIT_WINDOWS = 8
POSITIONS = 600
MIN_R2 = 0.3
"""Under this, the readout says too little of the unscaled model for a change to mean anything."""


@dataclass(frozen=True)
class Stretch(position.Window):
    """A window under one scaling. `text` numbers a held-out one, and is None for one to fit on."""

    text: int | None
    kind: str
    window: int
    factor: float
    layers: int

    def run(self, reader: Reader, earlier: None) -> Result[Stretched]:
        from midsight.engine.rope import scaled_states

        assert reader.engine is not None
        states = scaled_states(
            reader.engine,
            self.ids,
            self.kind,
            window=self.window,
            factor=self.factor,
            layers=self.layers,
        )
        return Result(Stretched(part="rope", text=self.text, kind=self.kind), self.sample(states))


def summarize(
    store: Store, units: Mapping[int, Stretched], settings: RopeSettings, seed: int
) -> tuple[Rope, dict[str, np.ndarray]] | None:
    """The result and its arrays, once the readout's windows and one held-out text are done."""
    fitting = [number for number, data in units.items() if data["text"] is None]
    done = {(data["text"], data["kind"]): number for number, data in units.items()}
    texts = [t for t in range(settings["texts"]) if all((t, kind) in done for kind in KINDS)]
    if len(fitting) < FIT_WINDOWS or not texts:
        return None
    parts = np.where(np.arange(len(fitting)) % 4, ridge.TRAIN, ridge.VALIDATION)
    found = position.regress(store, fitting, parts, seed)
    readout = found.fits[found.layer].readout
    truth = np.array([store.arrays(done[text, "none"])["positions"] for text in texts])
    read = np.array(  # [kinds, texts, positions]
        [[readout(store.arrays(done[t, k])["states"][found.layer]) for t in texts] for k in KINDS]
    )
    fitted = truth < settings["fitted_tokens"]
    r2 = position.held_out_r2(truth[fitted], read[0][fitted], np.nonzero(fitted)[0])
    regions = {"inside": truth < settings["window"], "past": truth >= settings["window"]}
    rows = [
        _shift(kind, region, truth, own, read[0], chosen)
        for region, chosen in regions.items()
        for kind, own in zip(KINDS, read, strict=True)
    ]
    # Past the length that it was fitted on, the readout has no unscaled truth to be compared with.
    judged = "past" if fitted.all() else "inside"
    verdict, lower = _verdict([row for row in rows if row["region"] == judged][1:], r2)
    result: Rope = {
        **settings,
        "verdict": verdict,
        "underestimates": lower,
        "judged_region": judged,
        "layer": found.layer,
        "r2": r2,
        "rows": rows,
        "curves": {
            kind: position.curve(truth.ravel(), own.ravel())
            for kind, own in zip(KINDS, read, strict=True)
        },
    }
    return result, {"rope_positions": truth, "rope_read": read}


def _shift(
    kind: str,
    region: str,
    truth: np.ndarray,
    read: np.ndarray,
    unscaled: np.ndarray,
    chosen: np.ndarray,
) -> Shift:
    """One value for each text. The same tokens are read under every scaling, so shifts pair."""
    slopes, errors, shifts = [], [], []
    for true, own, plain, rows in zip(truth, read, unscaled, chosen, strict=True):
        if rows.sum() > 1:
            slopes.append(np.polyfit(true[rows], own[rows], 1)[0])
            errors.append((own - true)[rows].mean())
            shifts.append((own - plain)[rows].mean())
    return {
        "scaling": kind,
        "region": region,
        "slope": stats.mean(slopes).json(),
        "error_tokens": stats.mean(errors).json(),
        "shift_tokens": stats.mean(shifts).json(),
    }


def _verdict(rows: Sequence[Shift], r2: Estimate) -> tuple[str, list[str]]:
    """A scaling underestimates when the whole interval of its shift from unscaled is below 0."""
    highs = {row["scaling"]: stats.Interval.of(row["shift_tokens"]).high for row in rows}
    if np.isnan([*highs.values()]).any() or not stats.Interval.of(r2).value >= MIN_R2:
        return "cannot-be-told", []
    lower = [kind for kind, high in highs.items() if high < 0]
    verdict = "holds" if len(lower) == len(rows) else "holds-in-part" if lower else "does-not-hold"
    return verdict, lower
