"""Folds a Hopfield design as little as a board allows."""

from collections.abc import Iterator
from dataclasses import replace

from ..golden.errors import CheckFailed
from ..golden.hopfield.design import HopfieldDesign, Mode
from ..hw.hopfield.engine import Hopfield
from ..hw.hopfield.layout import Layout
from ..hw.target import PORTABLE
from .estimate import count_blocks, memories_of
from .family import Board

# Wider engines fit a large part, but their broadcasts cost clock rate and they take many minutes to route.
_MOST_LANES, _MOST_PORTABLE_LANES = 256, 128


def logic_cells(layout: Layout) -> int:
    """A rough count of look-up tables and of the flip-flops that cannot share their cells."""
    design, bits = layout.design, layout.design.field_format.bits + layout.design.output.format.bits
    words = design.replicas * layout.folds
    ring = words if words <= 16 and layout.target.small_ram < words else 2
    per_lane = bits * (6 + 3 * layout.graded + ring) + design.weight_format.bits + 5 * design.hebb_bits
    return layout.lanes * per_lane + design.size * (4 if design.stochastic else 9) + 700 * design.stochastic


def _candidates(
    design: HopfieldDesign, board: Board | None, lanes: int | None, replicas: int | None
) -> Iterator[Layout]:
    target, most = (board.family.target, _MOST_LANES) if board else (PORTABLE, _MOST_PORTABLE_LANES)
    folded = sorted({-(-design.size >> k) for k in range(design.size.bit_length() + 1)}, reverse=True)
    for count in [count for count in folded if count <= most] if lanes is None else [lanes]:
        layout = Layout(design, count, target)
        filling = -(-layout.loop_latency // layout.folds) if design.mode is Mode.ANNEAL else 1
        yield replace(layout, design=replace(design, replicas=replicas or filling))


def _shortage(layout: Layout, board: Board) -> str | None:
    if (cells := logic_cells(layout)) > board.room.lut4:
        return f"about {cells} logic cells, and {board.name} has room for {board.room.lut4}"
    room = board.room.bram
    if (blocks := count_blocks(memories_of(Hopfield(layout.design, layout.lanes, layout.target)), board.family)) > room:
        return f"{blocks} block RAMs, and {board.name} has {room} beside the host link"
    return None


def fit_layout(design: HopfieldDesign, board: Board | None, lanes: int | None, replicas: int | None = None) -> Layout:
    """The fastest layout that fits, with enough replicas to fill its pipeline unless `replicas` is given."""
    if board is None:
        return next(_candidates(design, board, lanes, replicas))
    size = f"{design.size} neurons with {design.weight_bits}-bit weights"
    capacity = board.budget.bram * max(width * depth for width, depth in board.family.block_shapes)
    if design.size**2 > capacity:
        raise CheckFailed(f"{size} do not fit the {capacity} bits of block RAM on {board.name}; leave out --board")
    for layout in _candidates(design, board, lanes, replicas):
        if not (shortage := _shortage(layout, board)):
            return layout
        if logic_cells(layout) <= board.room.lut4 and design.size**2 * design.weight_bits > capacity:
            break  # the weights are too many in any shape
    if lanes is not None:
        nearest = fit_layout(design, board, None, replicas)
        raise CheckFailed(f"{lanes} lanes need {shortage}. The nearest setting that works is --lanes {nearest.lanes}")
    raise CheckFailed(f"{size} need {shortage}; use fewer --bits or a larger board")
