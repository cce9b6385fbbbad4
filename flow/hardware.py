"""Reaches a build's core on a board, real or simulated."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from ..boards.host import BoardLink
from ..golden.errors import InputError
from ..hw.link.bridge import Bridge
from ..hw.target import PORTABLE, Target
from .directory import Directory, identity_of

SIMULATED_PORT = "sim"


def bridge_of(directory: Directory, target: Target, divisor: int) -> Bridge:
    build = directory.build
    return Bridge(build.top, (build.input, build.output), bool(directory.weights), identity_of(directory.verilog), divisor, target)


@contextmanager
def connect(directory: Directory, port: str | None) -> Iterator[BoardLink]:
    if not port:
        raise InputError(f"--on board needs --port DEVICE, or --port {SIMULATED_PORT} for a simulated board")
    build = directory.build
    with ExitStack() as stack:
        if port == SIMULATED_PORT:
            from ..sim.virtual_board import virtual_board

            port = stack.enter_context(virtual_board(directory.verilog, partial(bridge_of, directory, PORTABLE)))
        yield stack.enter_context(closing(BoardLink(port, identity_of(directory.verilog), (build.input, build.output))))
