"""What a core will take on a board, without synthesising it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from amaranth import Fragment, Shape
from amaranth.hdl import MemoryInstance

from ..golden.design import Softmax
from ..hw.activation import TransferLogic
from ..hw.array.mac_array import MacArray
from ..hw.array.plan import Plan
from .family import Family, Resources


@dataclass(frozen=True)
class MemoryShape:
    """`granule` is how many bits one write enable covers; 0 for a ROM. `style` is what the synthesiser is told."""

    width: int
    depth: int
    granule: int
    style: str


def _memories(fragment: Any) -> Iterator[MemoryShape]:
    if isinstance(fragment, MemoryInstance):
        granule = fragment._write_ports[0]._granularity if fragment._write_ports else 0
        yield MemoryShape(
            Shape.cast(fragment._data.shape).width, fragment._data.depth, granule, fragment._attrs["ram_style"]
        )
    for inner, *_ in fragment.subfragments:
        yield from _memories(inner)


def memories_of(component: Any) -> list[MemoryShape]:
    return list(_memories(Fragment.get(component, None)))


def count_blocks(memories: list[MemoryShape], family: Family) -> int:
    return sum(
        family.arrange(memory.width, memory.depth, memory.granule)[0] for memory in memories if memory.style == "block"
    )


def rom_blocks(width: int, depth: int, writable: bool, family: Family) -> int:
    """For a memory whose columns all differ, without building it."""
    sections = family.target.sections(depth, writable)
    return sum(family.arrange(width, size, width * writable)[0] for _, size, in_blocks in sections if in_blocks)


def count_dsps(plan: Plan) -> int:
    dsp = plan.target.dsp_for(max(plan.design.weight_bits, plan.design.operand_bits))
    return 0 if plan.design.signs_only or dsp is None else -(-plan.geometry.lanes // dsp.products)


def _transfer_bits(logic: TransferLogic) -> np.ndarray:
    table, clamp = logic.transfer.table, (logic.transfer.high - logic.transfer.low).bit_length()
    fine, slope = (table.segment_bits, int(np.abs(np.diff(table.knots)).max()).bit_length() + 2) if table else (0, 0)
    return np.array([fine and fine * slope + logic.transfer.format.bits, logic.clamps * (clamp + 4) + fine * slope])


def logic_terms(plan: Plan, memories: list[MemoryShape], family: Family) -> np.ndarray:
    """Adder bits, multiplexer bits, LUTs of small ROMs, cells of small RAMs, and a 1 for the control."""
    design, backend, grid = plan.design, plan.backend, plan.geometry
    product = design.operand_bits + (0 if design.signs_only else design.weight_bits)
    terms, tree = grid.columns, 0
    while terms > 1:
        product, tree, terms = (product + 1, tree + terms // 2 * min(product + 1, backend.sum_bits), -(-terms // 2))
    biased = backend.biased_bits
    scaling = backend.gain_bits * backend.sum_bits
    shifter = backend.shifter.amount_bits * (biased - max(backend.shifter.least, 0))
    bits = np.array(
        [
            grid.rows * (tree + backend.sum_bits) + grid.drain * (biased + scaling),
            grid.rows * backend.sum_bits * (grid.drain_cycles > 1)
            + grid.drain * (shifter + scaling + (len(backend.hidden) - 1) * design.operand_bits)
            + (grid.columns * bool(plan.hidden_words) + grid.lanes * design.signs_only) * design.operand_bits
            + plan.input.per_beat * plan.input.format.bits,
        ]
    )
    if not design.signs_only and not plan.target.dsps:
        bits += grid.lanes * design.operand_bits * design.weight_bits
    bits += sum(grid.drain * _transfer_bits(logic) for logic in backend.hidden)
    for index, logic in zip(backend.serial, backend.paths, strict=True):
        layer = design.layers[index]
        bits += plan.output.per_beat * _transfer_bits(logic) + bool(layer.reduction) * layer.transfer.format.bits
        if isinstance(layer.reduction, Softmax):
            total = layer.reduction.exponential.format.bits + layer.neurons.bit_length()
            bits += (layer.reduction.bits + 3) * total * np.array([1, family.divider_muxes])
            bits += _transfer_bits(TransferLogic(layer.reduction.exponential, plan.target))
    small = [memory for memory in memories if memory.style not in ("block", "huge")]
    roms = sum(
        memory.width * (1 if memory.depth <= 16 else memory.depth // 5) for memory in small if not memory.granule
    )
    # Blocks that hold different addresses are joined by a multiplexer.
    stacked = [(m.width, family.arrange(m.width, m.depth, m.granule)[1]) for m in memories if m.style == "block"]
    bits[1] += sum(width * (sections - 1) for width, sections in stacked) * 3 // 4
    rams = sum(m.width // m.granule * -(-m.granule // 4) * -(-m.depth // 16) for m in small if m.granule)
    return np.array([*bits, roms, rams, 1])


def estimate(plan: Plan, family: Family) -> Resources:
    """The core's DSPs and block RAMs, and its LUTs by weights fitted to synthesis. Flip-flops are not estimated."""
    memories = memories_of(MacArray(plan.design, plan))
    luts = round(float(logic_terms(plan, memories, family) @ family.lut_weights))
    large = sum(family.large_blocks(memory.width, memory.depth) for memory in memories if memory.style == "huge")
    return Resources(lut4=luts, spram=large, dsp=count_dsps(plan), bram=count_blocks(memories, family))
