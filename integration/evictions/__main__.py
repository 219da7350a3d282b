"""Checks random pairs of a read and a write against the database, and stops at the first stale answer."""

import argparse
import sys
from dataclasses import fields

from harness import SERVERS, exit_on_signals

from . import Options, Stale, run_trial


def main() -> int:
    parser = argparse.ArgumentParser("scripts/evictions", description=__doc__)
    parser.add_argument("--engine", choices=SERVERS, help="default: both")
    parser.add_argument("--seed", type=int, default=Options.seed)
    parser.add_argument("--pairs", type=int, default=100_000, help="for each engine (default: %(default)s)")
    parser.add_argument("--first-round", type=int, default=0)
    parser.add_argument("--feed", action="store_true", help="send the writes direct, for the change feed to show")
    arguments = parser.parse_args()
    options = Options(**{option.name: getattr(arguments, option.name) for option in fields(Options)})

    exit_on_signals()
    for engine in [arguments.engine] if arguments.engine else SERVERS:
        try:
            tally = run_trial(engine, options, lambda number, tally: print(f"round {number}: {tally}"))
        except Stale as stale:
            print(f"{engine}: {stale}")
            return 1
        print(f"{engine}: no stale answer in {tally}")
    return 0


sys.exit(main())
