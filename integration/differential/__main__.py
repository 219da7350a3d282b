"""Plays random statements through Cistern and against a twin database, and stops at the first difference."""

import argparse
import sys
from dataclasses import fields

from harness import SERVERS, exit_on_signals

from . import Difference, Options, Rig


def main() -> int:
    parser = argparse.ArgumentParser("scripts/differential", description=__doc__)
    parser.add_argument("--engine", choices=SERVERS, help="default: both")
    parser.add_argument("--seed", type=int, default=Options.seed)
    parser.add_argument("--statements", type=int, default=100_000, help="for each engine (default: %(default)s)")
    parser.add_argument("--round-size", type=int, default=Options.round_size, help="statements on each schema")
    parser.add_argument("--first-round", type=int, default=0)
    parser.add_argument("--instances", type=int, default=1, help="more than one make a strict fleet")
    parser.add_argument("--direct-writes", type=float, default=0, help="the share of writes that pass by Cistern")
    parser.add_argument("--lag", type=float, default=0, help="seconds for which a read may be out of date")
    parser.add_argument("--transactions", type=int, default=Options.transactions, help="most that are open at once")
    parser.add_argument("flags", nargs="*", default=["--threads", "2"], help="Cistern's flags, after --")
    arguments = parser.parse_args()
    options = Options(**{option.name: getattr(arguments, option.name) for option in fields(Options)})

    exit_on_signals()
    for engine in [arguments.engine] if arguments.engine else SERVERS:
        with Rig(engine, "--follow-changes" in arguments.flags) as rig:
            proxies = (rig.start_fleet(arguments.instances, arguments.flags) if arguments.instances > 1
                       else [rig.start_cistern(arguments.flags)])
            try:
                tally = rig.play(proxies, options, lambda number, tally: print(f"round {number}: {tally}"))
            except Difference as difference:
                print(f"{engine}: {difference}")
                return 1
        print(f"{engine}: no difference in {tally}")
        print("The commonest errors:", ", ".join(f"{code} ({count})" for code, count in tally.errors.most_common(8)))
    return 0


sys.exit(main())
