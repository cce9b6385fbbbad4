"""Memory contents, and the port through which they can be replaced at run time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .memories import from_bits
from .pipeline import register


@dataclass(frozen=True)
class Image:
    width: int
    words: list[int]

    @classmethod
    def of(cls, values: np.ndarray, bits: int) -> "Image":
        """One word per row of `values`, with `bits` for each and the first in the low bits."""
        planes = np.stack([(values >> bit & 1).astype(np.uint8) for bit in range(bits)], axis=-1)
        return cls(values.shape[1] * bits, from_bits(planes.reshape(len(values), -1)))

    @property
    def write_port(self) -> data.StructLayout:
        return data.StructLayout({"en": 1, "addr": range(len(self.words)), "data": self.width})

    @property
    def word_bytes(self) -> int:
        return -(-self.width // 8)


def to_bytes(images: Iterable[Image]) -> bytes:
    """What a `Loader` takes: each image's words in turn, padded to whole bytes, low byte first."""
    return b"".join(word.to_bytes(image.word_bytes, "little") for image in images for word in image.words)


class Loader(wiring.Component):
    """Writes a stream of bytes into memories shaped like `images`. A reset starts it from the top.

    Ports: `i`, the bytes, taken while `allowed`. `writes[name]` has `en`, `addr` and `data` for each
    memory. `busy` is high from a load's first byte to its last write, on which `done` pulses.
    Latency: 2 from a word's last byte to its write. Throughput: a byte every 2 clocks.
    """

    def __init__(self, images: Mapping[str, Image]) -> None:
        self._images = images
        writes = {name: image.write_port for name, image in images.items()}
        super().__init__(
            {
                "i": In(stream.Signature(8)),
                "allowed": In(1),
                "writes": Out(data.StructLayout(writes)),
                "busy": Out(1),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, images = Module(), list(self._images.values())
        word = Signal(8 * max(image.word_bytes for image in images), reset_less=True)
        count = Signal(range(len(word) // 8))
        address = Signal(range(max(len(image.words) for image in images)))
        turn = Signal(len(images), init=1)
        write = Signal()
        took = register(m, self.i.valid & self.i.ready, "took", reset=True)
        word_ends = register(m, (turn & Cat(count == i.word_bytes - 1 for i in images)).any(), "word_ends")
        image_ends = register(m, (turn & Cat(address == len(i.words) - 1 for i in images)).any(), "image_ends")
        m.d.comb += [self.i.ready.eq(self.allowed & ~took & ~write), self.done.eq(write & image_ends & turn[-1])]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [word.eq(Cat(word[8:], self.i.payload)), self.busy.eq(1)]
        m.d.sync += write.eq(took & word_ends)
        with m.If(took):
            m.d.sync += count.eq(Mux(word_ends, 0, count + 1))
        with m.If(write):
            m.d.sync += address.eq(Mux(image_ends, 0, address + 1))
            with m.If(image_ends):
                m.d.sync += [turn.eq(turn.rotate_left(1)), self.busy.eq(~turn[-1])]
        for index, (name, image) in enumerate(self._images.items()):
            port = self.writes[name]
            m.d.comb += [
                port.en.eq(write & turn[index]),
                port.addr.eq(address),
                port.data.eq(word[-8 * image.word_bytes :]),
            ]
        return m
