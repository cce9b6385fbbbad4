import itertools
import re

import numpy as np
import pytest
from support import in_fixed_point, small_network

from neuroloom import CheckFailed, Function, Network, load_model
from neuroloom.golden.accuracy import relative_error
from neuroloom.golden.quantise.judge import Judge
from neuroloom.golden.quantise.quantiser import Quantiser, Widths
from neuroloom.golden.quantise.search import meet_tolerance, split_rows


def quantise(network, rows, tolerance=0.01, **options):
    calibration, aside = split_rows(network, len(rows), 0)
    assert len(rows) < 16 or not set(calibration) & set(aside)
    return meet_tolerance(Quantiser(network, rows[calibration]), Judge(network, rows[aside]), tolerance, **options)


@pytest.mark.parametrize(
    "hidden",
    ["relu", "linear", "sigmoid", "tanh", "gaussian", "satlin", "elu", "gelu", Function("leaky_relu", (0.2,))],
    ids=str,
)
@pytest.mark.parametrize("last", ["linear", "softmax", "sigmoid"])
def test_unseen_rows_meet_the_tolerance(hidden, last):
    rng, network = np.random.default_rng(0), small_network((8, 12, 9, 4), (hidden, hidden, last))
    design = quantise(network, rng.normal(size=(500, 8))).design
    unseen = rng.normal(size=(5000, 8))
    assert 0.002 < relative_error(in_fixed_point(design, unseen), network(unseen)) <= 0.01


def test_raw_engineering_units_and_outputs_of_unlike_size():
    rng = np.random.default_rng(0)
    centres, spreads = np.array([1013, 2e-6, -40, 5e7, 3]), np.array([0.4, 1e-7, 15, 1e6, 0])
    first = rng.normal(size=(5, 10)) / np.where(spreads, spreads, 1)[:, None]
    network = Network.from_arrays([first, rng.normal(size=(10, 2)) * [1e3, 1e-3]], [-centres @ first, [5e4, 0]])
    rows, unseen = (centres + spreads * rng.normal(size=(count, 5)) for count in (600, 5000))
    quantised = quantise(network, rows)
    fixed, exact = in_fixed_point(quantised.design, unseen), network(unseen)
    assert relative_error(fixed, exact) <= 0.01
    assert relative_error(fixed[:, 1:], exact[:, 1:]) <= 0.02
    assert max(quantised.widths.weights) <= 10


def test_calibrating_on_the_training_rows_still_holds_on_new_ones(digits):
    from sklearn.datasets import load_digits

    model, unseen, _ = digits
    new = {row.tobytes() for row in unseen}
    trained_on = np.array([row for row in load_digits().data if row.tobytes() not in new])
    network = load_model(model)
    assert relative_error(in_fixed_point(quantise(network, trained_on).design, unseen), network(unseen)) <= 0.01


def test_a_looser_tolerance_is_cheaper_and_widths_differ_by_layer(rows):
    network = small_network((6, 12, 8, 3), ("relu", "relu", "linear"))
    loose, tight = (quantise(network, rows, tolerance).widths for tolerance in (0.1, 0.001))
    assert max(loose.weights) + 4 < max(tight.weights)
    assert len(set(tight.values + tight.weights)) > 2


def test_an_impossible_tolerance_names_a_layer_and_one_that_works(rows):
    network = small_network()
    with pytest.raises(CheckFailed, match=r"layer 'layer\d' adds the most") as failure:
        quantise(network, rows, 1e-9, most_bits=12)
    quantise(network, rows, float(re.search(r"--tolerance (\S+)", str(failure.value))[1]), most_bits=12)


def test_nothing_wraps_far_outside_the_calibrated_range():
    network = Network.from_arrays([[[1.0, 2.0]], [[1.0], [0.5]]])
    design = quantise(network, np.linspace(-1, 1, 200)[:, None]).design
    outputs = in_fixed_point(design, np.linspace(-100, 100, 2001)[:, None])[:, 0]
    assert (np.diff(outputs) >= 0).all()
    assert outputs[-1] >= 1.95


def test_dead_neurons_constant_inputs_and_zero_weights(rows):
    first = np.random.default_rng(0).normal(size=(6, 5)) * [1, 1, 0, 1e-25, 1]
    network = Network.from_arrays([first, np.ones((5, 2)) * [1, 0]], [[0, -1e3, 1, -1, 0], [0, 7]])
    rows[:, 2] = 4
    assert relative_error(in_fixed_point(quantise(network, rows).design, rows), network(rows)) <= 0.01


@pytest.mark.parametrize("kind", ["step", "sign", "ternary"])
def test_sums_exactly_on_a_threshold_stay_there(kind):
    network = Network.from_arrays([[[0.1], [0.2], [-0.3], [0.4]]], [[-0.1]], [kind])
    rows = np.array(list(itertools.product((-1.0, 0.0, 1.0), repeat=4)))
    design = Quantiser(network, rows)(Widths.uniform(network, 6, 6)).design
    assert np.array_equal(in_fixed_point(design, rows), network(rows))


def test_classes_agree_with_float(digits):
    network = load_model(digits[0]).with_output("class")
    design = quantise(network, digits[1][:400]).design
    assert np.mean(in_fixed_point(design, digits[1][400:]) == network(digits[1][400:])) >= 0.99
