"""Which ranks count as replicas, and which of them have drifted."""

import pytest
from live_job import report_of
from made_logs import Log

UPDATES = [1, 2, 3, 64, 66, 68]


def replica(rank, size, digest_at, reduced_in=1, broadcast_in=0):
    rows = [[update, update, update, reduced_in, 0, digest_at(update)] for update in UPDATES]
    log = Log(rank, size).join().join(number=2, identity=2)
    return log.add(
        "weights", layout="ab", elements=9, broadcast_in=broadcast_in, rows=rows
    ).finish()


def parting(rank, start):
    return lambda update: update + (1000 * rank if update >= start else 0)


@pytest.mark.parametrize(
    ("start", "words"), [(3, "starting in step 3"), (65, "at the latest in step 66")]
)
def test_the_odd_rank_and_the_first_step_are_named_once(tmp_path, start, words):
    logs = [replica(rank, 4, parting(rank == 2, start), reduced_in=2) for rank in range(4)]
    drift = report_of(tmp_path, logs).only("replica-drift")
    assert (
        drift["message"] == f"the weights of rank 2 have drifted from the other replicas', {words}"
    )
    assert drift["last_equal_step"] == start - 1


@pytest.mark.parametrize(("start", "broadcast_in"), [(3, 0), (1, 1)])
def test_without_reduced_gradients_it_is_a_guess(tmp_path, start, broadcast_in):
    logs = [replica(rank, 2, parting(rank, start), 0, broadcast_in) for rank in range(2)]
    drift = report_of(tmp_path, logs).only("replica-drift", "warning")
    assert (drift["ranks"], drift["advice"].endswith("is a guess.")) == ([0, 1], True)


@pytest.mark.parametrize(
    "digest_of",
    [
        pytest.param(lambda rank, update: update, id="equal"),
        pytest.param(lambda rank, update: update + 1000 * rank, id="shards"),
        pytest.param(lambda rank, update: (update > 2) * (update + rank), id="equal until trained"),
        pytest.param(lambda rank, update: update + rank * (update in (3, 66, 68)), id="meet again"),
    ],
)
def test_others_raise_nothing(tmp_path, digest_of):
    logs = [replica(r, 2, lambda update, r=r: digest_of(r, update)) for r in range(2)]
    assert report_of(tmp_path, logs).findings == []
