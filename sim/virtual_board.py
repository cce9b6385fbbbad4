"""The simulated board-level design, behind a pseudo-terminal that looks like its serial port."""

import ctypes
import os
import select
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ..hw.link.bridge import Bridge
from ..hw.verilog import to_verilog
from .compiled import compile_library, create_instance, pointer

DIVISOR = 8  # clocks per bit; a real board's would only make the simulation slower
_IDLE_FRAMES = 32

Noise = Callable[[bytes], bytes]


class _Pins:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library, self._instance = library, create_instance(self, library)
        library.exchange.restype = ctypes.c_int64

    def exchange(self, data: bytes) -> bytes:
        frames = max(len(data), _IDLE_FRAMES)
        out = np.zeros(frames + 2, np.uint8)
        count, frames_, divisor = map(ctypes.c_int64, (len(data), frames, DIVISOR))
        return out[: self._library.exchange(self._instance, data, count, pointer(out), frames_, divisor)].tobytes()


@contextmanager
def virtual_board(verilog: bytes, bridge: Callable[[int], Bridge], noise: Noise = bytes) -> Iterator[str]:
    """Yields the name of a serial device. `noise` may damage the bytes that pass in either direction."""
    sources = {"core.v": verilog, "link.v": to_verilog(bridge(DIVISOR), "board__link").encode()}
    pins = _Pins(compile_library(sources, "read_verilog -nosynthesis core.v link.v", "board__link", "uart_shim.cpp"))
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
