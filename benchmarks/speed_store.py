"""Resume and report on a store of 100,000 records, beside reading its records as JSON."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from random import Random

from harness import QUICK, compare, measure, note

import midsight
from midsight.core.model import Reply
from midsight.data.load import load_examples
from midsight.workflows.finishing import finish

QUESTIONS = 100 if QUICK else 8334  # of 12 records each: 5 slots, 2 fixes and 2 controls


@dataclass
class Echo:
    """Stands in for a served model: it repeats one document of the prompt."""

    name: str = "echo"

    def describe(self):
        return {"name": self.name}

    def complete(self, requests, max_new_tokens, on_text=None):
        return [self.reply(request.message) for request in requests]

    def reply(self, message):
        span = Random(message.text).choice(message.spans[:2] or [(0, 0)])
        tokens = len(message.text.split())
        return Reply(message.text[slice(*span)], prompt_tokens=tokens, completion_tokens=40)


class Started(Exception):
    """The run has found its place, and would now work."""


def start(done, total):
    raise Started


def main(out):
    reader = midsight.Reader(Echo(), None, midsight.Profile("echo", scorer="shortest"))
    data = load_examples("bios", questions=QUESTIONS)

    def audit(**options):
        return midsight.audit(reader, data, fixes="reorder", scorers=[], out=out, **options)

    def resume(_):
        try:
            audit(progress=start)
        except Started:
            return

    def read(_):
        with (out / "records.jsonl").open() as lines:
            return sum(1 for _ in map(json.loads, lines))

    run = measure(audit).result
    size, plain = f"{read(0):,} records", "parsing records.jsonl once"
    compare(f"resume, {size}", resume, plain, read, repeats=2, target="seconds")
    compare(f"report, {size}", lambda _: finish(out), plain, read, repeats=2, target="seconds")
    note(f"The report on {size} takes {run.report.stat().st_size >> 10} KiB.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
