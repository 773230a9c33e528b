"""Midsight in a LangChain chain. Needs the `langchain` extra, and no key.

python examples/langchain_rag.py [MODEL]
"""

import json
import os
import sys
from pathlib import Path

os.environ["LANGSMITH_TRACING"] = "false"

from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore

from midsight.integrations.langchain import MidsightCompressor, save_audit_data

model = sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct"
town = json.loads(Path(__file__).with_name("town.json").read_text(encoding="utf-8"))
question = next(iter(town["questions"]))

# Your retriever goes here. This one returns every document, in no useful order.
store = InMemoryVectorStore(DeterministicFakeEmbedding(size=16))
store.add_documents(
    [Document(d["text"], metadata={"title": d["title"]}) for d in town["documents"]]
)
retriever = store.as_retriever(search_kwargs={"k": 7})

compressor = MidsightCompressor(model)  # add profile="profile.json" after an audit
retrieve = {"documents": retriever, "question": RunnablePassthrough()}

# 1. Documents for your own prompt and model.
arrange = retrieve | RunnableLambda(
    lambda found: compressor.compress_documents(found["documents"], found["question"])
)
for document in arrange.invoke(question):
    print("slot {midsight_slot}: {title} ({relevance_score:.2f})".format(**document.metadata))

# 2. The default fix edits the model's attention, so here Midsight's model writes the answer.
chain = retrieve | RunnableLambda(lambda found: compressor.answer(**found))
print("Answer:", chain.invoke(question).text)

# 3. Your retriever and questions as audit data.
save_audit_data(retriever, town["questions"], "town-audit.jsonl")
print("Next: midsight audit town-audit.jsonl --model", model)
