"""The probe study beside the plain way: extraction, fitting, and memory.

`--run DIR` times the fit on the states of a real probe run instead of generated ones.
"""

import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import numpy as np
import torch
from harness import QUICK, SMALL, compare, measure, note, open_pair
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tiny import tiny_model, tiny_tokenizer

import midsight
from midsight.core.prompt import Template
from midsight.core.types import Dataset, Document, Example
from midsight.data.load import load_examples
from midsight.runs.execute import execute
from midsight.runs.store import open_run
from midsight.studies.probe import export
from midsight.studies.probe.arrays import STATES, export_run
from midsight.studies.probe.plan import plan
from midsight.studies.softmax import DEFAULT_PENALTY, Design


@torch.inference_mode()
def one_at_a_time(model, reader, task, unit):
    """A stock pass for each prompt, with one row of logits, then `generate` if it is answered."""
    states = []
    for example in task.placed(unit.example):
        message = reader.template.write(example.question, example.documents)
        ids = torch.tensor([reader.engine.tokens.encode(message).ids])
        output = model(ids, output_hidden_states=True, logits_to_keep=1, use_cache=False)
        states.append(torch.stack([layer[0, -1] for layer in output.hidden_states[1:]]))
        if unit.answered:
            limit = reader.max_new_tokens
            model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit)
    return torch.stack(states).float().numpy()


def same_states(ours, theirs):
    """Transformers gives the last layer after the final norm, so that one is left out."""
    error = np.linalg.norm((ours - theirs)[:, :-1]) / np.linalg.norm(theirs[:, :-1])
    assert error < 0.05, error  # the rounding of bfloat16


def extraction(what, alternative, target, data, documents, **options):
    dataset = load_examples(data, questions=5, documents=documents)
    reader, model = open_pair(SMALL, template=dataset.template)
    study = plan(dataset, reader.template, controls=0, **options)
    compare(
        f"{what}, {len(study.task.slots)} slots, 135M",
        lambda repeat: study.task.run(reader, study.units[repeat], None).arrays["states"],
        alternative,
        lambda repeat: one_at_a_time(model, reader, study.task, study.units[repeat]),
        repeats=2,
        target=target,
        check=same_states,
    )


def generated_states(layers, prompts=1500, hidden=576):
    """Variance falls as a power of rank, as in real states, and the signal grows with depth."""
    rng = np.random.default_rng(0)
    slots = np.arange(prompts) % 10
    for strength in np.linspace(0, 0.15, layers):
        latent = (
            rng.normal(size=(prompts, hidden)) + strength * rng.normal(size=(10, hidden))[slots]
        )
        mixing = rng.normal(size=(hidden, hidden)) / np.arange(1, hidden + 1)[:, None] ** 0.6
        yield (latent @ mixing).astype(np.float32)


def fitting():
    if "--run" in sys.argv:
        path = Path(sys.argv[sys.argv.index("--run") + 1]) / STATES
        source, layers = "real", list(export.layers_of(path, "states"))
        labels = np.unique(export.read(path, "slot"), return_inverse=True)[1]
    else:
        source, layers = "generated", list(generated_states(2 if QUICK else 30))
        labels = np.arange(len(layers[0])) % 10
    classes = labels.max() + 1
    cut = len(labels) // classes * 3 // 5 * classes  # whole questions

    def ours(x):
        return Design(x[:cut]).fit(labels[:cut], classes)

    def theirs(x):
        regression = LogisticRegression(C=1 / DEFAULT_PENALTY, max_iter=1000)
        return make_pipeline(StandardScaler(), regression).fit(x[:cut], labels[:cut])

    def every_layer(fit):
        return lambda _: np.array(
            [np.mean(fit(x).predict(x[cut:]) == labels[cut:]) for x in layers]
        )

    gaps = []
    compare(
        f"fit {len(layers)} layers of {source} states, {cut} × {layers[0].shape[1]}",
        every_layer(ours),
        "a loop of scikit-learn fits",
        every_layer(theirs),
        repeats=2,
        target="at least 3×",
        check=lambda a, b: gaps.append(100 * abs(a - b).max()),
    )
    note(
        f"Probe accuracy differs from scikit-learn's by at most {max(gaps):.2f} points at a layer."
    )


def memory():
    """A random model that is wide and deep but cheap, so that the states dominate."""
    shape = {"hidden_size": 2048, "num_hidden_layers": 8, "intermediate_size": 8}
    model = tiny_model("llama", **shape, initializer_range=0.02)
    reader = midsight.load(
        model, tiny_tokenizer(), template=Template("{documents}{question}", "{text}")
    )
    for questions in (5, 10) if QUICK else (5, 20, 200):
        pairs = (tuple(Document("v", f"{n}.{k}") for k in range(10)) for n in range(questions))
        examples = [Example("?", own, (), (0,)) for own in pairs]
        study = plan(Dataset("pairs", tuple(examples), template="kv"), reader.template, controls=0)
        with tempfile.TemporaryDirectory() as folder:
            extracting = measure(lambda study=study: execute(study, reader, folder))
            with open_run(Path(folder)) as store:
                exporting = measure(lambda: export_run(store))
            size = exporting.result.path.stat().st_size
        if questions > 5:  # the first round only warms the allocator
            note(
                f"Probe, {len(exporting.result.slots):,} prompts, {size >> 20} MiB of states: "
                f"extraction added {extracting.added_bytes >> 20} MiB of memory, and the export "
                f"{exporting.added_bytes >> 20} MiB."
            )


if __name__ == "__main__":
    memory()
    fitting()
    pairs, stock = 12 if QUICK else 50, "`output_hidden_states`, one prompt at a time"
    extraction(f"states and lens, {pairs} pairs", stock, "at least 8×", "kv", pairs, generate=0)
    extraction(
        "states, lens and answers, 10 biographies",
        "separate passes for states and answers",
        "at least 2×",
        "bios",
        10,
        slots=2 if QUICK else 5,
    )
