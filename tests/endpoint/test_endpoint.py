import email.utils
import json
import pickle
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_server import CHAT_TOKENS, FakeServer, Fault

import midsight
from midsight.core.cancel import cancellable
from midsight.core.errors import Cancelled, InputError, ModelError
from midsight.core.model import Request
from midsight.core.prompt import Message
from midsight.endpoint import client as endpoint_client
from midsight.endpoint.access import clean_url, find_key, outgoing_headers
from midsight.endpoint.endpoint import Endpoint
from midsight.endpoint.faults import retry_after

KEY = "sk-secret-0123456789"
FUNCTION = {"name": "count", "description": "Give a count.", "parameters": {"type": "object"}}
GEMINI = b'[{"error": {"message": "Slow down.", "details": [{"retryDelay": "%s"}]}}]'
ROUTED = (
    b'{"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": '
    b'"{\\"error\\": {\\"message\\": \\"The prompt is too long\\"}}"}}}'
)


@pytest.fixture(autouse=True)
def _quick_and_keyless(monkeypatch):
    monkeypatch.setattr(endpoint_client, "FIRST_WAIT", 0.001)
    monkeypatch.delenv("MIDSIGHT_API_KEY", raising=False)


@pytest.fixture
def server():
    with FakeServer() as running:
        yield running


def ask(endpoint, *texts, **options):
    return endpoint.complete([Request(Message(text)) for text in texts], 16, **options)


def in_turn(*answers):
    """Gives `answers` one after another, and then the last for ever."""
    left = list(answers)
    return lambda prompt: left.pop(0) if len(left) > 1 else left[0]


def test_a_reader_answers_through_a_server_that_needs_no_key(server):
    reader = midsight.load("fake", base_url=server.url + "/chat/completions/", system="Be brief.")
    assert reader.answer("Is it?", ["It is."]).text == "yes"
    (body,) = server.bodies
    assert [turn["role"] for turn in body["messages"]] == ["system", "user"]
    assert (body["max_tokens"], body["temperature"]) == (64, 0)
    assert "max_completion_tokens" not in body
    assert "authorization" not in server.headers[0]


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("https://api.openai.com/v1", True),
        ("HTTPS://API.OpenAI.com:443/v1/", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://notapi.openai.com/v1", False),
        ("https://gateway.example/api.openai.com/v1", False),
    ],
)
def test_openai_settings_go_to_openai_alone(url, own):
    """Pure functions: no connection is made."""
    url = clean_url(url)
    assert find_key(url, {"OPENAI_API_KEY": "theirs"}) == ("theirs" if own else None)
    assert find_key(url, {"OPENAI_API_KEY": "theirs", "MIDSIGHT_API_KEY": " ours\n"}) == "ours"
    assert find_key(url, {"MIDSIGHT_API_KEY": "ours"}, given="") is None
    built = {"content-length": "2", "openai-project": "p", "authorization": "Bearer placeholder"}
    headers = outgoing_headers(url, None, built)
    assert ("openai-project" in headers) == own
    assert "authorization" not in headers


def test_no_openai_variable_reaches_another_server(server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Team: {KEY}\nAuthorization: {KEY}")
    assert ask(Endpoint("fake", server.url), "a")[0].text == "yes"
    assert KEY not in str(server.headers)


def test_the_key_is_sent_and_never_shown(server, monkeypatch):
    monkeypatch.setenv("MIDSIGHT_API_KEY", KEY)
    server.key, server.answer = KEY, in_turn("yes", Fault(400, f"Bad request from {KEY}."))
    reader = midsight.load("fake", base_url=server.url, extra_body={"token": "other-secret"})
    assert ask(reader.model, "a")[0].text == "yes"
    assert server.bodies[0]["token"] == "other-secret"
    (failed,) = ask(reader.model, "b")
    assert failed.failure == "error: HTTP 400: Bad request from [key]."
    assert "secret" not in f"{reader!r} {reader.describe()}"
    assert KEY.encode() not in pickle.dumps(reader.model)
    with pytest.raises(InputError, match="never sent to workers"):
        pickle.dumps(Endpoint("fake", server.url, api_key=KEY))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "echo",
    [
        Fault(400, json.dumps({"detail": f"Refused:\n{KEY}"}).encode()),
        Fault(400, f"key{KEY[:11]}\n{KEY[11:]}"),
        Fault(422, json.dumps({"detail": [{"input": {"gw": {"pin": 'se"cret'}}}]}).encode()),
        Fault(403, "api_key=gw%2Fsecret%2B77"),
        f"Could not bill {KEY} or gw/secret+77.",
    ],
)
def test_no_secret_comes_back(server, echo, streamed):
    server.answer, pieces = lambda prompt: echo, []
    extra = {"api_key": "gw/secret+77", "gw": {"pin": 'se"cret'}}
    endpoint = Endpoint("fake", server.url, api_key=KEY, extra_body=extra)
    (reply,) = ask(endpoint, "a", on_text=pieces.append if streamed else None)
    assert "[key]" in f"{reply}"
    assert not re.search("cret|3456", f"{reply}{''.join(pieces)}")
    assert "".join(pieces) == reply.text * streamed


def test_settings_and_stand_in_keys_are_no_secrets_in_a_reply(server):
    server.answer = lambda prompt: "none is high"
    endpoint = Endpoint("fake", server.url, api_key="none", extra_body={"effort": "high"})
    assert ask(endpoint, "a")[0].text == "none is high"


def test_an_azure_url_keeps_its_version(server):
    url = f"{server.url}/chat/completions?api-version=2024-10-21"
    endpoint = Endpoint("fake", url, api_key=KEY)
    assert ask(endpoint, "a")[0].text == "yes"
    assert server.paths == ["/v1/chat/completions?api-version=2024-10-21"]
    assert server.headers[0]["api-key"] == KEY
    assert clean_url(endpoint.base_url) == f"{server.url}?api-version=2024-10-21"


@pytest.mark.parametrize(
    "url",
    [
        f"http://me:{KEY}@host.example/v1",
        f"http://host.example/v1?key={KEY}",
        f"http://host.example/v1?api-version=1&key={KEY}",
        f"http://host.example:{KEY}/v1",
        KEY,
        "localhost:8000/v1",
        "",
    ],
)
def test_an_unusable_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="base URL") as caught:
        clean_url(url)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {"concurrency": 0},
        {"retries": -1},
        {"timeout": float("nan")},
        {"extra_body": [1]},
        {"extra_body": {"messages": []}},
        {"colour": "red"},
    ],
)
def test_bad_options_are_named(server, options):
    with pytest.raises(InputError, match=next(iter(options))):
        midsight.load("fake", base_url=server.url, **options)


def test_a_hopeless_server_ends_the_work_at_once(server, monkeypatch):
    def fails(words, name="fake", url=server.url):
        server.bodies.clear()
        with pytest.raises(ModelError, match=words) as caught:
            ask(Endpoint(name, url, concurrency=2), *map(str, range(100)))
        assert KEY not in str(caught.value)
        return len(server.bodies)

    assert fails("does not serve the model 'other'", name="other") <= 4
    assert fails("usually ends in /v1", url=server.url.removesuffix("/v1")) <= 4
    server.answer = lambda prompt: Fault(307, "", {"Location": server.url + "/elsewhere"})
    assert fails("redirects") <= 4
    server.answer = lambda prompt: Fault(429, b'{"error": {"code": "insufficient_quota"}}')
    assert fails("credit") <= 4
    server.answer = lambda prompt: Fault(503)
    assert fails("fails on every request.*HTTP 503") <= 60
    server.key = "another"
    assert fails("needs a key") <= 4
    monkeypatch.setenv("MIDSIGHT_API_KEY", KEY)
    assert fails("rejected the key") <= 4


def test_a_stopped_server_cannot_be_reached():
    with FakeServer() as server:
        endpoint = Endpoint("fake", server.url)
    with pytest.raises(ModelError, match=r"cannot be reached.*Start it"):
        ask(endpoint, "a")


def test_prompts_that_always_fail_do_not_condemn_a_working_server(server):
    server.answer = lambda prompt: Fault(500) if prompt.isdigit() else "white"
    replies = ask(Endpoint("fake", server.url, retries=0), *map(str, range(20)))
    assert {reply.failure for reply in replies} == {"error: HTTP 500: It went wrong."}


@pytest.mark.parametrize(
    ("fault", "kind", "tries"),
    [
        (Fault(429), "error", 25),
        (Fault(500, "Context size has been exceeded."), "error", 3),
        (Fault(429, GEMINI % b"86400s"), "error", 1),
        (Fault(400, ROUTED), "overflow", 1),
        (Fault(200, ROUTED), "overflow", 1),
        (Fault(502, b"<html>Bad gateway</html>"), "error", 3),
        (Fault(0), "error", 3),
        (Fault(200, b"<html>"), "error", 3),
        (Fault(200, b'{"error": {"message": "upstream"}}'), "error", 3),
        (Fault(429, headers={"Retry-After": "86400"}), "error", 1),
        (Fault(400), "error", 1),
        (Fault(500, "Failed to parse input at pos 22"), "error", 1),
        (Fault(500, b'{"error": {"type": "exceed_context_size_error"}}'), "overflow", 1),
        (Fault(400, "'max_tokens' is too large: the maximum context length is 9"), "overflow", 1),
    ],
)
def test_retries_are_bounded_and_only_for_what_may_pass(server, fault, kind, tries):
    server.answer = lambda prompt: fault
    (reply,) = ask(Endpoint("fake", server.url, retries=2), "a")
    assert (reply.failure.partition(":")[0], reply.text, len(server.bodies)) == (kind, "", tries)


class Clock(threading.Event):
    """Notes each wait, and returns at once."""

    now = 0.0

    def wait(self, seconds):
        self.now += seconds


@pytest.mark.parametrize(
    ("fault", "tries"),
    [
        (Fault(429), 14),
        (Fault(429, headers={"Retry-After": "60"}), 2),
        (Fault(429, GEMINI % b"60s"), 2),
        (Fault(200, b'{"error": {"code": 429, "message": "Limited upstream."}}'), 14),
    ],
)
def test_a_limit_by_the_minute_is_waited_out(server, monkeypatch, fault, tries):
    monkeypatch.setattr(endpoint_client, "FIRST_WAIT", 0.5)
    clock = Clock()
    server.answer = lambda prompt: fault if clock.now < 60 else "yes"
    body = {"model": "fake", "messages": [{"content": "a"}], "max_tokens": 9}
    assert endpoint_client.Client(server.url, None, 4, 9, {}).send(body, clock).content == "yes"
    assert len(server.bodies) <= tries + 1


def test_retry_after_may_be_a_date():
    date = email.utils.formatdate(time.time() + 60, usegmt=True)
    assert 30 < retry_after(date) <= 60
    assert retry_after("soon") == 0


def test_a_timeout_is_tried_once_more(server):
    server.latency = 5
    (reply,) = ask(Endpoint("fake", server.url, timeout=0.3), "a")
    assert reply.failure == "error: timed out; --timeout is 0.3 s"
    assert len(server.bodies) <= 2


def test_rejected_fields_are_left_out_from_then_on(server):
    server.rejects = ("max_tokens", "temperature")
    endpoint = Endpoint("fake", server.url, concurrency=1, retries=0)
    assert [reply.text for reply in ask(endpoint, "a", "b")] == ["yes", "yes"]
    assert len(server.bodies) == 4
    assert set(server.bodies[-1]) == {"model", "messages", "max_completion_tokens"}
    server.rejects += ("max_completion_tokens",)
    assert ask(endpoint, "c")[0].failure.startswith("error")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("message", "text", "kind"),
    [
        ({"content": " Olm\n"}, "Olm", ""),
        ({"content": "a < b <c"}, "a < b <c", ""),
        ({"content": "Olm is", "finish_reason": "length"}, "Olm is", ""),
        ({"content": None}, "", "null"),
        ({"content": " "}, "", "null"),
        ({"content": None, "reasoning": "Olm"}, "", "null"),
        ({"content": None, "finish_reason": "content_filter"}, "", "null"),
        ({"content": "Inn", "reasoning_content": "Olm"}, "Inn", ""),
        ({"content": "", "reasoning_content": "Olm", "finish_reason": "length"}, "", "unfinished"),
        ({"content": "<think>Olm?</think>\n\nInn"}, "Inn", ""),
        ({"content": "Olm?</think>Inn"}, "Inn", ""),
        ({"content": "<think>Olm"}, "", "unfinished"),
        ({"content": "<think>Olm</think>", "finish_reason": "length"}, "", "unfinished"),
    ],
)
def test_reasoning_is_never_an_answer(server, message, text, kind, streamed):
    server.answer, pieces = lambda prompt: message, []
    (reply,) = ask(Endpoint("fake", server.url), "a", on_text=pieces.append if streamed else None)
    assert (reply.text, (reply.failure or "").partition(":")[0]) == (text, kind)
    assert reply.finished == (message.get("finish_reason") != "length")
    assert reply.prompt_tokens == CHAT_TOKENS + 1
    assert "".join(pieces) == (text if streamed else "")


def test_reasoning_that_is_cut_off_before_any_tag_is_unfinished(server):
    cut = {"content": "Document 2 says Olm, but", "finish_reason": "length"}
    server.answer = lambda prompt: cut if prompt in "ab" else "Easy.</think>White"
    replies = ask(Endpoint("fake", server.url), "a", "b")
    assert all(reply.failure.startswith("unfinished") for reply in replies)
    assert len(server.bodies) == 3


def test_a_cut_that_only_usage_shows(server):
    server.answer = lambda prompt: "word " * int(prompt)
    assert [r.finished for r in ask(Endpoint("fake", server.url), "15", "16")] == [True, False]


def test_a_broken_stream_is_a_failure_and_is_not_repeated(server):
    data = b'data: {"choices": [{"delta": {"content": "Ol"}}]}\n\n'
    broken, pieces = Fault(200, data, {"Content-Type": "text/event-stream"}), []
    server.answer = lambda prompt: broken if prompt == "a" else "white"
    (reply,) = ask(Endpoint("fake", server.url), "a", on_text=pieces.append)
    assert (reply.failure, pieces) == ("error: the stream ended before the reply did", ["Ol"])


def test_content_in_parts_and_no_usage(server):
    parts = [{"type": "thinking", "thinking": "Olm"}, {"type": "text", "text": "Inn \ud83d"}]
    server.usage, server.answer = False, lambda prompt: {"content": parts}
    (reply,) = ask(Endpoint("fake", server.url), "a")
    assert (reply.text, reply.prompt_tokens, reply.completion_tokens) == ("Inn ?", None, None)


def test_requests_go_once_each_in_the_order_of_their_prefixes(server):
    server.answer = str.upper
    texts = ["b x", "a y", "b w", "a y", "a z"]
    replies = ask(Endpoint("fake", server.url, concurrency=1), *texts)
    assert [reply.text for reply in replies] == [text.upper() for text in texts]
    assert server.prompts == ["a y", "a z", "b w", "b x"]


def test_threads_share_one_limit(server):
    together = threading.Barrier(3, timeout=20)
    server.answer = lambda prompt: (together.wait(), prompt)[1]
    endpoint = Endpoint("fake", server.url, concurrency=3)
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda n: ask(endpoint, f"{n}a", f"{n}b"), range(6)))
    assert [[r.text for r in pair] for pair in replies] == [[f"{n}a", f"{n}b"] for n in range(6)]
    assert server.peak == 3


def test_cancelling_does_not_wait_for_the_server(server):
    stop, released = threading.Event(), threading.Event()
    server.answer = lambda prompt: (stop.set(), released.wait(20), "late")[2]
    with cancellable(stop), pytest.raises(Cancelled):
        ask(Endpoint("fake", server.url, concurrency=1), "a", "b")
    released.set()
    assert server.prompts == ["a"]


@pytest.mark.parametrize(
    ("message", "arguments", "via"),
    [
        ({"tool_calls": [{"function": {"arguments": '{"n": 7}'}}]}, {"n": 7}, "tool"),
        ({"tool_calls": [{"function": {"arguments": {"n": 7}}}]}, {"n": 7}, "tool"),
        ({"content": '```json\n{"n": 7}\n```'}, {"n": 7}, "json"),
        ({"content": '<tool_call>{"name": "count", "arguments": {"n": 7}}'}, {"n": 7}, "json"),
        ({"content": '<think>{"n": 1}</think>About 7.'}, None, "text"),
        ({"tool_calls": [{"function": {"arguments": '{"n'}}]}, None, None),
    ],
)
def test_a_call_says_what_answered(server, message, arguments, via):
    server.answer = lambda prompt: message
    (call,) = Endpoint("fake", server.url).call([Message("a")], FUNCTION, 16)
    assert (call.arguments, call.via, bool(call.reply.failure)) == (arguments, via, via is None)
    assert server.bodies[0]["tool_choice"]["function"] == {"name": "count"}


def test_a_server_without_tools_is_asked_in_plain_words(server):
    server.rejects = ("tools",)
    (call,) = Endpoint("fake", server.url).call([Message("a")], FUNCTION, 16)
    assert (call.reply.text, call.via) == ("yes", "text")
    assert not {"tools", "tool_choice"} & set(server.bodies[-1])
