import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import push

from neuroloom import Format, Function, InputError, Rounding
from neuroloom.golden import arithmetic
from neuroloom.golden.evaluate import evaluate
from neuroloom.golden.neuron import design_neuron
from neuroloom.golden.tables import fit_activation, fit_softmax
from neuroloom.hw import Activation, Argmax, Neuron, SoftmaxUnit, Stallable

FUNCTIONS = [
    *map(Function, ("step", "sign", "ternary", "linear", "satlin", "relu", "sigmoid", "tanh", "gaussian")),
    Function("leaky_relu", (0.1,)),
]


def ideal(function, codes, source, result):
    return np.clip(function(codes * source.step) / result.step, result.low, result.high)


@pytest.mark.parametrize("bits", [4, 8, 12])
@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.kind)
def test_every_input_code(function, bits):
    source, result = Format(bits, fraction=bits - 4), Format(bits, fraction=bits - 2)
    unit, codes = Activation(function, source, result), np.arange(source.low, source.high + 1)
    taken, given = push(unit, codes.tolist(), len(codes) + unit.latency + 1)
    outputs = np.array([code for _, code in given])
    assert np.array_equal(outputs, arithmetic.activate(unit.transfer, codes, unit.shift))
    assert given[0][0] - taken[0] == unit.latency
    assert np.abs(outputs - ideal(function, codes, source, result)).max() <= 1
    slopes = np.diff(outputs) * (np.where(codes[1:] > 0, -1, 1) if function.kind == "gaussian" else 1)
    assert (slopes >= 0).all()


@given(
    st.sampled_from(FUNCTIONS),
    st.integers(3, 18),
    st.integers(0, 14),
    st.integers(3, 16),
    st.integers(0, 3),
    st.booleans(),
)
def test_within_one_step_for_any_formats(function, bits, fraction, result_bits, whole, signed):
    source, result = Format(bits, fraction=fraction), Format(result_bits, signed, result_bits - whole)
    transfer, shift = fit_activation(function, source, result)
    codes = np.arange(source.low, source.high + 1)
    assert np.abs(arithmetic.activate(transfer, codes, shift) - ideal(function, codes, source, result)).max() <= 1


@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("signed", [False, True])
def test_rounding_modes(rounding, signed):
    source, result = Format(8, signed, 3), Format(4, not signed)
    codes = np.arange(source.low, source.high + 1)
    _, given = push(Activation("linear", source, result, rounding), codes.tolist(), 260)
    assert [code for _, code in given] == arithmetic.to_codes(codes / 8, result, rounding).tolist()


@pytest.mark.parametrize(("activation", "expected"), [("linear", 0.1), ("step", 1), ("sigmoid", 0.52498)])
def test_textbook_neuron(activation, expected):
    fine = Format(16, fraction=14)
    design = design_neuron([0.4, 0.3, -0.2, -0.1, 0.2], 0, activation, Format(1, False), fine, fine)
    neuron = Neuron(design)
    _, [(clock, code)] = push(neuron, [[1, 0, 1, 1, 0]], 30)
    assert code == evaluate(design, np.array([[1, 0, 1, 1, 0]])).item()
    assert code * fine.step == pytest.approx(expected, abs=2 * fine.step)
    assert clock == neuron.latency


@settings(max_examples=15)
@given(st.sampled_from(FUNCTIONS), st.integers(1, 9), st.booleans(), st.integers(0, 999))
def test_random_neurons_under_back_pressure(function, count, signed, seed):
    rng, source = np.random.default_rng(seed), Format(6, signed, 4)
    design = design_neuron(
        rng.uniform(-1.9, 1.9, count), rng.normal(), function, source, Format(7, True, 5), Format(8, True, 5)
    )
    codes = rng.integers(source.low, source.high + 1, (30, count))
    _, given = push(Stallable(Neuron(design)), codes.tolist(), 200, stalls=lambda _: rng.random() < 0.5)
    assert [code for _, code in given] == evaluate(design, codes)[:, 0].tolist()


def test_a_weight_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="weight 3 does not fit"):
        design_neuron([3], 0, "step", Format(4), Format(4, fraction=2), Format(2))


@pytest.mark.parametrize("count", [1, 2, 7, 70])
def test_softmax_and_argmax_with_ties_and_stalls(count):
    rng = np.random.default_rng(count)
    scores = rng.integers(-128, 128, (12, count)) // rng.choice([1, 60], (12, 1))
    payloads = [{"data": int(score), "last": k == count - 1} for row in scores for k, score in enumerate(row)]
    softmax = fit_softmax(0.05, 8, count)
    unit = SoftmaxUnit(softmax, Format(8), count)
    taken, given = push(unit, payloads, 15 * count + 30)
    assert given[0][0] - taken[count - 1] == unit.latency
    for unit, expected in (
        (SoftmaxUnit(softmax, Format(8), count), arithmetic.softmax(softmax, scores).ravel()),
        (Argmax(Format(8), count), scores.argmax(axis=1)),
    ):
        patterns = {"gaps": lambda *_: rng.random() < 0.2, "stalls": lambda _: rng.random() < 0.3}
        _, given = push(Stallable(unit), payloads, 30 * count + 100, **patterns)
        assert [beat.data for _, beat in given] == expected.tolist()
