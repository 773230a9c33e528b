"""Recall of the scorers that ignore order, on SmolLM2-360M-Instruct, from saved features.

python benchmarks/ranking.py SETS
"""

import sys
from pathlib import Path

import numpy as np
from profiles import model_name, samples

from midsight.core.profile import shipped_profiles
from midsight.studies import stats
from midsight.studies.audit.task import recall

# Questions, documents, and k of Recall@k.
SETS = {
    "test-hotpot": (100, 10, 3),
    "test-xquad": (120, 10, 1),
    "test-nq": (100, 20, 3),
    "test-xquad-de": (80, 10, 1),
    "test-xquad-zh": (80, 10, 1),
}
SUMMED = ("test-hotpot", "test-xquad", "test-nq")


def scores(sample, profile):
    signals = sample.signals(profile.probe)
    fused = [
        sum(weight * signals[name] for name, weight in weights.items())
        for weights in profile.fusions
        if weights.keys() <= signals.keys()
    ]
    return {
        "`fusion`": fused[0],
        "`fusion` without the cross-encoder": fused[-1],
        "`heads`": signals["heads"],
        "`cross-encoder`": signals.get("cross-encoder"),
        "`bm25`": signals["bm25"],
        "`shortest`": -np.array([len(document.text) for document in sample.example.documents]),
    }


def length_matched(sample):
    """The gold and the four distractors nearest to it in length."""
    sizes = np.log([len(document.text) for document in sample.example.documents])
    distance = np.where(sample.gold, -1, abs(sizes - sizes[sample.gold].mean()))
    return np.argsort(distance)[: sample.gold.sum() + 4]


def main(folder):
    (profile,) = (p for p in shipped_profiles() if p.model == model_name("360M"))
    table = {}
    for name, (count, documents, k) in SETS.items():
        for sample in samples(folder, "360M", name, count, documents):
            for scorer, values in scores(sample, profile).items():
                columns = table.setdefault(scorer, {})
                if values is None:  # the fusion passed the cross-encoder over
                    values = whole_cross_encoder(sample) if name in SUMMED else None
                found = np.nan if values is None else recall(values, sample.gold)[k > 1]
                columns.setdefault(name, []).append(found)
                if name == "test-nq":
                    near = length_matched(sample)
                    matched = recall(values[near], sample.gold[near])[0]
                    columns.setdefault("matched", []).append(matched)
    names = list(table["`heads`"])
    print("| scorer |", " | ".join(f"{n}, n={len(table['`heads`'][n])}" for n in names), "|")
    for scorer, columns in table.items():
        cells = (stats.percent(stats.proportion(columns[name]).json()) for name in names)
        print(f"| {scorer} |", " | ".join(cells), "|")
    rng = np.random.default_rng(0)
    draws = {name: rng.integers(SETS[name][0], size=(4000, SETS[name][0])) for name in SUMMED}

    def misses(scorer):
        missed = [1 - np.array(table[scorer][name]) for name in SUMMED]
        drawn = (each[draws[name]].mean(1) for each, name in zip(missed, SUMMED, strict=True))
        return sum(each.mean() for each in missed), sum(drawn)

    rival, rival_draws = misses("`cross-encoder`")
    for scorer in list(table)[:3]:
        own, own_draws = misses(scorer)
        low, high = np.quantile(own_draws / rival_draws, [0.025, 0.975])
        print(f"{scorer} misses {own / rival:.2f} ({low:.2f} to {high:.2f}) as often as the rival.")


def whole_cross_encoder(sample):
    from midsight.engine.cross_encoder import cross_encoder
    from midsight.scorers.cross_encoder import CrossEncoder

    texts = [document.content for document in sample.example.documents]
    return cross_encoder(CrossEncoder.model).score(sample.example.question, texts)[0]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
