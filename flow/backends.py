"""The things that can turn a build's input codes into output codes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..golden.errors import CheckFailed, InputError
from .directory import Directory

log = logging.getLogger(__name__)

Backend = Callable[[np.ndarray], np.ndarray]
BACKENDS = ("golden", "rtl", "netlist", "board")
_CLOCKS_PER_THREAD = 10_000


def patience(directory: Directory) -> int:
    return 2 * directory.build.longest + 100


def loaded(directory: Directory, core: Any) -> Backend:
    """`core`, with the build's weights in it if they come through a port."""
    if directory.weights:
        log.info("Loading the weights")
        core.load(directory.weights)
    return core


@contextmanager
def open_backend(directory: Directory, on: str, port: str | None = None) -> Iterator[Backend]:
    build = directory.build
    ports = build.input, build.output
    if port and on != "board":
        raise InputError("--port goes with --on board")
    if on == "golden":
        yield build.golden()
    elif on in ("rtl", "netlist"):
        if on == "rtl":
            from ..sim.compiled.core import CompiledCore

            core = CompiledCore.from_verilog(directory.verilog, build.top, ports, patience(directory))
        else:
            from .synthesis import netlist_of

            core = netlist_of(directory).simulate(ports, patience(directory))
        core.share = None if build.remembers else -(-_CLOCKS_PER_THREAD // build.interval)
        yield loaded(directory, core)
    elif on == "board":
        from .hardware import connect

        with connect(directory, port) as board:
            yield loaded(directory, board)
    else:
        raise InputError(f"cannot run on {on!r}; choose from float, {', '.join(BACKENDS)}")


def require_golden(directory: Directory, backend: Backend, what: str, clocks: int) -> int:
    """Checks `backend` for about `clocks` on real rows, blends and corner cases; returns how many."""
    from ..sim import vectors

    build, rng = directory.build, np.random.default_rng(0)
    count = int(np.clip(clocks // build.sample_clocks // 4, 1, 16))
    codes = np.vstack(
        [vectors.corner_cases(build.design, rng)[:count], vectors.mixed(build.design, build.samples, 3 * count, rng)]
    )
    got, golden = backend(codes), build.evaluate(codes)
    if (wrong := np.argwhere(got != golden)).size:
        sample, output = wrong[0]
        raise CheckFailed(
            f"{what} differs from the golden model at sample {sample}, output {output}: {got[sample, output]} for "
            f"{golden[sample, output]}. If `neuroloom verify` passes, a tool is at fault; if not, build again"
        )
    return len(codes)
