"""The two ways to lay out a network: what each asks of the quantiser, and what it reports."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..boards.catalogue import find_board
from ..boards.estimate import estimate
from ..boards.family import Board
from ..golden.delays import fed_back
from ..golden.design import Design
from ..golden.errors import CheckFailed, InputError
from ..golden.network import Network
from ..hw.array.mac_array import MacArray
from ..hw.array.plan import Backend, Plan
from ..hw.array.planner import plan_geometry
from ..hw.array.program import images
from ..hw.loader import to_bytes
from ..hw.target import PORTABLE
from ..hw.unrolled.core import DEFAULT_CLOCK_MHZ, Unrolled
from .directory import Report

ARCHITECTURES = ("folded", "unrolled")
MOST_UNROLLED_WEIGHTS = 40_000


@dataclass(frozen=True)
class Hardware:
    """An engine, its multipliers, its part of the report, and the weights that it loads."""

    engine: Any
    lanes: int
    details: Report
    probe: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    weights: bytes = b""


def folded(plan: Plan, board: Board | None) -> Hardware:
    grid = plan.geometry
    array = {"lanes": grid.lanes, "rows": grid.rows, "columns": grid.columns, "busy": round(plan.busy, 4)}
    weights = to_bytes(images(plan).values()) if plan.design.loadable_bits else b""
    details = {"array": array, "estimate": _estimate(plan, board)}
    return Hardware(MacArray(plan.design, plan), grid.lanes, details, plan.probe, weights)


def _estimate(plan: Plan, board: Board | None) -> Report:
    """A portable core is priced as if it were on an ECP5, where its multipliers fit one."""
    if board is None:
        board = find_board("ulx3s")
        try:
            plan = plan_geometry(Backend(plan.design, board.family.target), plan.geometry)
        except CheckFailed:
            return {}
    needs = estimate(plan, board.family)
    return {"board": board.name, "lut4": needs.lut4, "dsp": needs.dsp, "bram": needs.bram, "spram": needs.spram}


def check_unrollable(network: Network, board: Board | None) -> None:
    """Refuses the hopeless before any search: no weight that matters costs less than a LUT."""
    count = sum(np.count_nonzero(layer.weights) for layer in network.layers)
    if count > (most := min(board.budget.lut4, MOST_UNROLLED_WEIGHTS) if board else MOST_UNROLLED_WEIGHTS):
        raise CheckFailed(
            f"{count} weights are too many to unroll{f' on {board.name}' if board else ''}; the limit is {most}. "
            "The nearest setting that works is --arch folded"
        )
    if fed_back(network.layers):
        raise InputError("a network with feedback cannot give a result every clock; use --arch folded")


def unrolled(design: Design, board: Board | None, clock: float | None) -> Hardware:
    clock = clock or (board.family.clock_mhz if board else DEFAULT_CLOCK_MHZ)
    core = Unrolled(design, clock, board.family.target if board else PORTABLE, board.budget.dsp if board else 0)
    if board and core.estimated_luts > (room := board.room.lut4):
        raise CheckFailed(
            f"unrolled, the design needs about {core.estimated_luts} LUTs, and {board.name} has room for {room}. "
            "Raise --tolerance, or use --arch folded"
        )
    needs = {"board": board.name if board else "ulx3s", "lut4": core.estimated_luts, "dsp": core.products}
    details = {"unrolled": {"adders": core.adders, "clock_mhz": clock}, "estimate": needs | {"bram": 0, "spram": 0}}
    return Hardware(core, core.products, details)
