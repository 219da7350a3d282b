"""A short run of scripts/evictions."""

import pytest

from evictions import Options, run_trial

pytestmark = pytest.mark.long


@pytest.mark.parametrize("options", [Options(pairs=20_000), Options(seed=2, pairs=1, feed=True)],
                         ids=["carried", "feed"])
def test_a_write_evicts_each_read_that_it_changes_and_few_others(engine, options):
    tally = run_trial(engine, options)
    assert 0.02 * tally.pairs < tally.changed <= tally.evicted < 0.4 * tally.pairs, tally
