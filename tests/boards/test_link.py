import os
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from support import small_network

import neuroloom
from neuroloom import CheckFailed, Directory, InputError
from neuroloom.boards import host
from neuroloom.flow.hardware import bridge_of
from neuroloom.hw import PORTABLE
from neuroloom.sim.virtual_board import virtual_board


class Noise:
    """Drops, changes or doubles about one byte in 400."""

    def __init__(self):
        self.rng, self.faults = np.random.default_rng(0), 0

    def __call__(self, data):
        damaged = bytearray()
        for byte in data:
            hit = self.rng.random() < 1 / 400
            self.faults += hit
            damaged += bytes(
                [[], [byte ^ 1 << self.rng.integers(8)], [0xC0], [byte, byte]][self.rng.integers(4)] if hit else [byte]
            )
        return bytes(damaged)


def test_a_thousand_samples_cross_a_noisy_line(built, tmp_path):
    rows, folder, noise = np.random.default_rng(0).normal(size=(1000, 6)) * 2, Directory(built), Noise()
    golden = neuroloom.run(built, rows).outputs
    with virtual_board(folder.verilog, partial(bridge_of, folder, PORTABLE), noise) as device:
        assert np.array_equal(neuroloom.run(built, rows, on="board", port=device).outputs, golden)
        assert noise.faults > 20

        neuroloom.build(small_network(seed=1), rows, tmp_path / "other", bits=8, lanes=4, name="tiny")
        with pytest.raises(CheckFailed, match="holds another design"):
            neuroloom.run(tmp_path / "other", rows, on="board", port=device)

        # A host that died in mid-sample leaves nothing behind for the next one.
        ports = folder.build.input, folder.build.output
        with closing(host.BoardLink(device, folder.identity(), ports)) as link:
            link._transfer(host.Channel.SAMPLES, bytes(range(200)), 0)
        assert np.array_equal(neuroloom.run(built, rows[:9], on="board", port=device).outputs, golden[:9])


def test_port_sim_with_more_output_than_input(tmp_path, rows):
    neuroloom.build(small_network((6, 41), ("linear",)), rows, tmp_path, bits=10, lanes=36)
    on_board = neuroloom.run(tmp_path, rows[:100], on="board", port="sim").outputs
    assert np.array_equal(on_board, neuroloom.run(tmp_path, rows[:100]).outputs)


def test_absent_and_silent_devices(built, rows, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--port"):
        neuroloom.run(built, rows, on="board")
    with pytest.raises(InputError, match="cannot open"):
        neuroloom.run(built, rows, on="board", port=str(tmp_path / "ttyNone"))
    monkeypatch.setattr(host, "_SILENCE_SECONDS", 0.3)
    ours, theirs = os.openpty()
    with pytest.raises(CheckFailed, match="no answer"):
        neuroloom.run(built, rows, on="board", port=os.ttyname(theirs))
    os.close(ours)
    os.close(theirs)
