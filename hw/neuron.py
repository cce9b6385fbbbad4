"""One neuron, with all its products side by side."""

from typing import Any

from amaranth import Module, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..golden.design import Design
from ..golden.errors import InputError
from .activation import TransferLogic, finish_sum
from .pipeline import delay, flow, register, shape_of, sum_tree, tree_latency
from .target import PORTABLE, Target


class Neuron(wiring.Component):
    """Weighted sum, threshold and activation, for a design from `golden.neuron.design_neuron`.

    Ports: `i`, a stream of whole input vectors, and `o`, a stream of one code. Neither can be
    stalled; `Stallable` adds `ready`.
    Latency: `latency`, which is 1 + log2(inputs) + that of the `Activation`.
    Throughput: one vector a clock.
    """

    def __init__(self, design: Design, target: Target = PORTABLE) -> None:
        if [layer.neurons for layer in design.layers] != [1]:
            raise InputError("a Neuron takes a design with one neuron; use MacArray for more")
        self._design = design
        self._logic = TransferLogic(design.layers[0].transfer, target)
        self.latency = tree_latency(design.input.count) + self._logic.latency + 2
        inputs = data.ArrayLayout(shape_of(design.input.format), design.input.count)
        super().__init__({"i": In(flow(inputs)), "o": Out(flow(shape_of(design.output.format)))})

    def elaborate(self, platform: Any) -> Module:
        m, layer, bits = Module(), self._design.layers[0], self._design.bounds[0].format.bits
        products = [x * int(weight) for x, weight in zip(self.i.payload, layer.weights[0], strict=True)]
        total = sum_tree(m, [register(m, p, "product", signed(min(len(p) + 1, bits))) for p in products], bits)
        m.d.comb += [
            self.o.payload.eq(finish_sum(m, total, int(layer.bias[0]), int(layer.shift[0]), self._logic)),
            self.o.valid.eq(delay(m, self.i.valid, self.latency, "valid", reset=True)),
        ]
        return m
