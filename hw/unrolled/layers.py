# amaranth: UnusedElaboratable=no
"""Builds every layer of a design on one timeline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from amaranth import Const, Module, Value

from ...golden.delays import by_source, taps
from ...golden.design import Design, Layer, Softmax
from ...golden.formats import Format, Rounding
from ..activation import Shifter, TransferLogic, rounding_offset, saturate
from ..pipeline import opaque, shape_of
from ..target import Target
from .adders import Addend, Adders
from .reductions import best_and_index, softmax
from .sharing import share, signed_digits
from .timeline import LOGIC, Timed, Timeline

_DIGITS_WORTH_A_DSP = 3


def _read_weights(design: Design) -> list[np.ndarray]:
    """Each layer's weights, with zeros for the neurons that no output depends on."""
    read = [np.full(design.size(value), value in design.heads) for value in range(len(design.layers) + 1)]
    kept = []
    for value, layer in reversed(list(enumerate(design.layers, 1))):
        kept.append(layer.weights * (read[value].any() if layer.reduction else read[value][:, None]))
        for source, columns in by_source(layer, design.size, kept[-1].any(axis=0)):
            read[source] |= columns
    return kept[::-1]


class Layers:
    """`outputs` are the design's, from `inputs[lag]`. The dearest `dsps` products are left as multiplications."""

    def __init__(
        self, timeline: Timeline, design: Design, inputs: Sequence[list[Timed]], target: Target, dsps: int
    ) -> None:
        self._timeline = timeline
        # There are far more neurons than block RAMs, so tables are logic.
        self._target = replace(target, small_rom=1 << 62)
        self.adders = self.luts = 0
        weights = _read_weights(design)
        formats = [[design.format(s) for s in layer.sources for _ in range(design.size(s))] for layer in design.layers]
        self.products = _dearest(weights, formats, target.dsps[-1].bits, dsps) if target.dsps else []
        values = [inputs[0]]
        for index, layer in enumerate(design.layers):
            operands = [timed for source, lag in taps(layer) for timed in (values[source] if source else inputs[lag])]
            adders = Adders(timeline, operands, formats[index])
            multiplied = [place[1:] for place in self.products if place[0] == index]
            sums = self._sums(adders, weights[index], formats[index], multiplied)
            results = [self._neuron(adders, layer, neuron, addends) for neuron, addends in enumerate(sums)]
            self.adders, self.luts = self.adders + adders.count, self.luts + adders.chain_bits
            values.append(self._reduce(layer, results))
        self.outputs = [timed for head in design.heads for timed in values[head]]

    def _sums(
        self, adders: Adders, weights: np.ndarray, formats: list[Format], multiplied: list[tuple[int, int]]
    ) -> list[list[Addend]]:
        added, nodes = weights.copy(), dict(enumerate(adders.operands))
        for place in multiplied:
            added[place] = 0
        shared, neurons = share(added, formats)
        for node, terms in shared.items():
            nodes[node] = adders.total([nodes[term.node].times(term.shift, term.sign) for term in terms])
        sums = [[nodes[term.node].times(term.shift, term.sign) for term in terms] for terms in neurons]
        for neuron, column in multiplied:
            operand, weight = nodes[column], int(weights[neuron, column])
            product = self._timeline.logic(lambda x, w=weight: opaque(x * w), [operand.timed], self._timeline.budget)
            sums[neuron].append(adders.addend(product, operand.factors * weight))
        return sums

    def _neuron(self, adders: Adders, layer: Layer, neuron: int, addends: list[Addend]) -> Timed:
        shift, transfer = int(layer.shift[neuron]), layer.transfer
        if layer.gain is not None and addends:
            total = adders.total(addends)
            addends = [total.times(*digit) for digit in signed_digits(int(layer.gain[neuron]))]
        total = adders.exact(addends, int(layer.bias[neuron]) + rounding_offset(shift, transfer.rounding))
        shift -= total.shift
        to_even = Const(1) if transfer.rounding is Rounding.HALF_EVEN and layer.shift[neuron] > 0 else None
        low, high = ((end << max(-shift, 0)) >> max(shift, 0) for end in (total.low, total.high))
        enclosing = Format.holding(transfer.low, transfer.high)
        clamps = low - (to_even is not None) < transfer.low or high > transfer.high

        def rounded(value: Value) -> Value:
            value = value | Const(0, shape_of(Format.holding(min(total.low, -1), max(total.high, 1 << max(shift, 0)))))
            return Shifter(shift, shift).build(Module(), value, Const(0, 0), to_even)

        timed = self._timeline.logic(rounded, [total.timed], 2 * LOGIC if to_even is not None else 0)
        plain = (transfer.low, transfer.high) == (enclosing.low, enclosing.high)
        if clamps and plain:
            shape = shape_of(enclosing)
            timed = self._timeline.logic(lambda value: saturate(value, shape), [timed], 2 * LOGIC, shape)
        self.luts += bool(addends) * clamps * (enclosing.bits + 2) * (1 if plain else 4)
        logic = TransferLogic(transfer, self._target, clamps and not plain)
        if logic.latency:
            self.luts += bool(addends) * _table_luts(logic)
            timed = self._timeline.pipelined(lambda m, value: logic.build(m, value, "table"), [timed], logic.latency)
        return self._timeline.logic(lambda value: value, [timed], 0, shape_of(transfer.format))

    def _reduce(self, layer: Layer, scores: list[Timed]) -> list[Timed]:
        if layer.reduction is None:
            return scores
        self.luts += 2 * layer.neurons * layer.transfer.format.bits
        if not isinstance(layer.reduction, Softmax):
            index = best_and_index(self._timeline, scores)[1]
            return [self._timeline.logic(lambda value: value, [index], 0, shape_of(layer.format))]
        exponential = TransferLogic(layer.reduction.exponential, self._target)
        dividing = 2 * (layer.reduction.bits + 1) * (exponential.transfer.format.bits + layer.neurons.bit_length())
        self.luts += layer.neurons * (_table_luts(exponential) + dividing + layer.transfer.format.bits)
        return softmax(self._timeline, layer.reduction, scores, self._target)


def _table_luts(logic: TransferLogic) -> int:
    if (table := logic.transfer.table) is None:
        return 0
    bits = table.format.bits + table.guard_bits
    return len(table.knots) * bits // 14 + table.segment_bits * bits


def _dearest(
    weights: list[np.ndarray], formats: list[list[Format]], most_bits: int, count: int
) -> list[tuple[int, int, int]]:
    """(layer, neuron, operand) of the products that would cost the most adders."""
    costs: dict[tuple[int, int, int], tuple[int, tuple[int, int, int]]] = {}
    for index, matrix in enumerate(weights if count else ()):
        for (neuron, column), weight in np.ndenumerate(matrix):
            digits, bits = len(signed_digits(int(weight))), formats[index][column].signed_bits
            if digits >= _DIGITS_WORTH_A_DSP and 4 <= bits <= most_bits and abs(weight) < 1 << most_bits - 1:
                # Equal products of one operand would be merged, so only the first is taken.
                costs.setdefault((index, column, abs(weight)), ((digits - 1) * bits, (index, neuron, column)))
    return [place for _, place in sorted(costs.values(), reverse=True)[:count]]
