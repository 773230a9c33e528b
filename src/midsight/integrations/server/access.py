"""Who may call: the holder of the key, or with no key a program on this machine."""

import hmac
import ipaddress
import re

from fastapi import HTTPException, Request

from midsight.integrations.server.keys import KEY_VARIABLE


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


def require_key(request: Request, key: str) -> None:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(sent.strip().encode("latin-1"), key.encode())
    if not matches or scheme.lower() != "bearer":
        raise HTTPException(
            401,
            f"Send the server's {KEY_VARIABLE} in the header 'Authorization: Bearer KEY'.",
            {"WWW-Authenticate": "Bearer"},
        )


def require_local(request: Request) -> None:
    """A web page can reach loopback too, but its browser then names the page's site.

    The site is in Host when its name was rebound to this machine, and otherwise in Origin.
    """
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    address, port = request.scope.get("server") or ("", None)
    local = is_loopback(re.sub(r":\d+$", "", host)) and (port is None or is_loopback(address))
    if not local or (origin is not None and origin.partition("://")[2] != host):
        raise HTTPException(
            403,
            "With no key, this server answers only at localhost, and not to other sites' pages. "
            f"Start it with {KEY_VARIABLE} set to reach it by another name.",
        )
