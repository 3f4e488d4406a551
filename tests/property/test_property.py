"""A sample of the random programs. 'make test-order' runs 100,000."""

import guarded
from property import campaign

# One batch for each pairing of a watched schedule with a setting for queries.
SAMPLE = 6 * campaign.PROGRAMS_PER_PROCESS


@guarded.needs_simulator
def test_the_guard_the_oracle_and_the_schedules_agree():
    tally = campaign.check(SAMPLE)
    assert tally.faults == []
    racy = tally.counts["racy programs"]
    assert SAMPLE / 5 < racy < SAMPLE * 4 / 5
    assert tally.counts["racy programs that differ"] > racy / 3
