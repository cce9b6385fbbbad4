"""Picks the best plan that a board has room for."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from ..golden.design import Design
from ..golden.errors import CheckFailed
from ..hw.array.mac_array import DEFAULT_LANES
from ..hw.array.plan import Plan
from ..hw.array.planner import rank_plans
from ..hw.target import PORTABLE
from .estimate import estimate
from .family import Board, Resources

LINK_BLOCKS = 2  # the host link's two buffers
LINK_CELLS = 600
ROUTABLE = 0.8  # of a part's logic cells
_MOST_LOGIC_LANES = 256
_RESOURCES = {"lut4": "LUTs", "dsp": "DSP blocks", "bram": "block RAMs", "spram": "SPRAM blocks"}


class DoesNotFit(CheckFailed):
    """The caller adds the nearest setting that does."""


def _most_lanes(design: Design, board: Board) -> tuple[int, str]:
    dsp = board.family.target.dsp_for(max(design.weight_bits, design.operand_bits))
    if design.signs_only or dsp is None:
        each = design.operand_bits * (8 if design.signs_only else 6 * design.weight_bits)
        return max(min(board.budget.lut4 // each, _MOST_LOGIC_LANES), 1), "its logic has room for"
    return board.budget.dsp * dsp.products, f"its {board.budget.dsp} DSP blocks make"


def _plans(design: Design, board: Board, lanes: int | None) -> Iterator[Plan]:
    """From the fastest down: in block RAM, and then, for loadable weights, in the large single-port RAM."""
    most, reason = _most_lanes(design, board)
    if lanes is not None and lanes > most:
        raise CheckFailed(
            f"{lanes} lanes do not fit {board.name}: {reason} {most} products of "
            f"{design.weight_bits} by {design.operand_bits} bits. The nearest setting that works is --lanes {most}"
        )
    target, count = board.family.target, most
    for _ in range(6 if lanes is None else 1):
        yield from rank_plans(design, range(1, count + 1) if lanes is None else [lanes], target)
        count = max(count * 2 // 3, 1)
    if design.loadable_bits and board.budget.spram:
        count = min(most, 16 * board.budget.spram // design.weight_bits)
        yield from rank_plans(design, range(1, count + 1) if lanes is None else [lanes], target, blank=True)


def fit_plan(design: Design, board: Board | None, lanes: int | None) -> Plan:
    if board is None:
        return rank_plans(design, range(1, DEFAULT_LANES + 1) if lanes is None else [lanes], PORTABLE)[0]
    room = replace(
        board.budget, lut4=int(ROUTABLE * board.budget.lut4) - LINK_CELLS, bram=board.budget.bram - LINK_BLOCKS
    )
    stored = sum(np.count_nonzero(layer.weights) * max(layer.weight_format.bits - 1, 1) for layer in design.layers)
    least = stored // max(width * depth for width, depth in board.family.block_shapes)
    shortages = {}
    for plan in _plans(design, board, lanes):
        # Working out a plan's needs takes a while, so the hopeless ones are skipped.
        needs = (
            Resources(bram=int(least)) if least > room.bram and not plan.backend.blank else estimate(plan, board.family)
        )
        over = {name: need for name, need in asdict(needs).items() if need > getattr(room, name)}
        if not over:
            return plan
        name = max(over, key=lambda name: over[name] / max(getattr(room, name), 1))
        shortages[over[name] / max(getattr(room, name), 1)] = name, over[name]
    name, need = shortages[min(shortages)]
    raise DoesNotFit(
        f"with {design.products} weights of {design.weight_bits} bits, the design needs at least {need} "
        f"{_RESOURCES[name]}, and {board.name} has room for {getattr(room, name)}"
    )
