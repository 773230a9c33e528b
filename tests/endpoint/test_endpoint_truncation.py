import json
import os
import random
import re
from functools import partial

import pytest
from fake_server import FakeServer, Fault

from midsight.core.model import Reply
from midsight.core.prompt import Message
from midsight.endpoint.endpoint import Endpoint
from midsight.endpoint.truncation import check_truncation

MESSAGES = [Message(" ".join(f"w{n}" for n in range(size))) for size in (30, 400, 90)]


class Counting:
    """A model that counts tokens with `count(text)`."""

    def __init__(self, count, answer=lambda text: "x"):
        self.count, self.answer = count, answer

    def complete(self, requests, limit):
        texts = [request.message.text for request in requests]
        return [Reply(self.answer(t), prompt_tokens=self.count(t)) for t in texts]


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
        (
            {"usage": False, "answer": lambda p: repeats_code_words(p).split()[-1]},
            False,
            "code words",
        ),
        ({"usage": False, "answer": lambda prompt: "quartz cobalt"}, None, None),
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


def test_replicas_and_routers_with_other_templates_are_not_accused():
    rng = random.Random(0)
    for _ in range(200):
        size, extra = rng.randint(300, 3000), rng.randint(10, 250)
        messages, turn = [Message("word " * size)], rng.uniform(0.1, 0.9) * size
        longer = rng.choice(
            [lambda n: rng.random() < 0.5, lambda n, at=turn: n < at, lambda n, at=turn: n > at]
        )

        def count(text, window=10**9, longer=longer, extra=extra):
            return min(window, len(text.split())) + 10 + extra * longer(len(text.split()))

        assert check_truncation(Counting(count), messages, 1)["truncated"] is False
        if size > 6 * extra:
            cut = Counting(partial(count, window=size // 2))
            assert check_truncation(cut, messages, 1)["truncated"] is True


def test_a_gateway_that_counts_before_the_server_cuts_is_found_out():
    def count(text):
        return len(text.split())

    gateway = Counting(count, lambda text: repeats_code_words(text[-900:]))
    assert check_truncation(gateway, MESSAGES, 1)["truncated"] is True

    def forgetful(text):  # of several words in a long prompt, it gives the last
        return repeats_code_words(text).split()[-1] if len(text) > 900 else repeats_code_words(text)

    assert check_truncation(Counting(count, forgetful), MESSAGES, 1)["truncated"] is False


def test_a_passing_fault_is_no_refusal():
    faults = [Fault(500, "Context size has been exceeded.")]
    with FakeServer(lambda prompt: faults.pop() if faults else "x", window=40) as server:
        assert check_truncation(Endpoint("fake", server.url), MESSAGES, 16)["truncated"] is True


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
