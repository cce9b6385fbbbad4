"""Reaches a build's core on a board, real or simulated."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from ..boards.host import BoardLink
from ..golden.errors import InputError
from ..hw.link.bridge import Bridge
from ..hw.link.flash import FlashReader
from ..hw.target import PORTABLE, Target
from ..sim.tools import require, run_program
from .directory import FLASH_OFFSET, Directory, identity_of

SIMULATED_PORT = "sim"


def bridge_of(directory: Directory, target: Target, divisor: int, from_flash: bool = False) -> Bridge:
    build, weights = directory.build, directory.weights
    reader = FlashReader(FLASH_OFFSET, len(weights)) if from_flash else None
    return Bridge(
        build.top, (build.input, build.output), bool(weights), identity_of(directory.verilog), divisor, target, reader
    )


def flash(directory: Path | str, *, volatile: bool = False) -> list[str]:
    """Writes the bitstream into the board's flash, or if `volatile` only into the FPGA. Returns the command."""
    folder = Directory(directory)
    if "bitstream" not in (entry := folder.report.get("synthesis", {})):
        raise InputError(f"{directory} holds no bitstream; make one with `neuroloom synth`")
    if entry["identity"] != identity_of(folder.verilog).hex():
        raise InputError(
            f"the Verilog in {directory} has changed since its bitstream was made; run `neuroloom synth` again"
        )
    if not entry["programmer"]:
        raise InputError("openFPGALoader's name for this board is not known; set openfpgaloader_board in its platform")
    program = require("openFPGALoader", "install it (apt install openfpgaloader, or brew install openfpgaloader)")
    command = [
        program,
        "--board",
        entry["programmer"],
        *([] if volatile else ["--write-flash"]),
        str(folder.file(entry["bitstream"]).resolve()),
    ]
    run_program("openFPGALoader", command, folder.path)
    return command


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
