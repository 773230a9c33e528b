"""Which address is used, and which key may go to it. Nothing here makes a connection."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from midsight.core.errors import InputError

_EXAMPLE = "such as http://localhost:8000/v1"
_VERSION = re.compile(r"api-version=[\w.-]{1,24}", re.ASCII)  # Azure's


def clean_url(base_url: str) -> str:
    """The API's root. Runs store it, so one that could hold a secret is refused, unquoted."""
    text, mark, query = str(base_url).strip().partition("?")
    if re.search("[@#]", text) or (mark and not _VERSION.fullmatch(query)):
        raise InputError(
            "The base URL must hold no user name, password or query but api-version, since runs "
            f"record it. Give a plain one, {_EXAMPLE}, and put the key in MIDSIGHT_API_KEY."
        )
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or re.search(r"[\s\\]", text):
        raise InputError(f"The base URL must be an http:// or https:// address, {_EXAMPLE}.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc.lower()}{path}{mark}{query}"


def is_openai(url: str) -> bool:
    """Whether a clean URL is OpenAI's own API, or a regional one, over https."""
    return bool(re.match(r"https://([a-z0-9-]+\.)?api\.openai\.com(:443)?(/|$)", url))


def find_key(url: str, environment: Mapping[str, str], given: str | None = None) -> str | None:
    """The key for `url`, if any. A `given` one, even if empty, stands in for MIDSIGHT_API_KEY."""
    candidates = [environment.get("MIDSIGHT_API_KEY") if given is None else given]
    if is_openai(url):
        candidates.append(environment.get("OPENAI_API_KEY"))
    key = next((text.strip() for text in candidates if text and text.strip()), None)
    if key and not (key.isascii() and key.isprintable()):
        raise InputError("The API key holds a line break or a character outside ASCII. Retype it.")
    return key


def outgoing_headers(url: str, key: str | None, built: Mapping[str, str]) -> dict[str, str]:
    """The headers to send in place of those that the client `built`, which have lower-case names.

    The client adds an organisation, a project and any other headers from OPENAI_* variables. For
    other hosts the headers are written afresh, so that a variable added later cannot leak either.
    """
    if is_openai(url):
        headers = {name: value for name, value in built.items() if name != "authorization"}
    else:
        headers = {
            "host": urlsplit(url).netloc.encode("idna").decode(),
            "accept": "application/json",
            "content-type": "application/json",
            "content-length": built["content-length"],
            "user-agent": "midsight",
        }
    # Azure takes a key in a header of its own, and only an Entra token, a JWT, as a bearer's.
    if key and _VERSION.search(url) and not key.startswith("eyJ"):
        headers["api-key"] = key
    return headers | ({"authorization": f"Bearer {key}"} if key else {})
