"""Runs the databases' own test suites through Cistern and through a plain relay, and compares what they print."""

import argparse
import difflib
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from harness import ROOT, Cistern, Endpoint, exit_on_signals
from harness.relay import Relay

from .doubling import DoublingRelay
from .mariadb import MariaDBSuite
from .oracle import check_parser
from .postgres import PostgresSuite

Suite = PostgresSuite | MariaDBSuite
OUTPUT = ROOT / "build-server-suites"
RELAYS = {"once": Relay, "twice": DoublingRelay}


def play(suite: Suite, tests: Sequence[str], reads: str, results: Path, cached: bool) -> None:
    results.mkdir(parents=True, exist_ok=True)
    with ExitStack() as running:
        server = running.enter_context(suite.server())
        target: Endpoint = server
        if cached:
            after_proxy = running.enter_context(ExitStack())
            target = proxy = running.enter_context(Cistern(server))
            # Cistern logs its totals as it ends, just before its directory goes.
            log = after_proxy.enter_context(proxy.process.log.open("rb"))
            after_proxy.callback(lambda: (results / "cistern.log").write_bytes(log.read()))
        suite.play(server, running.enter_context(RELAYS[reads](target)), tests, results)


def differing(suite: Suite, tests: Sequence[str], directory: Path) -> list[str]:
    names = []
    for test in tests:
        plain, cached = (suite.comparable(test, (directory / side / f"{test}.out").read_text(errors="replace"))
                         for side in ("relay", "cistern"))
        report = directory / f"{test}.diff"
        report.unlink(missing_ok=True)
        if plain != cached:
            names.append(test)
            report.write_text("\n".join(difflib.unified_diff(plain, cached, "relay", "cistern", lineterm="")) + "\n")
    return names


def compare(name: str, suite: Suite, reads: str, options: argparse.Namespace) -> bool:
    tests = options.tests or suite.tests()
    directory = OUTPUT / name / reads
    if options.fresh or not all((directory / "relay" / f"{test}.out").exists() for test in tests):
        play(suite, tests, reads, directory / "relay", cached=False)
    play(suite, tests, reads, directory / "cistern", cached=True)
    [hits] = re.findall(r"(\d+) hits", (directory / "cistern" / "cistern.log").read_text(errors="replace"))
    names = differing(suite, tests, directory)
    print(f"{name}, each read {reads}: {len(tests)} tests, {int(hits):,} hits, {len(names)} differ")
    for test in names:
        print(f"  {directory.relative_to(ROOT)}/{test}.diff")
    return not names


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/server-suites", description=__doc__)
    parser.add_argument("check", choices=["postgres", "mariadb", "parser"],
                        help="a suite, or the check of the parser on both")
    parser.add_argument("tests", nargs="*", help="only these; PostgreSQL's need test_setup before them")
    parser.add_argument("--reads", choices=list(RELAYS), help="how often each SELECT is sent (default: both ways)")
    parser.add_argument("--fresh", action="store_true", help="do not reuse the plain relay's earlier output")
    options = parser.parse_intermixed_args()
    exit_on_signals()
    if options.check == "parser":
        return 0 if check_parser(PostgresSuite(OUTPUT).source, OUTPUT) else 1
    suite: Suite = PostgresSuite(OUTPUT) if options.check == "postgres" else MariaDBSuite()
    same = [compare(options.check, suite, reads, options) for reads in ([options.reads] if options.reads else RELAYS)]
    return 0 if all(same) else 1


if __name__ == "__main__":
    sys.exit(main())
