"""Start llama.cpp's server on a free port of this machine."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

PROGRAM = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")


@contextmanager
def serving(weights, options):
    """The server's address. Its log is written beside `weights`."""
    assert PROGRAM, "Install llama.cpp, or set LLAMA_SERVER to its llama-server."
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    address, log = f"http://127.0.0.1:{port}", weights.with_suffix(".log")
    own = f"--host 127.0.0.1 --port {port} --offline {options}"
    command = [PROGRAM, "-m", weights, *own.split()]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            deadline = time.monotonic() + 120
            while not _healthy(address):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield address
        finally:
            server.kill()


def _healthy(address):
    try:
        with urllib.request.urlopen(f"{address}/health", timeout=5):
            return True
    except OSError:
        return False
