"""`synth`: from the Verilog in a build directory to a bitstream."""

import logging
import shutil
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path

from ..boards.bitstream import STEM, build_bitstream, check_budget
from ..boards.catalogue import find_board
from ..boards.netlist import Netlist, synthesise_core
from ..golden.errors import InputError
from .backends import loaded, patience, require_golden
from .directory import Directory, Report
from .hardware import bridge_of

log = logging.getLogger(__name__)

_CHECKED_CLOCKS = 20_000
_LOGS = ("nextpnr.log", "timing.json")


def netlist_of(directory: Directory, board: str | None = None, native: bool = False) -> Netlist:
    build = directory.build
    name = board or build.board or directory.report.get("synthesis", {}).get("board")
    if name is None:
        raise InputError(f"{directory.path} is portable Verilog; choose a part with `neuroloom synth --board NAME`")
    chosen = find_board(name)
    if build.board and type(find_board(build.board).family) is not type(chosen.family):
        raise InputError(f"{directory.path} uses the DSP blocks of {build.board}; build again with --board {name}")
    infer_dsps = build.board is None and 0 < build.multipliers <= chosen.budget.dsp
    return synthesise_core(directory.verilog, build.top, chosen, infer_dsps, native)


def synth(directory: Path | str, *, board: str | None = None, clock: float | None = None, native: bool = False) -> Report:
    """Synthesises the core, checks its netlist against golden, and routes it with the host link.

    Without `clock` (in MHz), the board's usual clock is lowered until timing is met.
    """
    folder = Directory(directory)
    build, netlist = folder.build, netlist_of(folder, board, native)
    check_budget(netlist.resources, netlist)
    core = loaded(folder, netlist.simulate((build.input, build.output), patience(folder)))
    log.info("Checking the netlist against the golden model")
    checked = require_golden(folder, core, "the synthesised netlist", _CHECKED_CLOCKS)
    suffix = netlist.board.family.bitstream_suffix
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        routed = build_bitstream(netlist, partial(bridge_of, folder, netlist.board.family.target), work, clock, native)
        entry = {
            "board": netlist.board.name,
            **asdict(routed.resources),
            "clock_mhz": routed.clock_mhz,
            "fmax_mhz": routed.fmax_mhz,
            "routed_mhz": routed.routed_mhz,
            "bitstream": build.top + suffix,
            "core": asdict(netlist.resources),
            "netlist_samples": checked,
            "files": [build.top + suffix, *(f"synth/{file}" for file in _LOGS)],
        }
        with folder.writing({"synthesis": entry}, fresh=False) as staging:
            shutil.copy(work / (STEM + suffix), staging / (build.top + suffix))
            (staging / "synth").mkdir()
            for file in _LOGS:
                shutil.copy(work / file, staging / "synth")
    return entry
