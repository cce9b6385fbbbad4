"""Picks the best plan that a board has room for."""

from collections.abc import Iterator
from typing import Any

from amaranth import Fragment, Shape
from amaranth.hdl import MemoryInstance

from ..golden.design import Design
from ..golden.errors import CheckFailed
from ..hw.array.mac_array import DEFAULT_LANES, MacArray
from ..hw.array.plan import Plan
from ..hw.array.planner import rank_plans
from ..hw.target import PORTABLE
from .family import Board

LINK_BLOCKS = 2  # the host link's two buffers


class DoesNotFit(CheckFailed):
    """The caller adds the nearest setting that does."""


def _memories(fragment: Any) -> Iterator[Any]:
    if isinstance(fragment, MemoryInstance):
        yield fragment
    for inner, *_ in fragment.subfragments:
        yield from _memories(inner)


def count_blocks(component: Any, board: Board) -> int:
    """The block RAMs that `component` will take."""
    return sum(
        board.family.blocks(Shape.cast(memory._data.shape).width, memory._data.depth, bool(memory._write_ports))
        for memory in _memories(Fragment.get(component, None))
    )


def products_per_dsp(design: Design, board: Board) -> int:
    dsp = board.family.target.dsp_for(max(design.weight_bits, design.operand_bits))
    return dsp.products if dsp else 1


def fit_plan(design: Design, board: Board | None, lanes: int | None) -> Plan:
    if board is None:
        return rank_plans(design, range(1, DEFAULT_LANES + 1) if lanes is None else [lanes], PORTABLE)[0]
    most, room = board.budget.dsp * products_per_dsp(design, board), board.budget.bram - LINK_BLOCKS
    if lanes is not None and lanes > most:
        raise CheckFailed(
            f"{lanes} lanes do not fit {board.name}: its {board.budget.dsp} DSP blocks make {most} products of "
            f"{design.weight_bits} by {design.operand_bits} bits. The nearest setting that works is --lanes {most}"
        )
    needs = []
    while most:
        for plan in rank_plans(design, range(1, most + 1) if lanes is None else [lanes], board.family.target):
            reads = sum(len(slot.work.reads) for slot in plan.slots)
            blocks = board.family.blocks(plan.geometry.lanes * design.weight_bits, reads)
            needs.append(blocks if blocks > room else count_blocks(MacArray(design, plan), board))
            if needs[-1] <= room:
                return plan
        most = most * 3 // 4 if lanes is None and min(needs) < 1.5 * room else 0
    raise DoesNotFit(
        f"the design needs {min(needs)} block RAMs, with {design.products} weights of {design.weight_bits} bits, "
        f"and {board.name} has {room} beside the host link"
    )
