import json
from itertools import permutations

import eager
import numpy as np
import pytest
import safetensors.numpy
from scipy.stats import spearmanr
from tiny import DOCUMENTS, QUESTION, tiny_model

import midsight
from midsight.cli.main import main
from midsight.core.model import Reply
from midsight.core.types import Dataset, Example, as_documents
from midsight.studies.attention.additivity import additivity
from midsight.studies.attention.sources import sources
from midsight.workflows.finishing import compare

EXAMPLE = Example(QUESTION, as_documents(DOCUMENTS), ("Olm",), (1,))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("midsight.report.charts.Chart.save", lambda *_: "")


def records(folder):
    return [json.loads(line) for line in (folder / "records.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("seed", range(3))
def test_the_checks_equal_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    s = rng.random((5, 1)) + rng.random(5) + rng.random((5, 5))
    every = [(*d, *k) for d in permutations(range(5), 2) for k in permutations(range(5), 2)]
    every = [(a, b, k, m) for a, b, k, m in every if k < m]
    slots = [(s[a, k] - s[a, m]) * (s[b, k] - s[b, m]) > 0 for a, b, k, m in every]
    found = additivity(s)
    assert found["slots_agree"] == pytest.approx(np.mean(slots))
    for name, t in (("linear", s), ("log_linear", np.log(s))):
        gaps = np.array([(t[a, k] - t[b, k], t[a, m] - t[b, m]) for a, b, k, m in every])
        assert found[name] == pytest.approx(spearmanr(gaps)[0])
        assert found["documents_agree"] == pytest.approx(np.mean(gaps.prod(1) > 0))
    assert additivity(s[rng.permutation(5)]) == pytest.approx(found)


def test_the_checks_tell_sums_products_and_noise_apart():
    rng = np.random.default_rng(0)
    relevance, bias = rng.lognormal(size=(40, 1)), rng.lognormal(size=40)
    added, multiplied = additivity(relevance + bias), additivity(relevance * bias)
    for name in ("slots_agree", "documents_agree", "linear", "explained"):
        assert added[name] == pytest.approx(1, abs=1e-4)
    assert min(multiplied["log_linear"], multiplied["log_explained"]) > 0.9999
    assert multiplied["explained"] < 0.9
    noise = list(additivity(rng.random((40, 40))).values())
    assert noise == pytest.approx([0.5, 0.5, 0, 0, 0, 0], abs=0.05)
    assert np.isnan(list(additivity(np.ones((3, 3))).values())).all()


def test_a_reply_is_traced_by_its_rare_words():
    outputs = ["In 1883.", "The river that flows through the old town is Olm", QUESTION, "Nile", ""]
    assert sources(EXAMPLE, [*outputs, "winters 1883"]) == [3, 1, None, None, None, None]


@pytest.mark.parametrize(("family", "layers"), [("llama", [0, 1, 2, 3]), ("gemma3_text", [1, 3])])
def test_attention_equals_eager_and_the_calibrated_scorer(
    family, layers, tokenizer, tmp_path, no_figures
):
    model = tiny_model(family)
    reader = midsight.load(model, tokenizer, max_new_tokens=3)
    summary = midsight.attention(reader, Dataset("one", (EXAMPLE,)), out=tmp_path).summary
    arrays, rows = (
        safetensors.numpy.load_file(tmp_path / "attention.safetensors"),
        records(tmp_path),
    )
    assert sorted(row["order"].index(1) for row in rows) == [0, 1, 2, 3]
    for row in rows:
        documents = [DOCUMENTS[index] for index in row["order"]]
        prompt = reader.rank(QUESTION, documents, "attention").prompt
        expected = eager.document_attention(model, prompt, layers)
        np.testing.assert_allclose(row["attention"], expected, rtol=1e-3)
        np.testing.assert_allclose(arrays["shifts"][0, row["order"], range(4)], expected, rtol=1e-3)
        assert row["output"] == reader.answer(QUESTION, documents, "none").text
    scores = reader.rank(QUESTION, [DOCUMENTS[i] for i in rows[0]["order"]], "calibrated").scores
    np.testing.assert_allclose(rows[0]["attention"] - arrays["neutral"][0], scores, atol=1e-6)
    for name in ("attention", "calibrated"):
        by_slot = [slot["value"] for slot in summary["by_slot"][name]]
        np.testing.assert_allclose(arrays[name][layers].mean((0, 1)), by_slot, atol=1e-4)


def test_wrong_answers_are_ranked_by_the_attention_on_their_source(
    reader, tmp_path, monkeypatch, no_figures
):
    replies = [Reply("1883"), Reply("Olm"), Reply("Nile"), Reply("Winters", finished=False)]
    monkeypatch.setattr(midsight.Reader, "reply", lambda *_: replies)
    run = midsight.attention(reader, Dataset("one", (EXAMPLE,)), out=tmp_path)
    wrong, row = run.summary["wrong_answers"], records(tmp_path)[0]
    rank = np.array(row["order"])[np.argsort(row["attention"])[::-1]].tolist().index(3) + 1
    assert [wrong[key] for key in ("replies", "wrong", "traced", "cut_short")] == [4, 2, 1, 1]
    assert [share["value"] for share in wrong["by_rank"]] == [r == rank for r in (1, 2, 3, 4)]
    assert wrong["upper_half"]["value"] == (rank <= 2)


def test_unlabelled_documents_stay_text_and_runs_compare(reader, tmp_path, no_figures):
    data = Dataset("<i>", (Example("<b>Who?", as_documents(["<script>x</script>", "two", ""])),))
    bare = midsight.attention(reader, data, out=tmp_path / "a")
    assert bare.summary["wrong_answers"] is bare.summary["gold_first"] is None
    assert "&lt;script&gt;" in bare.report.read_text()
    assert "<script>" not in bare.report.read_text()
    kv = midsight.attention(
        reader, "kv", questions=2, documents=3, answers=False, out=tmp_path / "b"
    )
    assert "JSON" in kv.summary["settings"]["template"]["text"]
    page, _ = compare([bare.folder, kv.folder], tmp_path / "c")
    assert "order two slots alike" in page.read_text()


def test_the_command(model_folder, tmp_path, capsys):
    out = tmp_path / "run"
    command = ["attention", "--model", model_folder, "--out", str(out), "--max-new-tokens=2"]
    assert main([*command, "--documents=100"]) == 2
    assert "too long" in capsys.readouterr().err
    assert main([*command, "--documents=3", "--questions=3", "--dry-run"]) == 0
    assert "18 calls" in capsys.readouterr().out
    assert not out.exists()
    assert main([*command, "--documents=3", "--questions=3"]) == 0
    assert "After calibration" in capsys.readouterr().out
    calibrated = records(out)[::3]
    assert sorted(row["order"].index(row["gold"][0]) for row in calibrated) == [0, 1, 2]
    assert (out / "figures/heads-calibrated.png").exists()
