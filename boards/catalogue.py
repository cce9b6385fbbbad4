"""The boards that neuroloom knows by name, and those that a user's platform file describes."""

import inspect
import runpy
from importlib import import_module
from pathlib import Path
from typing import Any

from ..golden.errors import InputError
from .ecp5 import Ecp5
from .family import Board, Family, Resources
from .gowin import Arora, Gowin
from .ice40 import Ice40, PlainIce40

# By the start of a part's name, less Gowin's voltage and package letters.
_PARTS: dict[str, tuple[Family, Resources]] = {
    "iCE40UP5K": (Ice40(), Resources(5280, 5280, 8, 30, spram=4)),
    "iCE40UP3K": (Ice40(), Resources(2800, 2800, 4, 20, spram=4)),
    **dict.fromkeys(("iCE40HX8K", "iCE40LP8K"), (PlainIce40(), Resources(7680, 7680, 0, 32))),
    **dict.fromkeys(("iCE40HX1K", "iCE40LP1K"), (PlainIce40(), Resources(1280, 1280, 0, 16))),
    "LFE5-12F": (Ecp5(), Resources(12144, 12144, 28, 32)),
    "LFE5-25F": (Ecp5(), Resources(24288, 24288, 28, 56)),
    "LFE5-45F": (Ecp5(), Resources(43848, 43848, 72, 108)),
    "LFE5-85F": (Ecp5(), Resources(83640, 83640, 156, 208)),
    "GW1N-9": (Gowin(), Resources(8640, 6480, 20, 26)),
    "GW2A-18": (Arora(), Resources(20736, 15552, 48, 46)),
}


def _named(name: str, part: str, module: str, platform: str, programmer: str) -> Board:
    return Board(name, *_PARTS[part], lambda: getattr(import_module(module), platform)(), programmer)


BOARDS = {
    board.name: board
    for board in (
        _named("icebreaker", "iCE40UP5K", "amaranth_boards.icebreaker", "ICEBreakerPlatform", "ice40_generic"),
        _named("ulx3s", "LFE5-85F", "amaranth_boards.ulx3s", "ULX3S_85F_Platform", "ulx3s"),
        _named("tangnano9k", "GW1N-9", "amaranth_boards.tang_nano_9k", "TangNano9kPlatform", "tangnano9k"),
        _named("tangnano20k", "GW2A-18", f"{__package__}.tang_nano_20k", "TangNano20kPlatform", "tangnano20k"),
    )
}


def find_board(name: str | Path) -> Board:
    """A board by name, or from a Python file that defines one Amaranth platform. The file is run."""
    if str(name).lower() in BOARDS:
        return BOARDS[str(name).lower()]
    if Path(name).suffix != ".py":
        raise InputError(
            f"unknown board {str(name)!r}; choose from {', '.join(BOARDS)}, or give a platform file ending in .py"
        )
    if not Path(name).is_file():
        raise InputError(f"there is no platform file at {name}; give its path with --board")
    return _from_file(Path(name).resolve())


def _from_file(path: Path) -> Board:
    from amaranth.build import Platform

    try:
        found = [item for item in runpy.run_path(str(path), run_name="user_board").values() if inspect.isclass(item)]
        found = [kind for kind in found if issubclass(kind, Platform) and not inspect.isabstract(kind)]
        found = [kind for kind in found if kind.__module__ == "user_board"] or found
        platform: Any = found[0]() if len(found) == 1 else None
    except Exception as error:  # it is the user's program, and can fail in any way
        raise InputError(f"{path} failed: {type(error).__name__}: {error}") from None
    if platform is None:
        raise InputError(f"{path} must define one Amaranth platform, and it has {len(found)}")
    if not platform.default_clk or (platform.default_clk, 0) not in platform.resources:
        raise InputError(f"the platform in {path} needs a default_clk that is a clock pin")
    part = (
        f"{platform.series[:4]}-{platform.size}"
        if hasattr(platform, "series")
        else str(getattr(platform, "device", "?"))
    )
    if (known := _PARTS.get(f"LFE5-{part.split('-')[-1]}" if part.startswith("LFE5") else part)) is None:
        raise InputError(f"{path} is for the part {part}, and neuroloom knows {', '.join(_PARTS)}")
    return Board(str(path), *known, found[0], getattr(platform, "openfpgaloader_board", None))
