"""The pictures in the manual."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

OURS, OTHERS = "#1479b8", "#9aa8b5"


def draw_ratios(path: Path, title: str, samples: Mapping[str, Sequence[float]]) -> None:
    figure = Figure(figsize=(8, 1 + 0.27 * len(samples)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(samples), [median(each) for each in samples.values()],
                     color=[OURS if name.startswith("Cistern") else OTHERS for name in samples])
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set(title=title, xlabel="CPU for each query, times the floor's")
    axes.margins(x=0.1, y=0.02)
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)


def draw_latencies(path: Path, reads: Mapping[str, Sequence[tuple[float, float]]],
                   queries: Mapping[str, Sequence[float]]) -> None:
    """A panel for each name, in two columns: when each read began and how long it took, and the database's queries."""
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = figure.subplots((len(reads) + 1) // 2, 2, sharex=True, sharey=True)
    for axes, (name, points) in zip(panels.flat, reads.items()):
        axes.plot(*zip(*points), ".", markersize=2, color=OURS)
        axes.vlines(queries[name], 0.01, 0.025, color="#b3261e")
        axes.set(yscale="log", ylim=(0.01, 3000))
        axes.set_title(f"{name}; database queries: {len(queries[name]):,}", fontsize=10)
    figure.supxlabel("Seconds. A red tick is a query on the database.")
    figure.supylabel("Latency of each read, ms")
    figure.savefig(path, dpi=90)
