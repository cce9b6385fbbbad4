"""Writes a core and its companion files into a build directory."""

import logging
from pathlib import Path
from typing import Any

import jinja2

from ..golden import archive
from ..golden.build import Build
from ..hw.core import StreamCore
from ..hw.verilog import to_verilog
from .directory import DESIGN, Directory, Report

log = logging.getLogger(__name__)


def render(template: str, values: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def write_core(directory: Directory, build: Build, engine: Any, details: Report) -> Report:
    log.info("Writing Verilog")
    report = {
        "top": build.top,
        "verilog": [f"{build.top}.v"],
        "board": build.board,
        "input": build.input.describe(build.design.input) | {"names": build.columns.titles},
        "output": build.output.describe(build.design.output) | {"names": build.output_names},
        "cycles": {"latency": build.latency, "interval": build.interval},
        **details,
    }
    verilog = to_verilog(StreamCore(engine), build.top)
    with directory.writing(report, fresh=True) as staging:
        (staging / f"{build.top}.v").write_text(verilog)
        (staging / "README.md").write_text(render("README.md.j2", report))
        archive.save(staging / DESIGN, build)
    return directory.report
