"""Weights that come through a port: from the host, and from the configuration flash."""

from contextlib import closing

import numpy as np
import pytest
from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from support import small_network

import neuroloom
from neuroloom import CheckFailed, Directory
from neuroloom.boards.host import BoardLink
from neuroloom.flow.directory import FLASH_OFFSET
from neuroloom.flow.hardware import bridge_of
from neuroloom.hw import PORTABLE
from neuroloom.sim.compiled.core import CompiledCore
from neuroloom.sim.virtual_board import virtual_board


def golden(folder, rows):
    return neuroloom.run(folder, rows).outputs


@pytest.mark.parametrize("activations", [("relu", "softmax"), ("sigmoid", "linear")])
def test_new_weights_run_on_the_old_hardware(tmp_path, rows, activations):
    for seed in (0, 1):
        neuroloom.build(
            small_network(activations=activations, seed=seed),
            rows * (1 + seed),
            tmp_path / str(seed),
            bits=8,
            lanes=4,
            reloadable=True,
        )
    old, new = Directory(tmp_path / "0"), Directory(tmp_path / "1")
    assert old.verilog != new.verilog and old.identity() == new.identity()
    with virtual_board(old.verilog, lambda divisor: bridge_of(old, PORTABLE, divisor)) as device:
        for folder in (new, old):
            assert np.array_equal(
                neuroloom.run(folder.path, rows[:20], on="board", port=device).outputs, golden(folder.path, rows[:20])
            )
    assert neuroloom.verify(new.path, rows=4)["passed"]


def test_half_a_load_gives_no_answer_rather_than_a_wrong_one(tmp_path, rows):
    neuroloom.build(small_network(), rows, tmp_path, bits=8, lanes=4, reloadable=True)
    folder, build = Directory(tmp_path), Directory(tmp_path).build
    core = CompiledCore.from_verilog(folder.verilog, build.top, (build.input, build.output), 999)
    assert np.array_equal(core(build.samples), build.evaluate(build.samples))
    core.load(bytes(10))
    core._machine.reset()
    with pytest.raises(CheckFailed, match="hung"):
        core(build.samples)
    core.load(folder.weights)
    assert np.array_equal(core(build.samples), build.evaluate(build.samples))


class WithFlash(wiring.Component):
    """A bridge beside a flash that sleeps until told to wake, and has `content` at FLASH_OFFSET."""

    def __init__(self, bridge, content):
        self.bridge, self.content = bridge, content
        super().__init__(bridge.signature)

    def elaborate(self, platform):
        m, pins = Module(), self.bridge.flash
        m.submodules.bridge, m.submodules.memory = (
            self.bridge,
            (memory := Memory(shape=8, depth=len(self.content), init=self.content)),
        )
        m.d.comb += [self.bridge.rx.eq(self.rx), self.tx.eq(self.bridge.tx)]
        was_high, awake, heard, count, read = (
            Signal(),
            Signal(),
            Signal(32),
            Signal(24),
            memory.read_port(domain="comb"),
        )
        m.d.sync += was_high.eq(pins.clock)
        with m.If(~pins.select):
            m.d.sync += [count.eq(0), awake.eq(awake | ((count == 8) & (heard[:8] == 0xAB)))]
        with m.Elif(pins.clock & ~was_high):
            m.d.sync += count.eq(count + 1)
            with m.If(count < 32):
                m.d.sync += heard.eq(Cat(pins.to_flash, heard))
        m.d.comb += read.addr.eq((count - 32) >> 3)
        with m.If(~pins.clock):  # data changes while the clock is low
            m.d.sync += pins.from_flash.eq(
                awake & (heard == (3 << 24 | FLASH_OFFSET)) & read.data.bit_select(~count[:3], 1)
            )
        return m


def test_a_large_model_loads_from_flash_into_spram(tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 130))
    neuroloom.build(small_network((130, 120, 3), seed=0), rows, tmp_path, bits=8, board="icebreaker")
    entry, folder = neuroloom.synth(tmp_path), Directory(tmp_path)
    assert entry["spram"] > 0 and entry["weights_in_flash"]
    assert all(entry["core"][name] == folder.report["estimate"][name] for name in ("spram", "bram", "dsp"))
    old = (tmp_path / entry["bitstream"]).read_bytes()

    neuroloom.build(small_network((130, 120, 3), seed=1), rows, tmp_path, bits=8, board="icebreaker")
    folder, image = Directory(tmp_path), (tmp_path / entry["bitstream"]).read_bytes()
    assert folder.report["synthesis"] == entry and image[:FLASH_OFFSET] == old[:FLASH_OFFSET] and image != old

    def board(divisor):
        return WithFlash(bridge_of(folder, PORTABLE, divisor, from_flash=True), image[FLASH_OFFSET:])

    build = folder.build
    with virtual_board(folder.verilog, board, idle_clocks=5000 + 40 * len(folder.weights)) as device:
        with closing(BoardLink(device, folder.identity(), (build.input, build.output), patience=5)) as link:
            assert np.array_equal(link(build.samples[:3]), build.evaluate(build.samples[:3]))
