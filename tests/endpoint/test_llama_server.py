"""Against a real llama-server, named by LLAMA_SERVER or found on the path: `make test-server`."""

import json
import os

import pytest
from llama_server import serving
from tiny import DOCUMENTS, QUESTION, SMOL

import midsight
from midsight.cli.main import main
from midsight.core.errors import ModelError
from midsight.core.model import Request
from midsight.core.prompt import Message
from midsight.endpoint.truncation import check_truncation

pytestmark = pytest.mark.server

KEY, WINDOW = "test-key-0123", 1024


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    from to_gguf import convert

    weights = tmp_path_factory.mktemp("llama") / "smol.gguf"
    convert(SMOL, weights)
    options = f"--api-key {KEY} -c {WINDOW} -np 1 --threads {os.environ.get('OMP_NUM_THREADS', -1)}"
    with serving(weights, f"{options} -ctk f32 -ctv f32 --flash-attn off") as address:
        yield f"{address}/v1"
    weights.unlink()


@pytest.fixture
def served(url, monkeypatch):
    monkeypatch.setenv("MIDSIGHT_API_KEY", KEY)
    return midsight.load("smol", base_url=url, max_new_tokens=12)


def test_it_answers_as_the_local_model_does(served, smol):
    request = Request(served.case(QUESTION, DOCUMENTS).message((0, 1, 2, 3)))
    (ours,), pieces = smol.model.complete([request], 12), []
    (theirs,) = served.model.complete([request], 12, on_text=pieces.append)
    assert (theirs.text, theirs.prompt_tokens) == (ours.text, ours.prompt_tokens)
    assert len(pieces) > 1
    assert "".join(pieces) == served.answer(QUESTION, DOCUMENTS).text == ours.text


def test_a_wrong_key_is_named(url):
    with pytest.raises(ModelError, match="rejected the key"):
        midsight.load("smol", base_url=url, api_key="wrong").answer(QUESTION, DOCUMENTS)


def test_overflow_is_a_refusal_and_a_prompt_that_fits_is_read_whole(served):
    long, short = (served.case(QUESTION, DOCUMENTS * n).message(range(4 * n)) for n in (30, 3))
    (reply,) = served.model.complete([Request(long)], 4)
    assert reply.failure.startswith("overflow")
    found = [check_truncation(served.model, [message], 4) for message in (long, short)]
    assert [(f["truncated"], f["method"]) for f in found] == [(False, "refusal"), (False, "usage")]


def test_a_function_call_says_what_answered(served):
    words = {"type": "object", "properties": {"words": {"type": "integer"}}, "required": ["words"]}
    function = {"name": "count", "description": "Report the count.", "parameters": words}
    (call,) = served.model.call([Message("How many words are in 'a red fox'?")], function, 24)
    assert call.reply.failure is None
    assert (call.arguments is None) == (call.via == "text")


def test_an_audit_runs_to_a_verdict(served, url, tmp_path):
    size = "--questions 3 --documents 3 --max-new-tokens 12"
    status = main(
        ["audit", "--model", "smol", "--base-url", url, *size.split(), f"--out={tmp_path}"]
    )
    records = list(map(json.loads, (tmp_path / "records.jsonl").read_text().splitlines()))
    assert status == 0
    assert len(records) >= 9
    assert all(record["output"] and not record["failure"] for record in records)
    assert json.loads((tmp_path / "summary.json").read_text())["verdict"] != "invalid"
