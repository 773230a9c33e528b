"""Rerank with Cohere's client, then stream an answer. Needs `pip install cohere httpx`.

midsight serve --port 8000
python examples/server_clients.py [URL]
"""

import json
import os
import sys
from pathlib import Path

import cohere
import httpx

url = sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8000"
key = os.environ.get("MIDSIGHT_API_KEY") or "unused"
town = json.loads(Path(__file__).with_name("town.json").read_text(encoding="utf-8"))
question = next(iter(town["questions"]))
texts = [document["text"] for document in town["documents"]]

client = cohere.ClientV2(api_key=key, base_url=url)
for result in client.rerank(model="midsight", query=question, documents=texts, top_n=3).results:
    print(f"{result.relevance_score:.2f} {texts[result.index]}")

request = {"query": question, "documents": town["documents"], "stream": True}
headers = {"Authorization": f"Bearer {key}"}
print("Answer: ", end="")
with httpx.stream("POST", f"{url}/v1/answer", json=request, headers=headers, timeout=60) as reply:
    for line in reply.raise_for_status().iter_lines():
        if line.startswith("data: "):
            event = json.loads(line.removeprefix("data: "))
            print(event.get("delta", ""), end="", flush=True)
print("\nSources:", event["sources"])
