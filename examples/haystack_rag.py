"""Midsight in a Haystack pipeline, saved and loaded. Needs the `haystack` extra, and no key.

python examples/haystack_rag.py [MODEL]
"""

import json
import os
import sys
from pathlib import Path

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "false"

from haystack import Document, Pipeline
from haystack.components.retrievers import InMemoryBM25Retriever
from haystack.document_stores.in_memory import InMemoryDocumentStore

from midsight.integrations.haystack import MidsightRanker, save_audit_data

model = sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct"
town = json.loads(Path(__file__).with_name("town.json").read_text(encoding="utf-8"))
question = next(iter(town["questions"]))

store = InMemoryDocumentStore()
store.write_documents(
    [Document(content=d["text"], meta={"title": d["title"]}) for d in town["documents"]]
)
retriever = InMemoryBM25Retriever(store)

pipeline = Pipeline()
pipeline.add_component("retriever", retriever)
pipeline.add_component("ranker", MidsightRanker(model))  # add profile="profile.json" after an audit
pipeline.connect("retriever.documents", "ranker.documents")
pipeline = Pipeline.loads(pipeline.dumps(), allowed_modules=["midsight.integrations.haystack"])

# 1. Documents for your own prompt builder and generator.
for document in pipeline.run({"query": question})["ranker"]["documents"]:
    print(f"slot {document.meta['midsight_slot']}: {document.meta['title']} ({document.score:.2f})")

# 2. The default fix edits the model's attention, so here Midsight's model writes the answer.
found = retriever.run(query=question)["documents"]
print("Answer:", pipeline.get_component("ranker").answer(question, found).text)

# 3. Your retriever and questions as audit data.
save_audit_data(retriever, town["questions"], "town-audit.jsonl")
print("Next: midsight audit town-audit.jsonl --model", model)
