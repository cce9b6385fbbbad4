"""A schedule with its exact timing and buffer sizes: all that is needed to build the array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...golden.delays import fed_back
from ...golden.design import Design, Softmax, Transfer, Winner
from ...golden.ports import Port
from ..activation import Shifter, TransferLogic, rounding_offset
from ..pipeline import signed_shape, tree_latency
from ..reductions import Argmax, softmax_latency
from ..target import Target
from .schedule import Geometry, Slot, results_per_clock

LAUNCH_LATENCY = 3  # from a sample's last beat to clock 0 of its round
QUEUE_LATENCY = 2
RESTART_LATENCY = 4  # for the sequencer to go back to its first instruction
_SHORTEST_ROUND = 2
_SPREAD_BITS = 1 << 20  # of weights, which then lie all over a large part


def _contents(transfer: Transfer) -> tuple[object, ...]:
    table = transfer.table
    shape = (table.knots.tobytes(), table.segment_bits, table.guard_bits) if table else ()
    return (transfer.low, transfer.high, *shape)


class Backend:
    """The stages after the grid, which depend on the design but not on the geometry."""

    def __init__(self, design: Design, target: Target, blank: bool = False) -> None:
        """`blank` puts loadable weights in a single-port RAM that starts empty."""
        self.design, self.target, self.blank = design, target, blank
        layers = design.layers
        self.shifter = Shifter(min(int(k.shift.min()) for k in layers), max(int(k.shift.max()) for k in layers))
        # Without multipliers, a weight of -1 only inverts, and the offset adds the missing 1.
        missing = [np.count_nonzero(layer.weights < 0, axis=1) * design.signs_only for layer in layers]
        self.sum_bits = max(b.plus(-m).format.bits for b, m in zip(design.bounds, missing, strict=True))
        rounding = [
            np.array([rounding_offset(int(shift), k.transfer.rounding) for shift in k.shift], object) for k in layers
        ]
        self.offsets = [(k.bias + r + m * k.gains).tolist() for k, r, m in zip(layers, rounding, missing, strict=True)]
        """Per neuron: the bias, with the constant that makes the shift round."""
        self.biased = [b.biased(k).plus(r) for b, k, r in zip(design.bounds, layers, rounding, strict=True)]
        self.offset_bits = signed_shape([offset for offsets in self.offsets for offset in offsets]).width
        self.biased_bits = max(bounds.format.bits for bounds in self.biased)
        gains = np.concatenate([layer.gains for layer in layers])
        self.gain_bits = int(gains.max()).bit_length() if (gains != 1).any() else 0
        self.gain_latency = tree_latency(self.gain_bits) if self.gain_bits else 0
        if design.loadable_bits:
            self._make_room()
        inner = [index for index in range(len(layers)) if index + 1 not in design.heads]
        hidden = [layers[index] for index in inner if not layers[index].reduction]
        self.reduced = [index for index in inner if layers[index].reduction]
        """Layers that end in a softmax and are read by others."""
        self.feeds_back = bool(fed_back(layers))
        distinct = {_contents(layer.transfer): layer.transfer for layer in hidden}
        self.hidden = [TransferLogic(transfer, target) for transfer in distinct.values()]
        self.kind = {id(layer): list(distinct).index(_contents(layer.transfer)) for layer in hidden}
        self.serial = [value - 1 for value in design.heads] + self.reduced
        """The layers with a path of their own after the shifter; `paths` has their transfers."""
        self.paths = [TransferLogic(layers[k].transfer, target, self._can_exceed(k)) for k in self.serial]
        self.spread = target.fetch_latency > 2 and design.products * design.weight_bits > _SPREAD_BITS
        self.fetch_latency = target.fetch_latency + self.spread
        self.multiply_latency = (
            1 if design.signs_only else target.multiply_latency(max(design.weight_bits, design.operand_bits))
        )

    def _make_room(self) -> None:
        """Widths that depend on the shapes alone, so that the next set of weights needs the same hardware."""
        design, shifter = self.design, self.shifter
        self.sum_bits = max(design.any_weights(layer).format.bits for layer in design.layers)
        self.offset_bits = max(self.offset_bits, self.sum_bits + self.gain_bits + 2)
        self.biased_bits = self.offset_bits + 1
        least = min(shifter.least, design.weight_bits - 12)
        self.shifter = Shifter(least, max(shifter.most, least + 31))

    def _can_exceed(self, index: int) -> bool:
        if self.design.loadable_bits:
            return True
        layer, bounds = self.design.layers[index], self.biased[index]
        left, right = (np.maximum(sign * layer.shift, 0).astype(object) for sign in (-1, 1))
        low, high = ((ends << left) >> right for ends in (bounds.low, bounds.high))
        return bool(low.min() - 1 < layer.transfer.low or high.max() > layer.transfer.high)

    @property
    def hidden_latency(self) -> int:
        return max((logic.latency for logic in self.hidden), default=0) + (len(self.hidden) > 1)

    def sums_at(self, geometry: Geometry) -> int:
        """Clocks from a pass's last read to its first sums."""
        return (
            self.fetch_latency
            + self.multiply_latency
            + tree_latency(geometry.columns)
            + 1
            + (geometry.drain_cycles > 1)
        )

    def shifted_at(self, geometry: Geometry) -> int:
        return self.sums_at(geometry) + self.gain_latency + 1 + self.shifter.latency

    def turnaround(self, geometry: Geometry) -> int:
        """Clocks from a pass's last read to the first read that can see its results."""
        return self.shifted_at(geometry) + self.hidden_latency + 1

    def reduction_turnaround(self, geometry: Geometry, index: int) -> int:
        """The same for the last pass of a layer in `reduced`, and the last of its probabilities."""
        layer, path = self.design.layers[index], self.paths[self.serial.index(index)]
        assert isinstance(layer.reduction, Softmax)
        drained = (
            self.shifted_at(geometry) + (layer.neurons - 1) % geometry.rows + max(path.latency, self.hidden_latency)
        )
        return drained + softmax_latency(layer.reduction, layer.neurons, self.target) + layer.neurons


@dataclass(frozen=True, eq=False)
class Plan:
    backend: Backend
    geometry: Geometry
    slots: list[Slot]

    @property
    def design(self) -> Design:
        return self.backend.design

    @property
    def target(self) -> Target:
        return self.backend.target

    @cached_property
    def ages(self) -> int:
        """How many samples share a round."""
        return 1 + max(slot.age for slot in self.slots)

    @cached_property
    def input(self) -> Port:
        """The narrowest port on which a sample takes under half a round."""
        count, columns = self.design.input.count, self.geometry.columns
        widths = [width for width in range(1, columns + 1) if columns % width == 0]
        per_beat = next((w for w in widths if 2 * count <= w * (self.slots[-1].end + 1) or w >= count), columns)
        return Port(count, per_beat, self.design.input.format)

    @cached_property
    def output(self) -> Port:
        per_beat = results_per_clock(self.design, self.geometry, self.design.heads[0] - 1)
        return Port(self.design.output.count, min(per_beat, self.design.output.count), self.design.output.format)

    @cached_property
    def interval(self) -> int:
        return max(self.slots[-1].end + 1, self.input.beats, self.output.beats, self._feedback_loop, _SHORTEST_ROUND)

    @property
    def _feedback_loop(self) -> int:
        """The shortest round in which every value that is fed back is written before it is read again."""
        ready = {
            slot.work.layer + 1: slot.end + self.geometry.drain_cycles - 1 + self.backend.turnaround(self.geometry)
            for slot in self.slots
        }
        reads = [
            (value, slot.start + k)
            for slot in self.slots
            for k, (value, lag, _) in enumerate(slot.work.reads)
            if value and lag
        ]
        return max((ready[value] - clock for value, clock in reads), default=0)

    @property
    def banks(self) -> int:
        """Of the hidden memory: two for two samples in a round, or for a sample and the one before."""
        return 2 if self.backend.feeds_back else self.ages

    @cached_property
    def _finish(self) -> int:
        """The clock, counted from the start of a sample's first round, of its last output beat."""
        clock = 0
        for value, logic in zip(self.design.heads, self.backend.paths, strict=False):
            layer, lag = self.design.layers[value - 1], self.backend.shifted_at(self.geometry) + logic.latency
            arrivals = [
                slot.age * self.interval + slot.end + place + lag
                for slot in self.slots
                if slot.work.layer == value - 1
                for place, group in enumerate(slot.work.groups)
                if group
            ]
            if isinstance(layer.reduction, Winner):
                arrivals = [arrivals[-1] + Argmax.latency]
            elif isinstance(layer.reduction, Softmax):
                first = arrivals[-1] + softmax_latency(layer.reduction, layer.neurons, self.target)
                arrivals = list(range(first, first + layer.neurons))
            for arrival in arrivals:
                clock = max(clock + 1, arrival + QUEUE_LATENCY)
        return clock

    @property
    def latency(self) -> int:
        """Clocks from the first input beat to the last output beat."""
        return self.input.beats - 1 + LAUNCH_LATENCY + self._finish

    @property
    def busy(self) -> float:
        """The share of the lanes' clocks, in a steady stream, that multiply one of the design's weights."""
        return min(self.design.products / (self.interval * self.geometry.lanes), 1.0)

    @property
    def input_slots(self) -> int:
        """Samples that the input buffer holds, so that the next is in before the round ends."""
        return 1 << (-(-(self.input.beats + LAUNCH_LATENCY) // self.interval) + self.design.history).bit_length()

    @property
    def credits(self) -> int:
        """Samples under way at once. The grid cannot stall, so each has room in the output queue."""
        return -(-(self._finish + 6) // self.interval)

    @property
    def last_old_clock(self) -> int:
        """When a round has finished with the previous sample."""
        return max((slot.end for slot in self.slots if slot.age), default=0)

    @property
    def results(self) -> list[tuple[Slot, range]]:
        """The groups of neurons in the order in which they drain."""
        return [(slot, group) for slot in self.slots for group in slot.work.groups]

    @property
    def probe(self) -> np.ndarray:
        """The same as a table, for a `Build`."""
        return np.array([(slot.work.layer, group.start, len(group)) for slot, group in self.results])

    @cached_property
    def first_word(self) -> dict[int, int]:
        """Where each value starts: the input in its buffer, the rest in the hidden memory."""
        hidden = [v for v in range(1, len(self.design.layers) + 1) if v not in self.design.heads]
        starts = np.cumsum([0] + [self.geometry.words(self.design.size(value)) for value in hidden]).tolist()
        return {0: 0} | dict(zip([*hidden, -1], starts, strict=True))

    @property
    def hidden_words(self) -> int:
        return self.first_word[-1]
