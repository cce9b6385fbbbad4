"""`demo`: bundled examples, from training to a bitstream."""

import logging
from importlib import import_module
from pathlib import Path

from ...golden.errors import InputError
from ...sim.runner import INSTALL_ICARUS, find_simulator
from ..backends import open_backend, require_golden
from ..directory import Directory, Report
from ..synthesis import synth
from ..verifying import verify

log = logging.getLogger(__name__)

DEMOS = ("digits", "hopfield", "soft-sensor", "approximation", "diagnosis")
_COMPILED_CLOCKS = 1_000_000
BOARD = "icebreaker"


def demo(name: str = "digits", out: Path | str | None = None, *, bitstream: bool = True) -> Report:
    """Trains, builds, verifies and synthesises an example in `out` (default: `out/NAME`)."""
    if name not in DEMOS:
        raise InputError(f"unknown demo {name!r}; choose from {', '.join(DEMOS)}")
    out = Path(out or Path("out", name))
    import_module(f"{__name__}.{name.replace('-', '_')}").make(out, BOARD)
    if find_simulator():
        verify(out)
    else:
        log.warning("No cocotb simulator was found, so the compiled one is used. For `verify`, %s.", INSTALL_ICARUS)
        folder = Directory(out)
        with open_backend(folder, "rtl") as core:
            samples = require_golden(folder, core, "the Verilog", _COMPILED_CLOCKS)
        entry = {"simulator": "compiled", "passed": True, "samples": {"streamed": samples}}
        with folder.writing({"verification": entry}, fresh=False):
            pass
    if bitstream:
        synth(out)
    return Directory(out).report
