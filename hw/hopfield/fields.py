"""The update datapath: every neuron's local field, and one weight row added per flip."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.hopfield.design import Mode
from ..loader import Image
from ..pipeline import delay, every, neighbourhoods, register
from ..target import Target
from .hebb import lesson_layout, write_back
from .layout import Layout
from .search import Place, first_of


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


def _within(threshold: Value | None, pull: Value, down: Value) -> Value:
    """Whether a move costs at most `threshold`; with none, whether it gains, which takes no carry chain."""
    if threshold is None:
        return Mux(down, pull[-1], ~pull[-1] & pull[:-1].any())
    # Up, the cost is -pull, and -pull <= threshold exactly when not pull <= ~threshold.
    return (pull <= Mux(down, threshold, ~threshold)) == down


class Fields(wiring.Component):
    """Each token makes one pass over a replica's fields, and replicas take turns.

    A pass adds the row of the neuron at (`fold`, `lane`) if `flip`, starting from the built-in fields if
    `init`. It then finds the next neuron after that one whose move costs at most `threshold`. In a
    `burst` it reports the flipped neuron instead. Moving a neuron costs `pull` if `down`, else `-pull`.

    Ports: `token` in, at least `folds` clocks apart; `result` out, with the token's `tag`. In Boltzmann
    mode, `allowed` masks neurons out of the search. After a token with `capture`, `captured` holds every level
    (in sync mode: who wants to flip), and `settled` pulses if the token was also `last`. If the design learns,
    `lesson` says what the passes are for.
    Latency: `layout.fields_latency` + `layout.search_latency`. Throughput: a flip every `folds` clocks.
    """

    def __init__(self, layout: Layout, images: dict[str, Image], threshold: Any, tag: Any, writes: Any = None) -> None:
        self._layout, self._images, self._writes = layout, images, writes
        design = layout.design
        if design.hebb_bits:
            self._writes = {name: Signal(image.write_port, name=f"{name}_write") for name, image in images.items()}
        self._role = "learnt" if design.hebb_bits else "loaded"
        self._level_bits, self._field = design.output.format.bits, signed(design.field_format.bits)
        place = {"fold": range(layout.folds), "lane": range(layout.lanes), "down": 1}
        flags = dict.fromkeys(("valid", "flip", "init", "burst"), 1)
        token = {**flags, **place, "capture": 1, "last": 1, "threshold": threshold, "tag": tag}
        result = {**flags, **place, "found": 1, "pull": self._field, "tag": tag}
        super().__init__(
            {
                "token": In(data.StructLayout(token)),
                "result": Out(data.StructLayout(result)),
                "allowed": In(design.size * (design.mode is Mode.BOLTZMANN)),
                "captured": Out(data.ArrayLayout(self._level_bits, design.size)),
                "settled": Out(1),
                **({"lesson": In(lesson_layout(design))} if design.hebb_bits else {}),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, layout = Module(), self._layout
        word, address = self._issue(m)
        # `words[k]` describes the word whose row was addressed k clocks ago.
        words, at = [word], layout.row_latency + layout.change_latency - 1
        for _ in range(at + 2 + layout.graded + layout.search_latency):
            words.append(register(m, words[-1], "word"))
        valids = [word.token.valid]
        for _ in words[1:]:
            valids.append(register(m, valids[-1], "valid", reset=True))
        row = self._row(m, word, address)
        neurons, hits = self._update(m, row, words[at - 1 : at + 1], valids[at])
        if layout.design.hebb_bits:
            place = delay(m, address, at + 2, "address")
            write_back(
                m, layout, self.lesson, self._writes, row, hits, neurons, words[at : at + 3], valids[at + 2], place
            )
        at += 2 + layout.graded
        moves = [
            self._graded_move(m, neuron, words[at - 1].token.burst)
            if layout.graded
            else (neuron.field, neuron.level, 1)
            for neuron in neurons
        ]
        levels = [delay(m, neuron.level, layout.graded) for neuron in neurons]
        hits = [delay(m, hit, layout.graded) for hit in hits]
        flags = self._candidates(m, moves, levels, hits, words[at - 2 : at], valids[at - 1])
        m.d.sync += self.settled.eq(valids[at] & words[at].final & words[at].token.last)
        self._report(m, flags, [register(m, Cat(down, pull), "move") for pull, down, _ in moves], words, valids)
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
        return self._layout.target.bare_rom(m, name, layout, image.words, address, enable, writes, self._role)

    def _row(self, m: Module, word: Any, address: Value) -> Any:
        layout, writes = self._layout, None if self._writes is None else self._writes["weights"]
        weights, words = (
            data.ArrayLayout(signed(layout.design.weight_format.bits), layout.lanes),
            self._images["weights"].words,
        )
        return layout.target.rom(m, "weights", weights, words, address, word.token.valid, writes, self._role)

    def _update(self, m: Module, row: Any, words: list[Any], valid: Value) -> tuple[list[Any], list[Value]]:
        """Returns the neurons 2 clocks after `words[1]` and `valid`, and who flips 1 after.

        `row` comes `layout.change_latency` clocks before that flip.
        """
        layout, design, (early, word) = self._layout, self._layout.design, words
        fresh = word.token.valid & word.token.init
        start_fields = self._table(m, "fields", self._images["fields"], self._field, fresh, word.fold)
        start_levels = self._table(m, "levels", layout.start_levels, self._level_bits, fresh, word.fold)
        neuron = data.StructLayout({"field": self._field, "level": self._level_bits})
        neurons = [Signal(neuron, name=f"neuron{lane}", reset_less=True) for lane in range(layout.lanes)]
        place = Place(m, layout.lanes, early.token.lane, early.token.flip & (early.fold == early.token.fold))
        hits = [register(m, place.at(lane), "hit") for lane in range(layout.lanes)]
        before_row = words[1 - layout.change_latency].token
        for lanes, local in neighbourhoods(m, layout.lanes):
            flip, down = local(before_row.flip, "flip"), local(before_row.down, "down")
            carry = local(flip & down if layout.change_latency else before_row.flip & before_row.down, "carry")
            init, moves = local(word.token.init, "init"), local(valid, "moves")
            own = Cat(neurons[lane] for lane in lanes)
            stored = ring(m, f"ring{lanes.start}", own, moves, design.replicas * layout.folds, layout.target)
            blank = local(self.lesson.blank, "blank") if design.hebb_bits else None
            for lane, old in zip(lanes, data.ArrayLayout(neuron, len(lanes))(stored), strict=True):
                change = delay(m, Mux(flip, Mux(down, ~row[lane], row[lane]), 0), layout.change_latency, "change")
                field = Mux(init, start_fields[lane] if blank is None else Mux(blank, 0, start_fields[lane]), old.field)
                level, new, hit = Mux(init, start_levels[lane], old.level), neurons[lane], hits[lane]
                with m.If(moves):
                    m.d.sync += [
                        # The carry enters through a spare low bit, so that this is one adder.
                        new.field.eq((Cat(1, field).as_signed() + Cat(carry, change).as_signed()).shift_right(1)),
                        new.level.eq(
                            Mux(hit, Mux(carry, level - 1, level + 1), level) if layout.graded else level ^ hit
                        ),
                    ]
        return neurons, hits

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

    def _candidates(
        self, m: Module, moves: list[Any], levels: list[Value], hits: list[Value], words: list[Any], valid: Value
    ) -> list[Value]:
        """Who may move next, a clock after `moves`. `words[1]`, `hits` and `valid` are a clock before them."""
        layout, design, (early, word) = self._layout, self._layout.design, words
        token, in_step, flags = early.token, design.mode is Mode.SYNC, []
        here, past = token.flip & (early.fold == token.fold), ~token.flip | (early.fold > token.fold)
        place = Place(m, layout.lanes, token.lane, here & ~token.burst, past & ~token.burst)
        kept: list[list[Value]] = [[] for _ in range(layout.folds)]
        for lanes, local in neighbourhoods(m, layout.lanes):
            threshold = local(word.token.threshold, "threshold") if design.stochastic else None
            shown = Signal(len(lanes) * self._level_bits, name="shown")
            for lane in lanes:
                pull, down, free = moves[lane]
                affordable = free & _within(threshold, pull, down)
                eligible = place.before(lane)
                if design.mode is Mode.BOLTZMANN:
                    eligible &= self.allowed[lane :: layout.lanes].bit_select(word.fold, 1)
                elif lane >= design.size - (layout.folds - 1) * layout.lanes:  # it has no neuron in the last fold
                    eligible &= ~word.final
                flag = 0 if in_step else register(m, eligible, "eligible") & affordable
                if not design.stochastic:
                    flag |= register(m, word.token.burst & hits[lane], "flipped")
                flags.append(register(m, flag, "candidate"))
                level = affordable if in_step else levels[lane]
                if design.hebb_bits:
                    level = Mux(self.lesson.blank, (pull[1:] & self.lesson.planes).any(), level)
                m.d.comb += shown.word_select(lane - lanes.start, self._level_bits).eq(level)
            for fold, parts in enumerate(kept):
                parts.append(Signal.like(shown, name="kept", reset_less=True))
                with m.If(local(valid & word.token.capture & (word.fold == fold), "captures")):
                    m.d.sync += parts[-1].eq(shown)
        m.d.comb += self.captured.eq(Cat(kept))
        return flags

    def _report(
        self, m: Module, flags: list[Value], payloads: list[Value], words: list[Any], valids: list[Value]
    ) -> None:
        """Drives `result` with the first candidate of a pass."""
        layout = self._layout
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
