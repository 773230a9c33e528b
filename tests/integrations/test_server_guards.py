"""What the server refuses, and how it behaves when it is full, left or stopped."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import cohere
import httpx
import pytest
from pipelines import Brake, serving, wait_until
from tiny import DOCUMENTS, QUESTION

from midsight.cli.main import main
from midsight.core.errors import ModelError
from midsight.integrations.server.limits import Limits
from midsight.integrations.server.listen import bind

REQUEST = {"query": QUESTION, "documents": DOCUMENTS}
JSON = {"Content-Type": "application/json"}
LIMITS = Limits(50_000, documents=5, tokens=300, query_tokens=40, answer_tokens=50, queue=2)


@pytest.fixture(scope="module")
def client(reader):
    with serving(reader, limits=LIMITS) as client:
        yield client


@pytest.fixture
def brake(client, reader, monkeypatch):
    brake = Brake(reader, monkeypatch)
    yield brake
    brake.release.set()


def in_hand(client):
    return client.get("/health").json()["requests"]


@contextmanager
def posted(client, path, request, unsent=0):
    """A connection with a request sent on it, less its last `unsent` bytes."""
    body = json.dumps(request)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as connection:
        connection.sendall(f"{head}Content-Length: {len(body) + unsent}\r\n\r\n{body}".encode())
        yield connection


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"documents": ["a" * 50_000]}, 413, "--max-body-bytes"),
        ({"documents": ["a"] * 6}, 422, "--max-documents"),
        ({"documents": ["xq" * 50] * 4}, 422, "--max-tokens"),
        ({"query": "xq" * 50}, 422, "--max-query-tokens"),
        ({"max_new_tokens": 51, "stream": True}, 422, "--max-answer-tokens"),
        ({"query": " "}, 422, "empty"),
        ({"documents": "one"}, 422, "documents"),
        ({"documents": ["a", None]}, 422, "documents.1"),
        ({"documents": [{"image": "file:///a.png"}]}, 422, "no field 'text'"),
        ({"fix": "focus:scorer=cross-encoder:model=other"}, 422, "fix"),
    ],
)
def test_a_refusal_names_its_cause_and_costs_no_model_work(client, brake, change, status, cause):
    reply = client.post("/v1/answer", json=REQUEST | change)
    assert (reply.status_code, brake.passes) == (status, 0)
    assert cause in reply.json()["detail"]


def test_a_body_of_unstated_length_is_limited_too(client):
    reply = client.post("/rerank", content=iter([b" " * 10_000] * 6), headers=JSON)
    assert reply.status_code == 413


@pytest.mark.parametrize(
    "value",
    [rb'"\ud800"', rb'{"\udc00": 1}', b'"\xff"', b"NaN", b"[" * 20_000 + b"]" * 20_000, b"}"],
    ids=["surrogate", "surrogate key", "not UTF-8", "NaN", "deep", "broken"],
)
def test_bad_json_is_refused(client, value):
    body = b'{"query": "q", "documents": [{"text": "a", "more": %s}]}' % value
    reply = client.post("/rerank", content=body, headers=JSON)
    assert (reply.status_code, "not valid JSON" in reply.text) == (422, True)


@pytest.mark.parametrize("value", [b"1e999", b"9" * 400, b"[" * 195 + b"]" * 195], ids=len)
def test_odd_json_with_a_byte_order_mark_is_served(client, value):
    body = b'\xef\xbb\xbf{"query": "q", "documents": [{"text": "a", "more": %s}]}' % value
    assert client.post("/rerank", content=body, headers=JSON).json()["results"][0]["index"] == 0


def test_a_request_cannot_choose_a_model_scorer_or_file(client):
    names = dict.fromkeys(["model", "profile", "template", "scorer"], "cross-encoder:model=other")
    plain, named = (client.post("/rerank", json=r).json() for r in (REQUEST, REQUEST | names))
    assert (named["results"], named["scorer"]) == (plain["results"], plain["scorer"])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.rebound.example:8000"}, 403),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain;application/json"}, 415),
        ({"Content-Type": "Application/JSON; charset=utf-8"}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
)
def test_with_no_key_other_sites_pages_are_kept_out(client, headers, status):
    assert client.post("/rerank", json=REQUEST, headers=headers).status_code == status


def test_a_key_guards_all_work_under_any_name_and_is_never_shown(reader):
    with serving(replace(reader, model=None), key="sesame") as client:
        for sent in (b"", b"Bearer", b"Bearer sesam", b"Basic sesame", b"Bearer s\xe9same"):
            reply = client.post("/v1/answer", content=b"{", headers={"Authorization": sent})
            assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
        for path in ("/health", "/docs", "/openapi.json"):
            assert "sesame" not in client.get(path).raise_for_status().text
        rerank = cohere.ClientV2(api_key="sesame", base_url=client.url).rerank
        assert len(rerank(model="any", query=QUESTION, documents=["a", "b"]).results) == 2
        headers = {"Authorization": "bearer sesame", "Host": "rerank.example"}
        assert "only reranks" in client.post("/v1/answer", json=REQUEST, headers=headers).text


def test_a_full_queue_answers_429_and_recovers(client, brake):
    brake.hold()
    with ThreadPoolExecutor(2) as clients:
        accepted = [clients.submit(client.post, "/rerank", json=REQUEST) for _ in range(2)]
        wait_until(lambda: in_hand(client) == 2)
        refusal = client.post("/rerank", json=REQUEST)
        brake.release.set()
    assert (refusal.status_code, int(refusal.headers["Retry-After"]) >= 1) == (429, True)
    assert [call.result().status_code for call in accepted] == [200, 200]
    assert client.post("/rerank", json=REQUEST).status_code == 200


@pytest.mark.parametrize(
    ("path", "change", "after"),
    [("/rerank", {}, 0), ("/v1/answer", {}, 4), ("/v1/answer", {"stream": True}, 4)],
)
def test_a_client_that_leaves_stops_its_work(client, brake, path, change, after):
    brake.hold(after)
    with posted(
        client, path, {**REQUEST, "fix": "none", "max_new_tokens": 50, **change}
    ) as running:
        assert brake.holding.wait(60)
        if change:
            assert running.recv(12) == b"HTTP/1.1 200"
        with posted(client, "/rerank", REQUEST):
            wait_until(lambda: in_hand(client) == 2)
        wait_until(lambda: in_hand(client) == 1)
    wait_until(lambda: in_hand(client) == 0)
    brake.release.set()
    client.post("/rerank", json={**REQUEST, "documents": []}).raise_for_status()
    assert (brake.cancelled, brake.passes) == (1, after + 1)


def test_a_stalled_upload_is_ended(reader):
    with (
        serving(reader, limits=Limits(upload_seconds=0.05)) as client,
        posted(client, "/rerank", REQUEST, unsent=1) as stalled,
    ):
        assert stalled.recv(12) == b"HTTP/1.1 408"


def test_a_bad_address_is_refused_before_the_model_loads(monkeypatch, capsys):
    monkeypatch.setenv("MIDSIGHT_API_KEY", " ")
    with bind("127.0.0.1", 0, None) as taken:
        taken.listen()
        assert main(["serve", "--model", "absent", "--port", str(taken.getsockname()[1])]) == 2
    assert "another --port" in capsys.readouterr().err
    monkeypatch.setattr(socket, "socket", None)  # so that nothing can be opened if this guard fails
    assert main(["serve", "--model", "absent", "--host", "0.0.0.0"]) == 2
    assert "needs a key" in capsys.readouterr().err


def test_an_upstream_failure_is_a_502_that_names_the_right_key(reader):
    def complete(*arguments, **options):
        raise ModelError("It needs a key. Put one in MIDSIGHT_API_KEY.")

    with serving(replace(reader, model=SimpleNamespace(complete=complete)), fix="none") as client:
        reply = client.post("/v1/answer", json=REQUEST)
    assert (reply.status_code, "MIDSIGHT_UPSTREAM_KEY" in reply.text) == (502, True)


class Upstream(BaseHTTPRequestHandler):
    """A chat endpoint that notes each request's headers, and answers when it is released."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(str(self.headers))
        self.server.release.wait(60)
        choice = {"message": {"role": "assistant", "content": "Olm"}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())


@pytest.mark.parametrize(
    ("stop", "keys"), [(signal.SIGTERM, {}), (signal.SIGINT, {"MIDSIGHT_UPSTREAM_KEY": "theirs"})]
)
def test_the_command_keeps_its_key_and_finishes_its_work_when_stopped(stop, keys):
    upstream = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    upstream.seen, upstream.release = [], threading.Event()
    threading.Thread(target=upstream.serve_forever, args=(0.05,), daemon=True).start()
    command = [sys.executable, "-m", "midsight", "serve", "--port", "0", "--model", "served"]
    command += ["--base-url", f"http://127.0.0.1:{upstream.server_port}/v1"]
    environment = {**os.environ, "MIDSIGHT_API_KEY": "sesame", **keys}
    process = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
    try:
        ready = next(line for line in process.stderr if line.startswith("Serving"))
        url, headers = re.search(r"http://\S+", ready)[0], {"Authorization": "Bearer sesame"}
        with ThreadPoolExecutor(1) as pool:
            options = {"json": REQUEST, "headers": headers, "timeout": 60}
            call = pool.submit(httpx.post, f"{url}/v1/answer", **options)
            wait_until(lambda: upstream.seen)
            process.send_signal(stop)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            upstream.release.set()
        assert call.result().json()["text"] == "Olm"
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    finally:
        process.kill()
        upstream.shutdown()
        upstream.server_close()
    assert "sesame" not in "".join(upstream.seen)
    assert ("Bearer theirs" in upstream.seen[0]) == bool(keys)
