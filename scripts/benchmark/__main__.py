"""Measures Cistern against throwaway servers. Tables go to standard output as Markdown, progress to standard error."""

import argparse
import os
import sys
from pathlib import Path

from harness import SERVERS, exit_on_signals

from . import (churn, expiry, fleet, footprint, jobs, lag, large_statements, many_tables, point_selects, pool, scale,
               tenants, workloads, writes)
from .measure import Setup

SCENARIOS = {
    "point-selects": point_selects,
    "workloads": workloads,
    "writes": writes,
    "scale": scale,
    "footprint": footprint,
    "many-tables": many_tables,
    "large-statements": large_statements,
    "pool": pool,
    "fleet": fleet,
    "churn": churn,
    "tenants": tenants,
    "expiry": expiry,
    "jobs": jobs,
    "feed": lag,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), os.uname().machine)


def main() -> None:
    summaries = "\n".join(f"  {name:<18}{str(module.__doc__).splitlines()[0]}" for name, module in SCENARIOS.items())
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, epilog=f"scenarios:\n{summaries}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, help="may be repeated (default: all)")
    parser.add_argument("--engine", action="append", choices=SERVERS, help="may be repeated (default: both)")
    parser.add_argument("--rounds", type=positive, default=7, help="default: %(default)s")
    parser.add_argument("--seconds", type=positive, default=3, help="of each load in a round (default: %(default)s)")
    parser.add_argument("--hits-only", action="store_true", help="in point-selects, only Cistern's hits and the floor")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="draw the charts there")
    parser.add_argument("--peer", action="append", default=[], nargs=2, type=positive, metavar=("PORT", "PID"),
                        help="in point-selects, a running proxy on 127.0.0.1, in front of --database-port")
    parser.add_argument("--database-port", type=positive, metavar="PORT", help="default: a free one")
    options = parser.parse_args()
    if options.peer and not (options.database_port and len(options.engine or ()) == 1):
        parser.error("--peer needs --database-port and one --engine")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("the server and the load need a core each, and only one is available")

    exit_on_signals()
    print(f"{processor()}, {len(cores)} cores, Linux {os.uname().release}. Server on core {cores[-1]}, load on core "
          f"{cores[0]}.\nEach figure is the median of {options.rounds} rounds, with their range.")
    os.sched_setaffinity(0, {cores[0]})
    for name in options.scenario or SCENARIOS:
        for engine in options.engine or SERVERS:
            setup = Setup(engine, options.rounds, options.seconds, cores[-1], options.hits_only, options.charts,
                          options.peer, options.database_port)
            SCENARIOS[name].measure(setup)


try:
    main()
except KeyboardInterrupt:
    sys.exit(130)
