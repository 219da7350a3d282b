"""Measures the chosen applications, and prints the tables."""

import math
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from statistics import geometric_mean, median

from harness import ROOT, Server, scratch_directory

from ..contest import ratios
from ..measure import Setup, print_table, spread
from . import ENGINES
from .application import load
from .counts import Counts, count
from .distance import calibrate
from .rounds import DIRECT, MODES, Match, Outcome, differences
from .seeds import copy_of, seeded

Ratios = dict[str, tuple[float, float]]  # By mode, of the database's CPU: the median round's, and that of all rounds.


def brief(shape: str) -> str:
    tight = re.sub(r'["`]| (?=[.,)])|(?<=[.(@]) ', "", shape)
    return re.sub(r"^SELECT .{40,}? FROM ", "SELECT ... FROM ", tight)[:160]


def print_counts(match: Match, server: Server, counts: dict[str, Counts], differing: dict[str, list[str]]) -> None:
    rows = [[mode, f"{each.commands:.2f}", f"{each.connections:.2f}", f"{each.hits:.2f} of {each.perfect_hits:.2f}",
             f"{each.share_of_perfect:.0%}", str(len(differing[mode])) if mode != DIRECT else ""]
            for mode, each in counts.items()]
    heading = ["Mode", "Commands", "Connections", "Hits", "Share of a perfect cache's", "Responses that differ"]
    print_table(f"{match.application.TITLE}: counts for each of {match.requests:,} requests", server, [heading, *rows])
    for mode in MODES[1:]:
        print(f"==> Beyond a perfect cache, {mode}, for each request:", file=sys.stderr)
        for shape, times in counts[mode].surplus.most_common(6):
            print(f"{times / match.requests:8.2f}  {brief(shape)}", file=sys.stderr)


def print_times(match: Match, server: Server, near: dict[str, Outcome], far: dict[str, Outcome], trip: float) -> Ratios:
    rows = [["Mode", "Database's CPU, ms", "Ratio to direct", "Over all rounds", "Cistern's CPU, ms",
             f"Time with {trip * 1000:.2f} ms added to a round trip, ms", "Ratio to direct"]]
    found = {}
    for mode in MODES:
        cpu, time = near[mode].database_cpu, far[mode].elapsed
        paired = ratios(cpu, near[DIRECT].database_cpu)
        found[mode] = median(paired), sum(cpu) / sum(near[DIRECT].database_cpu)
        rows.append([mode, spread(cpu), spread(paired), f"{found[mode][1]:.2f}",
                     spread(near[mode].cistern_cpu) if mode != DIRECT else "",
                     spread(time), spread(ratios(time, far[DIRECT].elapsed))])
    print_table(f"{match.application.TITLE}: times for each request", server, rows)
    return found


def measure_one(setup: Setup, name: str, requests: int | None) -> tuple[Ratios, list[str]]:
    """Also returns the differences from the direct responses."""
    print(f"==> Seeding {name}", file=sys.stderr)
    with scratch_directory() as folder, seeded(setup.engine, application := load(name, folder)) as seed:
        match = Match(setup, application, seed, math.ceil((requests or application.REQUESTS) / setup.rounds))
        near = match.nearby()
        with setup.pinned(copy_of(seed)) as server:
            hold, trip = calibrate(setup, server)
            far, traffic = match.at_a_distance(hold)
            differing = {mode: differences(application, near[DIRECT], near[mode])
                         + differences(application, far[DIRECT], far[mode]) for mode in MODES[1:]}
            print_counts(match, server, count(application, traffic, match.requests), differing)
            found = print_times(match, server, near, far, trip)
    return found, [f"{name}, {mode}: {diff}" for mode, diffs in differing.items() for diff in diffs]


def print_summary(results: Sequence[Ratios]) -> None:
    print(f"\n## The database's CPU as a ratio to direct: geometric mean of the {len(results)} measured\n")
    print("| Mode    | Median round | Over all rounds |\n| ------- | ------------ | --------------- |")
    for mode in MODES[1:]:
        # The kernel gives an ended process's CPU in whole ticks, so a very short round can come out below zero.
        middle, overall = (geometric_mean(column) if min(column) > 0 else math.nan
                           for column in zip(*(each[mode] for each in results)))
        print(f"| {mode:<7} | {middle:<12.2f} | {overall:<15.2f} |")


def measure(setup: Setup, names: Sequence[str], requests: int | None) -> None:
    if subprocess.run([ROOT / "scripts" / "install-applications", *names], stdout=sys.stderr).returncode != 0:
        sys.exit("The applications could not be installed.")
    results = [measure_one(replace(setup, engine=ENGINES[name]), name, requests) for name in names]
    print_summary([found for found, _ in results])
    if differing := [diff for _, diffs in results for diff in diffs]:
        examples = "\n\n".join(diff[:1500] for diff in differing[:5])
        sys.exit(f"{examples}\n\n{len(differing)} responses differ from the direct ones.")
