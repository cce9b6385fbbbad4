"""The examples in the docs run, and their links exist."""

import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from onnx_graphs import Graph
from sklearn.datasets import load_digits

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


def write_example_files():
    rng, graph = np.random.default_rng(0), Graph(("N", 3))
    graph.save("model.onnx", graph.dense(graph("Relu", graph.dense("x", 3, 3)), 3, 2))
    rows, patterns = pd.DataFrame(rng.normal(size=(99, 3)), columns=list("abc")), rng.integers(0, 2, (2, 16))
    rows.eval("label = a > b").astype({"label": int}).to_csv("rows.csv", index=False)
    rows.eval("lab_value = a * b + c").to_csv("plant.csv", index=False)
    digits = load_digits(n_class=3, as_frame=True).frame[:60].rename(columns={"target": "digit"})
    digits.iloc[:, [20, 27, 36, 42, -1]].to_csv("digits.csv", index=False)
    np.savetxt("patterns.csv", patterns, "%d", ",")
    np.savetxt("noisy.csv", patterns ^ np.eye(2, 16, dtype=int), "%d", ",")
    Path("graph.txt").write_text("3 2\n1 2 1\n2 3 1\n")
    Path("openFPGALoader").write_text("#!/bin/sh\n")
    Path("openFPGALoader").chmod(0o755)


# The page on boards goes on from the README's bitstream.
SESSIONS = [("README.md", "boards.md"), *({(page,) for page, _ in blocks("sh")} - {("README.md",), ("boards.md",)})]


@pytest.mark.parametrize("pages", sorted(SESSIONS), ids=" and ".join)
def test_shell_examples(pages, tmp_path, monkeypatch):
    """On small files, with a stand-in for the programmer and a simulated board on the serial port."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    write_example_files()
    for line in (line for page, text in blocks("sh") if page in pages for line in text.splitlines()):
        program, *arguments = shlex.split(line.replace("/dev/ttyUSB1", "sim"), comments=True)
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif "--liberty" not in arguments or shutil.which("apt-get"):  # only Debian's packages have the cells
            assert program == "neuroloom" and not app(arguments, standalone_mode=False)
            assert "-o" not in arguments or Path(arguments[arguments.index("-o") + 1]).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text())
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
        ]
