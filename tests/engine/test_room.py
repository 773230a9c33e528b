"""Prompts that take turns in a small memory, and threads on a shared machine."""

import eager
import numpy as np
import pytest
import torch
from tiny import DOCUMENTS, QUESTION, tiny_model

import midsight
from midsight.core.errors import ModelError
from midsight.core.model import Query, Request
from midsight.core.prompt import as_template
from midsight.core.types import as_documents
from midsight.engine import threads
from midsight.engine.engine import Engine
from midsight.engine.network import view_of

ORDERS = ([0, 1, 2, 3], [3, 0, 1, 2], [0, 1, 3, 2], [0, 3, 1, 2], [3], [0, 1])
MESSAGES = [as_template().write(QUESTION, as_documents([DOCUMENTS[i] for i in o])) for o in ORDERS]


def watched(engine, workspace):
    """The tokens of each pass, and the cells that were held during it."""
    passes = []
    engine.network.model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: passes.append((inputs[0].numel(), len(workspace.memory)))
    )
    return passes


@pytest.mark.parametrize("family", ["llama", "gemma3_text"])
@pytest.mark.parametrize("room", [0, 400])
def test_replies_in_turns_equal_eager(tokenizer, family, room):
    model = tiny_model(family)
    engine = Engine(model, tokenizer)
    engine.network.room = room
    replies = engine.complete([Request(m) for m in MESSAGES], 4, states=True)
    for message, reply in zip(MESSAGES, replies, strict=True):
        ids = engine.tokens.encode(message).ids
        assert reply.log_probability == pytest.approx(eager.greedy(model, ids, 4)[1], abs=5e-3)
        alone = engine.workspace().states(ids)[:, -1]
        np.testing.assert_allclose(reply.states, alone, rtol=2e-3, atol=5e-3)


@pytest.mark.parametrize("seed", range(5))
def test_turns_hold_one_sequence_and_compute_no_token_twice(tokenizer, seed):
    model, rng = tiny_model("llama"), np.random.default_rng(seed)
    engine = Engine(model, tokenizer)
    workspace = engine.workspace()
    workspace.room, passes = 0, watched(engine, workspace)
    sequences = [rng.integers(5, 7, rng.integers(2, 9)).tolist() for _ in range(12)]
    readings = workspace.read([Query(s, (len(s) - 1, len(s)), [(0, 1)]) for s in sequences])
    for ids, reading in zip(sequences, readings, strict=True):
        expected = eager.attentions(model, ids)[:, :, -1:, :1]
        np.testing.assert_allclose(reading.mass, expected, atol=1e-4)
    prefixes = {tuple(s[:stop]) for s in sequences for stop in range(1, len(s))}
    assert sum(tokens for tokens, _ in passes) == len(prefixes) + len(sequences)
    assert max(cells for _, cells in passes) <= max(map(len, sequences)) + len(sequences)


def test_scores_that_go_back_to_a_forgotten_prompt_are_unchanged(tokenizer):
    roomy, tight = (midsight.load(tiny_model("llama"), tokenizer) for _ in range(2))
    tight.engine.network.room = 0
    for scorer in ("calibrated", "null-query", "query-likelihood"):
        expected = roomy.rank(QUESTION, DOCUMENTS, scorer).scores
        assert tight.rank(QUESTION, DOCUMENTS, scorer).scores == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("failing", [1, 3])
def test_work_is_split_when_the_device_runs_out_of_memory(tokenizer, failing):
    engine, requests = Engine(tiny_model("llama"), tokenizer), [Request(m) for m in MESSAGES]
    expected = [reply.log_probability for reply in engine.complete(requests, 6)]
    workspace = engine.workspace()
    passes = watched(engine, workspace)

    def run_out(*_):
        if len(passes) == failing or failing is None:
            raise torch.OutOfMemoryError

    engine.network.model.get_input_embeddings().register_forward_pre_hook(run_out)
    replies = engine.complete(requests, 6, workspace=workspace)
    assert [reply.log_probability for reply in replies] == pytest.approx(expected, abs=1e-3)
    assert max(cells for _, cells in passes[failing:]) <= replies[0].prompt_tokens + 10
    failing = None
    with pytest.raises(ModelError, match="out of memory"):
        engine.complete(requests, 6)


def test_a_view_shares_quantised_and_offloaded_weights(model_folder, tmp_path, tokenizer):
    from transformers import AutoModelForCausalLM

    places = {"model.layers.1": "disk", "model.layers.0": "cpu", "model.layers.2": "cpu"}
    rest = ("lm_head", "model.embed_tokens", "model.layers.3", "model.norm", "model.rotary_emb")
    model = AutoModelForCausalLM.from_pretrained(
        model_folder, device_map=places | dict.fromkeys(rest, "cpu"), offload_folder=tmp_path
    )
    model.model.layers[0].mlp.blocks = torch.zeros(4)  # as MXFP4 keeps its weights
    view = view_of(model, "eager")
    assert view.model.layers[0].mlp.blocks is model.model.layers[0].mlp.blocks
    ours, theirs = (m.model.layers[1].mlp.up_proj for m in (view, model))
    assert ours is not theirs
    assert ours._hf_hook.weights_map is theirs._hf_hook.weights_map
    offloaded, whole = (midsight.load(m, tokenizer) for m in (model, tiny_model("llama")))
    answers = [r.answer(QUESTION, DOCUMENTS, "none", max_new_tokens=4) for r in (offloaded, whole)]
    assert answers[0] == answers[1]


@pytest.mark.parametrize(("busy", "expected"), [(0, 4), (0.1, 4), (0.5, 3), (2, 2), (4, 1)])
def test_threads_give_way_to_other_processes_and_come_back(monkeypatch, busy, expected):
    clock = [0.0]
    monkeypatch.setattr(threads.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(threads._Neighbours, "_cores", lambda _: [0, 1, 2, 3])
    monkeypatch.setattr(threads._Neighbours, "_used_by_others", lambda _: busy * clock[0])
    neighbours = threads._Neighbours()
    monkeypatch.setattr(threads, "_neighbours", lambda: neighbours)
    clock[0], before = 1.0, torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        with threads.on_free_cores():
            assert torch.get_num_threads() == expected
        assert torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(("growth", "turns"), [(5, [5]), (30, [2, 2, 1]), (99, [1] * 5)])
def test_questions_on_one_long_context_go_together_if_their_replies_fit(tokenizer, growth, turns):
    workspace = Engine(tiny_model("llama"), tokenizer).workspace()
    workspace.room = 50
    prefixes = [[*[5, 6, 7] * 100, last, last] for last in range(10, 15)]
    assert list(workspace.in_turns(prefixes, lambda turn: [len(turn)], growth)) == turns
