import copy
import logging

import eager
import numpy as np
import pytest
import torch
from tiny import DOCUMENTS, QUESTION, tiny_model

import midsight
from midsight.core.model import Scaling
from midsight.fixes import channel_search as search
from midsight.fixes.channel import Channel

QUICK = {"samples": 2, "tokens": 64, "candidates": 3, "questions": 2}


def scaled_model(model, scaling, first_row):
    """Rows from `first_row` on mix the plain values by the weights that a scaled input gives."""
    model = copy.deepcopy(model)

    def edit(module, arguments, options, output):
        hidden = options["hidden_states"]
        scaled = hidden.clone()
        scaled[..., scaling.channel] *= scaling.factor
        _, weights = module.forward(**options | {"hidden_states": scaled})
        values = module.v_proj(hidden).unflatten(-1, (-1, module.head_dim)).transpose(1, 2)
        mixed = weights @ values.repeat_interleave(module.num_key_value_groups, 1)
        edited = module.o_proj(mixed.transpose(1, 2).flatten(2))
        return torch.cat([output[0][:, :first_row], edited[:, first_row:]], 1), None

    model.config.use_cache = False
    for layer in scaling.layers:
        model.model.layers[layer].self_attn.register_forward_hook(edit, with_kwargs=True)
    return model


def prompt_ids(reader):
    case = reader.case(QUESTION, DOCUMENTS)
    return case, reader.engine.tokens.encode(case.message((0, 1, 2, 3))).ids


@pytest.mark.parametrize("family", ["llama", "qwen3", "gemma2"])
def test_the_edit_equals_an_eager_reference(family, tokenizer):
    model, scaling = tiny_model(family), Scaling(5, -3.0, (1, 2))
    reader = midsight.load(model, tokenizer, max_new_tokens=5)
    case, ids = prompt_ids(reader)
    reference = scaled_model(model, scaling, len(ids) - 1)

    target = reader.engine.tokens.plain("The river Olm")
    with torch.no_grad():
        logits = reference(torch.tensor([ids + target[:-1]])).logits[0, -len(target) :]
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor(target)).item()
    assert search.answer_loss(case, "The river Olm", scaling) == pytest.approx(expected, abs=1e-4)
    assert search.answer_loss(case, "The river Olm", None) != pytest.approx(expected, abs=1e-4)

    plan = reader.fix("channel:channel=5:factor=-3").plan(case, (0, 1, 2, 3))
    assert plan.scaling == scaling
    (reply,) = reader.reply(case, [plan])
    tokens, log_probability = eager.greedy(reference, ids, 5)
    assert reply.text == reader.engine.tokens.decode(tokens).strip()
    assert reply.log_probability == pytest.approx(log_probability, abs=1e-3)


def test_a_factor_of_one_is_the_unedited_model(reader):
    plain = reader.answer(QUESTION, DOCUMENTS, fix="none").text
    assert reader.answer(QUESTION, DOCUMENTS, fix="channel", factor=1).text == plain
    case, _ = prompt_ids(reader)
    edited = search.answer_loss(case, "Olm", Scaling(3, 1.0, (0, 1, 2, 3)))
    assert edited == pytest.approx(search.answer_loss(case, "Olm", None), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_planted_channels(seed):
    rng, ramp = np.random.default_rng(seed), np.linspace(0, 1, 200)
    states = rng.normal(size=(12, 200, 64)) * rng.uniform(0.01, 1, 64)
    states[..., 7] = rng.normal(size=(12, 200)) + 30 * ramp
    states[..., 9] = rng.normal(size=(12, 200)) - 10 * ramp**2
    states[..., 11] = (ramp - 0.6) ** 2  # smooth, but it turns
    states[..., 13] = np.sin(9 * ramp)
    states[[0, 1, 4, 5, 6, 11], :, 13] = ramp  # only three of these layers count
    states[..., 15] = 0
    assert search.positional_channels(states, 2) == [7, 9]
    assert not {11, 13, 15} & set(search.positional_channels(states, 64))


def test_the_race_keeps_the_best_edit_and_prunes():
    calls = []

    def loss(question, scaling):
        calls.append((question, scaling))
        return 1 if scaling is None else abs(scaling.channel - 6) + abs(scaling.factor + 0.5)

    assert search.best_scaling(range(10), search.FACTORS, (1,), 8, loss) == Scaling(6, -0.5, (1,))
    assert len(calls) == len(set(calls)) == 70  # the whole grid would be 328


def test_the_unedited_model_wins_ties_and_empty_searches():
    assert search.best_scaling([1, 2], search.FACTORS, (1,), 4, lambda *_: 1.0) is None
    assert search.best_scaling([], search.FACTORS, (1,), 4, lambda *_: 1.0) is None


def test_tuning_gives_settings_that_can_be_named_again(reader):
    case, _ = prompt_ids(reader)
    tuned = Channel(channel=5).tuned([case], ["Olm"])
    losses = {
        f: search.answer_loss(case, "Olm", Scaling(5, f, (1, 2))) for f in (1, *search.FACTORS)
    }
    assert tuned.factor == min(losses, key=losses.get)
    assert not tuned.needs_tuning
    assert reader.fix(str(tuned)).fixes == (tuned,)


def test_an_untuned_fix_searches_once_and_says_what_it_found(reader, caplog):
    with caplog.at_level(logging.WARNING, "midsight"):
        first, second = (reader.answer(QUESTION, DOCUMENTS, "channel", **QUICK) for _ in range(2))
    (record,) = caplog.records
    assert first == second
    assert reader.answer(QUESTION, DOCUMENTS, str(record.args[0])).text == first.text


@pytest.mark.parametrize(
    ("fix", "message"),
    [
        ("channel:channel=32:factor=0", "between 0 and 31"),
        ("channel:channel=1:factor=0:layers=2-4", "between 0 and 3"),
        ("channel:samples=0", "at least 1"),
    ],
)
def test_bad_settings_are_refused(reader, fix, message):
    with pytest.raises(midsight.MidsightError, match=message):
        reader.answer(QUESTION, DOCUMENTS, fix)
