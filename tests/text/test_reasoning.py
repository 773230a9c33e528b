import random

import pytest
from transformers import AutoTokenizer

from midsight.core.prompt import Message
from midsight.engine.tokens import Tokens
from midsight.text.reasoning import answer_so_far, final_answer

MARKS = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<Thought>", "</Thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("[think]", "[/think]"),
    ("## Thinking\n", "## Final Response\n"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
    ("Here is my thought process:", "Here is my response:"),
    ("Thinking...\n", "\n...done thinking.\n"),
]
BLOCKS = [
    ('<details type="reasoning" done="true">\n<summary>Thought</summary>', "</details>"),
    ("```thinking\n", "\n```\n"),
    ("````Reasoning\n```\ncode\n```\n", "\n````\n"),
    ("```thinking\n```python\ncode\n```\n", "\n```\n"),
]


@pytest.mark.parametrize(("opener", "closer"), MARKS)
def test_only_what_follows_the_reasoning_is_the_answer(opener, closer):
    assert final_answer(f"{opener}Paris?{closer} Rome") == "Rome"
    assert final_answer(f"Paris?{closer} Rome") == "Rome"
    assert final_answer(f"{opener}Paris?") is None
    assert final_answer("Paris?", opened=True) is None


@pytest.mark.parametrize(("opener", "closer"), BLOCKS)
def test_a_block_is_reasoning_only_where_it_is_marked_so(opener, closer):
    answer = "<details>Rome</details>\n```text\nRome\n```"
    assert final_answer(f"{opener}Paris?{closer}{answer}") == answer
    assert final_answer(f"{opener}Paris?") is None


@pytest.mark.parametrize("text", ["a < b <c", "analysis of the soil", "<b>Rome</b>", "[reason]"])
def test_other_text_is_left_alone(text):
    assert final_answer(text) == text


def test_an_answer_may_come_before_its_reasons():
    assert final_answer("Rome <reason>Not Paris.</reason>") == "Rome"


def test_streamed_text_is_always_the_start_of_the_answer():
    rng = random.Random(0)
    for _ in range(300):
        thought, answer = ("".join(rng.choices("ab <>/\n", k=rng.randrange(9))) for _ in range(2))
        (opener, closer), opened = rng.choice(MARKS + BLOCKS), rng.random() < 0.3
        opened &= (opener, closer) in MARKS
        content = f"{opener * (not opened)}X{thought}{closer}{answer}"
        assert final_answer(content) == answer.strip()
        for size in range(len(content) + 1):
            assert answer.strip().startswith(answer_so_far(content[:size], opened) or "")


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("opened", [False, True])
def test_a_local_reply_is_read_from_its_ids(tokenizer, tmp_path, special, opened):
    tokenizer.save_pretrained(tmp_path)
    own = AutoTokenizer.from_pretrained(tmp_path)
    own.add_tokens(["<think>", "</think>", "<pause>"] * special, special_tokens=True)
    own.chat_template = "User: {{ messages[0].content }}\nAssistant: " + "<think>" * opened
    tokens = Tokens(own)
    prompt = tokens.encode(Message("A document may say <think>"))

    def reply(text):
        return tokens.reply(own.encode(text, add_special_tokens=False), prompt)

    start = "" if opened else "<think>"
    assert reply(f"{start} Paris") is None
    assert reply(f"{start} Paris</think> Rome" + "<pause>" * special) == "Rome"
    assert reply("Rome") == (None if opened else "Rome")
