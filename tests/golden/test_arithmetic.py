from fractions import Fraction

import numpy as np
import pytest
from apytypes import APyFixedArray, OverflowMode, QuantizationMode
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_design

from neuroloom import Design, Format, InputError, Rounding
from neuroloom.golden import arithmetic
from neuroloom.golden.design import Softmax, Winner
from neuroloom.golden.evaluate import evaluate
from neuroloom.golden.functions import softmax
from neuroloom.golden.ports import Port
from neuroloom.golden.tables import fit_softmax

MODES = {
    Rounding.FLOOR: QuantizationMode.TRN,
    Rounding.HALF_UP: QuantizationMode.RND,
    Rounding.HALF_EVEN: QuantizationMode.RND_CONV,
}


@given(st.integers(2, 20), st.booleans(), st.integers(-4, 12), st.sampled_from(Rounding), st.integers(0, 999))
def test_rounding_and_saturation_match_apytypes(bits, signed, shift, rounding, seed):
    fmt = Format(bits, signed)
    codes = np.append(
        np.random.default_rng(seed).integers(-(1 << 24), 1 << 24, 100), np.arange(-70, 70) << max(shift - 2, 0)
    )
    values = codes / 2.0**shift
    exact = APyFixedArray.from_float(values, int_bits=32, frac_bits=16)
    cast = exact.cast(fmt.signed_bits, 0, quantization=MODES[rounding], overflow=OverflowMode.SAT).to_numpy()
    expected = np.maximum(cast, fmt.low)  # apytypes has no unsigned type
    assert np.array_equal(arithmetic.saturate(arithmetic.shift_round(codes, shift, rounding), fmt), expected)
    assert np.array_equal(arithmetic.to_codes(values, fmt, rounding), expected)


@pytest.mark.parametrize("k", range(1, 64))
def test_widths_at_powers_of_two(k):
    assert Format.holding(0, 2**k - 1) == Format(k, False)
    assert Format.holding(0, 2**k) == Format(k + 1, False)
    assert Format.holding(-(2**k), 2**k - 1) == Format(k + 1)
    assert Format.holding(-(2**k) - 1, 0) == Format.holding(-1, 2**k) == Format(k + 2)


def test_sums_past_the_float_mantissa_are_exact_and_past_int64_refused():
    weights, fmt = np.array([[2**30 + 1, -(2**29) - 1]]), Format(30)
    expected = (2**30 + 1) * fmt.high + (-(2**29) - 1) * fmt.low
    assert evaluate(Design.of_matrix(weights, fmt), np.array([[fmt.high, fmt.low]])).item() == expected
    with pytest.raises(InputError, match="bit sums"):
        Design.of_matrix(np.full((1, 9), 2**61), Format(8))


def by_hand(design, codes, earlier):
    """The definition of a design, a scalar at a time in exact fractions. `earlier` has past samples' values."""

    def transfer(unit, value):
        rounded = {"floor": value // 1, "half-up": (value + Fraction(1, 2)) // 1, "half-even": round(value)}[
            unit.rounding
        ]
        code, table = min(max(rounded, unit.low), unit.high), unit.table
        if table is None:
            return code
        segment, along = divmod(Fraction(code, 2**table.segment_bits) - table.first_segment, 1)
        start, end = (int(table.knots[min(segment + k, len(table.knots) - 1)]) for k in (0, 1))
        return (start + along * (end - start)) // 2**table.guard_bits

    values = [codes]
    for layer in design.layers:
        x = []
        for source, lag in zip(layer.sources, layer.lags or [0] * 9, strict=False):
            if lag and not earlier:
                x += [0] * design.size(source) if source else codes
            else:
                x += (earlier[max(len(earlier) - lag, 0)] if lag else values)[source]
        sums = [
            sum(w * v for w, v in zip(row, x, strict=True)) * int(gain)
            for row, gain in zip(layer.weights.tolist(), layer.gains, strict=True)
        ]
        y = [
            transfer(layer.transfer, (s + int(b)) / Fraction(2) ** int(k))
            for s, b, k in zip(sums, layer.bias, layer.shift, strict=True)
        ]
        if isinstance(layer.reduction, Softmax):
            powers, full = (
                [transfer(layer.reduction.exponential, max(y) - score) for score in y],
                2**layer.reduction.bits,
            )
            shares = [power * full // (sum(powers) + 1) for power in powers]
            y = [share + (score == max(y) and 2 * share < full) for share, score in zip(shares, y, strict=True)]
        values.append([y.index(max(y))] if isinstance(layer.reduction, Winner) else y)
    earlier.append(values)
    return [value for head in design.heads for value in values[head]]


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_golden_equals_the_definition(seed):
    rng = np.random.default_rng(seed)
    design = random_design(rng)
    codes = rng.integers(design.input.format.low, design.input.format.high + 1, (8, design.input.count))
    earlier = []
    assert evaluate(design, codes).tolist() == [by_hand(design, row, earlier) for row in codes.tolist()]


@given(st.integers(4, 16), st.integers(2, 40), st.sampled_from([3, 40, 3000]), st.integers(0, 999))
def test_softmax_keeps_the_winner_and_sums_to_one(bits, count, spread, seed):
    scores = np.random.default_rng(seed).integers(-spread, spread, (200, count))
    shares = arithmetic.softmax(fit_softmax(0.01, bits, count), scores) / (2**bits - 1)
    assert np.array_equal(shares.argmax(axis=1), scores.argmax(axis=1))
    assert shares.min() >= 0 and shares.max() <= 1
    assert np.abs(shares - softmax(scores * 0.01)).max() <= 2 / (2**bits - 1)
    assert np.abs(shares.sum(axis=1) - 1).max() <= (count + 1) / (2**bits - 1)


def test_ports_put_the_first_value_in_the_low_bits():
    port = Port(3, 2, Format(10))
    packed = port.pack(np.array([[1, -2, 300]]))
    assert packed.tobytes() == bytes([1, 0, 0xFE, 0xFF, 0x2C, 0x01, 0, 0])
    assert port.unpack(packed).tolist() == [[1, -2, 300]]
