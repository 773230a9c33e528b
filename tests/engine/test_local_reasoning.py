"""A local model's reasoning is no part of its answer."""

import pytest
from tiny import DOCUMENTS, QUESTION, tiny_model

import midsight


def saying(tokenizer, text):
    """A reader whose model gives the tokens of `text`, one a step, and then stops."""
    reader = midsight.load(tiny_model("llama"), tokenizer)
    script = iter([*tokenizer(text, add_special_tokens=False).input_ids, tokenizer.eos_token_id])

    def speak(module, arguments, logits):
        logits[..., next(script)] = 1e4

    reader.engine.network.model.lm_head.register_forward_hook(speak)
    return reader


@pytest.fixture(autouse=True)
def no_drafts(monkeypatch):
    monkeypatch.setattr("midsight.engine.decoding._LONGEST_DRAFT", 0)


def test_only_the_final_answer_is_given_or_streamed(tokenizer):
    pieces, reader = [], saying(tokenizer, "<think> Paris</think> Rome")
    answer = reader.answer(QUESTION, DOCUMENTS, "none", on_text=pieces.append)
    assert (answer.text, "".join(pieces), answer.finished) == ("Rome", "Rome", True)


def test_a_reply_cut_while_reasoning_has_no_answer(tokenizer):
    reader = saying(tokenizer, "<think> Paris, or the old town by the river</think> Rome")
    answer = reader.answer(QUESTION, DOCUMENTS, "none", max_new_tokens=6)
    assert (answer.text, answer.finished) == ("", False)
