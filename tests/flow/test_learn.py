import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import neuroloom
from neuroloom import Directory, InputError
from neuroloom.flow.demos.dot_matrix import dot_matrix_digits
from neuroloom.flow.demos.soft_sensor import simulated_reactor
from neuroloom.flow.learners import Lesson, prepare_study
from neuroloom.flow.study import Study
from neuroloom.flow.teaching import Course
from neuroloom.golden.hopfield.memory import couplings, with_noise
from neuroloom.golden.learning.floats import FloatLearner
from neuroloom.golden.learning.model import Learner

X, Y = load_iris(return_X_y=True)


def weights_of(folder):
    return np.concatenate([weights.ravel() for weights in Directory(folder).build.design.weights])


def untrained(kind, rows, target, **settings):
    return neuroloom.train(kind, rows, target=target, epochs=0, **settings).model


def test_xor_is_learnt_in_rtl_and_builds_into_a_plain_core(tmp_path):
    rows, labels = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    neuroloom.build(untrained("mlp", rows, labels, hidden=6), rows, tmp_path / "a", target=labels, learn="backprop")
    for on in ("rtl", "golden"):
        neuroloom.learn(tmp_path / "a", rows, tmp_path / on, target=labels, epochs=300, on=on)
    assert np.array_equal(weights_of(tmp_path / "rtl"), weights_of(tmp_path / "golden"))
    with pytest.raises(InputError, match="would remove"):
        neuroloom.build(tmp_path / "rtl/model.npz", rows, tmp_path / "rtl")
    neuroloom.build(tmp_path / "rtl/model.npz", rows, tmp_path / "plain", output="class")
    assert neuroloom.run(tmp_path / "plain", rows).outputs[:, 0].tolist() == labels.tolist()
    assert neuroloom.run(tmp_path / "rtl", rows, on="rtl").outputs.argmax(axis=1).tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("rule", "kind", "options"),
    [
        ("perceptron", "perceptron", {}),
        ("delta", "adaline", {}),
        ("backprop", "mlp", {"momentum": 0.75, "board": "icebreaker"}),
        ("reward", "mlp", {}),
    ],
)
def test_supervised_rules_learn_and_verify(tmp_path, rule, kind, options):
    model = untrained(kind, X, Y, **({"hidden": 8} if kind == "mlp" else {}))
    neuroloom.build(model, X, tmp_path / "a", target=Y, learn=rule, lanes=3, **options)
    assert neuroloom.verify(tmp_path / "a", effort=0.2)["samples"]["all_weights"]
    neuroloom.learn(tmp_path / "a", X, tmp_path / "b", target=Y, epochs=20)
    assert np.mean(neuroloom.run(tmp_path / "b", X).outputs.argmax(axis=1) == Y) > 0.9


@pytest.mark.parametrize(
    ("rule", "momentum", "kind", "wanted"),
    [
        ("backprop", 0, "mlp", X[:, 3:]),
        ("backprop", 0.875, "mlp", X[:, 3:]),
        ("delta", 0, "mlp", X[:, 3:]),
        ("hebb", 0, "adaline", X[:, 3:]),
        ("perceptron", 0, "perceptron", Y),
        ("reward", 0, "mlp", Y),
        # Not a map: there one near tie, tipped by rounding, moves a whole neighbourhood.
        ("competitive", 0, "competitive", ()),
    ],
)
def test_golden_follows_the_float_rule(rule, momentum, kind, wanted):
    rows, truth = X[:, :3], None if rule in ("hebb", "competitive") else wanted
    model = untrained(kind, rows, wanted, **{"mlp": {"hidden": 5}, "competitive": {"centres": 3}}.get(kind, {}))
    prepared = prepare_study(Study(model, rows, wanted, (), "values", 0), Lesson(rule, momentum=momentum), 0)
    design = prepared.design
    cores = Learner(design), FloatLearner(design, prepared.activation)
    for core in cores:
        list(Course(design, design.features.encode(rows), truth, False).teach(core, 2, 0))
    for fixed, real, start in zip(cores[0].weights, cores[1].weights, design.weights, strict=True):
        step = design.weight_format.step
        assert np.linalg.norm(fixed * step - real) < 0.08 * np.linalg.norm(start * step - real)


def test_oja_finds_the_first_principal_component(tmp_path):
    neuroloom.build(untrained("adaline", X, X[:, :1] * 1.1), X, tmp_path / "a", learn="hebb")
    neuroloom.learn(tmp_path / "a", X, tmp_path / "b", epochs=10)
    design = Directory(tmp_path / "b").build.design
    component = np.linalg.eigh(np.corrcoef(X.T))[1][:, -1]
    assert abs(design.weights[0][0, :-1] @ component) * design.weight_format.step == pytest.approx(1, abs=0.02)


def test_a_map_orders_itself(tmp_path):
    rows = np.random.default_rng(0).uniform(size=(400, 2))
    neuroloom.build(untrained("som", rows, (), grid=(4, 4)), rows, tmp_path / "a", learn="competitive", lanes=3)
    neuroloom.learn(tmp_path / "a", rows, tmp_path / "b", epochs=6)
    before, after = (Directory(tmp_path / name).build.design.weights[0].reshape(4, 4, -1) for name in "ab")
    assert np.abs(np.diff(after, axis=1)).mean() < 0.6 * np.abs(np.diff(before, axis=1)).mean()
    floats, golden = (neuroloom.run(tmp_path / "b", rows, on=on).outputs for on in ("float", "golden"))
    assert np.mean(floats == golden) >= 0.99 and len(np.unique(golden)) == 16
    assert neuroloom.verify(tmp_path / "b", effort=0.1)["passed"]


def test_the_hopfield_engine_stores_digits_one_after_another(tmp_path):
    patterns = dot_matrix_digits()[[0, 1, 4]]
    neuroloom.build(untrained("hopfield", patterns, ()), None, tmp_path / "a", learn="hebb", lanes=10)
    neuroloom.learn(tmp_path / "a", patterns[:2], tmp_path / "b", on="rtl")
    assert neuroloom.learn(tmp_path / "b", patterns[2:], tmp_path / "c")["learnt"]["stable"] == 3
    assert np.allclose(neuroloom.load_model(tmp_path / "c/model.npz").weights, couplings(patterns, "hebb"))
    noisy = with_noise(patterns, 0.1, 1, np.random.default_rng(0))[1]
    neuroloom.build(tmp_path / "c/model.npz", None, tmp_path / "plain")
    for name in ("c", "plain"):
        assert np.array_equal(neuroloom.run(tmp_path / name, noisy).outputs, patterns)
    with pytest.raises(InputError, match="empty"):
        neuroloom.build(untrained("hopfield", patterns, ()), None, tmp_path / "none")


def test_a_trained_memory_takes_one_more_pattern_and_verifies(tmp_path):
    patterns = np.random.default_rng(0).integers(0, 2, (3, 24))
    neuroloom.build(neuroloom.train("hopfield", patterns[:2]).model, None, tmp_path / "a", learn="hebb", lanes=5)
    assert neuroloom.verify(tmp_path / "a", effort=0.3)["samples"]["all_weights"] > 24
    assert neuroloom.learn(tmp_path / "a", patterns[2:], tmp_path / "b")["learnt"]["stable"] == 3


def test_a_soft_sensor_follows_drift_over_the_link(tmp_path):
    table = simulated_reactor(700)
    model = neuroloom.train("mlp", table[:400], target="product_percent", lags=3, hidden=4).model
    neuroloom.build(model, table[:400], tmp_path / "a", target="product_percent", learn="delta", lanes=2)
    later = table[400:].eval("product_percent = product_percent + 5")
    frozen = np.sqrt(np.mean((neuroloom.run(tmp_path / "a", later).outputs[:, 0] - later.product_percent) ** 2))
    for on, port in (("golden", None), ("board", "sim")):
        report = neuroloom.learn(tmp_path / "a", later, tmp_path / on, target="product_percent", on=on, port=port)
        assert report["learnt"]["scores"][0] < 0.6 * frozen
    assert np.array_equal(weights_of(tmp_path / "board"), weights_of(tmp_path / "golden"))
    assert neuroloom.verify(tmp_path / "a", effort=0.1)["passed"]


def test_rows_without_a_target_change_nothing(tmp_path):
    table = pd.DataFrame(X, columns=list("abcd"))
    neuroloom.build(untrained("mlp", table, "d", hidden=3), table, tmp_path / "a", target="d", learn="backprop")
    neuroloom.learn(tmp_path / "a", table[:1], tmp_path / "one", target="d", rate=0.1)
    table.loc[1:, "d"] = np.nan
    neuroloom.learn(tmp_path / "a", table, tmp_path / "gaps", target="d", rate=0.1)
    assert np.array_equal(weights_of(tmp_path / "one"), weights_of(tmp_path / "gaps"))
    with pytest.raises(InputError, match="--target"):
        neuroloom.learn(tmp_path / "a", table[list("abc")], tmp_path / "none")


def test_dither_keeps_small_updates_from_vanishing(tmp_path):
    for dither in (False, True):
        model = untrained("adaline", X[:, :3], X[:, 3:])
        neuroloom.build(model, X[:, :3], tmp_path / "a", target=X[:, 3:], learn="delta", bits=8, dither=dither)
        report = neuroloom.learn(tmp_path / "a", X[:, :3], tmp_path / "b", target=X[:, 3:], rate=2**-9, epochs=10)
        assert (report["learnt"]["scores"][-1] < 0.5 * X[:, 3].std()) == dither
        assert (Directory(tmp_path / "a").identity() == Directory(tmp_path / "b").identity()) != dither


def test_learning_curves(tmp_path):
    report = neuroloom.compare(untrained("mlp", X, Y, hidden=8), X, tmp_path, target=Y, learn="backprop", bits=[6, 16])
    last = {(curve["bits"], curve["dither"]): curve["accuracy"] for curve in report["learning_curves"]}
    assert last[16, True] == pytest.approx(last["float", False], abs=0.02)
    assert (tmp_path / "report.html").read_text().count("<svg") == 2
