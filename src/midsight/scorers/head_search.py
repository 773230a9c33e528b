"""Find a model's retrieval heads at first use (QRHead, arXiv 2506.09944; CoRe, 2510.02219)."""

import hashlib
from contextlib import suppress
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import log_softmax

from midsight.core.errors import InputError
from midsight.core.files import cache_folder
from midsight.core.profile import HeadWeights, Profile
from midsight.scorers import drill
from midsight.scorers.head_features import default_depth, head_features

if TYPE_CHECKING:
    from midsight.engine.engine import Engine

_HEADS = 8
# Sums over tokens favour long documents and means favour short ones, so this lies between.
_LENGTH = -0.5
# The heads were chosen on the questions that set their scale, which doubles their confidence.
_SHRINK = 0.5

_found: WeakKeyDictionary["Engine", HeadWeights] = WeakKeyDictionary()
_lock = Lock()


def found_weights(engine: "Engine") -> HeadWeights:
    """For a model that has no fitted ones. They are kept on disk, by the model's fingerprint."""
    with _lock:
        if engine not in _found:
            depth = default_depth(engine.all_layers)
            weights = engine.fingerprint.split("-")[: depth + 1]
            recipe = repr((weights, drill.DOCUMENTS, drill.QUESTIONS, _HEADS, _LENGTH, _SHRINK))
            path = cache_folder() / f"heads-{hashlib.sha256(recipe.encode()).hexdigest()[:24]}.json"
            found = None
            with suppress(InputError):
                found = Profile.load(path).probe
            if found is None:
                found = search(engine, depth)
                with suppress(OSError):  # on a read-only disk, each process searches for itself
                    Profile(engine.name, engine.fingerprint, probe=found).save(path)
            _found[engine] = found
        return _found[engine]


def search(engine: "Engine", depth: int) -> HeadWeights:
    """The mean of the heads that best single out the drill's gold, scaled to log-odds."""
    found = [head_features(engine, asked, drill.DOCUMENTS, depth) for asked, _ in drill.QUESTIONS]
    golds = np.arange(len(found)), [gold for _, gold in drill.QUESTIONS]
    # [questions, documents, layers, heads]
    scores = np.array(
        [f.values[..., 0] + _LENGTH * np.log(f.lengths)[:, None, None] for f in found]
    )
    merit = log_softmax(scores, 1)[golds].mean(0)
    # A local layer sees these short passages whole, but not a user's long ones.
    if (seeing := engine.seeing_layers(engine.window or 1 << 30))[0] < depth:
        merit[np.setdiff1d(range(depth), seeing)] = -np.inf
    best = np.argsort(-merit, axis=None, kind="stable")[: min(_HEADS, np.isfinite(merit).sum())]
    layers, heads = np.unravel_index(np.sort(best), merit.shape)
    mean = scores[:, :, layers, heads].mean(2)
    # A model whose heads find nothing gets a scale near 0, and so no say in a fusion.
    scale = _SHRINK * max(
        np.linspace(0.1, 6, 60), key=lambda s: float(log_softmax(s * mean, 1)[golds].mean())
    )
    weights = [[round(float(scale) / len(best), 4), 0.0]] * len(best)
    return HeadWeights(
        [[int(a), int(b)] for a, b in zip(layers, heads, strict=True)],
        weights,
        round(float(scale) * _LENGTH, 4),
    )
