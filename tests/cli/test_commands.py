import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import small_network

from neuroloom.golden import archive

NEUROLOOM = str(Path(sys.executable).with_name("neuroloom"))


def cli(*arguments, status=0, **options):
    done = subprocess.run([NEUROLOOM, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr and "Warning" not in done.stderr
    return done


@pytest.fixture
def files(tmp_path, rows):
    archive.save(tmp_path / "m.npz", small_network())
    table = np.column_stack([rows, small_network()(rows).argmax(axis=1)])
    np.savetxt(tmp_path / "d.csv", table, delimiter=",", header="a,b,c,d,e,f,[label]", comments="")
    return tmp_path


def test_build_run_verify(files):
    built = cli("build", "m.npz", "--data", "d.csv", "--target", "[label]", "-o", "out", cwd=files)
    assert "float 100.00%" in built.stdout
    lines = cli("run", "out", "d.csv", cwd=files).stdout.splitlines()
    assert lines[0] == "y0,y1,y2" and len(lines) == 301
    assert "bit for bit" in cli("verify", "out", cwd=files).stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("build m.npz --data d.csv -o out", 2, "takes 6 inputs, but d.csv gives 7"),
        ("build m.npz --data d.csv --inputs a,b,c,d,e,f --tolerance 1e-12 -o out", 1, "--tolerance"),
        ("build m.npz --data d.csv --target 6 --board [nope] -o out", 2, "'[nope]'; choose from icebreaker"),
        ("build none.onnx --data d.csv -o out", 2, "no model file at none.onnx"),
        ("build m.npz --data d.csv --target 6 -o d.csv/out", 2, "Not a directory"),
        ("verify .", 2, "neuroloom build"),
    ],
)
def test_failures_are_one_line(files, arguments, status, message):
    [line] = cli(*arguments.split(), status=status, cwd=files).stderr.splitlines()
    assert message in line


@pytest.mark.parametrize("arch", ["folded", "unrolled"])
def test_other_processes_write_the_same_verilog(files, arch):
    for run in "12":
        environment = os.environ | {"PYTHONHASHSEED": run, "OPENBLAS_NUM_THREADS": run, "OMP_NUM_THREADS": run}
        cli("build", "m.npz", "--data", "d.csv", "--target", 6, "--arch", arch, "-o", run, cwd=files, env=environment)
    assert (files / "1/m.v").read_bytes() == (files / "2/m.v").read_bytes()


def test_help_loads_nothing_heavy():
    code = "import sys, neuroloom.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "amaranth", "pandas", "rich.console"} & set(loaded)


def test_demo_from_an_installed_wheel_with_no_cocotb_simulator(tmp_path):
    import zipfile

    from hatchling.builders.wheel import WheelBuilder

    wheel = next(WheelBuilder(str(Path(__file__).parents[2])).build(directory=str(tmp_path), versions=["standard"]))
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    environment = os.environ | {"PATH": "", "PYTHONPATH": str(tmp_path / "site")}
    done = cli("demo", cwd=tmp_path, env=environment)
    assert "install Icarus Verilog" in done.stderr and "Fmax" in done.stdout
    report = json.loads((tmp_path / "out/digits/report.json").read_text())
    assert report["verification"]["simulator"] == "compiled"
    assert report["synthesis"]["clock_mhz"] == 48 and report["synthesis"]["fmax_mhz"] <= 50
    assert b"\x7e\xaa\x99\x7e" in (tmp_path / "out/digits/digits.bin").read_bytes()[:64]


def test_the_gesture_network_from_file_to_bitstream(inputs, tmp_path):
    model, data = inputs / "models/keypoint_classifier.hdf5", inputs / "data/keypoint.csv"
    cli("build", model, "--data", data, "--target", 0, "--board", "icebreaker", "-o", tmp_path)
    cli("verify", tmp_path)
    cli("synth", tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["accuracy"]["error"] <= 0.01 and report["synthesis"]["dsp"] >= 7
