"""A cocotb driver for a generated core, for the built-in bench and for users' own tests."""

import itertools
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge, SimTimeoutError, Timer, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from ..golden.ports import Port

PERIOD_NS = 10


class Mismatch(AssertionError):
    """The core did something other than what the golden model says."""


class CoreDriver:
    """Owns a core's clock, reset and stream ports. `patience` clocks without an output count as a hang."""

    def __init__(self, dut: Any, ports: tuple[Port, Port], patience: int) -> None:
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="cocotbext")
        self.dut, (self.input, self.output), self._patience = dut, ports, patience
        dut.rst.value = 1
        Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst)
        self._weights = None
        if hasattr(dut, "w_axis_tdata"):
            self._weights = AxiStreamSource(AxiStreamBus.from_prefix(dut, "w_axis"), dut.clk, dut.rst)

    @staticmethod
    def clock() -> int:
        return int(get_sim_time("ns")) // PERIOD_NS

    async def reset(self, clocks: int = 1) -> None:
        """Resets the core, and forgets whatever was under way."""
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, clocks)
        self.source.clear()
        self.sink.clear()
        self.dut.rst.value = 0

    async def idle(self, clocks: int) -> None:
        await Timer(clocks * PERIOD_NS - 1, "ns")
        await RisingEdge(self.dut.clk)

    async def load(self, weights: bytes) -> None:
        assert self._weights is not None, "this core has no weight port"
        await self._weights.send(weights)
        await with_timeout(self._weights.wait(), (8 * len(weights) + self._patience) * PERIOD_NS, "ns")
        await self.idle(8)

    def stall(self, rng: np.random.Generator, source: float, sink: float) -> None:
        """Pauses each side at random for the given share of clocks, in bursts of varied length."""

        def pauses(share: float) -> Iterator[bool]:
            while True:
                yield from itertools.repeat(bool(rng.random() < share), int(rng.choice([1, 1, 1, 2, 9])))

        self.source.set_pause_generator(pauses(source))
        self.sink.set_pause_generator(pauses(sink))

    async def hold_output(self) -> None:
        """Stops taking output, and returns once a beat is waiting. `sink.pause = False` takes output again."""
        self.sink.pause = True
        await self._within_patience(RisingEdge(self.dut.m_axis_tvalid))

    async def _within_patience(self, event: Any) -> Any:
        try:
            return await with_timeout(event, self._patience * PERIOD_NS, "ns")
        except SimTimeoutError:
            raise Mismatch(f"no output for {self._patience} clocks") from None

    def send(self, codes: np.ndarray) -> None:
        for packet in self.input.pack(codes):
            self.source.send_nowait(packet.tobytes())

    async def receive(self) -> np.ndarray:
        """The next output packet's codes."""
        frame = await self._within_patience(self.sink.recv())
        packet = np.frombuffer(bytes(frame.tdata), np.uint8)[None]
        if packet.size != self.output.packet_bytes:
            raise Mismatch(f"an output packet has {packet.size} bytes, not {self.output.packet_bytes}")
        codes = self.output.unpack(packet)
        if (self.output.pack(codes) != packet).any():
            raise Mismatch("the padding of an output packet is not zero")
        return codes[0]

    async def expect(self, wanted: np.ndarray, first: int = 0) -> list[int]:
        """Checks the next packets against rows of golden codes; returns the clock on which each ended."""
        clocks = []
        for number, golden in enumerate(wanted, first):
            codes = await self.receive()
            clocks.append(self.clock())
            if (wrong := np.flatnonzero(codes != golden)).size:
                k = wrong[0]
                raise Mismatch(f"sample {number}, output {k}: the Verilog gives {codes[k]}, golden gives {golden[k]}")
        return clocks

    async def next_input_beat(self) -> int:
        """The clock on which the core next takes a beat."""
        while True:
            await RisingEdge(self.dut.clk)
            if self.dut.s_axis_tvalid.value == 1 and self.dut.s_axis_tready.value == 1:
                return self.clock()

    def watch(self, fail: Callable[[str], None], observe: Callable[..., None] | None = None) -> None:
        """Calls `fail` if an output beat changes or is withdrawn before it is taken.

        `observe` gets each clock's reset, and each side's valid, ready and last.
        """
        sides = [[getattr(self.dut, f"{side}_axis_t{pin}") for pin in ("valid", "ready", "last")] for side in "sm"]

        async def watch() -> None:
            dut, held = self.dut, None
            while True:
                await RisingEdge(dut.clk)
                reset, (source, sink) = dut.rst.value == 1, ([str(pin.value) == "1" for pin in side] for side in sides)
                beat = (str(dut.m_axis_tdata.value), sink[2]) if sink[0] else None
                if held is not None and beat != held:
                    fail("an output beat changed before it was taken")
                held = None if sink[1] or reset else beat
                if observe:
                    observe(reset, source, sink)

        cocotb.start_soon(watch())
