"""Rebuild the shipped profiles.

    python benchmarks/profiles.py SETS 135M 360M 1.7B

SETS is the folder that sets.py wrote. Features are saved there, so a second run only fits.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from sets import examples

import midsight
from midsight.core.profile import SHIPPED, Profile
from midsight.scorers.fusion import cross_encoder_signal
from midsight.scorers.slot_bias import measure_slot_bias
from midsight.studies.fit.ranker import Sample, extract, fit_fusions, fit_head_weights

# The depth, then each set's questions and documents. The large model gets what two cores allow.
FULL = {
    "fit-nq": (260, 12),
    "fit-hotpot": (60, 10),
    "fit-tatqa": (87, 10),
    "fit-bios": (15, 10),
    "fit-lists": (15, 10),
    "fit-comparisons": (10, 10),
}
FEW = {"fit-nq": (50, 5), "fit-hotpot": (12, 5), "fit-tatqa": (20, 10), "fit-lists": (6, 10)}
PLANS = {"135M": (21, FULL), "360M": (18, FULL), "1.7B": (15, FEW)}


def model_name(size):
    return f"HuggingFaceTB/SmolLM2-{size}-Instruct"


@cache
def reader(size):
    return midsight.load(model_name(size), cache_bytes=2 << 30)


def saved(path, compute):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file({name: np.ascontiguousarray(a) for name, a in compute().items()}, path)
    return load_file(path)


def samples(folder, size, name, count, documents):
    for number, example in enumerate(examples(folder, name, count, documents)):

        def case(example=example):
            return reader(size).case(example.question, example.documents)

        def rival():
            found = case()
            values = cross_encoder_signal(found, found.documents)
            return {} if values is None else {"cross-encoder": values}

        file = f"{name}-{documents}-{number}.safetensors"
        arrays = saved(folder / size / file, lambda: extract(case(), PLANS[size][0], False))
        yield Sample(example, arrays | saved(folder / "cross-encoder" / file, rival), name)


def slot_bias(folder, size):
    (example,) = examples(folder, "fit-bios", 1, 10)
    case = reader(size).case(example.question, example.documents)
    return {"bias": measure_slot_bias(case, case.documents)}


def rebuild(folder, size):
    sets = PLANS[size][1]
    found = [s for name, shape in sets.items() for s in samples(folder, size, name, *shape)]
    bias = saved(folder / size / "slot-bias.safetensors", lambda: slot_bias(folder, size))["bias"]
    profile = Profile(
        model_name(size),
        reader(size).engine.fingerprint,
        probe=fit_head_weights(found),
        fusions=fit_fusions(found),
        slot_bias=bias.astype(float).round(3).tolist(),
        evidence={
            "fitted_on": {name: count for name, (count, _) in sets.items()},
            "credit": "Natural Questions (Google, CC BY-SA 3.0), HotpotQA (Yang et al. 2018, "
            "CC BY-SA 4.0), TAT-QA (NExTplusplus, CC BY 4.0) and generated questions",
        },
    )
    profile.save(SHIPPED / f"smollm2-{size.lower()}-instruct.json")
    print(size, len(profile.probe.heads), "heads, depth", profile.probe.depth, profile.fusions)


if __name__ == "__main__":
    for size in sys.argv[2:]:
        rebuild(Path(sys.argv[1]), size)
        reader.cache_clear()
