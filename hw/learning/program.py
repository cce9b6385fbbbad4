"""A learning core's instructions, with the waits that its pipelines need, and so its exact timing."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from ...golden.learning.design import SLOPE, Curve, LearningDesign, Rule
from ..activation import TransferLogic
from ..array.plan import Backend, Plan
from ..array.planner import plan_geometry
from ..array.schedule import Geometry
from ..pipeline import tree_latency
from ..target import Target

OPERANDS_AT = 3  # clocks from an instruction's addresses to the multipliers
STARTS_AFTER = 3  # from the last input to the first instruction


class Op(IntEnum):
    """Bits of an instruction's `op`."""

    HIDDEN = 0
    OUTPUT = 1
    READ = 2
    ERROR = 3
    BACK = 4
    UPDATE = 5
    DECAY = 6  # with ERROR or UPDATE: the second half of Oja's rule


@dataclass(frozen=True, eq=False)
class Program:
    design: LearningDesign
    target: Target
    front_lanes: int = 1

    @cached_property
    def front(self) -> Plan | None:
        """One column, so that its ports are one value wide."""
        front = self.design.front
        return plan_geometry(Backend(front, self.target), Geometry(self.front_lanes, 1)) if front else None

    @property
    def weight_memories(self) -> Target:
        """Weights are wide, so they go into blocks as soon as logic would need a multiplexer."""
        return replace(self.target, small_ram=min(self.target.small_ram, 16))

    def curve_latency(self, curve: Curve | None) -> int:
        return TransferLogic(curve.transfer, self.target).latency + 1 if curve else 0

    @property
    def products_at(self) -> int:
        return OPERANDS_AT + self.target.multiply_latency(16)

    @property
    def sums_at(self) -> int:
        return self.products_at + tree_latency(self.design.lanes) + 1

    @property
    def values_at(self) -> int:
        return self.sums_at + 2

    @property
    def hidden_at(self) -> int:
        return self.values_at + max(map(self.curve_latency, (self.design.activation, self.design.slope)))

    @property
    def errors_at(self) -> int:
        return 3 + self.curve_latency(self.design.square) + 4

    @property
    def blame_at(self) -> int:
        """Of the first lane, after the last read of a BACK."""
        return self.products_at + 4 + tree_latency(SLOPE.bits) + 1

    @property
    def written_at(self) -> int:
        return self.products_at + 3 + 2 * bool(self.design.momentum)

    def first_word(self, value: int) -> int:
        return sum(self.design.words(layer) for layer in range(value))

    def first_neuron(self, layer: int) -> int:
        return sum(len(weights) for weights in self.design.weights[:layer])

    def _over(self, layer: int, wait: int, *ops: Op) -> dict[str, int]:
        """A pass over a layer, and then a rest: of `wait` clocks, or of `haste` if the sample is learnt from."""
        design = self.design
        return {
            "op": sum(1 << op for op in ops),
            "weight": sum(len(design.weights[k]) * design.words(k) for k in range(layer)),
            "stride": 1,
            "value": self.first_word(layer),
            "neuron": self.first_neuron(layer),
            "words": design.words(layer),
            "rows": len(design.weights[layer]),
            "wait": max(wait, 1),
            "haste": max(wait, 1),
        }

    @cached_property
    def inference(self) -> list[dict[str, int]]:
        top = len(self.design.weights) - 1
        hidden = [self._over(layer, self.hidden_at, Op.HIDDEN) for layer in range(top)]
        output = self._over(top, self.values_at + 2, Op.OUTPUT)
        if self.design.rule not in (Rule.PERCEPTRON, Rule.COMPETITIVE):  # an error needs no output but its own
            output["haste"] = max(self.values_at - self.design.neurons, 1)
        return [*hidden, output]

    @cached_property
    def learning(self) -> list[dict[str, int]]:
        design, top = self.design, len(self.design.weights) - 1
        last_wait = self.written_at - STARTS_AFTER - 1
        errors = self._over(top, self.errors_at - design.neurons, Op.ERROR) | {"words": 1}
        steps = [errors]
        for layer in range(top, 0, -1):
            back, size = self._over(layer, 0, Op.BACK), len(design.weights[layer - 1])
            counts = np.diff([*range(0, size, design.lanes), size]).tolist()
            for word, count in enumerate(counts):
                own = {"weight": back["weight"] + word, "stride": back["words"], "words": 1, "drains": count}
                own["blamed"] = self.first_neuron(layer - 1) + word * design.lanes
                steps.append(back | own | {"haste": max(count - back["rows"], 1) if word + 1 < len(counts) else 1})
            needed = self.blame_at + counts[-1] * (layer > 1)
            steps.append(self._over(layer, needed - back["rows"] * back["words"] - 2, Op.UPDATE))
        steps.append(self._over(0, last_wait, Op.UPDATE))
        if design.square:
            steps.append(errors | {"op": 1 << Op.ERROR | 1 << Op.DECAY, "haste": self.errors_at + self.written_at})
            steps.append(self._over(0, last_wait, Op.UPDATE, Op.DECAY))
        return steps

    @property
    def reading(self) -> dict[str, int]:
        return self._over(0, self.values_at + 2, Op.READ) | {"words": 1, "rows": self.design.output.count, "stride": 0}

    @property
    def _intake(self) -> int:
        """Clocks from the first beat to the first instruction."""
        beats = self.design.ports[0].beats - 1
        return STARTS_AFTER + (self.design.header + self.front.latency if self.front else beats)

    @property
    def interval(self) -> int:
        return self._intake + _clocks(self.inference, "wait")

    @property
    def step_interval(self) -> int:
        return self._intake + _clocks([*self.inference, *self.learning], "haste")

    @property
    def latency(self) -> int:
        """From the first beat in to the last beat out."""
        return self.interval - 1 - (self.design.rule is Rule.COMPETITIVE)


def _clocks(instructions: list[dict[str, int]], rest: str) -> int:
    return sum(1 + step["words"] * step["rows"] + step[rest] for step in instructions)
