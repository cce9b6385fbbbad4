"""Prints the parts of a report."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

Report = dict[str, Any]
screen = Console(markup=False, highlight=False, emoji=False)


def show_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*titles, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row))
    screen.print(table)
    screen.print()


def show_rows(rows: Sequence[Report], keys: Sequence[str]) -> None:
    keys = [key for key in keys if key in rows[0]]
    show_table(
        [key.replace("_", " ") for key in keys],
        (["-" if row[key] is None else row[key] for key in keys] for row in rows),
    )


def show_line(label: str, text: str) -> None:
    screen.print(f"{label:<11}{text}", soft_wrap=True)


def _score(accuracy: Report, side: str) -> str:
    score = accuracy[f"{side}_score"]
    return f"{score:.2%}" if accuracy["metric"] == "accuracy" else f"{score:.4f}"


def show_demo(report: Report) -> None:
    for label, text in report.get("demo", {}).items():
        if "\n" in text:
            screen.print(f"{label}\n{text}\n", soft_wrap=True)
        else:
            show_line(label, text)


def _show_engine(report: Report) -> None:
    engine = report["engine"]
    replicas = f", {engine['replicas']} replicas" * (engine["replicas"] > 1)
    size = f"{engine['neurons']} neurons on {engine['lanes']} lanes{replicas}"
    show_line(
        "Engine", f"{engine['mode']}, {size}; {engine['weight_bits']}-bit weights, {engine['field_bits']}-bit fields"
    )


def show_solution(report: Report) -> None:
    _show_engine(report)
    solution, runs = report["solution"], report["runs"]
    hits = sum(run["objective"] == solution["objective"] for run in runs)
    name = {"maxcut": "Cut", "tsp": "Length"}.get(report["problem"], "Energy")
    show_line(name, f"{solution['objective']}, reached in {hits} of {len(runs)} runs of {runs[0]['cycles']:,} cycles")
    if "tour" in solution:
        show_line("Tour", " ".join(map(str, solution["tour"])))


def show_build(report: Report) -> None:
    accuracy, cycles = report.get("accuracy", {}), report["cycles"]
    if core := report.get("learning"):
        show_line("Learns", f"{core['weights']} weights of {core['weight_bits']} bits, on {core['lanes']} lanes")
        if accuracy:
            show_line("Error", f"{accuracy['error']:.3g} against the same weights in float")
        return show_line("Cycles", f"{cycles['interval']} to infer, {core['step_cycles']} to learn")
    if "engine" in report:
        _show_engine(report)
        agreement = (
            f"; {accuracy['agreement']:.2%} recall as float does" if "agreement" in accuracy else " of probabilities"
        )
        show_line("Error", f"{accuracy['error']:.3g} on {accuracy['rows']} rows{agreement}")
        show_line("Cycles", f"{cycles['latency']} on average for typical inputs, {cycles['most']} at most")
        if "store_cycles" in report["engine"]:
            show_line("Learns", f"by Hebb's rule, in {report['engine']['store_cycles']} cycles a pattern")
        return
    show_table(
        ("Layer", "Shape", "Activation", "Weight bits", "Sum bits", "Output bits"),
        (
            (
                k["name"],
                f"{k['inputs']} x {k['neurons']}",
                k["activation"],
                k["weight_bits"],
                k["sum_bits"],
                k["output_bits"],
            )
            for k in report["layers"]
        ),
    )
    limit = f" (tolerance {accuracy['tolerance']:g})" if "tolerance" in accuracy else ""
    rows = f"{accuracy['rows']} rows" + (" kept aside" if accuracy["kept_aside"] else " used for calibration")
    show_line("Error", f"{accuracy['error']:.3g}{limit} on {rows}")
    if "agreement" in accuracy:
        show_line("Agreement", f"{accuracy['agreement']:.2%} of classes are those of the float model")
    if "metric" in accuracy:
        label = "Accuracy" if accuracy["metric"] == "accuracy" else "R²"
        show_line(label, f"float {_score(accuracy, 'float')}, fixed point {_score(accuracy, 'fixed')}")
    if graph := report.get("unrolled"):
        show_line("Unrolled", f"{graph['adders']} adders, pipelined for {graph['clock_mhz']:g} MHz")
    if array := report.get("array"):
        show_line("Array", f"{array['lanes']} lanes ({array['rows']} x {array['columns']}), {array['busy']:.0%} busy")
    show_line("Cycles", f"latency {cycles['latency']}, a sample every {cycles['interval']}")


def show_verification(entry: Report) -> None:
    samples = entry["samples"]
    show_line(
        "Verified",
        f"{sum(samples.values())} samples equal golden bit for bit ({entry['simulator']}: {', '.join(samples)})",
    )
    if coverage := entry.get("coverage"):
        show_line("Coverage", "; ".join(f"{name} {bins['hit']}/{bins['of']}" for name, bins in coverage.items()))


def show_synthesis(entry: Report, cycles: Report) -> None:
    if "liberty" in entry:
        show_line("Cells", f"{entry['cells']} of {entry['liberty']}, with an area of {entry['area']:,.0f}")
        if "fmax_mhz" in entry:
            show_line(
                "Timing",
                f"Fmax {entry['fmax_mhz']:g} MHz before layout; {entry['power_mw']:g} mW at {entry['clock_mhz']:g} MHz",
            )
        return
    for label, used in (("Core", entry["core"]), ("With link", entry)):
        show_line(
            label,
            ", ".join(f"{used[name]} {name.upper()}" for name in ("lut4", "ff", "dsp", "bram", "spram") if used[name]),
        )
    clock = entry["clock_mhz"]
    capped = f" (the DSP's limit; routed {entry['routed_mhz']:.1f})" if entry["fmax_mhz"] < entry["routed_mhz"] else ""
    show_line("Clock", f"{clock:g} MHz on {entry['board']}; Fmax {entry['fmax_mhz']:.1f} MHz{capped}")
    rate = clock * 1e6 / cycles["interval"]
    show_line("Speed", f"{rate:,.0f} samples/s and {cycles['latency'] / clock:.2f} µs latency, from cycles and clock")
