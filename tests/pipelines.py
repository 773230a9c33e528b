"""What the tests of the adapters and the server share. Import it before any framework."""

import os
import runpy
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from midsight.core.errors import Cancelled
from midsight.integrations.server.app import create_app
from midsight.integrations.server.listen import bind, http_server

os.environ.update(HAYSTACK_TELEMETRY_ENABLED="false", LANGSMITH_TRACING="false")
EXAMPLES = Path(__file__).parent.parent / "examples"


def run_example(name, argument, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, argument])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@contextmanager
def serving(reader, **options):
    """A client of a real uvicorn on a free loopback port."""
    with bind("127.0.0.1", 0, None) as listener:
        listener.listen()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = http_server(create_app(reader, **options))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                client.url = url
                yield client
        finally:
            server.should_exit = True
            thread.join(60)


class Brake:
    """Counts the model's passes, and can hold one back until it is released."""

    def __init__(self, reader, monkeypatch):
        self.passes, self.cancelled, self._hold_at = 0, 0, None
        self.holding, self.release = threading.Event(), threading.Event()
        self._forward = reader.engine.network.forward
        monkeypatch.setattr(reader.engine.network, "forward", self._pass)

    def hold(self, after=0):
        self._hold_at = self.passes + after

    def _pass(self, *arguments, **options):
        if self.passes == self._hold_at:
            self.holding.set()
            assert self.release.wait(60)
        self.passes += 1
        try:
            return self._forward(*arguments, **options)
        except Cancelled:
            self.cancelled += 1
            raise
