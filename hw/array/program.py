"""The contents of the array's three ROMs: instructions, weights, and what to do with each sum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from amaranth import Shape, signed
from amaranth.lib import data

from ...golden.formats import Rounding
from ..loader import Image
from ..pipeline import Countdown
from .plan import Plan
from .schedule import padded_weights


@dataclass(frozen=True)
class Rom:
    layout: Any
    words: list[int]

    @property
    def image(self) -> Image:
        return Image(Shape.cast(self.layout).width, self.words)

    @classmethod
    def of(cls, entries: list[dict[str, int]], shapes: dict[str, Shape] | None = None) -> "Rom":
        """Each field gets the narrowest unsigned shape, unless `shapes` gives one."""
        names = dict.fromkeys(name for entry in entries for name in entry)
        fields = {name: Shape(max(int(e.get(name, 0)) for e in entries).bit_length()) for name in names}
        layout = data.StructLayout(fields | (shapes or {}))
        places = {name: (field.offset, (1 << field.width) - 1) for name, field in layout}
        return cls(layout, [sum((int(v) & places[n][1]) << places[n][0] for n, v in e.items()) for e in entries])


def instructions(plan: Plan) -> Rom:
    """One instruction per run of consecutive words, or of idle clocks."""
    entries: list[dict[str, int]] = []
    clock = 0
    for slot in plan.slots:
        if slot.start > clock:
            entries.append({"clocks": slot.start - clock})
        previous = None
        for value, lag, word in slot.work.reads:
            place = (value == 0, lag, plan.first_word[value] + word)
            if previous != (*place[:2], place[2] - 1):
                entries.append(
                    {"clocks": 0, "reads": 1, "from_input": place[0], "lag": lag, "word": place[2], "age": slot.age}
                )
            entries[-1]["clocks"] += 1
            previous = place
        entries[-1] |= {"ends_pass": 1, "opens_round": slot is plan.slots[0]}
        clock = slot.end + 1
    entries[-1]["ends_round"] = 1
    left = Countdown("left", max(entry["clocks"] for entry in entries) - 2)
    for entry in entries:
        clocks = entry.pop("clocks")
        entry |= {"single": clocks == 1, "left": left.code(max(clocks - 2, 0))}
    return Rom.of(entries, {"left": left.value.shape()})


def weights(plan: Plan) -> Rom:
    """One word per read: a weight for every lane, row by row."""
    geometry, bits = plan.geometry, plan.design.weight_bits
    layers = [padded_weights(plan.design, geometry, index) for index in range(len(plan.design.layers))]
    # Unused rows of binary weights are odd too, so that the low bit need not be stored.
    tiles, spare = [], int(all((layer.weights % 2).all() for layer in plan.design.layers))
    for slot in plan.slots:
        work = slot.work
        reads = list(work.places)
        tile = np.full((len(reads), geometry.rows, geometry.columns), spare)
        for lag, group in enumerate(work.groups):
            rows = slice(lag * geometry.drain, lag * geometry.drain + len(group))
            tile[:, rows] = layers[work.layer][0][group.start : group.stop, reads].swapaxes(0, 1)
        tiles.append(tile.reshape(len(reads), -1))
    return Rom(data.ArrayLayout(signed(bits), geometry.lanes), Image.of(np.vstack(tiles), bits).words)


def routes(plan: Plan) -> Rom:
    """One word per drain clock: each sum's offset and shift, and where the results go."""
    backend, geometry, heads = plan.backend, plan.geometry, plan.backend.serial
    entries = []
    for slot, group in plan.results:
        index = slot.work.layer
        layer = plan.design.layers[index]
        entry = {"hidden": 0, "heads": 0, "last": 0, "kind": 0, "word": 0, "group": 0}
        if group and index in heads:
            entry |= {"heads": 1 << heads.index(index), "last": group.stop == layer.neurons}
        elif group:
            word, column = divmod(group.start, geometry.columns)
            word += plan.first_word[index + 1]
            entry |= {"hidden": 1, "kind": backend.kind[id(layer)], "word": word, "group": column // geometry.drain}
        for lane, neuron in enumerate(group):
            shift = int(layer.shift[neuron])
            entry[f"offset{lane}"] = backend.offsets[index][neuron]
            entry[f"gain{lane}"] = int(layer.gains[neuron]) if backend.gain_bits else 0
            entry[f"shift{lane}"] = shift - backend.shifter.least
            entry[f"to_even{lane}"] = layer.transfer.rounding is Rounding.HALF_EVEN and shift > 0
        entries.append(entry)
    shapes = {}
    for lane in range(geometry.drain):
        shapes[f"offset{lane}"] = signed(backend.offset_bits)
        shapes[f"gain{lane}"] = Shape(backend.gain_bits)
        shapes[f"shift{lane}"] = Shape(backend.shifter.amount_bits)
        shapes[f"to_even{lane}"] = Shape(int(any(entry.get(f"to_even{lane}") for entry in entries)))
    return Rom.of(entries, shapes)


def images(plan: Plan) -> dict[str, Image]:
    """The loadable memories, in the order in which the weight port takes them."""
    return {"weights": weights(plan).image, "routes": routes(plan).image}
