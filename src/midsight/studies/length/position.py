"""Read a token's position from its hidden state, layer by layer, on held-out windows."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsight.reader import Reader
from midsight.runs.store import Result, Store
from midsight.runs.study import Cost
from midsight.studies import stats
from midsight.studies.length import ridge
from midsight.studies.length.results import Curve, Layer, Position
from midsight.studies.results import Estimate

MIN_WINDOWS = 3
_BINS = 20


@dataclass(frozen=True)
class Window:
    """A unit of work: one pass over `ids`, of which `positions` states are kept."""

    ids: tuple[int, ...]
    positions: int
    seed: tuple[int, int]

    def run(self, reader: Reader, earlier: None) -> Result:
        assert reader.engine is not None
        states = reader.engine.workspace().states(self.ids)
        return Result({"part": "position", "tokens": len(self.ids)}, self.sample(states))

    def cost(self, reader: Reader) -> Cost:
        return Cost(1, len(self.ids))

    def sample(self, states: np.ndarray) -> dict[str, np.ndarray]:
        """Position 0 is left out: it is an attention sink, and unlike every other."""
        every = np.arange(1, len(self.ids), dtype=np.int32)
        kept = np.sort(np.random.default_rng(self.seed).permutation(every)[: self.positions])
        return {"positions": kept, "states": ridge.normalised(states[:, kept])}


@dataclass(frozen=True)
class Regression:
    """Every layer's fit on some stored windows. Arrays have one row for each stored position."""

    fits: list[ridge.LayerFit]
    layer: int
    """Chosen on the validation windows."""
    positions: np.ndarray
    windows: np.ndarray
    parts: np.ndarray
    read: np.ndarray
    """[layers, 2, rows]: by the readout, and by the one fitted on shuffled positions."""
    states: np.ndarray
    """[rows, hidden] of the chosen layer."""


def regress(store: Store, numbers: Sequence[int], parts: np.ndarray, seed: int) -> Regression:
    """Fit on the units `numbers`, whose windows belong to `parts`. One layer is in memory."""
    kept = [store.arrays(number)["positions"] for number in numbers]
    layers, _, hidden = store.arrays(numbers[0])["states"].shape
    positions = np.concatenate(kept)
    windows = np.repeat(np.arange(len(kept)), [len(own) for own in kept])
    fits, read = [], []
    with tempfile.TemporaryFile(dir=store.folder) as file:
        states = np.memmap(file, np.float16, "w+", shape=(layers, len(positions), hidden))
        for window, number in enumerate(numbers):
            states[:, windows == window] = store.arrays(number)["states"]
        for stored in states:
            rows = np.asarray(stored, np.float32)
            fits.append(ridge.fit_layer(rows, positions, parts[windows], seed))
            read.append([fits[-1].readout(rows), fits[-1].shuffled(rows)])
        layer = ridge.best_layer(fits)
        chosen = np.array(states[layer])
    return Regression(fits, layer, positions, windows, parts[windows], np.array(read), chosen)


def held_out_r2(truth: np.ndarray, read: np.ndarray, windows: np.ndarray) -> Estimate:
    """R² with a jackknife interval over windows, since the tokens of one are not independent."""
    value, each = ridge.r_squared(truth, read), np.unique(windows)
    count = len(each)
    others = [ridge.r_squared(truth[windows != w], read[windows != w]) for w in each if count > 1]
    spread = stats.mean(count * value - (count - 1) * np.array(others))
    half = (spread.high - spread.low) / 2
    return stats.Interval(value, value - half, min(value + half, 1.0), count).json()


def curve(truth: np.ndarray, read: np.ndarray) -> Curve:
    bins = np.array_split(np.argsort(truth, kind="stable"), min(_BINS, len(truth)))
    low, high = np.array([np.percentile(read[rows], [10, 90]) for rows in bins]).T
    true, mean = ([float(values[rows].mean()) for rows in bins] for values in (truth, read))
    return {"true": true, "read": mean, "low": low.tolist(), "high": high.tolist()}


def summarize(found: Regression) -> Position:
    test = found.parts == ridge.TEST
    truth, windows = found.positions[test], found.windows[test]
    rows: list[Layer] = []
    for layer, (fit, (read, shuffled)) in enumerate(
        zip(found.fits, found.read[..., test], strict=True)
    ):
        errors = [np.abs(read - truth)[windows == window].mean() for window in np.unique(windows)]
        rows.append(
            {
                "layer": layer,
                "r2": held_out_r2(truth, read, windows),
                "error_tokens": stats.mean(errors).json(),
                "validation_r2": fit.validation_r2,
                "in_sample_r2": fit.in_sample_r2,
                "shuffled_r2": ridge.r_squared(truth, shuffled),
                "penalty": fit.penalty,
            }
        )
    counts = [len(np.unique(found.windows[found.parts == part])) for part in ridge.PARTS]
    return {
        "layer": found.layer,
        "windows": dict(zip(("train", "validation", "test"), counts, strict=True)),
        "rows": len(found.positions),
        "by_layer": rows,
        "curve": curve(truth, found.read[found.layer, 0, test]),
    }


def arrays(found: Regression) -> dict[str, np.ndarray]:
    return {
        "positions": found.positions,
        "windows": found.windows.astype(np.int32),
        "parts": found.parts.astype(np.int32),
        "states": found.states,
        "read": np.ascontiguousarray(found.read[:, 0]),
        "weights": np.stack([fit.readout.weights for fit in found.fits]),
        "intercepts": np.array([fit.readout.intercept for fit in found.fits], np.float32),
    }
