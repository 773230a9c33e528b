"""The probe study on tiny models: its states, its lens, its files and its command."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from tiny import FAMILIES, VOCABULARY, tiny_model

import midsight
from midsight.cli.main import main
from midsight.core.errors import InputError, PromptTooLong
from midsight.core.model import Reply
from midsight.core.prompt import as_template
from midsight.core.types import Dataset, Document, Example
from midsight.data.load import load_examples
from midsight.engine.lens import lens_of
from midsight.report.probe_tables import cautions
from midsight.studies.probe import fits
from midsight.studies.probe.plan import plan
from midsight.workflows import finishing as registry

QA, KV = as_template(), as_template("kv")


def notes(count, gold=(0,), **changes):
    examples = (
        Example(f"Who is {n}?", tuple(Document(f"Note {n} {k}") for k in range(4)), ("Ann",), gold)
        for n in range(count)
    )
    return Dataset("notes", tuple(replace(example, **changes) for example in examples))


@pytest.fixture(autouse=True)
def few_pictures(request, monkeypatch):
    """Drawing is the slowest part, so only the command's test does it."""
    if "model_folder" not in request.fixturenames:
        monkeypatch.setattr("midsight.report.charts.Chart.save", lambda chart, folder: "")


def plain_states(reader, message):
    """Each block's output at the last token, from a stock model and one whole prompt."""
    model = tiny_model("llama")
    model.model.norm = torch.nn.Identity()
    with torch.no_grad():
        ids = torch.tensor([reader.engine.tokens.encode(message).ids])
        return torch.stack(model(ids, output_hidden_states=True).hidden_states[1:])[:, 0, -1]


@pytest.mark.parametrize(("data", "move_pair"), [("kv", False), ("kv", True), (notes(5), False)])
def test_states_and_answers_are_those_of_one_prompt_at_a_time(reader, data, move_pair):
    dataset = load_examples(data, questions=5, documents=4)
    reader = reader.with_prompt(dataset.template)
    study = plan(dataset, reader.template, slots=[1, 3], move_pair=move_pair)
    unit, template = study.units[0], reader.template
    result = study.task.run(reader, unit, None)
    placed = study.task.placed(unit.example)
    assert (placed[0].documents == placed[1].documents) == (data == "kv" and not move_pair)
    for row, (example, record) in enumerate(zip(placed, result.data["records"], strict=True)):
        gold = example.documents[record["slot"] - 1]
        if data == "kv":
            assert (gold.title, gold.text) == (record["question"], *record["answers"])
        else:
            assert gold == unit.example.documents[0]
        messages = {
            "states": template.write(example.question, example.documents),
            "unrelated_states": template.write(unit.foil.question, example.documents),
        }
        if data != "kv":
            bare = template.unnumbered().write(example.question, example.documents)
            messages["unnumbered_states"] = bare
        assert {name for name in result.arrays if name.endswith("states")} == set(messages)
        for name, message in messages.items():
            expected = plain_states(reader, message)
            np.testing.assert_allclose(result.arrays[name][row], expected, atol=5e-3, rtol=1e-3)
        alone = reader.answer(example.question, example.documents, "none")
        assert (record["output"] or "") == alone.text


@pytest.mark.parametrize("family", FAMILIES)
def test_the_lens_at_the_last_layer_is_the_models_own_output(family, tokenizer):
    model = tiny_model(family, **{"final_logit_softcapping": 2.0} if family == "gemma2" else {})
    engine, ids = midsight.load(model, tokenizer).engine, list(range(5, 25))
    states = engine.workspace().states(ids).swapaxes(0, 1)
    tokens = np.random.default_rng(0).integers(VOCABULARY, size=(len(ids), 3))
    score, rank = lens_of(engine.network).read(states, tokens)
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0].log_softmax(-1).numpy()
    np.testing.assert_allclose(score[:, -1], np.take_along_axis(expected, tokens, 1), atol=2e-3)
    ranks = np.take_along_axis((-expected).argsort(1).argsort(1) + 1, tokens, 1)
    assert abs(rank[:, -1] - ranks).max() <= 1
    assert not np.allclose(score[:, 0], score[:, -1], atol=0.01)
    assert engine.workspace().states(ids).shape == states.swapaxes(0, 1).shape


def test_one_dictionary_costs_one_prefill(reader, monkeypatch):
    reader, fed = reader.with_prompt("kv"), []
    forward = reader.engine.network.forward

    def counting(memory, runs, **options):
        fed.extend(len(run.ids) for run in runs)
        return forward(memory, runs, **options)

    monkeypatch.setattr(reader.engine.network, "forward", counting)
    study = plan(load_examples("kv", questions=5, documents=30), KV, generate=0)
    cost = study.task.cost(reader, study.units[0])
    study.task.run(reader, study.units[0], None)
    assert cost.calls == cost.new_tokens == 12
    assert sum(fed) < 1.4 * cost.prompt_tokens / cost.calls


def test_the_command_writes_a_run_that_redraws_and_compares(model_folder, tmp_path, capsys):
    out = tmp_path / "run"
    command = ["probe", "--model", model_folder, "--documents", "3", "--questions", "6"]
    command += ["--max-new-tokens", "3", "--repeats", "1", "--out", str(out)]
    assert main([*command, "--dry-run"]) == 0
    assert "24 calls" in capsys.readouterr().out
    assert not out.exists()
    assert main(command) == 0
    assert "reached the limit of 3 tokens" in capsys.readouterr().out
    summary = json.loads((out / "summary.json").read_text())
    assert summary["generation_accuracy"] == 0
    assert 0 <= summary["probe_accuracy"] <= 1
    assert summary["controls"]["unrelated"]["accuracy"]["value"] == pytest.approx(1 / 3)
    records = [json.loads(line) for line in (out / "records.jsonl").read_text().splitlines()]
    arrays = load_file(out / "states.safetensors")
    assert arrays["states"].shape == (4, 18, 32)
    assert arrays["slot"].tolist() == [record["slot"] for record in records] == [1, 2, 3] * 6
    drawn = {path.stem for path in (out / "figures").glob("*.png")}
    assert drawn >= {"probe-gap", "probe-layers", "probe-layers-by-slot", "probe-lens", "probe-pca"}
    assert "Probe accuracy by depth" in registry.compare([out], tmp_path / "both")[0].read_text()


def test_a_stopped_run_resumes_and_a_new_fit_extracts_nothing(reader, tmp_path, monkeypatch):
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    whole = midsight.probe(reader, notes(6), repeats=1, out=tmp_path / "whole").summary
    with pytest.raises(KeyboardInterrupt):
        midsight.probe(reader, notes(6), repeats=1, out=tmp_path / "cut", progress=stop)
    assert registry.finish(tmp_path / "cut").summary["probe_accuracy"] is None
    assert midsight.probe(reader, notes(6), repeats=1, out=tmp_path / "cut").summary == whole
    monkeypatch.setattr(reader.engine, "complete", None)
    refitted = midsight.probe(reader, notes(6), repeats=2, penalty=3, out=tmp_path / "cut").summary
    assert len(refitted["by_repeat"]) == 2
    monkeypatch.setattr(fits, "cross_fit", None)
    (tmp_path / "cut" / "states.safetensors").write_bytes(b"damaged")
    assert registry.finish(tmp_path / "cut").summary == refitted


def test_the_controls_tell_style_from_numbering(reader, tmp_path, monkeypatch):
    """A stand-in model sees the gold by its number alone, whatever is asked."""
    rng = np.random.default_rng(0)

    def complete(requests, limit, states):
        for request in requests:
            text = request.message.text
            lines = [text[start:stop] for start, stop in request.message.spans]
            seen = [line.endswith(" 0") and "[" in line for line in lines]
            found = rng.normal(size=(4, 32)) + 9 * np.pad([seen], ((2, 1), (0, 28)))
            yield Reply("Ann" if seen[0] else "Bo", not seen[1], states=found.astype(np.float32))

    monkeypatch.setattr(reader.engine, "complete", lambda *a, **k: list(complete(*a, **k)))
    summary = midsight.probe(reader, notes(40), generate=30, repeats=1, out=tmp_path).summary
    unrelated, unnumbered = (summary["controls"][name] for name in ("unrelated", "unnumbered"))
    assert summary["probe_accuracy"] == unrelated["accuracy"]["value"] == 1
    assert unnumbered["accuracy"]["high"] < 0.5 < unnumbered["reference"]["low"]
    assert (unrelated["accuracy"]["n"], unnumbered["accuracy"]["n"]) == (40, 20)
    assert [row["peak_layer"] for row in summary["by_slot"]] == [2] * 4
    assert summary["replies"] == {
        "count": 120,
        "cut": 30,
        "unsure": 0,
        "accuracy_if_cut_were_right": 0.5,
    }
    assert (summary["generation_accuracy"], summary["wrong_prompts"]) == (0.25, 60)
    assert "betrays the gold" in " ".join(cautions(summary))


def test_questions_without_answers_are_probed_but_not_answered(reader, tmp_path):
    summary = midsight.probe(reader, notes(5, answers=()), controls=0, out=tmp_path).summary
    assert summary["probe_accuracy"] is not None
    assert summary["generation_accuracy"] is summary["lens"] is None
    assert summary["controls"] == {"unrelated": None, "unnumbered": None}


def test_questions_on_one_gold_share_a_group_and_are_not_each_others_foil():
    first, *rest = notes(5).examples
    units = plan(Dataset("x", (first, replace(first, question="And?"), *rest)), QA).units
    assert [unit.group for unit in units] == [0, 0, 2, 3, 4, 5]
    assert units[0].foil.question == "Who is 1?"


def test_slots_are_the_papers_and_leave_room_for_several_golds():
    def slots(documents):
        return plan(load_examples("kv", questions=5, documents=documents), KV).task.slots

    assert slots(100) == (1, *range(10, 101, 10))
    assert slots(30) == (1, *range(3, 31, 3))
    assert all(len(slots(count)) == min(count, 11) for count in range(2, 30))
    assert plan(notes(5, gold=(0, 2)), QA).task.slots == (1, 2, 3)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (notes(4), {}, "at least 5 questions"),
        (notes(5, gold=()), {}, "5 with no gold document"),
        (notes(5, pinned=True), {}, "cannot be moved"),
        (notes(5), {"slots": [1, 5]}, "from 1 to 4"),
        (notes(5), {"slots": 1}, "two or more"),
        (notes(5), {"controls": 2}, "Raise --controls"),
        (notes(5), {"generate": -1}, "whole number"),
        (notes(5), {"penalty": float("nan")}, "penalty"),
        (notes(5), {"repeats": 0}, "repeats"),
    ],
)
def test_bad_input_is_refused_before_any_work(reader, tmp_path, data, options, message):
    with pytest.raises(InputError, match=message):
        midsight.probe(reader, data, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_prompt_too_long_and_a_model_that_is_not_local_are_refused(reader, tmp_path):
    with pytest.raises(PromptTooLong):
        midsight.probe(reader, documents=100, questions=5, out=tmp_path / "run")
    with pytest.raises(InputError, match="locally"):
        midsight.probe(replace(reader, engine=None), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
