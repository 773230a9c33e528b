import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from tiny import DOCUMENTS, QUESTION, tiny_model

import midsight
from midsight import Document, Example, Profile
from midsight.cli.main import main
from midsight.core.errors import InputError
from midsight.core.profile import DEFAULT_FIX, HeadWeights, shipped_profiles
from midsight.studies.fit.conformal import conformal_margin, questions_needed
from midsight.studies.fit.ranker import Sample, fit_head_weights
from midsight.studies.softmax import fit_ranker


def planted(count, seed=0):
    """Questions on which only head 2 of layer 1 looks at the gold."""
    rng, samples = np.random.default_rng(seed), []
    for gold in rng.integers(6, size=count):
        features = rng.normal(size=(6, 3, 4, 2))
        features[gold, 1, 2, 0] += 4
        example = Example("?", (Document("x"),) * 6, gold=(int(gold),))
        samples.append(Sample(example, {"features": features, "lengths": rng.integers(9, 99, 6)}))
    return samples


def test_the_probe_finds_a_planted_head():
    probe = fit_head_weights(planted(80))
    assert probe.heads[np.abs(probe.weights).sum(1).argmax()] == [1, 2]
    assert len(probe.heads) < 6
    assert np.mean([s.gold[s.heads(probe).argmax()] for s in planted(100, seed=1)]) > 0.9


def test_a_few_questions_do_not_undo_a_good_probe():
    start = HeadWeights([[1, 2]], [[3.0, 0.0]])
    probe = fit_head_weights(planted(6), start)
    assert probe.weights[probe.heads.index([1, 2])] == pytest.approx([3, 0], abs=0.2)
    assert np.abs(probe.weights).sum() < 3.5


def test_the_fit_equals_a_plain_minimisation():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(5, 3)) for _ in range(40)]
    tables = [table - table.mean(0) for table in tables]
    picks = [(table @ [1, -1, 0] + rng.gumbel(size=5)).argmax() for table in tables]
    spread = np.concatenate(tables).std(0)

    def loss(w):
        terms = [np.log(np.exp(t @ w).sum()) - t[p] @ w for t, p in zip(tables, picks, strict=True)]
        return np.mean(terms) + 0.05 * ((w * spread) ** 2).sum()

    found = fit_ranker(tables, [np.arange(5) == p for p in picks], np.ones(40), l2=0.1)
    assert found == pytest.approx(minimize(loss, np.zeros(3)).x, abs=2e-3)


def test_fit_then_rank_from_the_command_line(model_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    common = ["--model", model_folder, "--documents", "3"]
    fit = ["fit", *common, "--questions", "26", "--max-new-tokens", "2", "--no-cross-encoder"]
    assert main([*fit, "--fixes", "reorder"]) == 0
    assert "so it keeps weigh" in capsys.readouterr().out
    profile = Profile.load("profile.json")
    assert (profile.fix, profile.evidence["fitted_on"], len(profile.slot_bias)) == ("weigh", 6, 3)
    assert main(["rank", "bios", *common, "--questions", "2", "--profile", "profile.json"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [sum(row["probabilities"]) for row in rows] == pytest.approx([1, 1])


def test_fit_works_with_answers_alone_and_never_replaces_another_file(reader, tmp_path):
    rows = [
        {
            "question": f"What stands at {n}?",
            "answers": [f"mill{n}"],
            "contexts": ["A barn.", f"The mill{n}."],
        }
        for n in range(8)
    ]
    settings = {"cross_encoder": False, "runs": tmp_path / "runs", "out": tmp_path / "p.json"}
    assert midsight.fit(reader, rows, **settings) == Profile.load(tmp_path / "p.json")
    (tmp_path / "p.json").write_text("[1]")
    with pytest.raises(InputError, match="not a Midsight profile"):
        midsight.fit(reader, rows, **settings)


def test_a_profile_is_tied_to_weights_and_prompt_but_not_to_dtype(reader, tokenizer, tmp_path):
    path = tmp_path / "profile.json"
    replace(reader.with_prompt(system="Be brief.").profile, fix="focus:keep=1").save(path)
    for model in (tiny_model("llama"), tiny_model("llama").bfloat16()):
        loaded = midsight.load(model, tokenizer, profile=path)
        assert loaded.template.system == "Be brief."
        assert len(loaded.answer(QUESTION, DOCUMENTS).sources) == 1
    assert loaded.with_prompt("question-both").profile.fix == DEFAULT_FIX
    tuned = tiny_model("llama")
    tuned.model.layers[3].mlp.up_proj.weight.data *= 1.05
    for other in (tuned, tiny_model("llama", num_hidden_layers=2)):
        with pytest.raises(InputError, match="another model"):
            midsight.load(other, tokenizer, profile=path)
    with pytest.raises(InputError, match="another template"):
        midsight.load(tiny_model("llama"), tokenizer, profile=path, template="question-both")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2"),
        ({"format": "other"}, "not a Midsight profile"),
        ({"probe": {"heads": [[0, 1]], "weights": []}}, "damaged"),
        ({"probe": {"heads": [[0, -1]], "weights": [[1, 1]]}}, "damaged"),
        ({"probe": {"heads": [[0]], "weights": [[1, 1]]}}, "damaged"),
        ({"slot_bias": ["high"]}, "damaged"),
        ({"fix": None}, "damaged"),
        ({"fix": "focus:wide=far"}, "damaged"),
        ({"slot_bias": [float("nan")]}, "damaged"),
        ({"template": {"text": "{documents}{question}", "separator": None}}, "separator"),
    ],
)
def test_a_bad_profile_names_its_fault(tmp_path, change, message):
    path = tmp_path / "profile.json"
    path.write_text(json.dumps(Profile("m").to_json() | change))
    with pytest.raises(InputError, match=message):
        Profile.load(path)


def test_three_profiles_are_shipped():
    sizes = [profile.model.split("-")[1] for profile in shipped_profiles() if profile.probe]
    assert sorted(sizes) == ["1.7B", "135M", "360M"]


def test_fit_works_with_gold_and_no_answers(reader, tmp_path):
    rows = [
        {
            "question": f"What is {n}?",
            "ctxs": [{"text": "A barn."}, {"text": "Mill", "isgold": True}],
        }
        for n in range(26)
    ]
    profile = midsight.fit(reader, rows, cross_encoder=False, runs=tmp_path)
    assert profile.evidence["recall_at_1"]["heads"]["n"] == 20
    assert profile.fix == reader.profile.fix


@pytest.mark.parametrize(
    ("stored", "read"),
    [("focus:wide=6:margin=2+steer", "focus:margin=6+steer"), ("focus:wide=0", "focus:margin=1")],
)
def test_a_stored_wide_becomes_the_margin(stored, read):
    assert Profile.from_json(Profile("m", fix=stored).to_json()).fix == read


@pytest.mark.parametrize(("recall", "count"), [(0.9, 9), (0.95, 19), (0.95, 50), (0.8, 33)])
def test_the_conformal_margin_keeps_its_promise_and_little_more(recall, count):
    draws = np.random.default_rng(0).exponential(size=(4000, count))
    kept = np.mean([1 - np.exp(-conformal_margin(row, recall)) for row in draws])
    assert recall - 0.005 < kept < recall + 1 / (count + 1) + 0.005
    assert questions_needed(recall) <= count


@pytest.mark.parametrize(("count", "fitted"), [(9, 0), (24, 8)])
def test_fit_sets_focus_for_a_recall(reader, tmp_path, count, fitted):
    rows = [
        {
            "question": f"Who has mill {n}?",
            "documents": ["A barn.", f"Mill {n}.", "Hay."],
            "gold": [1],
        }
        for n in range(count)
    ]
    profile = midsight.fit(reader, rows, recall=0.9, cross_encoder=False, runs=tmp_path)
    assert profile.evidence["fitted_on"] == fitted
    assert profile.evidence["promise"]["questions"] == count - fitted
    focused = replace(reader, profile=profile)
    layouts = [focused.arrange(row["question"], row["documents"]) for row in rows]
    assert sum(1 in layout.sources for layout in layouts) >= count - fitted
    assert any(layout.dropped for layout in layouts)
    for data, recall, message in [
        (rows, 0.99, "at least 99"),
        (rows, 95, "a share above 0"),
        ("bios", 0.9, "promise nothing"),
    ]:
        with pytest.raises(InputError, match=message):
            midsight.fit(reader, data, recall=recall, runs=tmp_path)
