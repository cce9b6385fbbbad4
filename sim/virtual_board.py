"""The simulated board-level design, behind a pseudo-terminal that looks like its serial port."""

import os
import select
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from ..hw.link.bridge import Bridge
from ..hw.verilog import to_verilog
from .compiled.machine import Machine
from .tools import yosys_sources

DIVISOR = 8  # clocks per bit; a real board's would only make the simulation slower
_IDLE_FRAMES = 32

Noise = Callable[[bytes], bytes]


@numba.njit(cache=True, nogil=True)
def _wiggle(step: Any, state: np.ndarray, rx: int, tx: int, bits: np.ndarray, receiver: np.ndarray) -> np.ndarray:
    """Holds each of `bits` on `rx` for a bit time, and returns the bytes seen on `tx`.

    `receiver` carries the clocks into the byte under way (-1 if none) and its bits from call to call.
    """
    received, count = np.zeros(len(bits) // 10 + 2, np.uint8), 0
    for bit in bits:
        state[rx] = bit
        for _ in range(DIVISOR):
            step(state.ctypes.data)
            if receiver[0] < 0 and state[tx]:
                continue
            receiver[0] += 1
            if receiver[0] % DIVISOR == DIVISOR // 2:
                receiver[1] = receiver[1] >> 1 | np.int64(state[tx]) << 9
                if receiver[0] // DIVISOR == 9:
                    received[count], receiver[0] = receiver[1] >> 1 & 0xFF, -1
                    count += state[tx]
    return received[:count]


class _Pins:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._receiver = machine, np.array([-1, 0])
        machine.state[machine.ports["rx"]] = 1
        machine.reset(4)
        self.exchange(b"")  # compiles the loop before a host starts to wait

    def exchange(self, data: bytes) -> bytes:
        frames, machine = np.ones((max(len(data), _IDLE_FRAMES), 10), np.uint8), self._machine
        frames[: len(data), 0] = 0
        frames[: len(data), 1:9] = np.unpackbits(np.frombuffer(data, np.uint8)[:, None], axis=1, bitorder="little")
        return _wiggle(
            machine.step, machine.state, machine.ports["rx"], machine.ports["tx"], frames.ravel(), self._receiver
        ).tobytes()


@contextmanager
def virtual_board(
    verilog: bytes, bridge: Callable[[int], Bridge], noise: Noise = bytes, idle_clocks: int = 0
) -> Iterator[str]:
    """Yields the name of a serial device, `idle_clocks` after power-up. `noise` may damage bytes both ways."""
    sources = yosys_sources(verilog + to_verilog(bridge(DIVISOR), "board__link").encode())
    pins = _Pins(Machine(sources, "read_verilog -nosynthesis core.v", "board__link"))
    for _ in range(idle_clocks // (10 * DIVISOR * _IDLE_FRAMES)):
        pins.exchange(b"")
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    stop = threading.Event()

    def serve() -> None:
        while not stop.is_set():
            waiting = select.select([ours], [], [], 0)[0]
            if answer := pins.exchange(noise(os.read(ours, 1024)) if waiting else b""):
                os.write(ours, noise(answer))

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield os.ttyname(theirs)
    finally:
        stop.set()
        thread.join()
        os.close(ours)
        os.close(theirs)
