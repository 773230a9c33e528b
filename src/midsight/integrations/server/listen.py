"""Open the port, load the model, and serve until told to stop."""

import asyncio
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from typing import Any

from midsight.core.errors import InputError, needs_extra
from midsight.integrations.server.app import create_app
from midsight.integrations.server.keys import KEY_VARIABLE
from midsight.reader import Reader

with needs_extra("serve"):
    import uvicorn

    from midsight.integrations.server.access import is_loopback


def bind(host: str, port: int, key: str | None) -> socket.socket:
    """A socket that is bound but does not listen yet. Only loopback may go without a key."""
    try:
        found = socket.getaddrinfo(host or None, port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise InputError(f"--host {host!r} is not an address of this machine: {error}") from None
    family, kind, protocol, _, address = min(found, key=lambda entry: entry[0])  # IPv4 first
    if not key and not is_loopback(str(address[0])):
        raise InputError(
            f"Other machines could reach {address[0]}, so the server needs a key. Set "
            f"{KEY_VARIABLE} to a long secret, or leave --host out to serve this machine only."
        )
    # Only with the protocol named does asyncio switch off Nagle's delay, which costs 40 ms a call.
    listener = socket.socket(family, kind, protocol)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    return listener


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A second Ctrl-C leaves requests running. Hanging up ends each without a traceback."""
        await super().shutdown(sockets)
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await asyncio.gather(*self.server_state.tasks)


def http_server(app: Any, *, access_log: bool = False) -> uvicorn.Server:
    level = "info" if access_log else "warning"
    config = uvicorn.Config(app, log_level=level, proxy_headers=False, ws="none", lifespan="off")
    return _Server(config)


def serve(
    open_reader: Callable[[], Reader],
    host: str,
    port: int,
    on_ready: Callable[[str], None],
    *,
    key: str | None = None,
    access_log: bool = False,
    **app_options: Any,
) -> None:
    """Returns after SIGINT or SIGTERM, once the requests in hand are answered."""
    with bind(host, port, key) as listener:
        # Each thread that computes keeps a team of OpenMP threads, and with more of them than
        # cores they sleep between operations. So the thread that loads ends before work starts.
        with ThreadPool(1) as loader:
            app = loader.apply(lambda: create_app(open_reader(), key=key, **app_options))
        server = http_server(app, access_log=access_log)
        if threading.current_thread() is threading.main_thread():
            # Uvicorn raises the signal again after a clean stop, which must not end as a kill.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        address, port = listener.getsockname()[:2]
        with suppress(KeyboardInterrupt):
            listener.listen()
            on_ready(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
            server.run([listener])
