"""`synth`: from the Verilog in a build directory to a bitstream."""

import logging
import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from ..boards.asic import map_to_cells, timing_and_power
from ..boards.bitstream import LOGS, STEM, cached_bitstream, check_budget, critical_path
from ..boards.catalogue import find_board
from ..boards.netlist import Netlist, synthesise_core
from ..golden.errors import InputError
from ..sim.compiled.core import CompiledCore
from .backends import loaded, patience, require_golden
from .directory import Directory, Report, identity_of, with_weights
from .hardware import bridge_of

log = logging.getLogger(__name__)

_CHECKED_CLOCKS = 100_000
_POWER_UPS = 3


def check_clock(clock: float | None) -> None:
    if clock is not None and not 0 < clock < 1e5:
        raise InputError(f"--clock is in MHz and must be above 0, not {clock}")


def netlist_of(directory: Directory, board: str | Path | None = None, native: bool = False) -> Netlist:
    build = directory.build
    name = board or directory.report.get("synthesis", {}).get("board") or build.board
    if name is None:
        raise InputError(f"{directory.path} is portable Verilog; choose a part with `neuroloom synth --board NAME`")
    chosen = find_board(name)
    if directory.report.get("family") not in (None, chosen.family.name):
        raise InputError(f"{directory.path} uses the cells of {build.board}; build again with --board {name}")
    infer_dsps = build.board is None and 0 < build.multipliers <= chosen.budget.dsp
    infer_dsps |= "unrolled" in directory.report and build.lanes > 0
    return synthesise_core(directory.verilog, build.top, chosen, infer_dsps, native)


def synth(
    directory: Path | str,
    *,
    board: str | Path | None = None,
    liberty: Path | str | None = None,
    clock: float | None = None,
    native: bool = False,
) -> Report:
    """Synthesises the core and checks the netlist against golden. Returns the report's `synthesis` entry.

    For a board, it then routes the core with the host link; without `clock` (in MHz), the board's usual
    clock is lowered until timing is met. With `liberty`, the result is a netlist of standard cells.
    """
    if board and liberty:
        raise InputError("give --board or --liberty, not both")
    check_clock(clock)
    folder = Directory(directory)
    return _for_cells(folder, Path(liberty), clock, native) if liberty else _for_board(folder, board, clock, native)


def _for_board(folder: Directory, board: str | Path | None, clock: float | None, native: bool) -> Report:
    build, netlist = folder.build, netlist_of(folder, board, native)
    check_budget(netlist.resources, netlist)
    core = loaded(folder, netlist.simulate((build.input, build.output), patience(folder)))
    log.info("Checking the netlist against the golden model")
    checked = require_golden(folder, core, "the synthesised netlist", _CHECKED_CLOCKS)
    chosen, suffix = netlist.board, netlist.board.family.bitstream_suffix
    from_flash = bool(netlist.resources.spram) and ("spi_flash_1x", 0) in chosen.platform().resources
    routed, kept = cached_bitstream(
        netlist, partial(bridge_of, folder, chosen.family.target, from_flash=from_flash), clock, native
    )
    entry = {
        "board": chosen.name,
        **asdict(routed.resources),
        "clock_mhz": routed.clock_mhz,
        "fmax_mhz": routed.fmax_mhz,
        "routed_mhz": routed.routed_mhz,
        "critical_path": critical_path(kept),
        "bitstream": build.top + suffix,
        "weights_in_flash": from_flash,
        "core": asdict(netlist.resources),
        "netlist_samples": checked,
        "identity": identity_of(folder.verilog).hex(),
        "programmer": chosen.programmer,
        "files": [build.top + suffix, *(f"synth/{file}" for file in LOGS)],
    }
    with folder.writing({"synthesis": entry}, fresh=False) as staging:
        bitstream = (kept / (STEM + suffix)).read_bytes()
        (staging / (build.top + suffix)).write_bytes(
            with_weights(bitstream, folder.weights) if from_flash else bitstream
        )
        (staging / "synth").mkdir()
        for file in LOGS:
            shutil.copy(kept / file, staging / "synth")
    return entry


def _for_cells(folder: Directory, liberty: Path, clock: float | None, native: bool) -> Report:
    build = folder.build
    if build.board:
        raise InputError(f"{folder.path} was built for {build.board}; standard cells need a build without --board")
    netlist = map_to_cells(folder.verilog, build.top, liberty, native)
    log.info("Checking the netlist against the golden model")
    for seed in range(_POWER_UPS):
        core = CompiledCore(
            netlist.power_up(np.random.default_rng(seed)), (build.input, build.output), patience(folder)
        )
        require_golden(
            folder, loaded(folder, core), "the cell netlist, from a random power-up state,", _CHECKED_CLOCKS // 10
        )
    entry = {
        "liberty": liberty.name,
        "area": netlist.area,
        "cells": netlist.cells,
        "netlist": f"synth/{build.top}_cells.v",
    }
    entry |= timing_and_power(netlist, clock)
    with folder.writing({"synthesis": entry}, fresh=False) as staging:
        (staging / "synth").mkdir()
        (staging / str(entry["netlist"])).write_bytes(netlist.verilog)
    return entry
