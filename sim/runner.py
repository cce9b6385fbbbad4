"""Builds and runs a cocotb test module under Icarus Verilog or Verilator."""

import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..golden.errors import CheckFailed, InputError
from .tools import first_error, require, run_program

log = logging.getLogger(__name__)

SIMULATORS = ("icarus", "verilator")
INSTALL_ICARUS = "install Icarus Verilog (apt install iverilog, dnf install iverilog or brew install icarus-verilog)"
_OLDEST_VERILATOR = 5.036
# conda's Verilator would otherwise look for conda's own Python and compiler.
MAKE_FLAGS = f"PYTHON3={sys.executable} CXX=c++ LINK=c++ AR=ar"
_BUILD_ARGUMENTS = {
    "icarus": ["-g2005"],
    # Without the definition, Verilator cuts values of over 2,048 bits short on their way to cocotb.
    "verilator": ["-Wno-fatal", "-Wno-lint", "-Wno-style", "-CFLAGS", "-DVL_VALUE_STRING_MAX_WORDS=8192"],
}


def _verilator_version() -> float:
    found = re.search(r"\d+\.\d+", run_program("verilator", ["verilator", "--version"], Path.cwd()))
    return float(found[0]) if found else 0


def find_simulator(long_run: bool = False) -> str | None:
    """Icarus starts at once; Verilator takes a minute to compile a large core, which only a `long_run` repays."""
    icarus = "icarus" if shutil.which("iverilog") else None
    if (long_run or not icarus) and shutil.which("verilator") and shutil.which("c++"):
        return "verilator" if _verilator_version() >= _OLDEST_VERILATOR else icarus
    return icarus


def check_simulator(simulator: str | None, long_run: bool = False) -> str:
    simulator = simulator or find_simulator(long_run) or "icarus"
    if simulator not in SIMULATORS:
        raise InputError(f"unknown simulator {simulator!r}; choose from {', '.join(SIMULATORS)}")
    if simulator == "icarus":
        require("iverilog", INSTALL_ICARUS)
    elif require("verilator", "install it from conda-forge or Homebrew") and _verilator_version() < _OLDEST_VERILATOR:
        raise InputError(f"cocotb needs Verilator {_OLDEST_VERILATOR} or later; upgrade it, or use --sim icarus")
    return simulator


@contextmanager
def _runner_environment() -> Iterator[None]:
    """cocotb's runner copies our environment, and renames its results if it sees pytest there."""
    saved = dict(os.environ)
    os.environ.pop("PYTEST_CURRENT_TEST", None)
    os.environ["MAKEFLAGS"] = f"-j{os.cpu_count()} {MAKE_FLAGS} OPT_FAST=-O1 OPT_GLOBAL=-O0"
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)


def run_cocotb(
    sources: Sequence[Path],
    top: str,
    modules: Sequence[str],
    folder: Path,
    simulator: str | None = None,
    environment: Mapping[str, str] | None = None,
    waves: bool = False,
) -> Path:
    """Runs the tests of `modules` in `folder`, and returns their JUnit file. The log is `simulation.log`."""
    from cocotb_tools.runner import get_runner

    simulator, results = check_simulator(simulator), folder.resolve() / "results.xml"
    runner = get_runner(simulator)
    runner.log.disabled = True
    with _runner_environment():
        log.info("Compiling for %s", simulator)
        try:
            runner.build(
                sources=sources,
                hdl_toplevel=top,
                build_dir=folder,
                # cocotb's module for dumping waves under Icarus is SystemVerilog.
                build_args=[] if waves and simulator == "icarus" else _BUILD_ARGUMENTS[simulator],
                waves=waves,
                always=True,
                log_file=folder / "build.log",
            )
        except (subprocess.CalledProcessError, RuntimeError):
            first = first_error((folder / "build.log").read_text(errors="replace"))
            raise CheckFailed(f"{simulator} cannot compile the Verilog: {first.replace(f'{folder}/', '')}") from None
        log.info("Running the cocotb regression under %s", simulator)
        with suppress(subprocess.CalledProcessError, RuntimeError, SystemExit):  # the results tell
            runner.test(
                test_module=modules,
                hdl_toplevel=top,
                results_xml=str(results),
                extra_env={"COCOTB_REWRITE_ASSERTION_FILES": "", **(environment or {})},
                seed=0,
                waves=waves,
                log_file=folder / "simulation.log",
            )
    if not results.exists():
        last = (folder / "simulation.log").read_text(errors="replace").strip().rpartition("\n")[2]
        raise CheckFailed(f"the simulation stopped before its tests ended: {last}")
    return results
