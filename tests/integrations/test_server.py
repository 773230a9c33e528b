"""What the server answers, through real clients and a real uvicorn on loopback."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import cohere
import hypothesis
import pytest
import schemathesis
from pipelines import Brake, run_example, serving
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance
from tiny import DOCUMENTS, QUESTION, tiny_model

import midsight
from midsight.core.errors import ModelError
from midsight.core.types import as_documents

TEXTS = [document.text for document in as_documents(DOCUMENTS)]
REQUEST = {"query": QUESTION, "documents": DOCUMENTS}


@pytest.fixture(scope="module")
def client(reader):
    with serving(reader) as client:
        yield client


def scores_of(reply):
    results = sorted(reply.raise_for_status().json()["results"], key=lambda r: r["index"])
    return [result["relevance_score"] for result in results]


def events_of(reply):
    found = re.findall(r"event: (\w+)\ndata: (.*)\n\n", reply.raise_for_status().text)
    return [(name, json.loads(data)) for name, data in found]


@pytest.mark.parametrize("kind", [cohere.Client, cohere.ClientV2])
def test_coheres_clients(client, reader, kind):
    reply = kind(api_key="unused", base_url=client.url).rerank(
        model="rerank-v3.5", query=QUESTION, documents=TEXTS, top_n=3
    )
    ranking = reader.rank(QUESTION, TEXTS)
    assert [result.index for result in reply.results] == ranking.order[:3]
    expected = sorted(ranking.relevance, reverse=True)[:3]
    assert [r.relevance_score for r in reply.results] == pytest.approx(expected, abs=1e-4)


def test_cohere_v1_reads_the_fields_named_and_gets_its_documents_back(client, reader):
    mails = [{"subject": f"Note {n}", "body": text, "id": str(n)} for n, text in enumerate(TEXTS)]
    reply = cohere.Client(api_key="unused", base_url=client.url).rerank(
        query=QUESTION, documents=mails, rank_fields=["subject", "body"], return_documents=True
    )
    read = [f"subject: {mail['subject']}\nbody: {mail['body']}" for mail in mails]
    assert [int(r.document.id) for r in reply.results] == reader.rank(QUESTION, read).order


@pytest.mark.parametrize("path", ["/rerank", "/v1/rerank", "/v2/rerank"])
def test_jinas_and_vllms_shapes(client, reader, path):
    documents = [*DOCUMENTS, "", DOCUMENTS[1], {"text": "河 🌊 <|im_end|> \0", "tags": [1]}]
    request = {"model": "any", "query": QUESTION, "documents": documents, "top_n": 0}
    reply = client.post(path, json={**request, "truncate_prompt_tokens": -1, "priority": 0}).json()
    order = [result["index"] for result in reply["results"]]
    assert order == reader.rank(QUESTION, documents).order
    assert order[-1] == 4
    sent = [{"text": d} if isinstance(d, str) else d for d in documents]
    assert [result["document"] for result in reply["results"]] == [sent[i] for i in order]
    texts = [QUESTION, *(document.content for document in as_documents(documents))]
    assert reply["usage"]["total_tokens"] == sum(len(reader.engine.tokens.plain(t)) for t in texts)

    bare = client.post(path, json={**request, "top_n": 99, "return_documents": False}).json()
    assert [set(result) for result in bare["results"]] == [{"index", "relevance_score"}] * 7
    assert client.post(path, json={**request, "documents": []}).json()["results"] == []


def test_teis_shape_and_top_k(client, reader):
    ranking = reader.rank(QUESTION, TEXTS)
    found = client.post("/rerank", json={"query": QUESTION, "texts": TEXTS}).json()
    assert found == [
        {"index": i, "score": pytest.approx(ranking.relevance[i], abs=1e-4)} for i in ranking.order
    ]
    assert len(client.post("/rerank", json={**REQUEST, "top_k": 1}).json()["results"]) == 1


def test_a_long_document_is_cut_for_a_rank_and_named(client):
    request = {"query": QUESTION, "documents": [*TEXTS[:2], "\x01" * 5000]}
    for options, cut in (({}, [2]), ({"max_tokens_per_doc": 2}, [0, 1, 2])):
        reply = client.post("/rerank", json=request | options).json()
        assert len(reply["results"]) == 3
        assert [int(text.split()[-1][:-1]) for text in reply["meta"]["warnings"]] == cut


@pytest.mark.parametrize("fix", [None, "none", "blind", "focus+steer"])
def test_an_answer_is_the_librarys_whole_or_streamed(client, reader, fix):
    expected = vars(reader.answer(QUESTION, DOCUMENTS, fix, max_new_tokens=12))
    request = {"question": QUESTION, "documents": DOCUMENTS, "fix": fix, "max_new_tokens": 12}
    assert client.post("/v1/answer", json=request).json().items() >= expected.items()
    *pieces, (last, done) = events_of(client.post("/v1/answer", json={**request, "stream": True}))
    assert last == "done"
    assert done.items() >= expected.items()
    assert len(pieces) > 1
    assert "".join(data["delta"] for _, data in pieces) == expected["text"]


def test_a_failure_has_its_status_before_a_stream_and_an_event_within_it(
    client, reader, monkeypatch
):
    long = {"query": QUESTION, "documents": ["\x01" * 5000], "stream": True, "fix": "focus"}
    refusal = client.post("/v1/answer", json=long)
    assert (refusal.status_code, "window" in refusal.text) == (422, True)

    def fail(*arguments, on_text, **options):
        on_text("The")
        raise ModelError("It broke.")

    monkeypatch.setattr(reader.engine, "complete", fail)
    events = events_of(client.post("/v1/answer", json={**REQUEST, "stream": True}))
    assert events == [("text", {"delta": "The"}), ("error", {"detail": "It broke."})]


def test_documents_past_the_window_are_refused_unscored_unless_the_fix_can_drop_some(
    client, reader, monkeypatch
):
    brake = Brake(reader, monkeypatch)
    request = {"query": QUESTION, "documents": ["\x01" * 100] * 42}
    refusal = client.post("/v1/answer", json={**request, "fix": "reorder"})
    assert (refusal.status_code, brake.passes) == (422, 0)
    request["documents"][0] = DOCUMENTS[1]
    with serving(reader, fix="focus:keep=1") as focusing:
        assert len(focusing.post("/v1/answer", json=request).json()["sources"]) == 1


def test_sixteen_clients_get_the_scores_of_one_and_share_a_bounded_cache(tokenizer):
    bound, chance = 60_000, random.Random(0)
    reader = midsight.load(tiny_model("llama"), tokenizer, cache_bytes=bound)
    pool = [" ".join(chance.sample(" ".join(TEXTS).split(), 12)) for _ in range(40)]
    requests = [
        {"query": f"{QUESTION} {n}", "documents": chance.sample(pool, 6)} for n in range(16)
    ]
    with serving(reader) as client, ThreadPoolExecutor(16) as clients:
        together = list(clients.map(lambda r: scores_of(client.post("/rerank", json=r)), requests))
        for request, scores in zip(requests, together, strict=True):
            assert scores_of(client.post("/rerank", json=request)) == pytest.approx(
                scores, abs=2e-3
            )
        assert bound / 2 < client.get("/health").json()["cached_bytes"] <= bound


def test_the_docs_state_the_limits_and_load_nothing_from_elsewhere(client):
    assert "500 documents" in client.get("/openapi.json").json()["info"]["description"]
    links = re.findall(r'(?:src|href)="(.*?)"', client.get("/docs").text)
    assert len(links) == 3
    assert all(link.startswith("/") and client.get(link).is_success for link in links)


@pytest.mark.parametrize("path", ["/v1/rerank", "/v1/answer"])
def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(client, path):
    operation = schemathesis.openapi.from_url(f"{client.url}/openapi.json")[path]["POST"]
    modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]

    @hypothesis.settings(
        max_examples=20,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(hypothesis.strategies.one_of(modes))
    def check(case):
        case.call_and_validate(checks=checks, timeout=300)  # a case may ask for 512 tokens

    check()


def test_the_example_runs(client, monkeypatch, capsys):
    run_example("server_clients.py", client.url, monkeypatch)
    assert re.search(r"(?s)^[01]\.\d\d .*Answer: .+Sources: \[\d", capsys.readouterr().out)
