import json
import subprocess
import sys

import pytest
from fake_server import FakeServer
from tiny import DOCUMENTS, QUESTION

from midsight.cli.main import COMMANDS, main
from midsight.cli.terminal import printable, progress
from midsight.core.types import as_documents

FLOAT32 = ["--dtype", "float32"]


def write(path, *lists):
    rows = [
        {
            "question": QUESTION,
            "ctxs": [{"title": d.title, "text": d.text} for d in as_documents(docs)],
        }
        for docs in lists
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def test_help_imports_no_torch():
    code = (
        "import contextlib, sys\nfrom midsight.cli.main import COMMANDS, main\n"
        "for name in ['--help', *COMMANDS]:\n"
        "    with contextlib.suppress(SystemExit):\n        main([name, '--help'])\n"
        "assert not {'torch', 'transformers', 'matplotlib'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert all(f"usage: midsight {name}" in done.stdout for name in COMMANDS)


def test_rank_and_answer_give_what_the_library_gives(reader, model_folder, tmp_path, capsys):
    data, out = write(tmp_path / "q.jsonl", DOCUMENTS, []), tmp_path / "answers.jsonl"
    assert main(["rank", data, "--model", model_folder, "--scorer", "calibrated", *FLOAT32]) == 0
    first, empty = map(json.loads, capsys.readouterr().out.splitlines())
    scores = reader.rank(QUESTION, DOCUMENTS, "calibrated").scores
    assert first["scores"] == pytest.approx(scores, rel=1e-4)
    assert empty["order"] == []
    given = ["--fix", "steer", "--scorer", "bm25", "--max-new-tokens", "6", "--out", str(out)]
    assert main(["answer", data, "--model", model_folder, *given, *FLOAT32]) == 0
    expected = reader.answer(QUESTION, DOCUMENTS, "steer", scorer="bm25")
    assert json.loads(out.read_text().split("\n")[0]) == {"question": QUESTION, **vars(expected)}


def test_one_long_prompt_does_not_lose_the_other_answers(model_folder, tmp_path, capsys):
    data = write(tmp_path / "q.jsonl", ["zq " * 3000], DOCUMENTS)
    assert main(["rank", data, "--model", model_folder, "--scorer", "attention"]) == 2
    captured = capsys.readouterr()
    failed, ranked = map(json.loads, captured.out.splitlines())
    assert "window is 4,096" in failed["error"]
    assert len(ranked["order"]) == 4
    assert "1 of 2 questions failed" in captured.err


def test_errors_are_one_line(model_folder, tmp_path, capsys):
    data = write(tmp_path / "q.jsonl", DOCUMENTS)
    for arguments, message in [
        (["--model", str(tmp_path)], "Cannot load the model"),
        (["--model", model_folder, "--scorer", "oracle"], "Unknown scorer"),
        (["--out", data], "names the file being read"),
    ]:
        assert main(["rank", data, *arguments]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line


def test_finished_work_has_no_time_left(capsys):
    with progress("files") as update:
        update(0, 2)
        update(2, 2)
    assert capsys.readouterr().err == "0/2 files\n2/2 files\n"


def test_escape_codes_do_not_reach_the_terminal():
    assert printable("a\x1b[2J\r\u202e\n北") == "a\\x1b[2J\\r\\u202e\n北"


def test_served_answers_go_out_together_and_a_wrong_key_keeps_the_older_file(tmp_path, capsys):
    lists = [[f"Mill {number}."] for number in range(8)]
    data, out = write(tmp_path / "q.jsonl", *lists), tmp_path / "answers.jsonl"
    with FakeServer(lambda prompt: prompt.partition("Mill ")[2][0], latency=0.3) as server:
        command = ["answer", data, "--model", "fake", "--base-url", server.url, f"--out={out}"]
        assert main([*command, "--concurrency", "4"]) == 0
        assert server.peak == 4
        server.key = "secret"
        assert main(command) == 2
    assert "needs a key" in capsys.readouterr().err
    assert [json.loads(line)["text"] for line in out.read_text().splitlines()] == list("01234567")


@pytest.mark.skipif(sys.version_info < (3, 15), reason="Beancount installs here")
def test_the_ledger_names_the_python_that_it_needs(tmp_path, capsys):
    (tmp_path / "main.beancount").write_text("2024-01-01 open Assets:Bank\n")
    assert main(["ledger", str(tmp_path / "main.beancount"), "What is my balance?"]) == 2
    error = capsys.readouterr().err
    assert "no build for Python 3.15" in error
    assert "--python 3.14" in error
