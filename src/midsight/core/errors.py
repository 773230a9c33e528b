"""The errors that a user can cause and cure. The command prints them without a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class MidsightError(Exception):
    """Something that the user can put right. The message names the cause and the cure."""


class InputError(MidsightError, ValueError):
    """A file, document or option cannot be used as given."""


class PromptTooLong(InputError):
    """A prompt does not fit the model's window. Nothing is cut in silence to make it fit."""


class ModelError(MidsightError, RuntimeError):
    """A model cannot be loaded, is not supported, or gave a non-finite number."""


class ServerUnusable(ModelError):
    """No request to this server can succeed, so going on to the next question is pointless."""


class DocumentsDropped(UserWarning):
    """Some documents were left out because they do not fit the model's window."""


class Cancelled(MidsightError):
    """The caller asked for the work to stop."""


class MissingExtra(MidsightError, ImportError):
    """An optional feature's packages are not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional feature, so that a missing one names its cure."""
    try:
        yield
    except ModuleNotFoundError as error:
        if extra == "ledger" and sys.version_info >= (3, 15):
            raise MissingExtra(
                "Ledgers need Beancount, which has no build for Python 3.15 yet. In Midsight's "
                "folder, install on 3.14: uv venv --python 3.14 && uv pip install '.[ledger]'"
            ) from error
        raise MissingExtra(
            f"This needs the package {error.name}. Install Midsight with this extra; in a clone: "
            f"pip install '.[{extra}]'"
        ) from error
