import asyncio
import copy
import json
import sys
from dataclasses import replace
from importlib import import_module

import pytest
from pipelines import Brake, run_example, wait_until

# isort: split
import haystack
from haystack.components.builders import PromptBuilder
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from llama_index.core import SummaryIndex
from llama_index.core.llms import MockLLM
from llama_index.core.schema import NodeWithScore, TextNode
from tiny import DOCUMENTS, QUESTION

import midsight
from midsight.core.errors import InputError, MissingExtra
from midsight.core.profile import HeadWeights
from midsight.core.types import as_documents
from midsight.data.load import load_examples
from midsight.integrations.audit_data import write_audit_data
from midsight.integrations.haystack import MidsightRanker
from midsight.integrations.langchain import MidsightCompressor
from midsight.integrations.llamaindex import MidsightPostprocessor
from midsight.integrations.server.listen import bind

# A duplicate and a blank among them.
PLAIN = as_documents([*DOCUMENTS, DOCUMENTS[1], ""])
ALLOWED = ["midsight.integrations.haystack"]


class LangChain:
    adapter, top = MidsightCompressor, "top_n"

    def document(self, name, text, metadata):
        return Document(text, id=name, metadata=metadata)

    def call(self, adapter, documents):
        return adapter.compress_documents(documents, QUESTION)

    async def acall(self, adapter, documents):
        return await adapter.acompress_documents(documents, QUESTION)

    def read(self, document):
        metadata = document.metadata
        return document.id, document.page_content, metadata, metadata["relevance_score"]


class LlamaIndex:
    adapter, top = MidsightPostprocessor, "top_n"

    def document(self, name, text, metadata):
        node = TextNode(id_=name, text=text, metadata=metadata, excluded_llm_metadata_keys=["page"])
        return NodeWithScore(node=node, score=7.0)

    def call(self, adapter, documents):
        return adapter.postprocess_nodes(documents, query_str=QUESTION)

    async def acall(self, adapter, documents):
        return await adapter.apostprocess_nodes(documents, query_str=QUESTION)

    def read(self, node):
        return node.node_id, node.text, node.metadata, node.score


class Haystack:
    adapter, top = MidsightRanker, "top_k"

    def document(self, name, text, metadata):
        return haystack.Document(id=name, content=text or None, meta=metadata, score=7.0)

    def call(self, adapter, documents):
        return adapter.run(QUESTION, documents)["documents"]

    async def acall(self, adapter, documents):
        return (await adapter.run_async(QUESTION, documents))["documents"]

    def read(self, document):
        return document.id, document.content or "", document.meta, document.score


@pytest.fixture(params=[LangChain(), LlamaIndex(), Haystack()], ids=lambda f: type(f).__name__)
def framework(request):
    return request.param


def documents_of(framework):
    return [
        framework.document(f"id{index}", d.text, {"title": d.title, "page": index})
        for index, d in enumerate(PLAIN)
    ]


def with_profile(reader, **changes):
    return replace(reader, profile=replace(reader.profile, **changes))


def indices(framework, result):
    return [framework.read(item)[2]["midsight_index"] for item in result]


@pytest.mark.parametrize("fix", ["reorder:layout=langchain", "focus:keep=3+steer", "none"])
def test_documents_come_back_as_the_profile_lays_them_out(framework, reader, fix):
    reader = with_profile(reader, fix=fix)
    given = documents_of(framework)
    before, adapter = copy.deepcopy(given), framework.adapter(reader)
    result = framework.call(adapter, given)

    layout = reader.arrange(QUESTION, PLAIN)
    assert len(result) == len(layout.sources) == (3 if "focus" in fix else 6)
    for slot, (item, index) in enumerate(zip(result, layout.sources, strict=True), 1):
        name, text, metadata, score = framework.read(item)
        assert (name, text, metadata["page"]) == (f"id{index}", PLAIN[index].text, index)
        assert metadata["midsight_slot"] == slot
        assert layout.ranking.order[metadata["midsight_rank"] - 1] == index
        assert score == pytest.approx(layout.ranking.relevance[index], abs=1e-4)
    assert given == before
    assert indices(framework, asyncio.run(framework.acall(adapter, given))) == layout.sources
    assert framework.call(adapter, []) == []


def test_a_limit_keeps_the_best_and_not_the_first_slots(framework, reader):
    adapter = framework.adapter(reader, fix="reorder:layout=best-last", **{framework.top: 2})
    best, second, *_ = reader.rank(QUESTION, PLAIN).order
    assert indices(framework, framework.call(adapter, documents_of(framework))) == [second, best]


def test_answer_steers_as_the_library_does(framework, reader):
    answer = framework.adapter(reader).answer(QUESTION, documents_of(framework), "steer")
    assert answer == reader.answer(QUESTION, PLAIN, "steer")


def test_cancelling_an_async_call_stops_the_model(framework, reader, monkeypatch):
    brake = Brake(reader, monkeypatch)
    brake.hold()

    async def abandon():
        call = framework.acall(framework.adapter(reader), documents_of(framework))
        task = asyncio.create_task(call)
        await asyncio.to_thread(brake.holding.wait, 60)
        task.cancel()
        await asyncio.wait([task])
        brake.release.set()

    asyncio.run(abandon())
    wait_until(lambda: brake.cancelled == 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fix": "steer"}, "Use `answer`"),
        ({"scorer": "best"}, "Unknown scorer"),
        ({"top_n": 0}, "above 0"),
        ({"profile": "profile.json"}, "used as it is"),
    ],
)
def test_bad_options_are_refused_at_once(reader, options, cause):
    with pytest.raises(InputError, match=cause):
        MidsightCompressor(reader, **options)


def test_a_profile_that_an_adapter_cannot_apply_is_not_passed_over_in_silence(reader):
    with pytest.warns(UserWarning, match="`answer`"):
        MidsightCompressor(with_profile(reader, fix="steer"))


def test_a_served_models_profile_needs_no_call_to_that_model(model_folder, reader, tmp_path):
    midsight.Profile("served", fix="focus:keep=2").save(tmp_path / "profile.json")
    with bind("127.0.0.1", 0, None) as silent:
        ranker = MidsightRanker(
            "served",
            base_url=f"http://127.0.0.1:{silent.getsockname()[1]}/v1",
            scorer_model=model_folder,
            profile=tmp_path / "profile.json",
            api_key="sk-secret",
        )
        result = Haystack().call(ranker, documents_of(Haystack()))
    assert indices(Haystack(), result) == reader.rank(QUESTION, PLAIN).order[:2]
    assert "sk-secret" not in json.dumps(ranker.to_dict())


def test_langchains_compression_retriever(reader):
    found = RunnableLambda(lambda question: documents_of(LangChain()))
    retriever = ContextualCompressionRetriever(
        base_compressor=MidsightCompressor(reader, top_n=3), base_retriever=found
    )
    best = reader.rank(QUESTION, PLAIN).order[:3]
    results = [asyncio.run(retriever.ainvoke(QUESTION)), *retriever.batch([QUESTION] * 4)]
    assert [indices(LangChain(), result) for result in results] == [best] * 5


def test_llamaindexs_prompt_has_the_layout_and_none_of_the_added_metadata(reader):
    nodes = documents_of(LlamaIndex())
    for scored in nodes:
        scored.node.excluded_llm_metadata_keys = []
    index = SummaryIndex([scored.node for scored in nodes])
    postprocessor = MidsightPostprocessor(reader, fix="reorder:layout=best-last")
    engine = index.as_query_engine(llm=MockLLM(), node_postprocessors=[postprocessor])
    worst_first = reader.rank(QUESTION, postprocessor.convert(nodes)).order[::-1]
    for response in (engine.query(QUESTION), asyncio.run(engine.aquery(QUESTION))):
        prompt = str(response)  # MockLLM repeats it
        assert sorted(range(6), key=lambda page: prompt.index(f"page: {page}")) == worst_first
        assert "midsight" not in prompt
    with pytest.raises(InputError, match="needs the question"):
        postprocessor.postprocess_nodes(documents_of(LlamaIndex()))


@pytest.mark.parametrize("given", ["arguments", "reader"])
def test_a_saved_haystack_pipeline_builds_the_same_prompt(model_folder, reader, tmp_path, given):
    probe = HeadWeights([[0, 1], [2, 3]], [[1.0, -0.5], [0.3, 2.0]])
    fitted = with_profile(reader, fix="reorder:layout=best-last", probe=probe)
    fitted.profile.save(path := tmp_path / "profile.json")
    if given == "reader":
        ranker = MidsightRanker(midsight.load(model_folder, profile=path), top_k=4)
    else:
        ranker = MidsightRanker(model_folder, profile=path, top_k=4)
    pipeline = haystack.Pipeline()
    pipeline.add_component("ranker", ranker)
    template = "{% for d in documents %}{{ d.id }} {% endfor %}"
    pipeline.add_component("prompt", PromptBuilder(template, required_variables="*"))
    pipeline.connect("ranker", "prompt")
    loaded = haystack.Pipeline.loads(pipeline.dumps(), allowed_modules=ALLOWED)

    data = {"query": QUESTION, "documents": documents_of(Haystack())}
    expected = [f"id{index}" for index in fitted.rank(QUESTION, PLAIN).order[3::-1]]
    assert loaded.run(data)["prompt"]["prompt"].split() == expected
    assert asyncio.run(loaded.run_async(data))["prompt"]["prompt"].split() == expected
    assert loaded.run({**data, "top_k": 1})["prompt"]["prompt"].split() == expected[-1:]


def test_a_model_with_no_name_or_a_possible_secret_is_not_saved(reader):
    with pytest.raises(InputError, match="id or folder"):
        MidsightRanker(reader).to_dict()
    with pytest.raises(InputError, match="password"):
        MidsightRanker("served", base_url="http://me:secret@localhost/v1").to_dict()
    with pytest.raises(InputError, match="extra_body"):
        MidsightRanker("served", base_url="http://localhost/v1", extra_body={"key": "k"}).to_dict()


def test_llamaindexs_metadata_reaches_the_scorer(reader):
    text, names = "The notice period is 30 days.", ["Alderby", "Brockwell", "Corvane"]
    nodes = [LlamaIndex().document(name, text, {"customer": name}) for name in names]
    for name in names:
        question = f"What is the notice period for {name}?"
        ranked = MidsightPostprocessor(reader).postprocess_nodes(nodes, query_str=question)
        assert (ranked[0].node_id, ranked[0].text) == (name, text)


def test_only_a_budget_makes_the_default_drop(framework, reader):
    given, best = documents_of(framework), reader.rank(QUESTION, PLAIN).order
    assert indices(framework, framework.call(framework.adapter(reader), given)) == best
    budget = sum(reader.count_tokens(PLAIN[index].content) for index in best[:3])
    adapter = framework.adapter(reader, budget=budget)
    assert indices(framework, framework.call(adapter, given)) == best[:3]
    assert adapter.answer(QUESTION, given).sources == best[:3]


def test_a_failure_leaves_earlier_audit_data_whole(tmp_path):
    path = tmp_path / "data.jsonl"
    write_audit_data(lambda question: PLAIN, {"When?": 1883}, path)
    for questions in ({"When?": None}, ["When?"], {"When?": "1883"}):
        with pytest.raises(InputError):
            write_audit_data(lambda question: [None], questions, path)
    assert json.loads(path.read_text())["answers"] == ["1883"]


def test_a_missing_framework_names_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "midsight.integrations.haystack")
    monkeypatch.setitem(sys.modules, "haystack", None)
    with pytest.raises(MissingExtra, match=r"pip install '\.\[haystack\]'"):
        import_module("midsight.integrations.haystack")


@pytest.mark.parametrize("name", ["langchain", "llamaindex", "haystack"])
def test_the_example_runs_and_writes_audit_data(name, model_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_example(f"{name}_rag.py", model_folder, monkeypatch)
    printed = capsys.readouterr().out
    assert "slot 1: " in printed
    assert "Answer: " in printed
    examples = load_examples("town-audit.jsonl").examples
    golds = {example.documents[index].title for example in examples for index in example.gold}
    assert golds == {"Geography", "Transport", "Market hall"}
