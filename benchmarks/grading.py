"""How often the default grading is wrong, and how often it settles a reply without a judge.

    python benchmarks/grading.py [--show] [FILE ...]

A line of a file has `question` and `documents` (the gold first, unless `gold` says which), and
either `answers` with lists of `right` and `wrong` replies, or `groups` of replies that mean the
same. The labels in `grading_sets/` are model-labelled.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from scipy.stats import binomtest

from midsight.core.types import Example, as_documents
from midsight.grading.meaning import same_meaning
from midsight.grading.metrics import CORRECT, as_metric, grade

Outcome = tuple[bool | None, bool, object]
"""The grade, the label, and what was graded."""


def outcomes(path: Path, metric: str) -> Iterator[Outcome]:
    for row in map(json.loads, path.read_text().splitlines()):
        documents = as_documents(row["documents"])
        gold = tuple(row.get("gold", [0] if documents and "answers" in row else []))
        answers, match = tuple(row.get("answers", ())), row.get("match", "")
        example = Example(row["question"], documents, answers, gold, match=match)
        grouped = [(n, reply) for n, group in enumerate(row.get("groups", ())) for reply in group]
        for (n, a), (m, b) in combinations(grouped, 2):
            yield same_meaning(example, a, b), n == m, (a, b)
        for label, replies in ((True, row.get("right", [])), (False, row.get("wrong", []))):
            scores = grade(as_metric(metric, [example]), example, replies)
            for reply, score in zip(replies, scores, strict=True):
                yield None if score is None else score >= CORRECT, label, (answers, reply)


def share(count: int, total: int) -> str:
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count / total:.1%} ({low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--metric", default="answer")
    parser.add_argument("--show", action="store_true", help="print the wrong and the unsure ones")
    arguments = parser.parse_args()
    print("| set | n | wrong | settled |\n|---|---|---|---|")
    for path in arguments.files or sorted(Path(__file__).with_name("grading_sets").iterdir()):
        found = list(outcomes(path, arguments.metric))
        settled = [graded == label for graded, label, _ in found if graded is not None]
        wrong = share(settled.count(False), len(found))
        print(f"| {path.stem} | {len(found)} | {wrong} | {share(len(settled), len(found))} |")
        for graded, label, what in found if arguments.show else ():
            if graded != label:
                print("unsure" if graded is None else "WRONG", label, what)


if __name__ == "__main__":
    main()
