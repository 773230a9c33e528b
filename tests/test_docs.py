import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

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


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+\.\w+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
