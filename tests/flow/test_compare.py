import csv
import json
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from support import small_network

import neuroloom
from neuroloom import Network
from neuroloom.cli.commands import app
from neuroloom.flow import exploring
from neuroloom.flow.demos.dot_matrix import dot_matrix_digits
from neuroloom.golden import archive
from neuroloom.golden.accuracy import relative_error


def test_sweep_page_and_recommended_command(tmp_path, rows, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = replace(small_network(), classes=("<script>", "b", "c"))
    archive.save("my model.npz", network)
    labels = np.array(network.classes)[network(rows).argmax(axis=1)]
    np.savetxt("d.csv", np.column_stack([labels, rows]), fmt="%s", delimiter=",")
    report = neuroloom.compare("my model.npz", "d.csv", "report", target=0, bits=[4, 8, 12])
    sweep = json.loads((tmp_path / "report/report.json").read_text())["sweep"]
    assert [row["bits"] for row in csv.DictReader((tmp_path / "report/sweep.csv").read_text().splitlines())] == [
        "4",
        "8",
        "12",
    ]
    for key in ("error", "error_weights", "error_activations", "error_floor"):
        assert sweep[0][key] > 4 * sweep[1][key] > 16 * sweep[2][key]
    assert sweep[0]["error_floor"] > sweep[0]["error"] and sweep[0]["lut4"] < sweep[2]["lut4"]
    assert np.trace(report["diagnosis"]["confusion"]["counts"]) == round(90 * report["accuracy"]["fixed_score"])
    for fault in ("weight bits flipped", "neurons killed"):
        scores = [row["fixed_score"] for row in report["faults"] if row["fault"] == fault]
        assert scores[0] > 0.95 and scores[-1] < 0.9
    page = (tmp_path / "report/report.html").read_text()
    assert page.count("<svg") == 5 and "<script" not in page and not re.search(r'(src|href)="(?!#)', page)

    app(shlex.split(report["recommended"]["command"])[1:], standalone_mode=False)
    built = neuroloom.Directory("out").report
    assert built["accuracy"]["error"] == report["accuracy"]["error"]
    assert "Where accuracy is lost" in (tmp_path / "out/report.html").read_text()


def test_the_error_is_laid_at_the_right_layer(tmp_path, rows):
    """The first layer only passes its inputs on, so with wide activations the second makes all the error."""
    network = Network.from_arrays(
        [np.eye(6), np.random.default_rng(0).normal(size=(6, 4))], activations=["linear", "linear"]
    )
    report = neuroloom.build(network, rows, tmp_path, bits=14, weight_bits=4)
    shares = [value["share"] for value in report["diagnosis"]["values"]]
    assert sum(shares) == pytest.approx(1) and shares[2] > 0.5 and shares[0] < 0.01
    worst = report["diagnosis"]["worst_rows"][0]
    assert network(rows)[worst["row"], int(worst["output"][1:])] == pytest.approx(worst["float"])


def test_regressions_and_memories(tmp_path, rows):
    network = small_network((6, 8, 1), ("tanh", "linear"))
    report = neuroloom.compare(network, rows, tmp_path / "a", target=network(rows), bits=[4, 10], fault_rates=[0.1])
    assert (
        report["sweep"][0]["fixed_rmse"] > report["sweep"][1]["fixed_rmse"]
        and report["sweep"][1]["fixed_score"] > 0.999
    )
    report = neuroloom.compare(
        neuroloom.train("hopfield", dot_matrix_digits()).model, None, tmp_path / "b", bits=[2, 6]
    )
    assert report["sweep"][0]["fixed_score"] < 0.9 < report["sweep"][1]["fixed_score"]


@pytest.mark.parametrize(("weight_bits", "values"), [(1, {-1, 1}), (2, {-1, 0, 1})])
def test_binary_and_ternary_weights_use_no_dsp_and_gain_from_fine_tuning(tmp_path, digits, weight_bits, values):
    model, rows, _ = digits
    options = {"weight_bits": weight_bits, "board": "icebreaker", "lanes": 16}
    plain, tuned = (neuroloom.build(model, rows, tmp_path, finetune=epochs, **options) for epochs in (0, 40))
    assert tuned["accuracy"]["error"] < 0.9 * plain["accuracy"]["error"] and tuned["estimate"]["dsp"] == 0
    assert all(set(layer.weights.ravel()) == values for layer in neuroloom.Directory(tmp_path).build.design.layers)
    assert np.array_equal(*(neuroloom.run(tmp_path, rows, on=on).outputs for on in ("rtl", "golden")))


@pytest.mark.parametrize("rounding", ["floor", "half-even"])
def test_other_rounding_modes_meet_the_tolerance_in_hardware(tmp_path, rows, rounding):
    neuroloom.build(small_network(), rows, tmp_path, rounding=rounding, lanes=2)
    assert neuroloom.Directory(tmp_path).build.design.layers[0].transfer.rounding == rounding
    assert relative_error(neuroloom.run(tmp_path, rows, on="rtl").outputs, small_network()(rows)) <= 0.01


def test_explore_resumes_and_runs_on_a_cluster(tmp_path, rows, monkeypatch):
    from distributed import LocalCluster

    network, options = (small_network((6, 5, 2), ("relu", "linear")), {"board": "icebreaker", "tolerances": [0.1]})
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, processes=False, protocol="tcp"
    ) as cluster:
        estimated = neuroloom.explore(
            network, rows, tmp_path, synthesise=0, scheduler=cluster.scheduler_address, **options
        )
    assert len(estimated["points"]) >= 3

    calls, real = [], exploring.try_setting
    monkeypatch.setattr(exploring, "try_setting", lambda *arguments: calls.append(arguments[-1]) or real(*arguments))
    points = neuroloom.explore(network, rows, tmp_path, synthesise=1, **options)["points"]
    assert calls == [True] and sum(point["synthesised"] for point in points) == 1
    assert min(points, key=lambda point: point["latency_us"])["front"]
    assert (tmp_path / "report.html").read_text().count("<svg") == 2
