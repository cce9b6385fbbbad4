"""The things that can turn a build's input codes into output codes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from ..golden.errors import CheckFailed, InputError
from ..golden.evaluate import evaluate
from .directory import Directory

Backend = Callable[[np.ndarray], np.ndarray]
BACKENDS = ("golden", "rtl", "netlist", "board")


def patience(directory: Directory) -> int:
    return 2 * (directory.build.latency + directory.build.interval) + 100


@contextmanager
def open_backend(directory: Directory, on: str, port: str | None = None) -> Iterator[Backend]:
    build = directory.build
    if port and on != "board":
        raise InputError("--port goes with --on board")
    if on == "golden":
        yield partial(evaluate, build.design)
    elif on == "rtl":
        from ..sim.compiled import CompiledCore

        yield CompiledCore.from_verilog(directory.verilog, build.top, (build.input, build.output), patience(directory))
    elif on == "netlist":
        from .synthesis import netlist_of

        yield netlist_of(directory).simulate((build.input, build.output), patience(directory))
    elif on == "board":
        from .hardware import connect

        with connect(directory, port) as board:
            yield board
    else:
        raise InputError(f"cannot run on {on!r}; choose from float, {', '.join(BACKENDS)}")


def require_golden(directory: Directory, backend: Backend, what: str, most: int = 64) -> int:
    """Checks `backend` on real rows, blends of them and corner cases; returns how many samples it took."""
    from ..sim import vectors

    build, rng = directory.build, np.random.default_rng(0)
    kinds = [build.samples, vectors.blends(build.samples, most, rng), vectors.corner_cases(build.design, rng)]
    codes = np.vstack([rows[: max(most // 4, 1)] for rows in (*kinds, vectors.random_codes(build.design, most, rng))])
    got, golden = backend(codes), evaluate(build.design, codes)
    if (wrong := np.argwhere(got != golden)).size:
        sample, output = wrong[0]
        raise CheckFailed(
            f"{what} differs from the golden model at sample {sample}, output {output}: {got[sample, output]} for "
            f"{golden[sample, output]}. If `neuroloom verify` passes, a tool is at fault; if not, build again"
        )
    return len(codes)
