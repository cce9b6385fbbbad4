"""Changes the clock of a routed ECP5 design in its configuration text, which saves placing it again.

nextpnr cannot do this: a design that it reads back loses its tied pins.
"""

import json
import re
from pathlib import Path

from amaranth import Const, Instance, Module, Signal

from .family import Clocking

ROUTED = "routed.json"


def add_pace_luts(m: Module, codes: Signal) -> None:
    """Gives each bit of the UART's pace a LUT of its own."""
    for index, bit in enumerate(codes):
        pins = {f"i_{pin}": Const(0, 1) for pin in "ABCD"}
        table = Const(0xFFFF * (codes.init >> index & 1), 16)
        m.submodules[f"pace{index}"] = Instance("LUT4", a_keep=1, p_INIT=table, o_Z=bit, **pins)


def _words(clocking: Clocking, places: dict[int, str]) -> dict[tuple[str, str], str]:
    """By the start of a tile's heading and a word's name, the bits that `clocking` sets."""
    words = {(r"_group \S+:PLL", name): f"{value - name.endswith('_DIV'):07b}" for name, value in clocking.pll.items()}
    for index, place in places.items():
        column, row, lut = place.split("/")
        words[f" R{row[1:]}C{column[1:]}:PLC2", f"{lut}.INIT"] = str(clocking.pace >> index & 1) * 16
    return words


def change_clock(config: Path, old: Clocking, new: Clocking) -> bool:
    """False, with nothing changed, unless every word is found with the value that `old` gave it."""
    [module] = json.loads(config.with_name(ROUTED).read_bytes())["modules"].values()
    places = {
        int(name[4:]): cell["attributes"]["NEXTPNR_BEL"]
        for name, cell in module["cells"].items()
        if re.fullmatch(r"pace\d+", name)
    }
    text, wanted = config.read_text(), _words(new, places)
    for (tile, word), bits in _words(old, places).items():
        text, count = re.subn(
            rf"(\.tile{tile}.*\n(?:.+\n)*?word: {word} ){bits}\n", rf"\g<1>{wanted[tile, word]}\n", text
        )
        if count != 1:
            return False
    if any(bit not in places for bit in range((old.pace | new.pace).bit_length())):
        return False
    config.write_text(text)
    return True
