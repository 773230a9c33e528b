import re
import shlex
import shutil
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
from fake_server import MODEL, FakeServer

import midsight
from midsight.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.real
@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_python_example_runs(page, smol, monkeypatch, capsys):
    monkeypatch.setattr(midsight, "load", {smol.model.name: smol}.get, raising=False)
    (example,) = blocks(ROOT / page, "python")
    exec(example, {})
    assert "Olm" in capsys.readouterr().out


def quiz_maker(prompt):
    """Asks which number follows three words, and answers that from any prompt."""
    if asked := re.search(r"Which number follows (.+?)\?", prompt):
        found = re.search(rf"{asked[1]} (\d+)", " ".join(prompt.replace("\\n", " ").split()))
        return found[1] if found else "I do not know."
    found = re.search(r"((?:[a-z]+ ){2}[a-z]+) \d+ ", prompt)
    return f"Which number follows {found[1]}?" if found else "None."


def test_the_tutorial_runs(tmp_path, monkeypatch):
    page, model = ROOT / "docs/tutorial.md", "ibm-granite/granite-4.0-350m"
    lines = [shlex.split(line) for block in blocks(page, "sh") for line in block.splitlines()]
    monkeypatch.chdir(tmp_path)
    with FakeServer(quiz_maker) as server:
        for program, *words in lines:
            if program == "cp":
                shutil.copytree(ROOT / words[1], Path(words[1]).name)
            elif program == "midsight":
                words[words.index(model)] = MODEL
                assert main([*words, "--base-url", server.url]) == 0, words
        monkeypatch.setattr(midsight, "load", partial(midsight.load, base_url=server.url))
        names = {"question": "Which number follows it is?", "documents": ["No.", "Here it is 42."]}
        exec(blocks(page, "python")[0].replace(model, MODEL), names)
    assert names["answer"].text == "42"
    assert Path("run/figures/accuracy-by-tokens.svg").exists()
    assert Path("audit/report.html").exists()


def test_every_command_shown_is_accepted(monkeypatch):
    for name in COMMANDS:
        monkeypatch.setattr(import_module(f"midsight.cli.{name}"), "run", lambda _: 0)
    lines = [
        line
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.replace("\\\n", " ").splitlines()
        if line.startswith("midsight ")
    ]
    assert len(lines) > 20
    for line in lines:
        assert main(shlex.split(line, comments=True)[1:]) == 0, line


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_leads_somewhere(page):
    for link in re.findall(r"\]\((?!http)(\S+?)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []
