"""Gives each ECP5 DSP block constants of its own.

nextpnr feeds their control pins from one LUT for the whole chip, and in a full chip takes seconds over each route.
"""

import itertools
from typing import Any

_ROUTED_PINS = ("CE", "RST", "SIGNED", "SOURCE")  # data pins are tied at the block itself


def localise_constants(module: dict[str, Any]) -> None:
    cells = module["cells"]
    used = [bit for cell in cells.values() for bits in cell["connections"].values() for bit in bits]
    used += [bit for net in module["netnames"].values() for bit in net["bits"]]
    nets = itertools.count(max(bit for bit in used if isinstance(bit, int)) + 1)
    for name, block in [item for item in cells.items() if item[1]["type"] == "MULT18X18D"]:
        pins = block["connections"]
        for level, net in zip("01", nets, strict=False):
            pins |= {pin: [net] for pin, bits in pins.items() if pin.startswith(_ROUTED_PINS) and bits == [level]}
            cells[f"{name}_tie{level}"] = {
                "type": "LUT4",
                "parameters": {"INIT": level * 16},
                "port_directions": dict.fromkeys("ABCD", "input") | {"Z": "output"},
                "connections": {pin: ["0"] for pin in "ABCD"} | {"Z": [net]},
            }
