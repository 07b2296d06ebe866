"""Draws latency against load, in colours that suit both light and dark pages."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

INK = "#7d8590"
COLOURS = ["#2f81f7", "#db6d28"]
STYLE = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "grid.color"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.sans-serif": ["DejaVu Sans"],
    "svg.fonttype": "none",  # Text stays text, which keeps the file small.
    "svg.hashsalt": "latency",  # The same figures give the same file.
}


@matplotlib.rc_context(STYLE)
def draw(path, n, curves, mkl_seconds, mkl_rate):
    """`curves` maps a server's name to its Figures at each rate."""
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for (name, points), colour in zip(curves.items(), COLOURS, strict=True):
        delivered = [1 / point.per_job for point in points]
        for percentile, line in {"p50": "o-", "p99": ".--"}.items():
            latencies = [1e3 * getattr(point, percentile) for point in points]
            label = f"{name}, {percentile}"
            axes.plot(delivered, latencies, line, color=colour, markersize=4, label=label)
    axes.axhline(1e3 * mkl_seconds, color=INK, linestyle="-.", linewidth=1, label="one MKL solve")
    axes.axvline(mkl_rate, color=INK, linestyle=":", label="most from MKL on two cores")
    axes.set(xlabel=f"Solves delivered a second (float32, n = {n})", ylabel="Latency, ms")
    axes.set(yscale="log", xlim=(0, None))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.2)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, transparent=True, metadata={"Date": None})
