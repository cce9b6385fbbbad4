"""The boards that neuroloom knows by name."""

from importlib import import_module
from typing import Any

from ..golden.errors import InputError
from .ecp5 import Ecp5
from .family import Board, Resources
from .ice40 import Ice40


def _platform(module: str, name: str) -> Any:
    return lambda: getattr(import_module(module), name)()


BOARDS = {
    board.name: board
    for board in (
        Board(
            "icebreaker",
            Ice40(),
            Resources(lut4=5280, ff=5280, dsp=8, bram=30),
            _platform("amaranth_boards.icebreaker", "ICEBreakerPlatform"),
            "ice40_generic",
        ),
        Board(
            "ulx3s",
            Ecp5(),
            Resources(lut4=83640, ff=83640, dsp=156, bram=208),
            _platform("amaranth_boards.ulx3s", "ULX3S_85F_Platform"),
            "ulx3s",
        ),
    )
}


def find_board(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise InputError(f"unknown board {name!r}; choose from {', '.join(BOARDS)}")
    return BOARDS[name.lower()]
