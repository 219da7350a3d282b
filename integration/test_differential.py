"""A short run of scripts/differential."""

import pytest

from differential import Difference, Options, Rig
from harness import SERVERS

pytestmark = pytest.mark.long


@pytest.fixture(scope="module", params=SERVERS)
def servers(request):
    with Rig(request.param) as started:
        yield started


@pytest.fixture
def rig(servers):
    yield servers
    servers.stop_instances()


def test_every_answer_is_the_databases(rig):
    tally = rig.play([rig.start_cistern(["--threads", "2"])], Options(statements=10_000, round_size=5_000))
    assert tally.hits > 0.3 * tally.reads, tally
    assert tally.errors.total() < 0.25 * tally.statements, tally


def test_so_is_every_answer_of_a_strict_fleet(rig):
    tally = rig.play(rig.start_fleet(3), Options(seed=2, statements=5_000, round_size=5_000))
    assert tally.hits > 0.2 * tally.reads, tally


def test_so_is_every_answer_through_a_pool_that_is_smaller_than_its_clients(rig):
    tally = rig.play([rig.start_cistern(["--threads", "2", "--pool-size", "2", "--pool-reserve", "5", "--epoll"])],
                     Options(seed=3, statements=5_000, round_size=5_000, transactions=1))
    assert tally.hits > 0.2 * tally.reads, tally


def test_two_instances_that_do_not_hear_of_each_others_writes_are_caught(rig):
    with pytest.raises(Difference, match="through Cistern"):
        rig.play([rig.start_cistern(["--consistency", "ttl", "--no-follow-changes"]) for _ in range(2)], Options())


@pytest.mark.parametrize("engine", SERVERS)
def test_with_the_feed_no_answer_is_a_second_behind_writes_that_are_sent_direct(engine):
    options = Options(seed=4, statements=4_000, round_size=4_000, direct_writes=0.5, lag=1)
    with Rig(engine, change_feed=True) as rig:
        tally = rig.play([rig.start_cistern(["--follow-changes"])], options)
        assert tally.hits > 0.15 * tally.reads, tally
        rig.stop_instances()
        with pytest.raises(Difference, match="through Cistern"):
            rig.play([rig.start_cistern(["--no-follow-changes"])], options)


@pytest.mark.parametrize("flags", [[], ["--pool-size", "8"]], ids=["relayed", "pooled"])
@pytest.mark.parametrize("engine", SERVERS)
def test_under_the_feed_every_answer_is_still_the_databases(engine, flags):
    with Rig(engine, change_feed=True) as rig:
        tally = rig.play([rig.start_cistern(flags)], Options(seed=5, statements=4_000, round_size=4_000))
        assert tally.hits > 0.2 * tally.reads, tally
