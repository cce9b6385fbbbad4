"""The update datapath: every neuron's local field, and one weight row added per flip."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.hopfield.design import Mode
from ..loader import Image
from ..pipeline import delay, every, register
from ..target import Target
from .layout import Layout
from .search import first_of


def ring(m: Module, name: str, newest: Value, advance: Value, length: int, target: Target) -> Value:
    """The value that the register `newest` held `length - 1` advances ago."""
    if length <= (4 if target.small_ram >= length else 16):
        for _ in range(length - 1):
            older = Signal(len(newest), name=name, reset_less=True)
            with m.If(advance):
                m.d.sync += older.eq(newest)
            newest = older
        return newest
    memory = target.ram(m, name, len(newest), 1 << (length - 2).bit_length())
    write, read = memory.write_port(), memory.read_port()
    with m.If(advance):
        m.d.sync += read.addr.eq(read.addr + 1)
    m.d.comb += [
        write.addr.eq(read.addr + length - 2),
        write.data.eq(newest),
        write.en.eq(advance),
        read.en.eq(advance),
    ]
    return read.data


class Fields(wiring.Component):
    """Each token makes one pass over a replica's fields, and replicas take turns.

    A pass adds the row of the neuron at (`fold`, `lane`) if `flip`, starting from the built-in fields if
    `init`. It then finds the next neuron after that one whose move costs at most `threshold`. In a
    `burst` it reports the flipped neuron instead. Moving a neuron costs `pull` if `down`, else `-pull`.

    Ports: `token` in, at least `folds` clocks apart; `result` out, with the token's `tag`. `allowed`
    masks neurons out of the search. After a token with `capture`, `captured` holds every level (in sync
    mode: who wants to flip), and `settled` pulses if the token was also `last`.
    Latency: `layout.fields_latency` + `layout.search_latency`. Throughput: a flip every `folds` clocks.
    """

    def __init__(self, layout: Layout, images: dict[str, Image], threshold: Any, tag: Any, writes: Any = None) -> None:
        self._layout, self._images, self._writes = layout, images, writes
        design = layout.design
        self._level_bits, self._field = design.output.format.bits, signed(design.field_format.bits)
        place = {"fold": range(layout.folds), "lane": range(layout.lanes), "down": 1}
        flags = dict.fromkeys(("valid", "flip", "init", "burst"), 1)
        token = {**flags, **place, "capture": 1, "last": 1, "threshold": threshold, "tag": tag}
        result = {**flags, **place, "found": 1, "pull": self._field, "tag": tag}
        super().__init__(
            {
                "token": In(data.StructLayout(token)),
                "result": Out(data.StructLayout(result)),
                "allowed": In(design.size, init=(1 << design.size) - 1),
                "captured": Out(data.ArrayLayout(self._level_bits, design.size)),
                "settled": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, layout = Module(), self._layout
        word, address = self._issue(m)
        # `words[k]` describes the word whose row was addressed k clocks ago.
        words = [word]
        for _ in range(layout.row_latency + 2 + layout.graded + layout.search_latency):
            words.append(register(m, words[-1], "word"))
        valids = [word.token.valid]
        for _ in words[1:]:
            valids.append(register(m, valids[-1], "valid", reset=True))
        at = layout.row_latency + 1
        neurons = self._update(m, words[at - 1 : at + 1], valids[at], address, word)
        at += 1 + layout.graded
        moves = [
            self._graded_move(m, neuron, words[at - 1].token.burst)
            if layout.graded
            else (neuron.field, neuron.level, 1)
            for neuron in neurons
        ]
        levels = [delay(m, neuron.level, layout.graded) for neuron in neurons]
        self._search(m, moves, levels, words[at - 1 :], valids[at:])
        return m

    def _issue(self, m: Module) -> tuple[Any, Value]:
        """Spreads a token over `folds` clocks. Returns this clock's word and the address of its weights."""
        layout, folds, token = self._layout, self._layout.folds, self.token
        word = Signal(data.StructLayout({"token": token.shape(), "fold": range(folds), "final": 1}))
        if folds == 1:
            m.d.comb += [word.token.eq(token), word.final.eq(1)]
            return word, token.lane
        valid, row = token.valid, Cat(Const(0, len(word.fold)), token.fold, token.lane)
        if layout.issue_latency > 1:
            row = register(m, token.lane * folds**2 + token.fold * folds, "row")
            valid, token = register(m, valid, "token_valid", reset=True), register(m, token, "token")
        held = Signal(token.shape(), reset_less=True)
        address = Signal(range(layout.lanes * folds**2), reset_less=True)
        fold = Signal(range(folds), reset_less=True)
        active = Signal()
        final = every(m, "folds", folds, active)
        m.d.sync += [address.eq(address + 1), fold.eq(fold + 1), active.eq(valid | (active & ~final))]
        with m.If(valid):
            m.d.sync += [held.eq(token), address.eq(row), fold.eq(0)]
        m.d.comb += [word.token.eq(held), word.token.valid.eq(active), word.fold.eq(fold), word.final.eq(final)]
        return word, address

    def _table(self, m: Module, name: str, image: Image, shape: Any, enable: Value, address: Value) -> Any:
        writes = self._writes[name] if self._writes is not None and name in self._images else None
        layout = data.ArrayLayout(shape, self._layout.lanes)
        return self._layout.target.bare_rom(m, name, layout, image.words, address, enable, writes)

    def _update(self, m: Module, words: list[Any], valid: Value, address: Value, issued: Any) -> list[Any]:
        """Adds the row. `words` are those one clock before the addition and at it. Returns the new neurons."""
        layout, design, (before, now) = self._layout, self._layout.design, words
        weights = data.ArrayLayout(signed(design.weight_format.bits), layout.lanes)
        writes = None if self._writes is None else self._writes.weights
        row = layout.target.rom(
            m, "weights", weights, self._images["weights"].words, address, issued.token.valid, writes
        )
        fresh = before.token.valid & before.token.init
        start_fields = self._table(m, "fields", self._images["fields"], self._field, fresh, before.fold)
        start_levels = self._table(m, "levels", layout.start_levels, self._level_bits, fresh, before.fold)

        neuron = data.StructLayout({"field": self._field, "level": self._level_bits})
        neurons = [Signal(neuron, name=f"neuron{lane}", reset_less=True) for lane in range(layout.lanes)]
        stored = ring(m, "ring", Cat(neurons), valid, design.replicas * layout.folds, layout.target)
        subtracts = before.token.flip & before.token.down
        carry, here = register(m, subtracts, "carry"), before.token.flip & (before.fold == before.token.fold)
        for lane, (new, old) in enumerate(zip(neurons, data.ArrayLayout(neuron, layout.lanes)(stored), strict=True)):
            change = register(m, Mux(before.token.flip, Mux(before.token.down, ~row[lane], row[lane]), 0), "change")
            hit = register(m, here & (before.token.lane == lane), "hit")
            field = Mux(now.token.init, start_fields[lane], old.field)
            level = Mux(now.token.init, start_levels[lane], old.level)
            with m.If(valid):
                m.d.sync += [
                    # The carry enters through a spare low bit, so that this is one adder.
                    new.field.eq((Cat(1, field).as_signed() + Cat(carry, change).as_signed()).shift_right(1)),
                    new.level.eq(Mux(hit, Mux(carry, level - 1, level + 1), level) if layout.graded else level ^ hit),
                ]
        return neurons

    def _graded_move(self, m: Module, neuron: Any, burst: Value) -> tuple[Value, Value, Value]:
        """A clock later: the pull past the neuron's next rung, whether that is down, and whether it can cross."""
        rungs = [int(rung) for rung in self._layout.design.rungs]
        below = neuron.field - Array([0, *rungs])[neuron.level]
        above = neuron.field - Array([*rungs, 0])[neuron.level]
        down = burst | ((neuron.level != 0) & (below < 0))
        return (
            register(m, Mux(down, below, above), "pull", self._field),
            register(m, down, "down"),
            register(m, down | (neuron.level != len(rungs)), "free"),
        )

    def _search(self, m: Module, moves: list[Any], levels: list[Value], words: list[Any], valids: list[Value]) -> None:
        """`words[1]` and `valids[0]` go with `moves`; `words[0]` is a clock ahead."""
        layout, design, ahead, word = self._layout, self._layout.design, words[0], words[1]
        token, in_step = ahead.token, design.mode is Mode.SYNC
        here, past = token.flip & (ahead.fold == token.fold), ~token.flip | (ahead.fold > token.fold)
        flags, payloads = [], []
        for lane, ((pull, down, free), level) in enumerate(zip(moves, levels, strict=True)):
            members = range(lane, design.size, layout.lanes)
            allowed = Cat(self.allowed[k] for k in members).bit_select(ahead.fold, 1)
            threshold = word.token.threshold
            # Up, the cost is -pull, and -pull <= threshold exactly when not pull <= ~threshold.
            affordable = free & ((pull <= Mux(down, threshold, ~threshold)) == down)
            flag = (
                0
                if in_step
                else register(m, ~token.burst & allowed & (past | (here & (token.lane < lane))), "eligible")
                & affordable
            )
            if not design.stochastic:
                flag |= register(m, token.burst & here & (token.lane == lane), "flipped")
            flags.append(register(m, flag, "candidate"))
            payloads.append(register(m, Cat(down, pull), "move"))
            for fold, member in enumerate(members):
                kept = Signal(self._level_bits, name=f"kept{member}", reset_less=True)
                with m.If(valids[0] & word.token.capture & (word.fold == fold)):
                    m.d.sync += kept.eq(affordable if in_step else level)
                m.d.comb += self.captured[member].eq(kept)
        m.d.sync += self.settled.eq(valids[0] & word.final & word.token.last)

        found, lane_index, payload = first_of(m, flags, payloads)
        merges = layout.folds > 1
        word, valid, result = words[-1 - merges], valids[-1 - merges], self.result
        move = Cat(found, word.fold, lane_index[: len(result.lane)], payload)
        if merges:
            first = Signal(len(move), reset_less=True)
            with m.If(valid & (~first[0] | (word.fold == 0))):
                m.d.sync += first.eq(move)
            move = first
        m.d.comb += [
            Cat(result.found, result.fold, result.lane, result.down, result.pull).eq(move),
            result.valid.eq(valids[-1] & words[-1].final),
            *(result[name].eq(words[-1].token[name]) for name in ("flip", "init", "burst", "tag")),
        ]
