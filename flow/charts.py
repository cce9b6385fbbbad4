"""Line and scatter charts as inline SVG."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

Series = Mapping[str, Sequence[tuple[float, float]]]


def _svg(figure: Any) -> str:
    import matplotlib

    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "neuroloom"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def new_axes(x_label: str, y_label: str) -> Any:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(5.2, 3.4)).add_axes((0.19, 0.15, 0.78, 0.81))
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    axes.grid(alpha=0.3)
    return axes


def line_chart(
    series: Series, x_label: str, y_label: str, logs: str = "", level: tuple[str, float] | None = None
) -> str:
    """`logs` names the logarithmic axes, and `level` a horizontal line."""
    axes = new_axes(x_label, y_label)
    for (label, points), marker in zip(series.items(), "os^vD" * len(series), strict=False):
        axes.plot(*zip(*points, strict=True), marker=marker, markersize=4, label=label)
    if level:
        axes.axhline(level[1], color="grey", linestyle="--", label=level[0])
    for index, axis in enumerate("xy"):
        if axis in logs and any(point[index] > 0 for points in series.values() for point in points):
            getattr(axes, f"set_{axis}scale")("log", nonpositive="mask")
            getattr(axes, f"{axis}axis").set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.legend(fontsize="small")
    return _svg(axes.figure)


def front_chart(points: Sequence[Mapping[str, Any]], x: str, x_label: str) -> str:
    """Error against `x`: points on the front are filled, and synthesised ones are ringed."""
    axes = new_axes(x_label, "error")
    styles: dict[str, tuple[Any, dict[str, Any]]] = {
        "estimated": (lambda p: not p["front"], {"color": "silver"}),
        "on the front": (lambda p: p["front"], {"color": "C0"}),
        "synthesised": (lambda p: p["synthesised"], {"edgecolors": "C3", "facecolors": "none", "s": 110}),
    }
    for label, (belongs, style) in styles.items():
        axes.scatter(
            [p[x] for p in points if belongs(p)], [p["error"] for p in points if belongs(p)], label=label, **style
        )
    axes.set_yscale("log" if all(point["error"] > 0 for point in points) else "linear")
    axes.legend(fontsize="small")
    return _svg(axes.figure)
