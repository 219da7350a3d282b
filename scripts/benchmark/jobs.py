"""How late a background job is claimed while 100,000 others wait, in memory and in Redis."""

from harness import RedisServer, cistern_binary, run

from .lag import describe
from .measure import Setup


def measure(setup: Setup) -> None:
    with setup.pinned(RedisServer()) as redis:
        print("\n## Jobs: median and 99th percentile of lateness, ms\n")
        places: dict[str, list[str]] = {"memory": [], "Redis": [redis.url()]}
        for place, arguments in places.items():
            lateness = run([cistern_binary().with_name("lateness"), *arguments])
            print(f"- In {place}: {describe(list(map(float, lateness.split())))}")
