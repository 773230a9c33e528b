"""Every family answers as stock `generate` does, and can be audited, on one path or the other."""

import json
import threading
from unittest.mock import patch

import numpy as np
import pytest
import torch
from families import CAUSAL, stock_reply, tiny_family
from tiny import DOCUMENTS, QUESTION, tiny_model, tiny_tokenizer
from transformers import AutoModelForCausalLM, Qwen3Config

import midsight
from midsight.core.cancel import cancellable
from midsight.core.errors import Cancelled, InputError, ModelError, PromptTooLong
from midsight.core.model import Need, Query, Request
from midsight.core.prompt import as_template
from midsight.core.types import as_documents
from midsight.engine import design, loading
from midsight.text.reasoning import final_answer

MESSAGE = as_template().write(QUESTION, as_documents(DOCUMENTS))
SHORT = midsight.Example("Which river?", as_documents(["The Olm.", "A mill."]), ("Olm",), (0,))
CURRENT = [
    ("llama", {}, "fast"),
    ("granitemoehybrid", {"layer_types": ["attention"] * 4}, "fast"),
    ("granitemoehybrid", {}, "stock"),
    ("qwen3_5", {}, "stock"),
    ("qwen3_next", {}, "stock"),
    ("lfm2", {}, "stock"),
    ("llama4_text", {}, "stock"),
    ("deepseek_v32", {}, "stock"),
    ("mistral3", {}, "fast"),
    ("qwen3_vl", {}, "fast"),
]


@pytest.fixture(autouse=True)
def short_drill(monkeypatch):
    """Each new model is searched for its retrieval heads, and a random one has none to find."""
    monkeypatch.setattr("midsight.scorers.drill.DOCUMENTS", SHORT.documents)
    monkeypatch.setattr("midsight.scorers.drill.QUESTIONS", [(SHORT.question, 0)])


def saved(model, tokenizer, folder):
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return folder / "model"


def check_reply(reader, model):
    (reply,) = reader.engine.complete([Request(MESSAGE)], 4)
    tokens = reader.engine.tokens
    new, total = stock_reply(model, tokens.encode(MESSAGE).ids, reply.completion_tokens)
    assert reply.text == (final_answer(tokens.decode(new)) or "").strip()
    assert reply.log_probability == pytest.approx(total, abs=5e-3)


def check_audit(reader, folder, data="bios"):
    with patch("midsight.report.charts.Chart.save", return_value=""):  # half of the time
        run = midsight.audit(reader, data, questions=1, documents=2, out=folder / "run")
    assert run.summary["questions"] == 1
    assert set(run.summary["fixes"]) == {"none", reader.profile.fix}
    assert run.summary["settings"]["model"].get("path", "fast") == reader.path
    return run


def check_default(reader):
    assert reader.answer(SHORT.question, SHORT.documents, "none").sources == [0, 1]
    answer = reader.answer(QUESTION, DOCUMENTS)
    assert sorted(answer.sources) == [0, 1, 2, 3]
    assert answer.fix.startswith("weigh" if reader.path == "fast" else "reorder")
    return answer


@pytest.mark.families
@pytest.mark.parametrize("family", [*CAUSAL, "mistral3", "qwen3_vl"])
def test_every_family_that_stock_can_run(family, tokenizer, tmp_path, record_property):
    """docs/models.md counts these outcomes."""
    try:
        model = tiny_family(family)
    except Exception as error:
        pytest.skip(f"{family} was not built: {error!r:.100}")
    try:
        stock_reply(model, list(range(3, 60)), 2)
    except Exception as error:
        pytest.skip(f"stock generate fails on {family}: {error!r:.100}")
    folder = saved(model, tokenizer, tmp_path)
    reader = midsight.load(folder, dtype="float32", max_new_tokens=2)
    check_reply(reader, model)
    answer = check_default(reader)
    check_audit(reader, tmp_path, [SHORT])
    scoring = midsight.load(folder, dtype="float32", scoring_only=True)
    assert scoring.rank(QUESTION, DOCUMENTS).order == answer.sources
    record_property("path", reader.path)
    record_property("attention", reader.has(Need.ATTENTION))


@pytest.mark.parametrize(("family", "changes", "path"), CURRENT)
def test_current_families_load_by_name_and_answer(family, changes, path, tokenizer, tmp_path):
    model = tiny_family(family, **changes)
    reader = midsight.load(saved(model, tokenizer, tmp_path), dtype="float32", max_new_tokens=2)
    assert reader.path == path
    assert ("path" in reader.describe()["model"]) == (path == "stock")
    check_reply(reader, model)
    check_default(reader)
    check_audit(reader, tmp_path)


@pytest.fixture(scope="module")
def hybrid(tokenizer):
    model = tiny_family("lfm2")
    model.generation_config.update(do_sample=True, repetition_penalty=5.0)
    return model, midsight.load(model, tokenizer, max_new_tokens=2)


@pytest.fixture(scope="module")
def recurrent(tokenizer):
    return midsight.load(tiny_family("mamba"), tokenizer, max_new_tokens=2)


def test_an_audit_says_which_path_ran(hybrid, tmp_path):
    run = check_audit(hybrid[1], tmp_path)
    assert "model.path" in (run.folder / "report.html").read_text(encoding="utf-8")
    again = midsight.load(
        hybrid[0], hybrid[1].engine.tokens.tokenizer, profile=run.folder / "profile.json"
    )
    assert again.answer(QUESTION, DOCUMENTS).dropped == []


def test_stock_decoding_is_greedy_and_leaves_the_model_alone(hybrid):
    model, reader = hybrid
    pieces = []
    (reply,) = reader.engine.complete([Request(MESSAGE)], 12, on_text=pieces.append, states=True)
    ids = reader.engine.tokens.encode(MESSAGE).ids
    with torch.no_grad():
        hidden = model(torch.tensor([ids]), output_hidden_states=True).hidden_states
        for _ in range(reply.completion_tokens):
            ids = [*ids, int(model(torch.tensor([ids])).logits[0, -1].argmax())]
    assert reply.text == reader.engine.tokens.decode(ids[reply.prompt_tokens :]).strip()
    assert len(pieces) > 1
    assert "".join(pieces) == reply.text
    np.testing.assert_allclose(reply.states[:-1], torch.cat(hidden)[1:-1, -1], atol=1e-3)
    assert model.generation_config.repetition_penalty == 5.0
    assert not any(type(module).__module__.startswith("midsight") for module in model.modules())


def test_stock_decoding_stops_when_told(hybrid):
    engine, event = hybrid[1].engine, threading.Event()
    (reply,) = engine.complete([Request(MESSAGE, stop=lambda text: len(text) > 2)], 50)
    assert reply.finished
    assert reply.completion_tokens < 10
    with cancellable(event), pytest.raises(Cancelled):
        engine.complete([Request(MESSAGE)], 50, on_text=lambda _: event.set())
    with pytest.raises(PromptTooLong, match="window is 2,048"):
        engine.complete([Request(MESSAGE)], 2048)


def test_a_model_that_rescales_its_weights_does_not_touch_the_callers(tokenizer):
    model = tiny_family("rwkv", rescale_every=2)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    reader = midsight.load(model, tokenizer)
    assert all(torch.equal(before[name], weight) for name, weight in model.state_dict().items())
    check_reply(reader, model)


def test_an_encoder_and_a_decoder_answer(tokenizer, tmp_path):
    model = tiny_family("t5")
    reader = midsight.load(saved(model, tokenizer, tmp_path), dtype="float32")
    check_reply(reader, model)
    assert not any(map(reader.has, Need))


@pytest.mark.parametrize("family", ["lfm2", "qwen3_next", "llama4_text", "deepseek_v32"])
def test_attention_on_the_stock_path_equals_eager(family, tokenizer):
    model = tiny_family(family)
    model.set_attn_implementation("eager")
    engine = midsight.load(model, tokenizer).engine
    prompt = engine.tokens.encode(MESSAGE)
    first, stop = len(prompt.ids) - 40, len(prompt.ids) - 2
    (reading,) = engine.workspace().read([Query(prompt.ids, (first, stop), prompt.spans)])
    with torch.no_grad():
        maps = model(torch.tensor([prompt.ids[:stop]]), output_attentions=True).attentions
    rows, layers = torch.cat(maps)[:, :, first:].numpy(), list(engine.network.attending)
    mass = np.stack([rows[..., a:b].sum(-1) for a, b in prompt.spans], -1)
    np.testing.assert_allclose(reading.mass[layers], mass, atol=1e-4)
    np.testing.assert_allclose(reading.tokens[layers], rows.mean((1, 2)), atol=1e-4)
    whole = [layer for layer, kind in enumerate(model.config.layer_types) if "full" in kind]
    assert engine.seeing_layers(len(prompt.ids)) == (whole or layers)


@pytest.mark.parametrize("scorer", ["calibrated", "null-query", "query-likelihood"])
def test_scores_are_the_same_on_both_paths(scorer, reader, tokenizer, monkeypatch):
    monkeypatch.setattr("midsight.engine.checks._by_design", lambda _: "in this test")
    stock = midsight.load(tiny_model("llama"), tokenizer)
    assert (reader.path, stock.path) == ("fast", "stock")
    expected = reader.rank(QUESTION, DOCUMENTS, scorer).scores
    assert stock.rank(QUESTION, DOCUMENTS, scorer).scores == pytest.approx(expected, abs=1e-3)


def test_what_a_model_lacks_is_said_in_one_line(recurrent, tmp_path):
    for call, lack in (
        (lambda: recurrent.answer(QUESTION, DOCUMENTS, "steer"), "fix steer.* linear_attention"),
        (lambda: recurrent.rank(QUESTION, DOCUMENTS, "fusion"), "fusion needs the fast engine"),
        (lambda: recurrent.rank(QUESTION, DOCUMENTS, "attention"), "attention that can be read"),
        (lambda: midsight.attention(recurrent, out=tmp_path), "attention that can be read"),
        (lambda: midsight.fit(recurrent), "Fitting needs the fast engine"),
        (lambda: midsight.length(recurrent, parts=["rope"]), "rope cannot run"),
    ):
        with pytest.raises(InputError, match=lack) as caught:
            call()
        assert "\n" not in str(caught.value)
    assert recurrent.with_prompt("question-both").answer(QUESTION, DOCUMENTS).sources[0] == 1


def test_a_chat_template_may_be_the_processors_and_want_parts(tmp_path):
    folder = saved(tiny_family("mistral3"), tiny_tokenizer(chat=False), tmp_path)
    template = "{% for m in messages %}<s>{{ m.content[0].text }}<|im_end|>{% endfor %}"
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    prompt = midsight.load(folder).engine.tokens.encode(MESSAGE)
    assert prompt.text == f"<s>{MESSAGE.text}<|im_end|>"


@pytest.mark.parametrize(("stated", "window"), [(40_960, 131_072), (262_144, 262_144)])
def test_yarn_extends_the_window(stated, window):
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32_768}
    config = Qwen3Config(max_position_embeddings=stated, rope_parameters=rope | {"rope_theta": 1e6})
    assert design.window(config, shares_prefixes=True) == window


@pytest.mark.parametrize("family", ["gemma3n_text", "gemma4_text"])
def test_layers_that_cannot_be_cut_are_loaded_whole(family, tokenizer, tmp_path):
    folder = saved(tiny_family(family, num_kv_shared_layers=2), tokenizer, tmp_path)
    model, _ = loading.load_pretrained(str(folder), layers=lambda count: count - 1)
    assert model.config.num_hidden_layers == 4


@pytest.mark.parametrize("accelerate", [True, False])
def test_weights_go_straight_to_the_device_where_they_can(model_folder, accelerate, monkeypatch):
    asked, original, place = [], AutoModelForCausalLM.from_pretrained, torch.device("meta")

    def spy(*arguments, device_map, **options):
        asked.append(device_map)
        return original(*arguments, **options)

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", spy)
    monkeypatch.setattr(loading, "is_accelerate_available", lambda: accelerate)
    model, _ = loading.load_pretrained(model_folder, device="meta")
    assert asked == [{"": place} if accelerate else None]
    assert accelerate or model.device == place


@pytest.mark.parametrize(("recent", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_mps_has_bfloat16_from_macos_14(recent, dtype, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *_: recent)
    assert loading.choose_dtype(None, torch.device("mps")) == dtype


def test_a_model_that_cannot_generate_is_refused_by_name(tokenizer):
    with pytest.raises(ModelError, match=r"\(xmod\) is not supported: stock `generate` fails"):
        midsight.load(tiny_family("xmod", default_language=None), tokenizer)
