"""The position regression against `output_hidden_states` and a loop of scikit-learn fits."""

import numpy as np
import torch
from harness import QUICK, SMALL, compare, open_pair
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from midsight.engine.rope import scaled_states
from midsight.studies.length import ridge, texts
from midsight.studies.length.position import Window

TOKENS, WINDOWS, LAYERS = (48, 10, 1) if QUICK else (1000, 60, 4)
POSITIONS = 200

reader, model = open_pair(SMALL, "float32")
engine = reader.engine
windows = texts.windows([texts.generated_text(4 * TOKENS, 0)], engine.tokens.plain, TOKENS, 4)


@torch.inference_mode()
def stock(repeat):
    """Without the last state, which has been through the final norm."""
    states = model(torch.tensor([windows[repeat]]), output_hidden_states=True).hidden_states
    return torch.cat(states[1:-1]).numpy()


def kept(repeat, states):
    return Window(windows[repeat], POSITIONS, (0, repeat)).sample(states)["states"]


def same_states(ours, theirs):
    np.testing.assert_allclose(ours[: len(theirs)], theirs[: len(ours)], atol=0.02)


engine.workspace().states(windows[3][:16]), model(torch.tensor([windows[3][:16]]))  # warm up
compare(
    f"every layer's states for a window of {TOKENS:,} tokens",
    lambda repeat: kept(repeat, engine.workspace().states(windows[repeat])),
    "`output_hidden_states`",
    lambda repeat: kept(repeat, stock(repeat)),
    check=same_states,
)
early = {"window": TOKENS, "factor": 2.0, "layers": 6}
compare(
    "the same for the RoPE test, which stops after 6 of 30 layers",
    lambda repeat: kept(repeat, scaled_states(engine, windows[repeat], "none", **early)),
    "`output_hidden_states`",
    lambda repeat: kept(repeat, stock(repeat)[:6]),
    check=same_states,
)

# The time of a fit does not depend on the values, so these are noise with a planted position.
rng, parts = np.random.default_rng(0), ridge.split(WINDOWS, 0).repeat(POSITIONS)
positions = rng.integers(1, TOKENS, len(parts))
features = rng.standard_normal((LAYERS, len(parts), engine.hidden_size), np.float32)
features[..., :8] += positions[:, None] * (2 / TOKENS)
train, validation, test = (parts == part for part in ridge.PARTS)


def our_fits(repeat):
    readouts = [ridge.fit_layer(x, positions, parts, 0).readout(x[test]) for x in features]
    return [ridge.r_squared(positions[test], read) for read in readouts]


def plain_fit(x):
    """The same work: a penalty chosen on validation rows, a refit, and the shuffled control."""
    x, y = StandardScaler().fit(x[~test]).transform(x), positions.astype(np.float32)
    fits = [Ridge(p * train.sum()).fit(x[train], y[train]) for p in ridge.PENALTIES]
    best = np.argmax([fit.score(x[validation], y[validation]) for fit in fits])
    final = Ridge(ridge.PENALTIES[best] * (~test).sum())
    final.fit(x[~test], rng.permutation(y[~test]))
    return final.fit(x[~test], y[~test]).score(x[test], y[test])


compare(
    f"position regression, {LAYERS} layers of {len(parts):,} states",
    our_fits,
    "a loop of scikit-learn fits",
    lambda repeat: [plain_fit(x) for x in features],
    check=lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=0.01),
)
