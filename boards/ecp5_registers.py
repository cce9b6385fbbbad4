"""Moves the flip-flops after an ECP5 block RAM into its output register, which Yosys never uses.

That takes the block's clock-to-output time from 5.8 ns to 1.
"""

from collections import defaultdict
from typing import Any

Cell = dict[str, Any]


def _enable(flop: Cell) -> list[Any] | None:
    """The net that enables a flip-flop that starts at 0 and has no reset; None for any other cell."""
    settings, pins = {name: value.strip() for name, value in flop["parameters"].items()}, flop["connections"]
    plain = {"CLKMUX": "CLK", "LSRMUX": "LSR", "REGSET": "RESET"}
    if flop["type"] != "TRELLIS_FF" or pins["LSR"] != ["0"] or any(settings[name] != plain[name] for name in plain):
        return None
    return {"1": ["1"], "CE": pins.get("CE")}.get(settings["CEMUX"])


def absorb_registers(module: dict[str, Any]) -> None:
    """Only where the flip-flops share the port's own enable, so it does not matter which one the silicon obeys."""
    cells, readers = module["cells"], defaultdict(list)
    for name, cell in cells.items():
        for pin, bits in cell["connections"].items():
            for bit in bits if not (cell["type"] == "DP16KD" and pin.startswith("DO")) else ():
                readers[bit].append((name, pin))
    exported = {bit for port in module["ports"].values() for bit in port["bits"]}
    for block in [cell for cell in cells.values() if cell["type"] == "DP16KD"]:
        pins, joined = block["connections"], int(block["parameters"]["DATA_WIDTH_B"], 2) == 36
        # At 36 bits, port B reads through the output pins and registers of both.
        for port, sides in [("B", "AB")] if joined else [("A", "A"), ("B", "B")]:
            outputs = [pin for pin, bits in pins.items() if pin[:2] == "DO" and pin[2] in sides and bits]
            loads = {pin: readers[pins[pin][0]] for pin in outputs if readers[pins[pin][0]]}
            if not loads or pins[f"RST{port}"] != ["0"] or any(pins[pin][0] in exported for pin in outputs):
                continue
            if all(
                len(load) == 1 and load[0][1] == "DI" and _enable(cells[load[0][0]]) == pins[f"CE{port}"]
                for load in loads.values()
            ):
                for pin, [(flop, _)] in loads.items():
                    pins[pin] = cells.pop(flop)["connections"]["Q"]
                for side in sides:
                    block["parameters"][f"REGMODE_{side}"] = "OUTREG"
                    pins[f"OCE{side}"], pins[f"CLK{side}"] = pins[f"CE{port}"], pins[f"CLK{port}"]
