"""An OpenAI-compatible server on loopback, with the faults of real ones. A token is a word."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "fake"
CHAT_TOKENS = 7


@dataclass
class Fault:
    """An HTTP error. The status 0 hangs up, and a `message` of bytes is the whole body."""

    status: int
    message: str | bytes = "It went wrong."
    headers: dict = field(default_factory=dict)


class FakeServer:
    """`answer(prompt)` gives a text, a whole message as a dict, or a `Fault`.

    Past `window` words it keeps the last half window, as Ollama does, or with `refuse` gives
    llama.cpp's error. It rejects the request fields in `rejects` as OpenAI does.
    """

    def __init__(
        self,
        answer=lambda prompt: "yes",
        *,
        latency=0.0,
        key=None,
        usage=True,
        window=None,
        refuse=False,
        rejects=(),
    ):
        self.answer, self.latency, self.key, self.usage = answer, latency, key, usage
        self.window, self.refuse, self.rejects = window, refuse, rejects
        self.bodies, self.headers, self.paths = [], [], []
        self.peak = self._busy = 0
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.fake = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def respond(self, path, headers, body):
        with self._lock:
            self.bodies.append(body)
            self.paths.append(path)
            self.headers.append({name.lower(): value for name, value in headers.items()})
            self._busy += 1
            self.peak = max(self.peak, self._busy)
        try:
            time.sleep(self.latency)
            return self._objection(path, headers, body) or self._completion(body)
        finally:
            with self._lock:
                self._busy -= 1

    def _objection(self, path, headers, body):
        if path.partition("?")[0] != "/v1/chat/completions":
            return Fault(404, b"404 page not found")
        if self.key and headers["Authorization"] != f"Bearer {self.key}":
            return Fault(401, f"Incorrect API key provided: {headers['Authorization']}")
        if not body["model"].startswith(MODEL):
            return Fault(404, f"The model `{body['model']}` does not exist.")
        for name in set(self.rejects) & set(body):
            return Fault(400, f"Unsupported parameter: '{name}' is not supported with this model.")
        return None

    def _completion(self, body):
        prompt = body["messages"][-1]["content"]
        if self.window and len(prompt.split()) > self.window:
            if self.refuse:
                return Fault(500, b'{"error": {"type": "exceed_context_size_error"}}')
            prompt = prompt[len(prompt.rsplit(None, self.window // 2)[0]) :]
        given = self.answer(prompt)
        if isinstance(given, Fault):
            return given
        message = dict(given) if isinstance(given, dict) else {"content": given}
        choice = {"finish_reason": message.pop("finish_reason", "stop"), "message": message}
        usage = {
            "prompt_tokens": CHAT_TOKENS + len(prompt.split()),
            "completion_tokens": len(str(message.get("content") or "").split()),
        }
        return {"choices": [choice], **({"usage": usage} if self.usage else {})}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # the client was killed
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        given = self.server.fake.respond(self.path, self.headers, body)
        if not isinstance(given, Fault):
            if body.get("stream"):
                self._send(200, _events(given), {"Content-Type": "text/event-stream"})
            else:
                self._send(200, json.dumps(given).encode(), {})
        elif not given.status:
            self.close_connection = True
        elif isinstance(given.message, bytes):
            self._send(given.status, given.message, given.headers)
        else:
            error = json.dumps({"error": {"message": given.message}})
            self._send(given.status, error.encode(), given.headers)

    def _send(self, status, data, headers):
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _events(completion):
    """The completion as a stream, three characters at a time so that tags are split."""
    (choice,) = completion["choices"]
    chunks = [
        {"choices": [{"delta": {name: text[start : start + 3]}}]}
        for name, text in choice["message"].items()
        if isinstance(text, str)
        for start in range(0, len(text), 3)
    ]
    chunks.append({"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}]})
    chunks.append({"choices": [], "usage": completion.get("usage")})
    return "".join(f"data: {text}\n\n" for text in [*map(json.dumps, chunks), "[DONE]"]).encode()
