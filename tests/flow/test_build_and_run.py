import csv
import json
import os
import shutil
import signal
import subprocess
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import small_network

import neuroloom
from neuroloom import Directory, InputError, Network
from neuroloom.flow.backends import open_backend
from neuroloom.golden import archive
from neuroloom.golden.accuracy import relative_error

AWKWARD = ["input", "module", "0", "onnx::Add_0", "fixed acidity", "温度", "a.b", "a_b"]


def test_report_follows_the_interface_and_the_folder_can_move(tmp_path, digits):
    model, rows, labels = digits
    report = neuroloom.build(model, rows, tmp_path / "a", target=labels, name="digits")
    moved = shutil.move(tmp_path / "a", tmp_path / "b c")
    assert report["top"] == "digits" and report["verilog"] == ["digits.v"]
    assert json.loads((moved / "report.json").read_text())["cycles"] == report["cycles"]
    assert {"count", "per_beat", "lane_bits", "signed", "min_code", "max_code", "scale", "offset"} <= set(
        report["output"]
    )
    accuracy = report["accuracy"]
    assert accuracy["error"] <= 0.01 and accuracy["agreement"] > 0.99 and accuracy["fixed_score"] > 0.94
    outputs = {on: neuroloom.run(moved, rows, on=on).outputs for on in ("float", "golden", "rtl")}
    np.testing.assert_allclose(outputs["float"], model.predict_proba(rows), atol=1e-9)
    assert np.array_equal(outputs["rtl"], outputs["golden"])
    assert relative_error(outputs["golden"], outputs["float"]) <= 0.01


@pytest.mark.parametrize("lags", [{}, {"lags": 2}])
def test_rows_are_shared_among_processors_only_if_they_stand_alone(tmp_path, monkeypatch, lags):
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    rows = np.random.default_rng(0).normal(size=(20_000, 3))
    model = neuroloom.train("adaline", rows[:300], target=rows[:300, 0] + rows[299:599, 1], **lags).model
    neuroloom.build(model, rows[:300], tmp_path)
    build = Directory(tmp_path).build
    with open_backend(Directory(tmp_path), "rtl") as core:
        assert np.array_equal(core(codes := build.design.input.encode(rows)), build.evaluate(codes))
        assert np.count_nonzero(np.diff(core.clocks[:, 0]) < 0) == (0 if lags else 2)


def test_textbook_2_3_1_network(tmp_path):
    first = np.array([[0.65886, 0.9722], [1.5017, -0.81893], [1.5348, -0.25865]]).T
    biases = [[-4.9385, 0.78466, 2.2079], [0.75264]]
    network = Network.from_arrays([first, [[0.89248], [1.2663], [-0.13061]]], biases, ["tanh", "linear"])
    neuroloom.build(network, np.random.default_rng(0).uniform(-1, 5, (400, 2)), tmp_path, tolerance=1e-4)
    for on in ("float", "golden", "rtl"):
        outputs = neuroloom.run(tmp_path, [[1, 2], [3, 4], [2, 1]], on=on).outputs
        np.testing.assert_allclose(outputs[:, 0], [0.46914, 2.4948, 0.9981], atol=5e-4)


def test_saturation_is_counted_and_placed(built, rows, caplog):
    rows[:7, 2] *= 1e300
    result = neuroloom.run(built, rows[:50])
    assert result.saturated_inputs["input 2"] == 7 and "input 2 (7)" in caplog.text
    assert neuroloom.run(built, np.sign(rows) * 100).saturated_layers["layer1"] > 0
    assert not neuroloom.run(built, rows[10:] / 10).saturated_layers


def test_csv_keeps_row_order_class_names_and_gaps(tmp_path, rows):
    network = replace(small_network(), classes=("=1+1", "b,c", "-3"))
    table = pd.DataFrame(rows, columns=list("abcdef"))
    neuroloom.build(network, table, tmp_path, output="class")
    table.loc[4, "c"] = np.nan
    table[list("fedcba")].to_csv(tmp_path / "in.csv", sep=";", decimal=",", index=False)
    assert neuroloom.run(tmp_path, tmp_path / "in.csv", on="float", out=tmp_path / "o.csv").incomplete == 1
    expected = [[["'=1+1", "b,c", "-3"][k]] for k in network(rows).argmax(axis=1)]
    expected[4] = [""]
    assert list(csv.reader((tmp_path / "o.csv").read_text().splitlines())) == [["class"], *expected]


@pytest.mark.parametrize("name", AWKWARD[:6])
def test_awkward_names_give_legal_verilog(tmp_path, name):
    network = small_network((8, 3, 2))
    network = replace(network, layers=tuple(replace(layer, name=name + "\n*/") for layer in network.layers))
    archive.save(tmp_path / f"{name}.npz", network)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 8)), columns=AWKWARD)
    table.to_csv(tmp_path / "data.csv", index=False)
    report = neuroloom.build(tmp_path / f"{name}.npz", tmp_path / "data.csv", tmp_path / "out", bits=6)
    assert list(report["input"]["names"]) == AWKWARD
    subprocess.run(["iverilog", "-g2012", "-s", report["top"], *report["verilog"]], cwd=tmp_path / "out", check=True)
    with pytest.raises(InputError, match="cannot name a Verilog module"):
        neuroloom.build(network, table, tmp_path / "out", name=name)


def test_builds_repeat_byte_for_byte(built, rows, tmp_path):
    neuroloom.build(small_network(), rows, tmp_path / "again", bits=8, lanes=4, name="tiny")
    for file in built.iterdir():
        assert file.read_bytes() == (tmp_path / "again" / file.name).read_bytes()


def test_only_our_own_files_are_replaced(built, rows, tmp_path):
    (built / "notes.txt").write_text("mine")
    neuroloom.build(small_network(), rows, built, bits=6, name="renamed")
    assert (built / "notes.txt").exists() and not (built / "tiny.v").exists()
    for name in ("README.md", "report.json", "network.v"):
        (folder := tmp_path / name.upper()).mkdir()
        (folder / name).write_text("{}")
        with pytest.raises(InputError, match="not neuroloom's to overwrite"):
            neuroloom.build(small_network(), rows, folder, bits=6)
        assert [(file.name, file.read_text()) for file in folder.iterdir()] == [(name, "{}")]


def test_failures_leave_earlier_output_whole(built, rows, tmp_path):
    before = {file: file.read_bytes() for file in built.iterdir()}
    with pytest.raises(neuroloom.CheckFailed):
        neuroloom.build(small_network(), rows, built, tolerance=1e-12)
    assert before == {file: file.read_bytes() for file in built.iterdir()}
    (data := tmp_path / "in.csv").write_text("1,2,3,4,5,6\n" * 9 + "1,2\n")
    (out := tmp_path / "out.csv").write_text("earlier")
    for target, message in ((out, "line 10"), (data, "would overwrite")):
        with pytest.raises(InputError, match=message):
            neuroloom.run(built, data, out=target)
    assert out.read_text() == "earlier"


def test_an_interrupt_leaves_one_whole_build(built, rows, monkeypatch):
    def interrupted(*paths, move=os.replace):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        monkeypatch.setattr(os, "replace", move)
        move(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    with pytest.raises(KeyboardInterrupt):
        neuroloom.build(small_network(seed=1), rows, built, bits=6, name="other")
    assert sorted(file.name for file in built.iterdir()) == sorted(["report.json", *Directory(built).report["files"]])
    assert Directory(built).build.top == "other"


def test_a_failed_solve_keeps_the_earlier_answer(tmp_path):
    neuroloom.solve(np.eye(3) - 1, tmp_path, runs=1)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match="cannot open"):
        neuroloom.solve(np.eye(4) - 1, tmp_path, on="board", port=str(tmp_path / "ttyNone"))
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


@pytest.mark.parametrize("on", ["float", "golden"])
def test_delays_and_feedback_carry_over_from_block_to_block(tmp_path, rows, monkeypatch, on):
    model = neuroloom.train("elman", rows, target=rows[:, :1], lags=(1, 5), hidden=3, epochs=1).model
    neuroloom.build(model, rows, tmp_path, bits=10, lanes=2)
    whole = neuroloom.run(tmp_path, rows, on=on).outputs
    monkeypatch.setattr("neuroloom.golden.data.sheet._CELLS_PER_BLOCK", 3 * 6)
    np.testing.assert_allclose(neuroloom.run(tmp_path, rows, on=on).outputs, whole, rtol=0, atol=1e-12)


def test_a_newer_format_is_refused(built, monkeypatch):
    monkeypatch.setattr(archive, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="upgrade neuroloom"):
        _ = Directory(built).build


@pytest.mark.parametrize("name", ["KERAS_3layer.json", "attitude_matlab.onnx", "keras_linear_131_sigmoid.keras"])
def test_real_models_meet_the_tolerance_on_fresh_rows(inputs, tmp_path, name):
    """No real inputs are at hand for these, so they get N(0, 1)."""
    network = neuroloom.load_model(inputs / "models" / name)
    rows = np.random.default_rng(0).normal(size=(6000, network.input_count))
    neuroloom.build(network, rows[:1000], tmp_path)
    assert relative_error(neuroloom.run(tmp_path, rows[1000:]).outputs, network(rows[1000:])) <= 0.01
