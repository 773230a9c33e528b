"""Midsight in a LlamaIndex query engine. Needs the `llamaindex` extra, and no key.

python examples/llamaindex_rag.py [MODEL]
"""

import json
import sys
from pathlib import Path

from llama_index.core import SummaryIndex
from llama_index.core.llms import MockLLM
from llama_index.core.schema import TextNode

from midsight.integrations.llamaindex import MidsightPostprocessor, save_audit_data

model = sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct"
town = json.loads(Path(__file__).with_name("town.json").read_text(encoding="utf-8"))
question = next(iter(town["questions"]))

# Your index goes here. This one returns every node, in the order given.
nodes = [TextNode(text=d["text"], metadata={"title": d["title"]}) for d in town["documents"]]
index = SummaryIndex(nodes)
retriever = index.as_retriever()

postprocessor = MidsightPostprocessor(model)  # add profile="profile.json" after an audit

# 1. Nodes for your own model. MockLLM stands in for it.
engine = index.as_query_engine(llm=MockLLM(), node_postprocessors=[postprocessor])
for node in engine.query(question).source_nodes:
    print(f"slot {node.metadata['midsight_slot']}: {node.metadata['title']} ({node.score:.2f})")

# 2. The default fix edits the model's attention, so here Midsight's model writes the answer.
print("Answer:", postprocessor.answer(question, retriever.retrieve(question)).text)

# 3. Your retriever and questions as audit data.
save_audit_data(retriever, town["questions"], "town-audit.jsonl")
print("Next: midsight audit town-audit.jsonl --model", model)
