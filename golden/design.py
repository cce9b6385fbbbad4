"""The integer design: the one contract between the quantiser, the golden model and the hardware.

Values are numbered: 0 is the input vector and `k + 1` is the output of layer `k`.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .delays import taps
from .errors import InputError
from .formats import Format, Rounding

# Sums stay this far inside int64, so that rounding them cannot overflow either.
MAX_SUM_BITS = 62
MAX_LAG = 255


@dataclass(frozen=True, eq=False)
class Table:
    """A function of an integer code, as straight lines between evenly spaced knots.

    Knot `k` sits at code `(first_segment + k) << segment_bits` and carries `guard_bits` extra
    fraction bits. With `segment_bits` 0 it is a plain look-up table.
    """

    knots: np.ndarray
    first_segment: int
    segment_bits: int = 0
    guard_bits: int = 0

    @cached_property
    def format(self) -> Format:
        return Format.holding(self.knots.min() >> self.guard_bits, self.knots.max() >> self.guard_bits)


@dataclass(frozen=True, eq=False)
class Transfer:
    """What follows a shifted sum: round it, clamp it to `low..high`, then apply the table, if any."""

    low: int
    high: int
    table: Table | None = None
    rounding: Rounding = Rounding.HALF_UP

    @classmethod
    def saturating(cls, fmt: Format, rounding: Rounding = Rounding.HALF_UP) -> "Transfer":
        return cls(fmt.low, fmt.high, rounding=rounding)

    @property
    def format(self) -> Format:
        return Format.holding(self.low, self.high) if self.table is None else self.table.format


@dataclass(frozen=True, eq=False)
class Softmax:
    """Scores to `bits`-wide probabilities. `exponential` maps a distance behind the best score."""

    exponential: Transfer
    bits: int


@dataclass(frozen=True, eq=False)
class Winner:
    """Scores to the index of the largest; the first on a tie."""


@dataclass(frozen=True, eq=False)
class Layer:
    """`reduction(transfer((weights @ x * gain + bias) >> shift))`, where `x` joins the `sources` end to end.

    Only a layer that keeps another tool's scales needs a `gain`, which is positive.

    `lossy[0]` and `lossy[1]` mark the neurons for which clamping at `low` or `high` departs from the
    float network (a ReLU's clamp at zero does not). They only feed saturation counts.
    """

    name: str
    sources: tuple[int, ...]
    weights: np.ndarray
    bias: np.ndarray
    shift: np.ndarray
    transfer: Transfer
    reduction: Softmax | Winner | None = None
    lossy: np.ndarray | None = None
    gain: np.ndarray | None = None
    lags: tuple[int, ...] = ()
    """If given, how many samples late each source is read; see `delays.delayed`."""

    @property
    def gains(self) -> np.ndarray:
        return np.ones(self.neurons, np.int64) if self.gain is None else self.gain

    @property
    def neurons(self) -> int:
        return len(self.weights)

    @property
    def size(self) -> int:
        """The number of values that leave the layer."""
        return 1 if isinstance(self.reduction, Winner) else self.neurons

    @property
    def format(self) -> Format:
        if isinstance(self.reduction, Softmax):
            return Format(self.reduction.bits, signed=False)
        if isinstance(self.reduction, Winner):
            return Format.holding(0, self.neurons - 1)
        return self.transfer.format

    @cached_property
    def weight_format(self) -> Format:
        return Format.holding(self.weights.min(), self.weights.max(), signed=True)


@dataclass(frozen=True, eq=False)
class Coding:
    """How a port's codes stand for the user's units: `value = code * scale + offset`."""

    format: Format
    scale: np.ndarray
    offset: np.ndarray
    limits: tuple[int, int] | None = None
    """The least and greatest code, if they are not those of the format."""

    @property
    def ends(self) -> tuple[int, int]:
        return self.limits or (self.format.low, self.format.high)

    @classmethod
    def plain(cls, fmt: Format, count: int) -> "Coding":
        return cls(fmt, np.full(count, fmt.step), np.zeros(count))

    @property
    def count(self) -> int:
        return len(self.scale)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The nearest codes, as floats and not yet saturated."""
        with np.errstate(over="ignore"):
            return np.rint((values - self.offset) / self.scale)

    def limit(self, nearest: np.ndarray) -> np.ndarray:
        return np.clip(nearest, *self.ends).astype(np.int64)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.limit(self.nearest(values))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return codes * self.scale + self.offset


@dataclass(frozen=True)
class Bounds:
    """Each neuron's least and greatest sum over every possible input, as Python integers."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, sources: list[tuple[int, Format]]) -> "Bounds":
        """Every format holds 0, so these bound each partial sum too, in any order of adding."""
        if max(-int(weights.min()), int(weights.max())) * weights.shape[1] >= 1 << 63:
            weights = weights.astype(object)
        low, high = np.zeros((2, len(weights)), object)
        start = 0
        for size, fmt in sources:
            block = weights[:, start : start + size]
            positive = np.maximum(block, 0).sum(axis=1).astype(object)
            negative = np.minimum(block, 0).sum(axis=1).astype(object)
            low = low + positive * fmt.low + negative * fmt.high
            high = high + positive * fmt.high + negative * fmt.low
            start += size
        return cls(low, high)

    def plus(self, constants: np.ndarray) -> "Bounds":
        return Bounds(self.low + constants.astype(object), self.high + constants.astype(object))

    def biased(self, layer: Layer) -> "Bounds":
        """The range just before the layer's shift."""
        return Bounds(self.low * layer.gains.astype(object), self.high * layer.gains.astype(object)).plus(layer.bias)

    @property
    def format(self) -> Format:
        return Format.holding(self.low.min(), self.high.max(), signed=True)


@dataclass(frozen=True, eq=False)
class Design:
    """Integer layers between two codings. The output joins the values in `heads` end to end."""

    input: Coding
    layers: tuple[Layer, ...]
    heads: tuple[int, ...]
    output: Coding
    loadable_bits: int = 0
    """If not 0, the hardware takes any weights of this width at run time, with their biases and shifts."""
    bounds: tuple[Bounds, ...] = field(init=False, repr=False)
    """Per layer, the range of `weights @ x`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "bounds", tuple(self._prove(layer) for layer in self.layers))

    def _prove(self, layer: Layer) -> Bounds:
        sources = [(self.size(source), self.format(source)) for source in layer.sources]
        if layer.weights.shape[1] != sum(size for size, _ in sources):
            raise InputError(f"layer {layer.name!r}: its weights do not match the size of its sources")
        if any(lag < 0 or lag > (1 if source else MAX_LAG) for source, lag in taps(layer)):
            raise InputError(f"layer {layer.name!r}: lags go up to {MAX_LAG} for the input, and up to 1 for a layer")
        bounds = Bounds.of(layer.weights, sources)
        bits = max(bounds.format.bits, bounds.biased(layer).format.bits) - min(int(layer.shift.min()), 0)
        bits = max(bits, int(layer.shift.max()))
        if bits > MAX_SUM_BITS:
            raise InputError(
                f"layer {layer.name!r} needs {bits}-bit sums and the limit is {MAX_SUM_BITS}; use fewer bits"
            )
        return bounds

    def any_weights(self, layer: Layer) -> Bounds:
        """The range of `weights @ x` whatever weights are loaded."""
        sources = [(self.size(source), self.format(source)) for source in layer.sources]
        reach = sum(size * max(-fmt.low, fmt.high) for size, fmt in sources) << self.weight_bits - 1
        return Bounds(np.full(layer.neurons, -reach, object), np.full(layer.neurons, reach, object))

    @property
    def features(self) -> Coding:
        """Of the user's inputs. Other kinds of design put a header before them, and this one does not."""
        return self.input

    def packets(self, codes: np.ndarray) -> np.ndarray:
        return codes

    def size(self, value: int) -> int:
        return self.layers[value - 1].size if value else self.input.count

    def format(self, value: int) -> Format:
        return self.layers[value - 1].format if value else self.input.format

    @property
    def history(self) -> int:
        """The longest lag at which the input is read."""
        return max((lag for layer in self.layers for source, lag in taps(layer) if not source), default=0)

    @property
    def products(self) -> int:
        return sum(layer.weights.size for layer in self.layers)

    @property
    def weight_bits(self) -> int:
        return max(self.loadable_bits, *(layer.weight_format.bits for layer in self.layers))

    @cached_property
    def signs_only(self) -> bool:
        """Whether every weight is -1, 0 or 1, which needs no multiplier."""
        return not self.loadable_bits and all(np.abs(layer.weights).max() <= 1 for layer in self.layers)

    @property
    def operand_bits(self) -> int:
        """The signed width that holds any value that a layer reads."""
        return max(self.format(source).signed_bits for layer in self.layers for source in layer.sources)

    @classmethod
    def of_matrix(cls, weights: np.ndarray, input_format: Format, bias: np.ndarray | None = None) -> "Design":
        """The exact product `weights @ x + bias`, with no rounding and no saturation."""
        weights = np.asarray(weights)
        if weights.ndim != 2 or not weights.size or weights.dtype.kind not in "iu":
            raise InputError("weights must be an integer matrix with one row per neuron")
        zeros = np.zeros(len(weights), np.int64)
        bias = zeros if bias is None else np.asarray(bias, np.int64)
        fmt = Bounds.of(weights, [(weights.shape[1], input_format)]).plus(bias).format
        layer = Layer("matrix", (0,), weights.astype(np.int64), bias, zeros, Transfer.saturating(fmt))
        return cls(Coding.plain(input_format, weights.shape[1]), (layer,), (1,), Coding.plain(fmt, len(zeros)))
