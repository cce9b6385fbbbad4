"""Maps portable Verilog to standard cells, and times the result with OpenSTA where that is installed."""

import json
import logging
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..golden.errors import CheckFailed, InputError
from ..sim.compiled.machine import Machine
from ..sim.tools import run_program, write_files, yosys, yosys_sources

log = logging.getLogger(__name__)

_ACTIVITY = 0.1


@dataclass(frozen=True)
class CellNetlist:
    """`area` is in the library's own unit, which is usually µm²."""

    top: str
    verilog: bytes
    liberty: bytes
    area: float
    cells: int

    def power_up(self, rng: np.random.Generator) -> Machine:
        """A simulation in which every flip-flop starts at random."""
        read = "read_liberty -ignore_miss_func cells.lib; read_verilog netlist.v"
        return Machine({"cells.lib": self.liberty, "netlist.v": self.verilog}, read, self.top, rng)


def map_to_cells(verilog: bytes, top: str, liberty: Path, native: bool = False) -> CellNetlist:
    """RAMs become flip-flops and ROMs become gates. No initial value is kept, or relied on."""
    if not liberty.is_file() or not re.search(rb"library\s*\(", library := liberty.read_bytes()):
        raise InputError(f"{liberty} is not a Liberty cell library")
    # Initial values go before anything can be optimised on the strength of them.
    verilog = re.sub(rb"(?ms)^  initial begin\n(?!    \w+_rom\[).*?^  end\n", b"", verilog)
    script = (
        f"read_verilog core.v; hierarchy -top {top}; proc; setattr -unset init; synth -flatten -top {top} -noabc; "
        "dfflibmap -liberty cells.lib; abc -liberty cells.lib -constr loads.txt; setundef -zero; splitnets; "
        "opt_clean -purge; "
        "tee -q -o cells.json stat -json -liberty cells.lib; write_verilog -noattr -noexpr -nodec -simple-lhs netlist.v"
    )
    log.info("Mapping to the cells of %s", liberty.name)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, yosys_sources(verilog) | {"cells.lib": library, "loads.txt": b"set_load 10\n"})
        yosys(script, folder, native=native)
        figures = json.loads((folder / "cells.json").read_text())["design"]
        netlist = (folder / "netlist.v").read_bytes().replace(b" signed ", b" ")  # which OpenSTA cannot parse
    cells = {kind: count for kind, count in figures["num_cells_by_type"].items() if kind != "$scopeinfo"}
    if unmapped := [kind for kind in cells if kind.startswith("$")]:
        raise CheckFailed(f"{liberty.name} has no cell for {unmapped[0]}; it needs gates and a rising-edge flip-flop")
    return CellNetlist(top, netlist, library, float(figures["area"]), sum(cells.values()))


def timing_and_power(netlist: CellNetlist, clock_mhz: float | None) -> dict[str, float]:
    """Before layout, so with no wires. Power is at `clock_mhz`, or else at Fmax. Empty without OpenSTA."""
    if not shutil.which("sta"):
        log.warning("Note: install OpenSTA to get timing and power too.")
        return {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cells.lib").write_bytes(netlist.liberty)
        (folder / "netlist.v").write_bytes(netlist.verilog)

        def analyse(period_ns: float, report: str, pattern: str) -> float:
            (folder / "run.tcl").write_text(
                f"read_liberty cells.lib\nread_verilog netlist.v\nlink_design {netlist.top}\nset_cmd_units -time ns\n"
                f"create_clock -name clk -period {period_ns} [get_ports clk]\n{report}\nexit\n"
            )
            text = run_program("OpenSTA", ["sta", "-no_splash", "run.tcl"], folder)
            if not (found := re.search(pattern, text, re.MULTILINE)):
                raise CheckFailed(f"OpenSTA gave no figure: {text.strip()[-200:]}")
            return float(found[1])

        fmax = 1000 / (1000 - analyse(1000, "report_checks -path_delay max -digits 4", r"^\s*(\S+)\s+slack"))
        if clock_mhz and clock_mhz > fmax:
            raise CheckFailed(f"the netlist reaches {fmax:.1f} MHz, not {clock_mhz:g}; try --clock {int(fmax)}")
        clock = clock_mhz or fmax
        watts = analyse(
            1000 / clock,
            f"set_power_activity -global -activity {_ACTIVITY}\nreport_power",
            r"^Total(?:\s+\S+){3}\s+(\S+)",
        )
    return {"fmax_mhz": round(fmax, 2), "clock_mhz": round(clock, 2), "power_mw": round(1000 * watts, 3)}
