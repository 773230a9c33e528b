"""Relevance, and ranking in other languages, by the default scorer and its rivals.

python benchmarks/ranking.py SETS PUBLIC_DATA MODEL
"""

import sys
from pathlib import Path

import numpy as np
from results import share, spread
from sets import examples, lines
from sklearn.metrics import roc_auc_score

import midsight
from midsight.scorers.cross_encoder import MULTILINGUAL

QUESTIONS = 40


def languages(reader, folder):
    scorers = ("fusion", "heads", "cross-encoder", f"cross-encoder:model={MULTILINGUAL}")
    for name in ("test-xquad-de", "test-xquad-zh"):
        found = examples(folder, name, QUESTIONS, 5)  # the paragraphs of the gold's own article
        for scorer in scorers:
            first = [reader.rank(e.question, e.documents, scorer).order[0] in e.gold for e in found]
            print(f"{name}, Recall@1 of {scorer}, n={len(found)}: {share(first)}", flush=True)


def relevance(reader, data):
    """CLAPNQ: one passage on the question's subject, which answers it or does not."""
    rows = lines(data / "clapnq-1.jsonl.gz")[:150]
    truth = np.array([row["ctxs"][0]["isgold"] for row in rows])
    draws = np.random.default_rng(0).integers(len(rows), size=(300, len(rows)))
    for scorer in ("fusion", "cross-encoder", "bm25"):
        own, unrelated = (
            np.array(
                [
                    reader.rank(row["question"], rows[n - back]["ctxs"], scorer).relevance[0]
                    for n, row in enumerate(rows)
                ]
            )
            for back in (0, 1)
        )
        drawn = spread([roc_auc_score(truth[d], own[d]) for d in draws])
        print(f"{scorer}, n={len(rows)}: AUROC {roc_auc_score(truth, own):.3f}, drawn {drawn}")
        print(f"  another question's passage is under 0.05: {share(unrelated < 0.05)}", flush=True)


if __name__ == "__main__":
    opened = midsight.load(sys.argv[3], scoring_only=True)
    relevance(opened, Path(sys.argv[2]))
    languages(opened, Path(sys.argv[1]))
