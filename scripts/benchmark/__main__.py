"""Measures Cistern against throwaway servers. Tables go to standard output as Markdown, progress to standard error."""

import argparse
import os
import sys
from pathlib import Path

from harness import SERVERS, exit_on_signals

from . import (applications, churn, connects, expiry, fleet, footprint, jobs, lag, large_statements, many_tables,
               point_selects, pool, scale, tenants, workloads, writes)
from .applications.scenario import measure as measure_applications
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
    "connects": connects,
    "fleet": fleet,
    "churn": churn,
    "tenants": tenants,
    "expiry": expiry,
    "jobs": jobs,
    "feed": lag,
    "applications": applications,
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
    parser.add_argument("--scenario", action="append", choices=SCENARIOS,
                        help="may be repeated (default: all but applications, which installs large packages)")
    parser.add_argument("--engine", action="append", choices=SERVERS, help="may be repeated (default: both)")
    parser.add_argument("--rounds", type=positive, default=7, help="default: %(default)s")
    parser.add_argument("--seconds", type=positive, default=3, help="of each load in a round (default: %(default)s)")
    parser.add_argument("--hits-only", action="store_true", help="in point-selects, only Cistern's hits and the floor")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="draw the charts there")
    parser.add_argument("--peer", action="append", default=[], nargs=2, type=positive, metavar=("PORT", "PID"),
                        help="in point-selects, a running proxy on 127.0.0.1, in front of --database-port")
    parser.add_argument("--database-port", type=positive, metavar="PORT", help="default: a free one")
    parser.add_argument("--application", action="append", choices=applications.ENGINES,
                        help="in applications; may be repeated (default: all that run on the chosen engines)")
    parser.add_argument("--requests", type=positive, metavar="N",
                        help="in applications, for all rounds together (default: each application's own number)")
    options = parser.parse_args()
    scenarios = options.scenario or [name for name in SCENARIOS if name != "applications"]
    if (options.application or options.requests) and "applications" not in scenarios:
        parser.error("--application and --requests need --scenario applications")
    chosen = [name for name, engine in applications.ENGINES.items()
              if name in (options.application or [name]) and engine in (options.engine or SERVERS)]
    if left_out := set(options.application or ()) - set(chosen):
        parser.error(f"--engine leaves out {', '.join(sorted(left_out))}")
    if options.peer and not (options.database_port and len(options.engine or ()) == 1):
        parser.error("--peer needs --database-port and one --engine")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("the server and the load need a core each, and only one is available")

    exit_on_signals()
    print(f"{processor()}, {len(cores)} cores, Linux {os.uname().release}. Server on core {cores[-1]}, load on core "
          f"{cores[0]}.\nEach figure is the median of {options.rounds} rounds, with their range.")
    os.sched_setaffinity(0, {cores[0]})
    setups = [Setup(engine, options.rounds, options.seconds, cores[-1], options.hits_only, options.charts,
                    options.peer, options.database_port) for engine in options.engine or SERVERS]
    for name in scenarios:
        if name == "applications":
            measure_applications(setups[0], chosen, options.requests)  # Each has its own engine.
        else:
            for setup in setups:
                SCENARIOS[name].measure(setup)


try:
    main()
except KeyboardInterrupt:
    sys.exit(130)
