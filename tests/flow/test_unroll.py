import numpy as np
import pytest
from support import small_network

import neuroloom
from neuroloom import CheckFailed, Directory, InputError
from neuroloom.flow.synthesis import netlist_of
from neuroloom.golden.accuracy import relative_error
from neuroloom.golden.quantise.pricing import count_digits
from neuroloom.golden.quantise.thrift import adder_bits
from neuroloom.hw.unrolled.sharing import signed_digits


def test_both_architectures_give_the_same_bits_and_verify(tmp_path, rows):
    for arch in ("folded", "unrolled"):
        report = neuroloom.build(small_network(), rows, tmp_path / arch, bits=6, arch=arch)
    assert report["cycles"]["interval"] == 1 and neuroloom.verify(tmp_path / "unrolled", effort=0.3)["passed"]
    assert np.array_equal(*(neuroloom.run(tmp_path / arch, rows, on="rtl").outputs for arch in ("folded", "unrolled")))


def test_digit_counts():
    assert count_digits(np.arange(-99, 99)).tolist() == [len(signed_digits(k)) for k in range(-99, 99)]


def test_priced_weights_are_cheaper_and_meet_the_tolerance_on_unseen_rows(tmp_path, digits):
    model, rows, _ = digits
    seen, unseen = np.split(np.random.default_rng(0).permutation(rows), [len(rows) * 3 // 4])
    for arch in ("folded", "unrolled"):
        neuroloom.build(model, seen, tmp_path / arch, tolerance=0.03, output="scores", arch=arch)
    folded, unrolled = (adder_bits(Directory(tmp_path / arch).build.design) for arch in ("folded", "unrolled"))
    assert unrolled < 0.65 * folded
    fixed, reference = (neuroloom.run(tmp_path / "unrolled", unseen, on=on).outputs for on in ("golden", "float"))
    assert relative_error(fixed, reference) <= 0.03


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("rbf", {"centres": 4}), ("grnn", {"centres": 4}), ("mlp", {"hidden": 3, "lags": 2}), ("som", {"grid": (2, 2)})],
)
def test_every_layer_kind_unrolls(tmp_path, rows, kind, settings):
    rows = rows[:, :2]
    model = neuroloom.train(kind, rows, target=np.sin(rows).sum(axis=1), **settings).model
    neuroloom.build(model, rows, tmp_path, arch="unrolled", tolerance=0.05)
    floats, golden, rtl = (neuroloom.run(tmp_path, rows, on=on).outputs for on in ("float", "golden", "rtl"))
    assert np.array_equal(golden, rtl)
    assert np.mean(golden != floats) <= 0.05 if kind == "som" else relative_error(golden, floats) <= 0.05


@pytest.mark.parametrize("board", ["icebreaker", "ulx3s", "tangnano9k"])
def test_a_board_spends_its_dsp_blocks(tmp_path, rows, board):
    network = small_network((6, 3), ("linear",))
    report = neuroloom.build(network, rows, tmp_path, bits=8, arch="unrolled", board=board)
    netlist = netlist_of(Directory(tmp_path))
    assert 0 < netlist.resources.dsp <= report["estimate"]["dsp"]
    assert np.array_equal(*(neuroloom.run(tmp_path, rows, on=on).outputs for on in ("netlist", "golden")))


def test_refusals_name_the_way_out(tmp_path, rows):
    with pytest.raises(CheckFailed, match="too many to unroll on icebreaker"):
        neuroloom.build(small_network((6, 900, 3)), rows, tmp_path, arch="unrolled", board="icebreaker")
    with pytest.raises(CheckFailed, match="LUTs, and icebreaker has room"):
        neuroloom.build(small_network((6, 40, 3)), rows, tmp_path, arch="unrolled", board="icebreaker", bits=8)
    with pytest.raises(InputError, match="--lanes"):
        neuroloom.build(small_network(), rows, tmp_path, arch="unrolled", lanes=4)
