"""Quantises a whole network at given widths, a layer at a time."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..delays import by_source, delayed, fed_back, taps
from ..design import Bounds, Coding, Design
from ..evaluate import LayerModel
from ..formats import Format, Rounding
from ..grid import Grid
from ..network import Network
from .inputs import InputCoder
from .layers import Fitted, LayerQuantiser
from .pricing import Pricer, pricers
from .rounding import Compensator
from .weigher import Operands, Pricing


@dataclass(frozen=True)
class Widths:
    """Bits per value (the input, then each layer's output) and per layer's weights.

    With a `price`, the squared error that one bit of an adder is worth, weights have few signed digits.
    """

    values: tuple[int, ...]
    weights: tuple[int, ...]
    price: float = 0.0

    @classmethod
    def uniform(cls, network: Network, weight_bits: int, bits: int) -> "Widths":
        """Outputs enter no multiplier, so they keep more bits at almost no cost."""
        values = [bits] * (len(network.layers) + 1)
        for head in network.heads:
            layer = network.layers[head - 1]
            tabled = layer.reduction == "softmax" or not layer.function.limits
            values[head] = max(bits + 1, 8) if tabled else max(bits + 4, 8)
        return cls(tuple(values), (weight_bits,) * len(network.layers))

    def before(self, value: int) -> "Widths":
        """The widths on which `value` depends."""
        return Widths(self.values[: value + 1], self.weights[:value], self.price)


@dataclass(frozen=True)
class Quantised:
    """A design, with the scales inside it that reports need and hardware does not."""

    design: Design
    widths: Widths
    fitted: tuple[Fitted, ...]

    def with_rounding(self, rounding: Rounding) -> "Quantised":
        """The same weights with another rounding after each shift, except where the model fixes one."""
        layers = [
            replace(k, transfer=replace(k.transfer, rounding=rounding)) if k.lossy is not None or k.reduction else k
            for k in self.design.layers
        ]
        return replace(self, design=replace(self.design, layers=tuple(layers)))


class Quantiser:
    """Fits one network to one set of calibration rows, reusing the layers that a change of widths spares."""

    def __init__(
        self, network: Network, rows: np.ndarray, rounding: Rounding = Rounding.HALF_UP, reloadable: bool = False
    ) -> None:
        """A `reloadable` design keeps what the hardware fixes independent of the weights."""
        self._reloadable = reloadable
        self.network, self.rows, self.rounding = network, rows, rounding
        values, sums = network.trace(rows)
        # A value that is fed back is read before it is fitted, so its coding is fixed first, with 0 as code 0.
        self._fed_back = {value: values[value] for value in fed_back(network.layers)}
        influence = _influences(network, sums)
        self._read_exactly = {source for layer in network.layers if layer.exact for source in layer.sources}
        self._inputs = InputCoder(rows, influence[0])
        self._layers = [
            LayerQuantiser(
                layer,
                sums[index],
                None if index + 1 in network.heads else influence[index + 1],
                index + 1 in self._read_exactly,
                reloadable,
            )
            for index, layer in enumerate(network.layers)
        ]
        remembered = 2 * len(network.layers) + 2
        self._value = lru_cache(remembered)(self._fit_value)
        self._operands = lru_cache(remembered)(self._gather_operands)

    def _fit_value(self, widths: Widths) -> tuple[Coding, np.ndarray, Fitted | None]:
        """The last value that `widths` covers: its coding, its codes on the calibration rows, its layer."""
        index = len(widths.weights) - 1
        if index < 0:
            choose = self._inputs.shared_coding if 0 in self._read_exactly else self._inputs.coding
            coding = self.network.input_grid.coding if self.network.input_grid else choose(widths.values[0])
            return coding, coding.encode(self.rows), None
        operands, codes = self._operands(index, widths.before(index))
        if widths.price:
            operands = replace(operands, pricing=Pricing(self._pricers[index], widths.price, codes))
        given = self._state_coding(index + 1, widths.values[0]) if index + 1 in self._fed_back else None
        fitted = self._layers[index].fit(operands, widths.weights[-1], widths.values[-1], given)
        bounds = Bounds.of(fitted.layer.weights, [(coding.count, coding.format) for coding in operands.codings])
        return fitted.output, LayerModel(fitted.layer, bounds).on_operands(codes).outputs, fitted

    @cached_property
    def _pricers(self) -> list[Pricer]:
        return pricers(self.network, self.rows)

    def _state_coding(self, value: int, bits: int) -> Grid:
        """It has the input's width, which every layer knows."""
        values, high = self._fed_back[value], Format(bits).high
        reach = (
            1.0 if self.network.layers[value - 1].function.kind in ("tanh", "sigmoid") else 1.5 * np.abs(values).max()
        )
        return Grid.of((reach or 1.0) / high, 0, -high - 1, high, Rounding.HALF_UP).flat(values.shape[1:])

    def _gather_operands(self, index: int, widths: Widths) -> tuple[Operands, np.ndarray]:
        codings, parts = [], []
        for source, lag in taps(self.network.layers[index]):
            if source > index:
                coding = self._state_coding(source, widths.values[0]).coding
                codes = coding.encode(self._fed_back[source])
            else:
                coding, codes, _ = self._value(widths.before(source))
            codings.append(coding)
            parts.append(delayed(codes, source, lag))
        codes = np.concatenate(parts, axis=1, dtype=np.float64)
        return Operands(codings, Compensator(codes)), codes

    def __call__(self, widths: Widths) -> Quantised:
        network = self.network
        codings, _, layers = zip(*(self._value(widths.before(v)) for v in range(len(widths.values))), strict=True)
        heads = [codings[head] for head in network.heads]
        output = Coding(
            Format.holding(min(head.format.low for head in heads), max(head.format.high for head in heads)),
            np.concatenate([head.scale for head in heads]),
            np.concatenate([head.offset for head in heads]),
        )
        output = replace(output, scale=output.scale * network.gain, offset=output.offset * network.gain + network.shift)
        loadable = self._reloadable and max(
            2,
            *(
                f.layer.weight_format.bits if k.exact else bits
                for k, f, bits in zip(network.layers, layers[1:], widths.weights, strict=True)
            ),
        )
        design = Design(codings[0], tuple(fitted.layer for fitted in layers[1:]), network.heads, output, loadable)
        quantised = Quantised(design, widths, layers[1:])
        return quantised if self.rounding is Rounding.HALF_UP else quantised.with_rounding(self.rounding)


def _influences(network: Network, sums: list[np.ndarray]) -> list[np.ndarray]:
    """For each channel of each value, how far a unit of it moves the sums that read it."""
    squares = [np.zeros(network.size(value)) for value in range(len(network.layers) + 1)]
    for layer, layer_sums in zip(network.layers, sums, strict=True):
        variance = layer_sums.var(axis=0)
        columns = (np.square(layer.weights) / (variance + (variance.mean() or 1))[:, None]).mean(axis=0)
        for source, part in by_source(layer, network.size, columns):
            squares[source] += part
    return [np.sqrt(value) for value in squares]
