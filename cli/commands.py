"""The commands' arguments. Each calls the public function of the same name."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import neuroloom

app = typer.Typer(
    help="Turn a neural network into verified fixed-point hardware.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Model = Annotated[Path, Argument(metavar="MODEL", help="An ONNX, Keras, TFLite or neuroloom model.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A directory written by build.")]
OutFolder = Annotated[Path, Option("-o", "--out", metavar="DIR", help="The directory to write.")]
Data = Annotated[Path | None, Option(metavar="FILE", help="Sample rows: CSV, other delimited text or .npy.")]
Targets = Annotated[
    list[str] | None, Option(metavar="COL", help="A label or target column, by name or 0-based index. Repeatable.")
]
Inputs = Annotated[
    list[str] | None, Option(metavar="COL,COL", help="The input columns. Default: the other numeric ones.")
]
Board = Annotated[
    str | None, Option(metavar="NAME", help="icebreaker, ulx3s, tangnano9k, tangnano20k, or a platform file.")
]
Output = Annotated[
    Literal["values", "scores", "class"],
    Option(help="The model's outputs, those before a final softmax, or the winning index."),
]
Seed = Annotated[int, Option(min=0, help="Seeds all randomness.")]
Learn = Annotated[
    Literal["perceptron", "delta", "backprop", "hebb", "competitive", "reward"] | None,
    Option(help="The rule by which the core trains its own weights."),
]
Reloadable = Annotated[bool, Option("--reloadable", help="Add a port through which new weights can be loaded.")]
Port = Annotated[str | None, Option(metavar="DEVICE", help="The board's serial port, or sim for a simulated board.")]


def call(command: str, *arguments: Any, long: bool = False, **options: Any) -> Any:
    from .console import progress

    with progress(long):
        return getattr(neuroloom, command)(*arguments, **options)


def tables() -> Any:
    from . import tables

    return tables


def columns(lists: list[str] | None) -> list[str]:
    import csv

    return [name for row in csv.reader(lists or []) for name in row]


@app.command()
def demo(
    name: Annotated[str, Argument(help="digits, hopfield, soft-sensor, approximation or diagnosis.")] = "digits",
    out: Annotated[Path | None, Option("-o", "--out", metavar="DIR", help="Default: out/NAME.")] = None,
    bitstream: Annotated[bool, Option(help="Go on to an iCEBreaker bitstream.")] = True,
) -> None:
    """Run a bundled example from end to end."""
    out = out or Path("out", name)
    report = call("demo", name, out, bitstream=bitstream, long=True)
    tables().show_demo(report)
    tables().show_build(report)
    tables().show_verification(report["verification"])
    if bitstream:
        tables().show_synthesis(report["synthesis"], report["cycles"])
    tables().show_line("Written", str(out))


@app.command()
def build(
    model: Model,
    out: OutFolder,
    data: Data = None,
    target: Targets = None,
    inputs: Inputs = None,
    tolerance: Annotated[float | None, Option(help="The largest error allowed. Default: 0.01.")] = None,
    bits: Annotated[int | None, Option(help="Use N-bit weights and activations, and only report the error.")] = None,
    weight_bits: Annotated[
        int | None, Option(help="Weights alone: 2 is ternary and 1 binary. Activations get --bits, or 8.")
    ] = None,
    rounding: Literal["half-up", "half-even", "floor"] = "half-up",
    finetune: Annotated[
        int, Option(metavar="EPOCHS", help="Train through the rounding, towards the float outputs.")
    ] = 0,
    board: Board = None,
    arch: Annotated[
        Literal["folded", "unrolled"], Option(help="A shared MAC array, or a result every clock.")
    ] = "folded",
    clock: Annotated[float | None, Option(metavar="MHZ", help="What an unrolled core is pipelined for.")] = None,
    lanes: Annotated[int | None, Option(help="Multipliers. Default: up to the board's budget, or 16.")] = None,
    output: Output = "values",
    name: Annotated[str | None, Option(metavar="TOP", help="The top module. Default: from MODEL.")] = None,
    reloadable: Reloadable = False,
    learn: Learn = None,
    momentum: Annotated[float, Option(help="With --learn: 0.5, 0.75, 0.875 or 0.9375.")] = 0.0,
    dither: Annotated[bool, Option(help="With --learn: keep small updates from vanishing.")] = True,
    seed: Seed = 0,
) -> None:
    """Choose fixed-point formats, write Verilog, and report the error against float."""
    options: dict[str, Any] = {
        "tolerance": tolerance,
        "bits": bits,
        "board": board,
        "arch": arch,
        "lanes": lanes,
        "output": output,
        "reloadable": reloadable,
    }
    options |= {"weight_bits": weight_bits, "rounding": rounding, "finetune": finetune, "clock": clock}
    options |= {"learn": learn, "momentum": momentum, "dither": dither}
    report = call("build", model, data, out, target=target, inputs=columns(inputs), name=name, seed=seed, **options)
    tables().show_build(report)
    tables().show_line("Written", str(out / report["verilog"][0]))


@app.command()
def run(
    directory: Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="The input rows.")],
    on: Literal["float", "golden", "rtl", "netlist", "board"] = "golden",
    out: Annotated[Path | None, Option("-o", "--out", metavar="OUT.csv", help="Default: standard output.")] = None,
    port: Port = None,
) -> None:
    """Push rows through the design."""
    result = call("run", directory, file, on=on, out=out or sys.stdout, port=port)
    if out:
        tables().show_line("Written", f"{result.rows} rows from {on} to {out}")


@app.command()
def learn(
    directory: Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="The rows to learn from.")],
    out: Annotated[Path, Option("-o", "--out", metavar="DIR2", help="For the core with its learnt weights.")],
    target: Targets = None,
    epochs: int = 1,
    rate: Annotated[float | None, Option(help="The step size; the nearest power of two is used.")] = None,
    in_order: Annotated[bool, Option("--in-order", help="Do not shuffle, as with lags or rising dates.")] = False,
    on: Literal["golden", "rtl", "netlist", "board"] = "golden",
    port: Port = None,
    seed: Seed = 0,
) -> None:
    """Train a design that was built with --learn."""
    options: dict[str, Any] = {"epochs": epochs, "rate": rate, "in_order": in_order, "on": on, "port": port}
    learnt = call("learn", directory, file, out, target=target, seed=seed, **options)["learnt"]
    if "stable" in learnt:
        tables().show_line("Stable", f"{learnt['stable']} of {learnt['patterns']} patterns")
    elif learnt["metric"] != "none":
        tables().show_rows(
            [{"epoch": k, learnt["metric"]: s} for k, s in enumerate(learnt["scores"], 1)], ("epoch", learnt["metric"])
        )
    tables().show_line("Written", f"{out}; {out / 'model.npz'} builds into a core that only infers")


@app.command()
def verify(
    directory: Folder,
    data: Annotated[Path | None, Option(metavar="FILE", help="Real rows. Default: those that build kept.")] = None,
    sim: Annotated[Literal["icarus", "verilator"] | None, Option(help="Default: the quicker one installed.")] = None,
    seed: Seed = 0,
    rows: Annotated[int | None, Option(help="How many real rows. Default: what takes a few seconds.")] = None,
    effort: Annotated[float, Option(help="Scales the number of generated samples.")] = 1.0,
    waves: Annotated[bool, Option("--waves", help="Dump waves into DIR/verify.")] = False,
) -> None:
    """Check the Verilog in DIR against the golden model, with cocotb."""
    entry = call("verify", directory, data=data, sim=sim, seed=seed, rows=rows, effort=effort, waves=waves)
    tables().show_verification(entry)
    tables().show_line("Written", ", ".join(str(directory / entry[key]) for key in ("junit", "waves") if key in entry))


@app.command()
def synth(
    directory: Folder,
    board: Board = None,
    liberty: Annotated[Path | None, Option(metavar="FILE", help="Map to these standard cells instead.")] = None,
    clock: Annotated[
        float | None, Option(metavar="MHZ", help="A clock that must be met. Default: the board's usual one, or lower.")
    ] = None,
    native: Annotated[bool, Option("--native", help="Use Yosys and nextpnr from the PATH.")] = False,
) -> None:
    """Synthesise, check the netlist, place and route, and write a bitstream."""
    entry = call("synth", directory, board=board, liberty=liberty, clock=clock, native=native, long=True)
    tables().show_synthesis(entry, neuroloom.Directory(directory).report["cycles"])
    tables().show_line("Written", str(directory / entry["netlist" if liberty else "bitstream"]))


@app.command()
def flash(
    directory: Folder,
    volatile: Annotated[bool, Option("--volatile", help="Load the FPGA only, and leave its flash alone.")] = False,
) -> None:
    """Program the board with openFPGALoader."""
    tables().show_line("Flashed", call("flash", directory, volatile=volatile)[-1])


@app.command()
def train(
    kind: Annotated[
        str,
        Argument(
            metavar="KIND",
            help="perceptron, adaline, mlp, rbf, grnn, pnn, elman, competitive, som, art1, hopfield or boltzmann.",
        ),
    ],
    file: Annotated[Path, Argument(metavar="FILE", help="A table, or a folder of images.")],
    out: Annotated[Path, Option("-o", "--out", metavar="MODEL", help="The .npz file to write.")],
    target: Targets = None,
    inputs: Inputs = None,
    task: Annotated[
        Literal["classify", "regress"] | None, Option(help="Default: from the target, and it says which.")
    ] = None,
    lags: Annotated[
        str | None, Option(metavar="N|A,B", help="Also read the inputs of up to N steps ago, or at these lags.")
    ] = None,
    time_series: Annotated[
        bool, Option("--time-series", help="Split in row order, as lags and a rising date column do.")
    ] = False,
    pca: Annotated[int | None, Option(metavar="N", help="Keep N principal components.")] = None,
    outliers: Annotated[float | None, Option(metavar="Z", help="Leave out training rows beyond Z deviations.")] = None,
    ensemble: Annotated[int | None, Option(metavar="N", help="Train N networks into one core.")] = None,
    combine: Annotated[Literal["average", "vote"] | None, Option(help="Of an ensemble.")] = None,
    epochs: int | None = None,
    hidden: Annotated[str | None, Option(metavar="N,N", help="mlp, elman, boltzmann: hidden neurons.")] = None,
    activation: Annotated[Literal["relu", "tanh", "sigmoid"] | None, Option(help="mlp.")] = None,
    method: Annotated[Literal["bp", "lm"] | None, Option(help="mlp: back-propagation or Levenberg-Marquardt.")] = None,
    goal: Annotated[float | None, Option(help="mlp: stop at this loss, on scaled targets.")] = None,
    blocks: Annotated[int | None, Option(help="mlp: part the inputs and hidden neurons into blocks.")] = None,
    centres: Annotated[int | None, Option(help="rbf, grnn, pnn, competitive.")] = None,
    grid: Annotated[str | None, Option(metavar="ROWS,COLUMNS", help="som.")] = None,
    vigilance: Annotated[float | None, Option(help="art1.")] = None,
    feedback: Annotated[Literal["hidden", "output"] | None, Option(help="elman.")] = None,
    rule: Annotated[
        Literal["projection", "storkey", "hebb"] | None, Option(help="hopfield: how patterns are stored.")
    ] = None,
    update: Annotated[
        Literal["sync", "async", "continuous"] | None, Option(help="hopfield: how neurons settle.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Fit a float network, for build."""
    given = {name: value for name, value in locals().items() if value is not None and value is not False}
    settings = {name: value for name, value in given.items() if name not in ("kind", "file", "out", "inputs")}
    for name in settings.keys() & {"lags", "hidden", "grid"}:
        settings[name] = tuple(numbers(settings[name].replace("x", ","), f"--{name}", int))
    if len(settings.get("lags", ())) == 1:
        settings["lags"] = settings["lags"][0]
    trained = call("train", kind, file, out, inputs=columns(inputs), **settings)
    for label, text in trained.summary.items():
        tables().show_line(label, text)
    tables().show_line("Written", f"{out}, {out.with_suffix('.png')}" if trained.curve else str(out))


@app.command()
def solve(
    problem: Annotated[
        Path, Argument(metavar="PROBLEM", help="A G-set or Biq Mac graph, or a QUBO, Ising or TSPLIB file.")
    ],
    out: OutFolder,
    on: Literal["golden", "rtl", "board"] = "golden",
    runs: Annotated[int, Option(min=1, help="Runs of the core, each with all its replicas.")] = 16,
    seed: Seed = 0,
    board: Board = None,
    port: Port = None,
    kind: Annotated[Literal["maxcut", "qubo", "ising", "tsp"] | None, Option(help="Default: from the file.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Steps per replica in a run. Default: from the size.")] = None,
    lanes: Annotated[int | None, Option(help="Fields updated in one clock. Default: what suits the board.")] = None,
    replicas: Annotated[int | None, Option(min=1, help="Default: as many as keep the lanes busy.")] = None,
    bits: Annotated[int | None, Option(help="Weight bits. Default: exact if 14 are enough.")] = None,
    reloadable: Reloadable = False,
) -> None:
    """Anneal a MAX-CUT, QUBO, Ising or travelling-salesman problem."""
    options: dict[str, Any] = {
        "kind": kind,
        "steps": steps,
        "lanes": lanes,
        "replicas": replicas,
        "bits": bits,
        "reloadable": reloadable,
    }
    tables().show_solution(call("solve", problem, out, on=on, runs=runs, seed=seed, board=board, port=port, **options))
    tables().show_line("Written", str(out / "report.json"))


def numbers(text: str, option: str, kind: type = float) -> list[Any]:
    try:
        return [kind(word) for word in text.split(",") if word]
    except ValueError:
        raise neuroloom.InputError(f"{option} takes numbers with commas between them, not {text!r}") from None


def word_lengths(text: str) -> list[int]:
    """From text such as "4:16", "4:16:2" or "4,6,8"."""
    try:
        spans = [[int(word) for word in part.split(":")] for part in text.split(",")]
        return [bits for span in spans for bits in range(span[0], span[:2][-1] + 1, *span[2:])[:64]]
    except (ValueError, TypeError):
        raise neuroloom.InputError(
            f"--bits takes a range such as 4:16, or a list such as 4,6,8, not {text!r}"
        ) from None


@app.command()
def compare(
    model: Model,
    out: OutFolder,
    data: Data = None,
    target: Targets = None,
    inputs: Inputs = None,
    bits: Annotated[str, Option(metavar="FIRST:LAST", help="The word lengths to try.")] = "4:16",
    tolerance: Annotated[float, Option(help="For the recommended setting.")] = 0.01,
    board: Board = None,
    output: Output = "values",
    fault_rates: Annotated[
        str | None, Option(metavar="R,R", help="Shares of weight bits to flip and of neurons to kill.")
    ] = None,
    learn: Learn = None,
    epochs: Annotated[int, Option(help="Of the learning curves.")] = 8,
    seed: Seed = 0,
) -> None:
    """Fixed point against float, over word lengths."""
    options: dict[str, Any] = {
        "tolerance": tolerance,
        "board": board,
        "output": output,
        "seed": seed,
        "bits": word_lengths(bits),
    }
    options |= {} if fault_rates is None else {"fault_rates": numbers(fault_rates, "--fault-rates")}
    report = call(
        "compare", model, data, out, target=target, inputs=columns(inputs), learn=learn, epochs=epochs, **options
    )
    if learn:
        tables().show_rows(report["learning_curves"], list(report["learning_curves"][0])[:3])
        return tables().show_line("Written", str(out / "report.html"))
    tables().show_rows(report["sweep"], ("bits", "error", "agreement", "fixed_score", "lut4", "dsp", "bram"))
    tables().show_line("Best", f"{report['recommended']['summary']}: {report['recommended']['command']}")
    tables().show_line("Written", str(out / "report.html"))


@app.command()
def explore(
    model: Model,
    data: Annotated[Path, Option(metavar="FILE", help="Sample rows.")],
    board: Board,
    out: OutFolder,
    target: Targets = None,
    inputs: Inputs = None,
    output: Output = "values",
    tolerances: Annotated[str, Option(metavar="T,T")] = "0.1,0.03,0.01,0.003",
    synthesise: Annotated[int, Option(min=0, help="How many of the best points to place and route.")] = 4,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler. Default: this machine's cores.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Search error, area and speed for the best trade-offs."""
    options: dict[str, Any] = {
        "output": output,
        "synthesise": synthesise,
        "scheduler": scheduler,
        "seed": seed,
        "board": board,
    }
    options |= {"tolerances": numbers(tolerances, "--tolerances")}
    report = call("explore", model, data, out, target=target, inputs=columns(inputs), long=True, **options)
    front = [point for point in report["points"] if point["front"]]
    tables().show_rows(front, ("tolerance", "arch", "lanes", "error", "lut4", "dsp", "latency_us", "synthesised"))
    tables().show_line("Written", str(out / "report.html"))
