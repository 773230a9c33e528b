import pickle
import random
import sys
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import pytest
from beancount import loader

from midsight.core.errors import InputError
from midsight.data.ledger_questions import DATE_ORDER, NO_MATCH, RECONCILE, SHUFFLED
from midsight.data.load import load_examples
from midsight.grading.metrics import as_metric, grade
from midsight.ledger.journal import read_journal

MAIN = Path(__file__).parent / "main.beancount"
BODY = """
2024-01-01 open Assets:Cash
2024-01-01 open Expenses:Tea
2024-01-02 * "Kiosk" "Tea"
  Assets:Cash -2.00 USD
  Expenses:Tea
"""


def write(folder, text):
    (folder / "books.beancount").write_text(text, encoding="utf-8")
    return folder / "books.beancount"


def test_loading_agrees_with_beancounts_own_loader():
    theirs, errors, _ = loader.load_string(f'plugin "beancount.plugins.auto"\ninclude "{MAIN}"')
    journal = read_journal(MAIN)
    assert not errors
    assert not journal.errors
    assert [
        (e.file, e.line, [(p.account, p.number) for p in e.postings])
        for e in journal.entries
        if e.kind in ("transaction", "pad")
    ] == [
        (e.meta["filename"], e.meta["lineno"], [(p.account, p.units.number) for p in e.postings])
        for e in theirs
        if hasattr(e, "postings")
    ]


def test_a_cache_is_not_read_deleted_or_written(tmp_path, monkeypatch):
    path, cache = write(tmp_path, BODY), tmp_path / ".books.beancount.picklecache"
    cache.write_bytes(b"kept")
    monkeypatch.setattr(pickle, "load", lambda file: pytest.fail("unpickled"))
    assert len(read_journal(path).entries) == 1
    assert cache.read_bytes() == b"kept"
    assert sorted(tmp_path.iterdir()) == [cache, path]


def test_other_plugins_run_only_on_request_and_leave_no_bytecode(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (tmp_path / "own_plugin.py").write_text(
        "__plugins__ = ['twice']\ndef twice(entries, options):\n"
        "    return entries + entries[-1:], []\n"
    )
    path = write(tmp_path, 'option "insert_pythonpath" "TRUE"\nplugin "own_plugin"\n' + BODY)
    with pytest.raises(InputError, match=r"own_plugin.*--plugins run"):
        read_journal(path)
    assert read_journal(path, "skip").skipped_plugins == ("own_plugin",)
    assert "own_plugin" not in sys.modules
    assert len(read_journal(path, "run").entries) == 2
    assert not (tmp_path / "__pycache__").exists()
    del sys.modules["own_plugin"]


def test_a_built_in_plugins_setting_must_be_a_literal(tmp_path):
    plugin = 'plugin "beancount.plugins.commodity_attr" "{}"\n'
    assert read_journal(write(tmp_path, plugin.format("{'name': None}") + BODY)).entries
    with pytest.raises(InputError, match="would run code"):
        read_journal(write(tmp_path, plugin.format("dict(name=None)") + BODY))


def test_errors_have_a_file_and_a_line(tmp_path):
    path = write(tmp_path, BODY + "2024-01-05 balance Assets:Cash 9 USD\n")
    (error,) = read_journal(path).errors
    assert (error.file, error.line) == (str(path), 7)
    with pytest.raises(InputError, match="does not exist"):
        read_journal(tmp_path / "none.beancount")
    with pytest.raises(InputError, match="no Beancount transaction"):
        read_journal(write(tmp_path, "date,amount\n"))


def test_generated_questions_have_one_right_entry(tmp_path):
    rng = random.Random(0)
    path = write(
        tmp_path,
        BODY
        + "".join(
            f'{date(2024, 2, 1) + timedelta(day)} * "{rng.choice(["Green Leaf", "Kettle"])}" ""\n'
            f"  Assets:Cash -{rng.randrange(100, 140) / 10:.2f} USD\n  Expenses:Tea\n"
            for day in range(0, 240, 2)
        ),
    )
    dataset = load_examples(path, questions=50, documents=6, seed=3)
    assert set(Counter(example.kind for example in dataset.examples).values()) == {10}
    assert load_examples(path, questions=20, documents=6, seed=3).examples == dataset.examples[:20]
    for example in dataset.examples:
        texts, dates = zip(*((d.text, d.date) for d in example.documents), strict=True)
        assert len(set(texts)) == 6
        scores = grade(as_metric(None, [example]), example, texts)
        assert tuple(at for at, score in enumerate(scores) if score) == example.gold
        assert example.pinned == (example.kind == DATE_ORDER)
        if example.kind in (SHUFFLED, DATE_ORDER):
            assert dates[example.gold[0]] == max(dates)
        if example.pinned:
            assert list(dates) == sorted(dates)
        if example.kind in (RECONCILE, NO_MATCH):
            amount = " ".join(example.question.split('"')[1].split()[-2:])
            assert tuple(at for at, text in enumerate(texts) if amount in text) == example.gold


def test_a_ledger_too_small_for_the_prompt_is_refused(tmp_path):
    with pytest.raises(InputError, match="Lower --documents"):
        load_examples(write(tmp_path, BODY))
