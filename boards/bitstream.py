"""Places and routes a synthesised core with the host link, at a clock that it meets."""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from ..golden import archive
from ..golden.errors import CheckFailed
from ..golden.link import BAUD
from ..hw.link.bridge import Bridge
from ..sim.tools import cache_folder, digest, filling, run_tool, write_files, yosys
from .family import Clocking, Resources
from .netlist import Netlist, finish_netlist
from .top import BoardTop

log = logging.getLogger(__name__)

STEM = "board__top"  # no core can have this name
LOGS = ("nextpnr.log", "timing.json")
_SEEDS = 3
_NEAR_MISS = 0.92  # another placement can make up this much
_QUICK_TO_ROUTE = 8000  # LUTs; for more, a lower clock is the surer use of many minutes
_FEW_DSPS = 32  # more of them slow the router
_SURE = 0.97  # of what one placement reached, the next is likely to
_CLOCKS_TRIED = 4


@dataclass(frozen=True)
class Routed:
    resources: Resources
    clock_mhz: float
    fmax_mhz: float
    routed_mhz: float
    """What nextpnr found, before the DSP's limit."""


def check_budget(used: Resources, netlist: Netlist) -> None:
    board = netlist.board
    for resource, budget in asdict(board.budget).items():
        if (needed := getattr(used, resource)) > budget:
            raise CheckFailed(
                f"the design needs {needed} {resource.upper()} and {board.name} has {budget}; "
                f"build with --board {board.name}, and fewer --lanes or --bits"
            )


def cached_bitstream(
    netlist: Netlist, bridge: Callable[[int], Bridge], clock_mhz: float | None, native: bool
) -> tuple[Routed, Path]:
    """The figures, and a folder that holds the bitstream (STEM plus the family's suffix) and the LOGS."""
    family, platform = netlist.board.family, netlist.board.platform()
    # Any clock will do here: it is only to notice a change in the link or in the pins.
    around = platform.prepare(BoardTop(bridge(16), family, {}), STEM, emit_src=False).digest()
    tools = str(native or metadata.version(f"yowasp-{family.place_and_route}"))
    kept = cache_folder("bitstreams") / digest(
        netlist.cells, around, tools, str(clock_mhz or f"up to {family.clock_mhz}")
    )
    with filling(kept) as folder:
        if folder:
            routed = _build_bitstream(netlist, bridge, folder, clock_mhz, native)
            for file in set(folder.iterdir()) - {folder / name for name in (*LOGS, STEM + family.bitstream_suffix)}:
                file.unlink()
            archive.save(folder / "routed.npz", routed)
    return archive.load(kept / "routed.npz", Routed, Resources), kept


def critical_path(folder: Path) -> dict[str, Any]:
    """Where the slowest path between registers starts and ends, and how much of its delay is in wires."""
    paths = json.loads((folder / "timing.json").read_text())["critical_paths"]
    steps = next(path["path"] for path in paths if path["from"] == path["to"] != "<async>")
    nets = [step["net"] for step in steps if step["type"] == "routing"]
    # Yosys names what it adds after a neighbour and the cells on the way to it.
    start, end = (
        re.split(r"_[A-Z]|\$", name.removeprefix("bridge."))[0] for name in (nets[0], steps[-1]["to"]["cell"])
    )
    wires = sum(step["delay"] for step in steps if step["type"] == "routing")
    return {"from": start, "to": end, "in_wires": round(wires / sum(step["delay"] for step in steps), 2)}


def _build_bitstream(
    netlist: Netlist, bridge: Callable[[int], Bridge], folder: Path, clock_mhz: float | None, native: bool
) -> Routed:
    """A given clock must be met; otherwise the family's usual one is lowered until it is."""
    family, platform = netlist.board.family, netlist.board.platform()
    limit = family.dsp_limit_mhz if netlist.resources.dsp else float("inf")
    if (clock_mhz or 0) > limit:
        raise CheckFailed(f"the DSP blocks of {netlist.board.name} allow at most {limit:g} MHz; use --clock {limit:g}")
    # The UART's divisor must be whole, to within what a receiver forgives.
    clocks = {
        clock: settings
        for clock, settings in family.pll_settings(platform).items()
        if abs(_divisor(clock) * BAUD / (clock * 1e6) - 1) < 0.01
    }

    def clock_up_to(most: float) -> float:
        if not (clock := max((c for c in clocks if c <= min(most, limit)), default=0)):
            raise CheckFailed(f"the PLL of {netlist.board.name} has no clock up to {most:.1f} MHz")
        return clock

    clock, large = clock_up_to(clock_mhz or family.clock_mhz), netlist.resources.lut4 > _QUICK_TO_ROUTE
    for _ in range(_CLOCKS_TRIED):
        link = bridge(_divisor(clock))
        used = _join(BoardTop(link, family, clocks[clock]), netlist, folder, native)
        reached = _best_route(netlist, folder, clock, 1 if large and not clock_mhz else _SEEDS, native)
        if reached < clock and clock_mhz:
            advice = f"try --clock {int(_SURE * reached)}"
            raise CheckFailed(f"the design reaches {reached:.1f} MHz, not {clock:g}; {advice}")
        if reached < clock:
            log.warning("The design reaches %.1f MHz, not %g; lowering the clock.", reached, clock)
            missed, clock = clock, clock_up_to(reached)
            old, new = (Clocking(clocks[c], link.pace.codes_for(_divisor(c))) for c in (missed, clock))
            if not family.change_clock(folder, STEM, old, new):
                clock = clock_up_to(_SURE * reached)
                continue
        run_tool(family.packer, family.pack_arguments(platform, STEM, STEM + family.bitstream_suffix), folder, native)
        return Routed(used, clock, round(min(reached, limit), 2), round(reached, 2))
    raise CheckFailed(f"the design missed {_CLOCKS_TRIED} clocks on {netlist.board.name}; try --clock {int(clock)}")


def _divisor(clock_mhz: float) -> int:
    return round(clock_mhz * 1e6 / BAUD)


def _best_route(netlist: Netlist, folder: Path, clock: float, seeds: int, native: bool) -> float:
    """Leaves the best placement's files in `folder`, and returns its Fmax."""
    best, files = 0.0, {}
    for seed in range(1, seeds + 1):
        log.info("Placing and routing for %g MHz%s", clock, f" (try {seed})" * (seed > 1))
        if (reached := _route(netlist, folder, clock, seed, native)) > best:
            best, files = reached, {file.name: file.read_bytes() for file in folder.iterdir()}
        if not _NEAR_MISS * clock <= best < clock:
            break
    write_files(folder, files)
    return best


def _join(top: BoardTop, netlist: Netlist, folder: Path, native: bool) -> Resources:
    """Synthesises the link around an opaque core, so that the core stays the netlist that was checked."""
    log.info("Adding the host link")
    platform = netlist.board.platform()
    platform.prepare(top, STEM, emit_src=False).extract(folder)
    (folder / "core.json").write_bytes(netlist.cells)
    script = (
        # The link never uses a word that it reads while writing, so its RAMs need no bypass.
        f"read_rtlil {STEM}.il; setparam -set COLLISION_X_MASK 1'b1 t:$memrd_v2; "
        f"read_json core.json; blackbox {netlist.top}; "
        f"{netlist.board.family.synthesis(platform, STEM, False, inner=False)}; "
        f"delete ={netlist.top}; read_json core.json; hierarchy -top {STEM}; flatten; opt_clean; delete t:$scopeinfo; "
        f"write_json {STEM}.json"
    )
    yosys(script, folder, native=native)
    cells, used = finish_netlist(folder / f"{STEM}.json", STEM, netlist.board.family, netlist.resources.dsp > _FEW_DSPS)
    (folder / f"{STEM}.json").write_bytes(cells)
    check_budget(used, netlist)
    return used


def _route(netlist: Netlist, folder: Path, clock: float, seed: int, native: bool) -> float:
    family = netlist.board.family
    arguments = [
        *family.route_arguments(netlist.board.platform(), STEM),
        *("--json", f"{STEM}.json", "--freq", f"{clock:g}", "--seed", str(seed), "--timing-allow-fail"),
        *("--report", "timing.json", "--log", "nextpnr.log", "--quiet"),
    ]
    try:
        run_tool(family.place_and_route, arguments, folder, native)
    except CheckFailed as error:
        if not re.search("Failed to expand region|Unable to (place|find (a )?(legal )?placement)", str(error)):
            raise
        raise CheckFailed(
            f"the design does not fit {netlist.board.name}; use fewer --lanes or --bits ({error})"
        ) from None
    return float(min(c["achieved"] for c in json.loads((folder / "timing.json").read_text())["fmax"].values()))
