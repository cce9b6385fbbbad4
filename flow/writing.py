"""Writes a core and its companion files into a build directory."""

import logging
from pathlib import Path
from typing import Any

import jinja2

from ..golden import archive
from ..golden.build import Build
from ..hw.core import StreamCore
from ..hw.verilog import to_verilog
from .directory import DESIGN, WEIGHTS, Directory, Report, identity_of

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


def write_core(directory: Directory, build: Build, engine: Any, details: Report, weights: bytes = b"") -> Report:
    log.info("Writing Verilog")
    report = {
        "top": build.top,
        "verilog": [f"{build.top}.v"],
        "board": build.board,
        "input": build.input.describe(build.design.input) | {"names": build.columns.titles},
        "output": build.output.describe(build.design.output) | {"names": build.output_names},
        "cycles": {"latency": build.latency, "interval": build.interval, "fixed": build.timing is None},
        **({"weights": WEIGHTS} if weights else {}),
        **details,
    }
    verilog = to_verilog(StreamCore(engine), build.top)
    # A bitstream of the same core stays good, whatever weights are loaded into it.
    if directory.identity() == identity_of(verilog.encode()) and "synthesis" in directory.report:
        report["synthesis"] = directory.report["synthesis"]
    with directory.writing(report, fresh=True, kept=report.get("synthesis")) as staging:
        if weights:
            (staging / WEIGHTS).write_bytes(weights)
        (staging / f"{build.top}.v").write_text(verilog)
        (staging / "README.md").write_text(render("README.md.j2", report))
        archive.save(staging / DESIGN, build)
    return directory.report
