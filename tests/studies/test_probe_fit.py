"""The probes on planted features. Nothing here runs a model."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from midsight.studies.probe import export
from midsight.studies.probe.folds import FOLDS, HeldOut, cross_fit, deal, shuffled
from midsight.studies.probe.gap import gap_figures, measure_gap
from midsight.studies.probe.identifiers import Lookup
from midsight.studies.probe.summary import peak_layer
from midsight.studies.softmax import Design

SLOTS = 4


def planted(strengths, questions=60, width=24, seed=0):
    """[layers, prompts, hidden], with the slot written into each layer at its strength."""
    rng = np.random.default_rng(seed)
    slots, groups = np.tile(np.arange(SLOTS), questions), np.repeat(np.arange(questions), SLOTS)
    noise = rng.normal(size=(len(strengths), len(slots), width))
    signal = np.multiply.outer(strengths, np.eye(SLOTS, width)[slots])
    return (noise + signal).astype(np.float32), slots + 1, groups


@pytest.mark.parametrize(("rows", "width", "penalty"), [(300, 20, 1), (200, 90, 10), (40, 150, 10)])
def test_the_fit_reaches_scikit_learns_optimum(rows, width, penalty):
    rng = np.random.default_rng(rows)
    labels = rng.integers(SLOTS, size=rows + 500)
    x = rng.normal(size=(len(labels), width)) + 1.5 * np.eye(SLOTS, width)[labels]
    x = x @ (np.eye(width) + rng.normal(size=(width, 1)))  # correlated
    x = (x * rng.lognormal(0, 3, width) + 50).astype(np.float32)
    x[:, -1] = 7.3
    scaler = StandardScaler().fit(x[:rows].astype(float))
    reference = LogisticRegression(C=1 / penalty, tol=1e-8, max_iter=5000)
    reference.fit(scaler.transform(x[:rows].astype(float)), labels[:rows])
    ours = Design(x[:rows], penalty).fit(labels[:rows], SLOTS)
    weights = ours.weights * scaler.scale_
    assert np.linalg.norm(weights - reference.coef_) < 0.05 * np.linalg.norm(reference.coef_)
    assert (ours.predict(x[rows:]) == reference.predict(scaler.transform(x[rows:]))).mean() > 0.98


def test_a_guess_does_not_depend_on_the_other_test_rows():
    (x,), slots, _ = planted([4])
    probe = Design(x[:160]).fit(slots[:160] - 1, SLOTS)
    assert (probe.predict(x[160:][slots[160:] == 2]) == 1).mean() > 0.9


def test_a_planted_signal_is_found_at_its_layer():
    states, slots, groups = planted([0, 1, 5, 1])
    correct = [slot == 1 for slot in slots]
    gap = measure_gap(states.swapaxes(0, 1), slots.tolist(), groups.tolist(), correct)
    assert gap["layer"] == 2
    assert gap["probe_accuracy"] > 0.95
    low, high = gap["intervals"]["shuffled_accuracy"]
    assert low < gap["chance"] == 0.25 < high
    assert gap["generation_accuracy"] == 0.25
    assert [row["generation"] for row in gap["by_slot"]] == [1, 0, 0, 0]
    assert gap["gap"]["value"] == pytest.approx(gap["probe_accuracy"] - 0.25)
    assert gap["wrong_prompts"] == 180
    assert measure_gap(iter(()), [1, 2] * 5, list(range(5)) * 2, [True] * 10) is None


def test_nothing_is_found_where_only_a_leak_would_show_a_signal():
    """Each question has its own code for each slot, and every prompt stands four times."""
    (codes,), slots, groups = planted([0], questions=20, width=200)
    rows = np.tile(np.arange(len(slots)), 4)
    layers, labellings = [codes[rows]], [(slots[rows], 1)]
    (leaky,) = cross_fit(layers, labellings, np.arange(len(rows)))
    (grouped,) = cross_fit(layers, labellings, groups[rows])
    assert leaky.hits.mean() > 0.8
    assert grouped.hits.mean() < 0.38


def test_choosing_among_many_layers_of_noise_gains_nothing():
    states, slots, groups = planted([0] * 40, questions=25, width=3)
    (probe,) = cross_fit(states, [(slots, 1)], groups)
    peeking = np.mean([probe.test[0][:, probe.folds[0] == f].mean(1).max() for f in range(FOLDS)])
    assert peeking > 0.4
    assert probe.hits.mean() < 0.34


@pytest.mark.parametrize("seed", range(5))
def test_folds_and_shuffles_respect_groups(seed):
    rng = np.random.default_rng(seed)
    groups, labels = rng.integers(30, size=300) * 7, rng.integers(5, size=300)
    folds, mixed = deal(groups, 2, -seed), shuffled(labels, groups, seed)
    assert set(folds[0]) == set(range(FOLDS))
    assert (folds[0] != folds[1]).any()
    assert (mixed == labels).mean() < 0.5
    for group in set(groups):
        own = groups == group
        assert not np.ptp(folds[:, own], axis=1).any()
        assert sorted(mixed[own]) == sorted(labels[own])


def test_the_peak_is_the_earliest_layer_within_one_standard_error():
    hits = np.arange(100) < np.array([[10], [74], [77], [80], [40]])  # the error is 0.04
    assert peak_layer(hits.astype(float), np.arange(100)) == 2


def test_cut_and_missing_replies_are_not_wrong_answers():
    groups, slots = np.repeat(np.arange(5), 4), np.tile([1, 2, 3, 4], 5)
    hits = (slots == 2)[None, None]
    probe = HeldOut(hits, hits, groups[None])
    gap = gap_figures(probe, probe, slots, groups, np.tile([1, 0, 0, np.nan], 5), slots == 3)
    assert (gap["wrong_prompts"], gap["probe_accuracy_when_wrong"]) == (5, 1)
    assert gap["generation_accuracy"] == pytest.approx(1 / 3)
    assert gap["by_slot"][3]["generation"] is None


def test_a_streamed_file_is_ordinary_safetensors(tmp_path):
    states, path = planted([1, 2, 3], questions=2)[0], tmp_path / "a.safetensors"
    shapes = {"slot": ((8,), np.int32), "states": (states.shape, np.float32)}
    with export.writing(path, shapes, {"version": "1"}) as writer:
        for part in np.split(np.arange(8), [3, 4]):
            writer.add("states", states[:, part].swapaxes(0, 1))
            writer.add("slot", part)
    with pytest.raises(KeyError), export.writing(path, shapes, {}) as writer:
        writer.add("unknown", states)
    assert list(tmp_path.iterdir()) == [path]
    assert load_file(path)["slot"].tolist() == list(range(8))
    np.testing.assert_array_equal(load_file(path)["states"], states)
    np.testing.assert_array_equal(list(export.layers_of(path, "states", 5)), states[:, :5])


KEY, VALUE = "2a8d601d-1d69-4e64-9f90-8ad825a74195", "bb3ba2a5-7de8-434b-a86e-a88bb9fa7289"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (f'"{VALUE}"', True),
        (f"The value of {KEY} is:\n\n{VALUE.upper()}.", True),
        (f"The value of {KEY[:20]}0000 is {VALUE}", True),
        (f"{VALUE[:20]}0{VALUE[21:]}", False),
        (f'"{VALUE[:20]}" is it', False),
        (f'{{"0123abcd-0000": "{VALUE}"}}', False),
        (f"The value of {KEY} is {VALUE[:30]}", None),
        ("I cannot find it.", None),
    ],
)
def test_a_key_value_verdict_never_changes_once_given(reply, verdict):
    lookup = Lookup.of(KEY, VALUE)
    assert lookup.verdict(reply) is verdict
    assert {lookup.verdict(reply[:size]) for size in range(len(reply))} <= {None, verdict}
    assert Lookup.of("colour", "red") is None
