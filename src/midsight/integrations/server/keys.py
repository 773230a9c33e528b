"""The server's own key and the key of the endpoint behind it, kept apart."""

import os

KEY_VARIABLE = "MIDSIGHT_API_KEY"
UPSTREAM_VARIABLE = "MIDSIGHT_UPSTREAM_KEY"


def take_key() -> str | None:
    """The server's key. An endpoint reads the same variable, so the upstream key replaces it."""
    key = os.environ.pop(KEY_VARIABLE, "").strip() or None
    if UPSTREAM_VARIABLE in os.environ:
        os.environ[KEY_VARIABLE] = os.environ[UPSTREAM_VARIABLE]
    return key


def explained(error: Exception) -> str:
    """An error's message. An endpoint's advice on keys would name the wrong variable here."""
    if KEY_VARIABLE not in str(error):
        return str(error)
    return f"{error} Under `midsight serve`, use {UPSTREAM_VARIABLE} instead."
