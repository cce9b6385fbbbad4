"""Picks the best plan that a board has room for."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from ..golden.design import Design
from ..golden.errors import CheckFailed
from ..hw.array.mac_array import DEFAULT_LANES
from ..hw.array.plan import Plan
from ..hw.array.planner import rank_plans
from ..hw.array.schedule import Geometry, cut
from ..hw.target import PORTABLE
from .estimate import estimate, rom_blocks
from .family import Board, Resources

_OTHER_BLOCKS = 0.06  # of a part: about what the activations, biases and queues take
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


def _weight_blocks(design: Design, geometry: Geometry, board: Board) -> int:
    """If no two columns of bits are alike."""
    words = sum(len(work.reads) for work in cut(design, geometry))
    return rom_blocks(geometry.lanes * design.weight_bits, words, design.loadable_bits > 0, board.family)


def _plans(design: Design, board: Board, lanes: int | None, hopeless: bool) -> Iterator[Plan]:
    """From the fastest down: in block RAM, and then, for loadable weights, in the large single-port RAM."""
    most, reason = _most_lanes(design, board)
    if lanes is not None and lanes > most:
        raise CheckFailed(
            f"{lanes} lanes do not fit {board.name}: {reason} {most} products of "
            f"{design.weight_bits} by {design.operand_bits} bits. The nearest setting that works is --lanes {most}"
        )
    target, count = board.family.target, most

    def weights_fit(geometry: Geometry) -> bool:
        return _weight_blocks(design, geometry, board) <= (1 - _OTHER_BLOCKS) * board.room.bram

    for turn in range(6 if lanes is None else 1):
        counts = range(1, count + 1) if lanes is None else [lanes]
        yield from rank_plans(design, counts, target)
        if not turn and not hopeless:  # only a few shapes fill their blocks well, and they may not be the very fastest
            yield from rank_plans(design, counts, target, admits=weights_fit)
        count = max(count * 2 // 3, 1)
    if design.loadable_bits and board.budget.spram:
        count = min(most, 16 * board.budget.spram // design.weight_bits)
        yield from rank_plans(design, range(1, count + 1) if lanes is None else [lanes], target, blank=True)


def fit_plan(design: Design, board: Board | None, lanes: int | None) -> Plan:
    if board is None:
        return rank_plans(design, range(1, DEFAULT_LANES + 1) if lanes is None else [lanes], PORTABLE)[0]
    room = board.room
    stored = sum(np.count_nonzero(layer.weights) * max(layer.weight_format.bits - 1, 1) for layer in design.layers)
    least = int(stored) // max(width * depth for width, depth in board.family.block_shapes)
    shortages, saved = {}, list[int]()
    for plan in _plans(design, board, lanes, least > room.bram):
        # Working out a plan's needs takes a while, so the hopeless are skipped. Columns of bits that are alike
        # save blocks, but seldom more than in the wider plans before.
        plain = 0 if plan.backend.blank else _weight_blocks(design, plan.geometry, board)
        fewest = plain and max(least, plain - max(saved, default=plain))
        if fewest > room.bram:
            needs = Resources(bram=fewest)
        else:
            needs = estimate(plan, board.family)
            saved += [0, plain - needs.bram]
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
