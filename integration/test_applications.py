"""A short run of two applications of scripts/bench. It checks counts, and no times."""

import os
import sys

import pytest

from harness import ROOT, scratch_directory

sys.path.append(str(ROOT / "scripts"))

from benchmark.applications import ENGINES  # noqa: E402
from benchmark.applications.application import load  # noqa: E402
from benchmark.applications.counts import count  # noqa: E402
from benchmark.applications.rounds import Match, differences  # noqa: E402
from benchmark.applications.seeds import seeded  # noqa: E402
from benchmark.measure import Setup  # noqa: E402


def play(name, requests):
    """The counts by mode, once every response has been found equal to the direct one."""
    setup = Setup(ENGINES[name], rounds=1, seconds=1, server_core=max(os.sched_getaffinity(0)), hits_only=False,
                  charts=None, others=[], database_port=None)
    with scratch_directory() as folder, seeded(setup.engine, application := load(name, folder)) as seed:
        outcomes, traffic = Match(setup, application, seed, requests).at_a_distance(hold=0)
    assert len(set(outcomes["direct"].responses)) > requests / 4
    for mode in ("relayed", "pooled"):
        assert differences(application, outcomes["direct"], outcomes[mode]) == []
    return count(application, traffic, requests)


def check_savings(counts, most_commands):
    direct = counts["direct"]
    assert 4 < direct.commands < 9
    assert direct.hits == 0 and 1 < direct.perfect_hits < direct.commands
    for mode in ("relayed", "pooled"):
        assert 0 < counts[mode].commands < most_commands * direct.commands, counts[mode]
        assert 0.75 < counts[mode].share_of_perfect <= 1, counts[mode]


def test_sqlalchemy_on_mysql():
    counts = play("sqlalchemy", 150)
    check_savings(counts, most_commands=0.65)
    assert counts["direct"].connections == 0
    assert counts["relayed"].connections < 0.05 and counts["pooled"].connections < 0.05


def test_django_on_postgres():
    counts = play("django", 60)
    check_savings(counts, most_commands=0.65)
    assert counts["direct"].connections == pytest.approx(1)
    assert counts["relayed"].connections < 1.05 and counts["pooled"].connections < 0.05
