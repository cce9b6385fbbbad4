import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import neuroloom
from neuroloom import Cells, Directory, InputError
from neuroloom.flow.demos import approximation, diagnosis
from neuroloom.flow.demos.dot_matrix import dot_matrix_digits
from neuroloom.flow.demos.soft_sensor import simulated_reactor
from neuroloom.golden.accuracy import relative_error
from neuroloom.golden.hopfield.memory import with_noise

IRIS = load_iris(as_frame=True)
FLOWERS = IRIS.data.assign(y=IRIS.target_names[IRIS.target])
WAVES = pd.DataFrame(np.random.default_rng(0).uniform([0, 900], [3, 1100], (500, 2)), columns=["a", "b"]).eval(
    "y = 50 + sin(2 * a) * (b - 950) / 10"
)
REACTOR = simulated_reactor(1200).rename(columns={"product_percent": "y"})
DOTS = (
    pd.DataFrame(with_noise(dot_matrix_digits()[:4], 0.02, 30, np.random.default_rng(0))[1][:, 30:54])
    .add_prefix("p")
    .assign(y=0)
)
PAIRS, XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


def everywhere(model, rows, folder, calibration=None, **options):
    """Outputs in float, golden and RTL, of which the last two must be equal."""
    neuroloom.build(model, rows if calibration is None else calibration, folder, **options)
    floats, golden, rtl = (neuroloom.run(folder, rows, on=on).outputs for on in ("float", "golden", "rtl"))
    assert np.array_equal(golden, rtl)
    return floats, golden


@pytest.mark.parametrize(
    ("kind", "table", "settings", "least"),
    [
        ("perceptron", FLOWERS, {}, 0.85),
        ("adaline", FLOWERS, {}, 0.7),
        ("adaline", REACTOR, {"lags": (2, 3, 5), "outliers": 6}, 0.9),
        ("mlp", FLOWERS, {"hidden": 6, "pca": 3}, 0.9),
        ("mlp", WAVES, {"hidden": (6, 4), "method": "bp"}, 0.9),
        ("mlp", FLOWERS, {"hidden": 4, "ensemble": 3, "combine": "vote"}, 0.9),
        ("mlp", WAVES, {"hidden": 6, "ensemble": 2}, 0.95),
        ("rbf", WAVES, {"centres": 24}, 0.95),
        ("grnn", WAVES, {"centres": 48}, 0.85),
        ("pnn", FLOWERS, {"centres": 24}, 0.9),
        ("elman", REACTOR, {"hidden": 6, "epochs": 30}, 0.9),
        ("elman", REACTOR, {"hidden": 4, "epochs": 30, "feedback": "output"}, 0.8),
        ("competitive", FLOWERS, {"centres": 3}, None),
        ("som", WAVES, {"grid": (4, 5)}, None),
        ("art1", DOTS, {}, None),
    ],
    ids=lambda value: "" if isinstance(value, pd.DataFrame) else str(value),
)
def test_each_kind_learns_fits_icebreaker_and_is_bit_exact(tmp_path, kind, table, settings, least):
    trained = neuroloom.train(kind, table, target="y", **settings)
    assert least is None or trained.score["score"] >= least
    neuroloom.build(trained.model, table, tmp_path, target="y", board="icebreaker", lanes=4)
    floats, golden = (neuroloom.run(tmp_path, table, on=on).outputs for on in ("float", "golden"))
    if trained.model.picks_winner:
        assert np.mean(floats == golden) >= 0.99 and len(np.unique(golden)) >= 3
    else:
        assert relative_error(golden, floats) <= 0.01
    assert neuroloom.verify(tmp_path, rows=8, effort=0.1)["passed"]


def test_mcculloch_pitts_logic(tmp_path):
    cells = Cells(["a", "b"]).mcculloch_pitts("and", ["a", "b"], 2).mcculloch_pitts("or", ["a", "b"], 1)
    cells.mcculloch_pitts("not a", [], 0, ["a"]).mcculloch_pitts("xor", ["or"], 1, ["and"])
    for outputs in everywhere(cells.network(["and", "or", "not a", "xor"]), PAIRS, tmp_path):
        assert outputs.T.tolist() == [[0, 0, 0, 1], [0, 1, 1, 1], [1, 1, 0, 0], [0, 1, 1, 0]]


def test_xor_defeats_a_perceptron_but_not_back_propagation(tmp_path, caplog):
    assert neuroloom.train("perceptron", PAIRS, target=PAIRS.min(axis=1)).score["score"] == 1 and not caplog.text
    neuroloom.train("perceptron", PAIRS, target=XOR)
    assert "did not converge" in caplog.text
    for outputs in everywhere(
        neuroloom.train("mlp", PAIRS, target=XOR, hidden=4, method="bp").model, PAIRS, tmp_path, output="class"
    ):
        assert outputs[:, 0].tolist() == XOR.tolist()


@pytest.mark.parametrize("method", ["bp", "lm"])
def test_textbook_training_set(tmp_path, method):
    rows, wanted = np.array([[-1, 0], [-1, 5], [2, 0], [2, 5]]), np.array([[-1], [-1], [1], [1]])
    model = neuroloom.train("mlp", rows, target=wanted, task="regress", hidden=3, method=method).model
    for outputs in everywhere(model, rows, tmp_path, tolerance=0.002):
        assert np.mean((outputs - wanted) ** 2) <= 1e-5


def test_textbook_function_approximation(tmp_path):
    points, checks = np.linspace(-1, 1, 21)[:, None], np.linspace(-1, 1, 7)[:, None]
    trained = neuroloom.train("mlp", points, target=approximation.bell(points), hidden=5, method="lm", epochs=100)
    assert trained.score["rmse"] ** 2 <= 1e-5 and len(trained.curve["training"]) <= 100
    for outputs in everywhere(trained.model, checks, tmp_path, np.linspace(-1, 1, 201)[:, None]):
        assert np.mean((outputs - approximation.bell(checks)) ** 2) <= 1e-5


def test_textbook_ternary_diagnosis(tmp_path):
    network = diagnosis.learn_diagnosis()
    assert np.array_equal(network(diagnosis.CASES[:, :6]), diagnosis.CASES[:, 6:])
    floats, golden = everywhere(network, diagnosis.EVERY_INPUT, tmp_path)
    assert len(floats) == 729 and np.array_equal(floats, golden) and set(golden.ravel()) == {-1, 0, 1}


@pytest.mark.parametrize("sensitivity", [0.5, 2])
def test_textbook_radial_basis_neuron(tmp_path, sensitivity):
    centre, distances = np.array([10.0, -3.0]), np.append(np.linspace(0, 2, 21), [30, 1000])
    calibration = centre + np.random.default_rng(0).normal(size=(500, 2)) / sensitivity
    rows = centre + np.outer(distances, [0.6, 0.8])
    for outputs in everywhere(neuroloom.radial_basis(centre, sensitivity), rows, tmp_path, calibration):
        np.testing.assert_allclose(outputs[:, 0], np.exp(-((sensitivity * distances) ** 2)), atol=0.01)


def test_a_row_far_from_every_centre_gets_the_nearest_answer(tmp_path):
    model = neuroloom.train("grnn", WAVES, target="y", centres=32).model
    for outputs in everywhere(model, [[1e6, -1e6], [-40, 1000]], tmp_path, WAVES[["a", "b"]]):
        assert ((WAVES.y.min() <= outputs) & (outputs <= WAVES.y.max())).all()


def test_blocks_cost_no_cycles(tmp_path, digits):
    _, rows, labels = digits
    models = (neuroloom.train("mlp", rows, target=labels, blocks=blocks, epochs=5).model for blocks in (1, 4))
    dense, modular = (neuroloom.build(model, rows, tmp_path, bits=8, lanes=8)["cycles"]["interval"] for model in models)
    assert modular < 0.45 * dense


def test_a_map_keeps_neighbours_together_and_vigilance_makes_categories(tmp_path):
    model = neuroloom.train("som", WAVES, tmp_path / "map.npz", target="y", grid=(1, 8)).model
    steps = np.linalg.norm(
        (model.layers[0].weights * WAVES[["a", "b"]].std().values)[:, None]
        - model.layers[0].weights * WAVES[["a", "b"]].std().values,
        axis=2,
    )
    assert steps.diagonal(1).mean() < 0.7 * steps.mean() and (tmp_path / "map.png").stat().st_size > 10_000
    loose, strict = (neuroloom.train("art1", DOTS, target="y", vigilance=vigilance).model for vigilance in (0.3, 0.9))
    assert len(loose.classes) < len(strict.classes) and strict.classes[int(strict(np.ones((1, 24))).item())] == "none"


def test_nothing_from_the_test_rows_or_the_future_reaches_training():
    settings = {"target": "y", "lags": 3, "pca": 2, "outliers": 5, "hidden": 3, "epochs": 5}
    first = neuroloom.train("mlp", REACTOR, **settings)
    assert first.test_rows.tolist() == list(range(960, 1200))
    changed = REACTOR.copy()
    changed.iloc[960:] *= 3
    second = neuroloom.train("mlp", changed, **settings)
    assert all(
        np.array_equal(a.weights, b.weights) for a, b in zip(first.model.layers, second.model.layers, strict=True)
    )
    assert np.array_equal(first.model(REACTOR.values[:, :3])[:960], first.model(changed.values[:, :3])[:960])


def test_dates_text_constants_and_gaps_are_reported(tmp_path, caplog):
    table = WAVES.assign(when=pd.date_range("2026-01-01", periods=500).strftime("%d/%m/%Y"), site="north", fixed=1.0)
    table.loc[3, "a"] = table.loc[5, "y"] = np.nan
    table.to_csv(tmp_path / "t.csv", index=False)
    assert "in time order" in neuroloom.train("adaline", tmp_path / "t.csv", target="y").summary["Rows"]
    for note in ("when, site", "left out 1 of 500", "1 rows have no target", "constant and get no weight: fixed"):
        assert note in caplog.text
    with pytest.raises(InputError, match="sort the file"):
        neuroloom.train("adaline", table[::-1], target="y", lags=2)
    with pytest.raises(InputError, match="--vigilance does not apply to mlp"):
        neuroloom.train("mlp", table, target="y", vigilance=0.5)


def test_a_boltzmann_machine_samples_its_data_on_the_engine(tmp_path):
    rng = np.random.default_rng(0)
    rows = (rng.integers(0, 2, (2000, 1)) ^ (rng.random((2000, 3)) < [0, 0.1, 0.8])).astype(int)
    machine = neuroloom.train("boltzmann", rows, hidden=1).model
    assert neuroloom.build(machine, None, tmp_path, board="icebreaker")["accuracy"]["error"] <= 0.01
    seeds = np.arange(4000)[:, None]
    for on in ("float", "golden"):
        samples = neuroloom.run(tmp_path, seeds, on=on).outputs[:, :3]
        for state in itertools.product((0, 1), repeat=3):
            assert (samples == state).all(axis=1).mean() == pytest.approx((rows == state).all(axis=1).mean(), abs=0.03)
    assert np.array_equal(*(neuroloom.run(tmp_path, seeds[:5], on=on).outputs for on in ("rtl", "golden")))
    assert neuroloom.verify(tmp_path, effort=0.1)["passed"]
    assert neuroloom.build(machine, None, tmp_path, reloadable=True)["weights"]
    assert np.array_equal(*(neuroloom.run(tmp_path, seeds[:5], on=on).outputs for on in ("rtl", "golden")))


def test_real_penguins_keep_their_names(inputs, tmp_path):
    path = inputs / "data/penguins_raw.csv"
    assert neuroloom.train("mlp", path, tmp_path / "m.npz", target="Species").score["score"] > 0.95
    neuroloom.build(tmp_path / "m.npz", path, tmp_path / "out", target="Species", output="class")
    neuroloom.run(tmp_path / "out", path, out=tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text().splitlines()[2] == "Adelie Penguin (Pygoscelis adeliae)"
    assert Directory(tmp_path / "out").report["accuracy"]["agreement"] >= 0.99


@pytest.mark.parametrize("name", ["soft-sensor", "approximation", "diagnosis", "hopfield"])
def test_demos(tmp_path, name, monkeypatch):
    monkeypatch.setattr("neuroloom.flow.demos.verify", lambda out: neuroloom.verify(out, effort=0.1))
    report = neuroloom.demo(name, tmp_path, bitstream=False)
    assert report["verification"]["passed"] and report["accuracy"]["error"] <= 0.01 and report["demo"]
