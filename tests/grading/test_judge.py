import pytest
from fake_server import FakeServer

import midsight
from midsight.grading.judge import Judge

EXAMPLE = midsight.Example("Who won?", (), ("William Clinton",))


def judge(server):
    return Judge(midsight.load("fake", base_url=server.url))


@pytest.mark.parametrize(
    ("said", "score"),
    [("Yes.", 1), ("<think>Yes?</think>No", 0), ("It is him, so yes", 1), ("I have no idea", None)],
)
def test_the_judges_word_is_read(said, score):
    with FakeServer(lambda prompt: said) as server:
        assert judge(server).scores(EXAMPLE, ["Bill Clinton"]) == [score]


def test_a_judge_that_is_cut_off_while_reasoning_gets_more_room():
    replies = ["<think>Hm.</think>Yes", "<think>Hm"]
    with FakeServer(lambda prompt: replies.pop()) as server:
        assert judge(server).scores(EXAMPLE, ["Bill"]) == [1]
    assert server.bodies[0]["max_tokens"] < server.bodies[1]["max_tokens"]


def test_a_judge_that_follows_the_order_settles_no_meaning():
    with FakeServer(lambda prompt: "yes" if 'One reply: "a"' in prompt else "no") as server:
        assert judge(server).same_meaning(EXAMPLE, "a", "b") is None
        assert judge(server).same_meaning(EXAMPLE, "b", "c") is False
