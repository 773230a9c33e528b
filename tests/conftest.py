import signal
import sys

import pytest

import midsight

# A shell ignores Ctrl-C for what it starts in the background, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Beancount has no build for Python 3.15.
collect_ignore = ["ledger"] if sys.version_info >= (3, 15) else []


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIDSIGHT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tokenizer():
    from tiny import tiny_tokenizer  # here, so that tests with no model never import torch

    return tiny_tokenizer()


@pytest.fixture(scope="session")
def reader(tokenizer):
    """A tiny random Llama with a chat template."""
    from tiny import tiny_model

    return midsight.load(tiny_model("llama"), tokenizer, max_new_tokens=6)


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, tokenizer):
    """The same model on disk, for the command line and for other processes."""
    from tiny import tiny_model

    folder = tmp_path_factory.mktemp("tiny-llama")
    tiny_model("llama").save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def smol():
    from tiny import SMOL

    return midsight.load(SMOL, dtype="float32", max_new_tokens=32)
