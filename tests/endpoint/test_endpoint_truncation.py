import json
import os
import random
import re

import pytest
from fake_server import FakeServer, Fault

from midsight.core.model import Reply
from midsight.core.prompt import Message
from midsight.endpoint.endpoint import Endpoint
from midsight.endpoint.truncation import check_truncation

MESSAGES = [Message(" ".join(f"w{n}" for n in range(size))) for size in (30, 400, 90)]


class Counting:
    """A model that counts tokens with `count(text)`."""

    def __init__(self, count):
        self.count = count

    def complete(self, requests, limit):
        return [Reply("x", prompt_tokens=self.count(r.message.text)) for r in requests]


def repeats_code_words(prompt):
    return " ".join(re.findall(r"code word: (\w+)", prompt)) or "none"


@pytest.mark.parametrize(
    ("options", "truncated", "method"),
    [
        ({}, False, "usage"),
        ({"window": 401}, False, "usage"),
        ({"window": 390}, True, "usage"),
        ({"window": 40}, True, "usage"),
        ({"window": 300, "answer": lambda prompt: {"content": None}}, True, "usage"),
        ({"window": 300, "refuse": True}, False, "refusal"),
        ({"usage": False, "answer": repeats_code_words}, False, "code words"),
        ({"usage": False, "answer": repeats_code_words, "window": 300}, True, "code words"),
        ({"usage": False}, None, None),
        ({"usage": False, "answer": lambda p: repeats_code_words(p).split()[-1]}, None, None),
    ],
)
def test_what_the_check_finds(options, truncated, method):
    with FakeServer(**options) as server:
        endpoint = Endpoint("fake", server.url)
        found = check_truncation(endpoint, iter(MESSAGES), 16)
        assert (found["truncated"], found["method"], found["complete"]) == (truncated, method, True)
        assert ("OLLAMA_CONTEXT_LENGTH" in found["message"]) == bool(truncated)
        assert found["calls"] == len(server.bodies)
        assert json.loads(json.dumps(found)) == check_truncation(endpoint, MESSAGES, 16)


def test_a_failed_request_leaves_the_check_open():
    with FakeServer(lambda prompt: Fault(500)) as server:
        found = check_truncation(Endpoint("fake", server.url, retries=0), MESSAGES, 16)
    assert (found["truncated"], found["complete"]) == (None, False)


def test_any_way_of_truncating_is_found_and_no_honest_count_is_accused(tokenizer):
    def count(text):
        return 30 + len(tokenizer.encode(text))

    rng = random.Random(0)
    for _ in range(40):
        words = rng.choices(
            ["river", "1883,", "\n", "河流", "Straße", "the"], k=rng.randint(90, 400)
        )
        messages = [Message(rng.choice([" ", ""]).join(words))]
        assert check_truncation(Counting(count), messages, 1)["truncated"] is False
        window = rng.randint(100, count(messages[0].text) - 10)
        for past in (lambda n, w: w, lambda n, w: w // 2, lambda n, w: w // 2 + n % (w // 2)):

            def cut(text, past=past, window=window):
                return count(text) if count(text) <= window else past(count(text), window)

            assert check_truncation(Counting(cut), messages, 1)["truncated"] is True


def test_a_constant_count_shows_nothing():
    assert check_truncation(Counting(lambda text: 10), MESSAGES, 1)["truncated"] is None


def test_a_count_that_leaves_cached_tokens_out_is_not_accused():
    seen = [[]]

    def count(text):
        words = ["template"] * 50 + text.split()
        cached = max(len(os.path.commonprefix([words, earlier])) for earlier in seen)  # noqa: RUF071
        seen.append(words)
        return len(words) - cached + 3

    assert check_truncation(Counting(count), MESSAGES, 1)["truncated"] is False
