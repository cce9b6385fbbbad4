"""The examples in the docs run, and their commands and links exist."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from neuroloom.cli.commands import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        (page.name, text)
        for page in PAGES
        for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize(("page", "code"), blocks("python"), ids=[page for page, _ in blocks("python")])
def test_python_examples(page, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert "assert " in code
    exec(compile(code, page, "exec"), {"__name__": "example"})


def test_shell_examples_parse():
    lines = [line for _, text in blocks("sh") for line in text.splitlines() if line.startswith("neuroloom ")]
    assert lines
    for line in lines:
        _, name, *arguments = shlex.split(line, comments=True)
        get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text())
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
        ]
