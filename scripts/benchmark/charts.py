"""The pictures in the manual, drawn by gnuplot."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median

from harness import run

OURS, OTHERS, QUERIES = 0x1479B8, 0x9AA8B5, 0xB3261E


def draw(path: Path, width: int, height: int, script: str) -> None:
    run(["gnuplot"], f"set terminal pngcairo size {width},{height} font 'sans,10' noenhanced\n"
                     f"set output '{path.resolve()}'\nunset key\nset border 3\nset tics nomirror\n{script}")


def data(name: str, rows: Iterable[Iterable[object]]) -> str:
    return f"${name} << END\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows) + "END\n"


def draw_ratios(path: Path, title: str, samples: Mapping[str, Sequence[float]]) -> None:
    rows = [(-place, f'"{name}"', median(each), OURS if name.startswith("Cistern") else OTHERS)
            for place, (name, each) in enumerate(samples.items())]
    draw(path, 800, 100 + 24 * len(rows), data("bars", rows) + f"""
        set title "{title}"
        set xlabel "CPU for each query, times the floor's"
        set style fill solid
        plot [0:{1.1 * max(row[2] for row in rows)}] [{0.4 - len(rows)}:0.6] \\
          $bars using ($3/2):1:($3/2):(0.35):4:ytic(2) with boxxyerror linecolor rgb variable, \\
          $bars using 3:1:(sprintf(" %.2f", $3)) with labels left
    """)


def draw_latencies(path: Path, reads: Mapping[str, Sequence[tuple[float, float]]],
                   queries: Mapping[str, Sequence[float]]) -> None:
    """A panel for each name, in two columns: when each read began and how long it took, and the database's queries."""
    panels = "".join(data("reads", points) + data("queries", ([moment, 0.016] for moment in queries[name])) + f"""
        set title "{name}; queries on the database: {len(queries[name]):,}"
        plot [0:{round(max(points)[0])}] [0.01:3000] \\
          $reads with points pointtype 7 pointsize 0.25 linecolor rgb {OURS}, \\
          $queries with points pointtype 9 linecolor rgb {QUERIES}
    """ for name, points in reads.items())
    draw(path, 960, 820, f"""
        set multiplot layout {(len(reads) + 1) // 2},2 title "Each read's latency over time. A triangle is a query."
        set logscale y
        set format y "%g ms"
        set format x "%g s"
        set ytics 0.1, 100
        {panels}""")
