"""Picks the best plan that a board has room for."""



from ..golden.design import Design
from ..golden.errors import CheckFailed
from ..hw.array.mac_array import DEFAULT_LANES
from ..hw.array.plan import Plan
from ..hw.array.planner import rank_plans
from ..hw.target import PORTABLE
from .estimate import estimate
from .family import Board

LINK_BLOCKS = 2  # the host link's two buffers
LINK_CELLS = 600
ROUTABLE = 0.8  # of a part's logic cells
_MOST_LOGIC_LANES = 256


class DoesNotFit(CheckFailed):
    """The caller adds the nearest setting that does."""


def _most_lanes(design: Design, board: Board) -> tuple[int, str]:
    if design.signs_only:
        return min(board.budget.lut4 // (8 * design.operand_bits), _MOST_LOGIC_LANES), "its logic has room for"
    dsp = board.family.target.dsp_for(max(design.weight_bits, design.operand_bits))
    return board.budget.dsp * (dsp.products if dsp else 1), f"its {board.budget.dsp} DSP blocks make"


def fit_plan(design: Design, board: Board | None, lanes: int | None) -> Plan:
    if board is None:
        return rank_plans(design, range(1, DEFAULT_LANES + 1) if lanes is None else [lanes], PORTABLE)[0]
    (most, reason), room = _most_lanes(design, board), board.budget.bram - LINK_BLOCKS
    if lanes is not None and lanes > most:
        raise CheckFailed(
            f"{lanes} lanes do not fit {board.name}: {reason} {most} products of "
            f"{design.weight_bits} by {design.operand_bits} bits. The nearest setting that works is --lanes {most}"
        )
    blocks, logic = [], []
    while most:
        for plan in rank_plans(design, range(1, most + 1) if lanes is None else [lanes], board.family.target):
            reads, bits = sum(len(slot.work.reads) for slot in plan.slots), design.weight_bits
            # Sparse and narrow weights may take less than their full width, but not a third of it.
            if (least := board.family.blocks(plan.geometry.lanes * bits, reads)) > 3 * room:
                blocks.append(least)
                continue
            needs = estimate(plan, board.family)
            if needs.bram <= room and needs.lut4 <= ROUTABLE * board.budget.lut4 - LINK_CELLS:
                return plan
            blocks.append(needs.bram)
            logic.append(needs.lut4)
        most = most * 3 // 4 if lanes is None and min(blocks) < 1.5 * room else 0
    if min(blocks) <= room:
        raise DoesNotFit(f"the design needs about {min(logic)} LUTs, which with its flip-flops is more than {board.name} has")
    raise DoesNotFit(
        f"the design needs {min(blocks)} block RAMs, with {design.products} weights of {design.weight_bits} bits, "
        f"and {board.name} has {room} beside the host link"
    )
