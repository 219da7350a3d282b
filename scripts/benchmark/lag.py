"""The time from a commit that goes around Cistern to the invalidation, at 1,000 writes a second."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Client, eventually

from .contest import POINT_WRITE, mix, stock
from .measure import Setup, percentile, print_table

SECONDS = 15
values = itertools.count()


def write_lag(writer: Client, reader: Client, key: int) -> float:
    """Milliseconds from the acknowledgement of a write until a read shows it."""
    read, value = "SELECT k FROM sbtest1 WHERE id = ?", next(values)
    time.sleep(0.01)  # So that the last write's echo has passed, and the row is cached again.
    reader.run(read, key)
    writer.run("UPDATE sbtest1 SET k = ? WHERE id = ?", value, key)
    acknowledged = time.perf_counter()
    while reader.value(read, key) != str(value):
        time.sleep(0.0002)
    return 1000 * (time.perf_counter() - acknowledged)


def describe(lags: list[float]) -> str:
    return f"{percentile(lags, 50):.1f}, {percentile(lags, 99):.1f}"


def measure(setup: Setup) -> None:
    with setup.database(change_feed=True) as server, ThreadPoolExecutor(1) as threads:
        stock(server, 2000)
        with setup.cistern(server, flags=["--follow-changes"]) as proxy:
            writer, reader, admin, lags = server.connect(), proxy.connect(), proxy.admin(), []
            eventually(lambda: admin.rows("SELECT name FROM backends WHERE caching"), "the feed")
            load = threads.submit(mix(write=POINT_WRITE, writes_percent=100, rate=1000, clients=4), server, SECONDS)
            while not load.done():
                lags.append(write_lag(writer, reader, 1500))
                reader.run("SELECT pad FROM sbtest1 WHERE id = 1600")
            print_table("Change feed", server, [
                ["Measure", "Result"], ["Other writes a second", f"{load.result() / SECONDS:,.0f}"],
                [f"Median and 99th percentile of {len(lags):,} lags, ms", describe(lags)],
                ["Hits on a row that is not written, %",
                 str(admin.value("SELECT hit_rate FROM digests WHERE digest_text LIKE '%pad%'"))]])
