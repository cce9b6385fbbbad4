"""Writes a core and its companion files into a build directory."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..boards.catalogue import find_board
from ..golden import archive
from ..golden.build import Build
from ..hw.core import StreamCore
from ..hw.verilog import to_verilog
from .directory import DESIGN, WEIGHTS, Directory, Report, identity_of, with_weights
from .pages import Section, accuracy_facts, render, write_page

log = logging.getLogger(__name__)


Extras = Callable[[Path], None]
"""Adds files to the staging folder, so that they arrive together with the core."""


def write_core(
    directory: Directory, build: Build, engine: Any, details: Report, weights: bytes = b"", extras: Extras | None = None
) -> Report:
    log.info("Writing Verilog")
    report = {
        "top": build.top,
        "verilog": [f"{build.top}.v"],
        "board": build.board,
        "family": build.board and find_board(build.board).family.name,
        "input": build.input.describe(build.design.input) | {"names": build.input_names},
        "output": build.output.describe(build.design.output) | {"names": build.output_names},
        "cycles": {"latency": build.latency, "interval": build.interval, "fixed": build.timing is None},
        **({"weights": WEIGHTS} if weights else {}),
        **details,
    }
    verilog = to_verilog(StreamCore(engine), build.top)
    # A bitstream of the same core stays good, whatever weights are loaded into it.
    same = directory.identity() == identity_of(verilog.encode()) and directory.report["board"] == build.board
    if same and "bitstream" in directory.report.get("synthesis", {}):
        report["synthesis"] = directory.report["synthesis"]
    with directory.writing(report, fresh=True, kept=report.get("synthesis")) as staging:
        if weights:
            (staging / WEIGHTS).write_bytes(weights)
        (staging / f"{build.top}.v").write_text(verilog)
        if (kept := report.get("synthesis", {})).get("weights_in_flash"):
            (staging / kept["bitstream"]).write_bytes(
                with_weights(directory.file(kept["bitstream"]).read_bytes(), weights)
            )
        for suffix in ("core", "vlt", "h"):
            (staging / f"{build.top}.{suffix}").write_text(render(f"{suffix}.j2", report))
        (staging / "README.md").write_text(render("README.md.j2", report))
        if "accuracy" in report:
            _write_page(staging, report)
        archive.save(staging / DESIGN, build)
        if extras:
            extras(staging)
    return directory.report


def _write_page(folder: Path, report: Report) -> None:
    cycles, needs = report["cycles"], report.get("estimate", {})
    facts = accuracy_facts(report["accuracy"]) | {
        "cycles of latency": cycles["latency"],
        "cycles per sample": cycles["interval"],
    }
    sections = [
        Section(
            "Formats",
            "The widths that were chosen.",
            rows=report.get("layers") or [report.get("learning") or report["engine"]],
        )
    ]
    if needs:
        sections.append(
            Section(
                "Estimated resources", "For the core alone; `neuroloom synth` gives the real figures.", rows=[needs]
            )
        )
    write_page(folder, report["top"], facts, sections, report)
