"""Echoes, mismatches and different bytes, in real processes that exchange real data."""

import subprocess

import guarded
import live_job
import pytest
from live_job import run

pytestmark = guarded.needs_simulator
each_schedule = pytest.mark.parametrize("schedule", guarded.SCHEDULES)
FLIP = {"SIM_NCCL_FLIP": 1}


def sides_of(finding):
    return [(side["op"], side["ranks"]) for side in finding["accesses"]]


@each_schedule
@pytest.mark.parametrize(
    "scenario",
    [
        *("nan_in_all_reduce", "nan_through_pipeline", "mismatch", "transfer", "absence"),
        *("communicators_in_different_orders", "family", "uneven_but_healthy"),
        *("all_gather", "broadcast", "scalable", "growth"),
    ],
)
def test_fixed_jobs_are_silent(tmp_path, scenario, schedule):
    report = run(tmp_path, scenario, "fixed", ranks=4, schedule=schedule)
    assert (report.status, report.alarms, report.states) == (0, [], ["finished"] * 4)
    assert [(job["guarded"], job["unjoined_communicators"]) for job in report.jobs] == [(4, 0)]


@each_schedule
@pytest.mark.parametrize("style", ["blocking", "non_blocking"])
def test_a_nan_is_traced_to_its_rank_and_the_echoes_are_folded(tmp_path, schedule, style):
    report = run(tmp_path, "nan_in_all_reduce", style, schedule=schedule)
    origin, *echoes = report.alarms
    (gpu,) = report.processes[1]["gpus"]
    assert (origin["rank"], origin["kind"], origin["step"]) == (1, "nan", 3)
    assert (origin["device"], origin["gpu"], origin["echo_ranks"]) == (1, gpu["uuid"], [0, 2])
    assert [(echo["rank"], echo["echo_of"]) for echo in echoes] == [(0, 0), (2, 0)]
    assert len({process["gpus"][0]["uuid"] for process in report.processes}) == 3

    text = report.text()
    verdict, census = text.splitlines()[:2]
    assert verdict.startswith("verdict: error: NaN computed by divide")
    assert "  [rank 1, step 3, at divide (" in verdict
    assert verdict.endswith(f", on {origin['host']}, GPU 1 ({gpu['uuid']})]")
    assert census == "3 of 3 ranks were guarded"
    assert "  echoes   ranks 0, 2 received it\n" in text
    assert "from ncclAllReduce" not in text
    assert report.text("--all").count("from ncclAllReduce") == 2


def test_a_nan_is_followed_through_ranks_that_only_pass_it_on(tmp_path):
    origin, *echoes = run(tmp_path, "nan_through_pipeline", ranks=4).alarms
    assert (origin["rank"], origin["kind"], origin["echo_ranks"]) == (0, "nan", [0, 1, 2])
    assert {echo["echo_of"] for echo in echoes} == {0}


def test_an_echo_stays_when_its_origin_has_no_log(tmp_path):
    report = run(tmp_path, "nan_in_all_reduce", odd={"GUARD_MODE": "off"})
    assert [("echo_of" in echo, echo["ranks"]) for echo in report.alarms] == [
        (False, [0, 2]),
        (False, [2]),
    ]
    assert "2 of 3 ranks were guarded; there is no log of rank 1\n" in report.text()


@pytest.mark.parametrize(
    ("what", "field", "odd", "usual"),
    [
        ("kind", "op", "ncclAllReduce", "ncclReduce"),
        ("count", "elements", 128, 256),
        ("type", "dtype", "int32", "fp32"),
        ("root", "root", 1, 0),
        ("reduction", "reduction", "max", "sum"),
    ],
)
def test_a_mismatch_shows_each_sides_call(tmp_path, what, field, odd, usual):
    report = run(tmp_path, "mismatch", what)
    finding = report.only("mismatch")
    assert (finding["differs"], finding["rank"], finding["sequence"]) == (what, 1, 3)
    assert (report.status, finding["step"]) == (1, 3)
    sides = finding["accesses"]
    assert [(side[field], side["ranks"]) for side in sides] == [(odd, [1]), (usual, [0, 2])]
    assert sides[1]["stack"][0].startswith("mismatch ")
    assert f"collective 3 of communicator {finding['communicator']}" in report.text()


def test_a_send_and_its_receive_must_agree_in_size(tmp_path):
    finding = run(tmp_path, "transfer", "size").only("mismatch")
    assert (finding["differs"], finding["ranks"]) == ("size", [0, 1])
    assert sides_of(finding) == [("ncclSend", [0]), ("ncclRecv", [1])]


@pytest.mark.parametrize("style", ["blocking", "non_blocking"])
@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("without_first", [1, 2, 3]),
        ("by_parity", [1, 3]),
        ("by_half", [0, 1]),
        ("shrunk", [0, 1, 2]),
    ],
)
def test_derived_communicators_are_each_joined_with_their_own(tmp_path, name, ranks, style):
    finding = run(tmp_path, "family", name, style, ranks=4).only("mismatch")
    assert sorted(rank for _, side in sides_of(finding) for rank in side) == ranks


def test_a_communicator_that_was_made_from_several_ids_is_joined(tmp_path):
    finding = run(tmp_path, "scalable").only("mismatch")
    assert (finding["ranks"], finding["sequence"]) == ([1], 1)
    assert finding["accesses"][0]["detail"] == "128 fp32, root 0 (rank 2), on rank 1"


def test_the_old_ranks_of_a_grown_communicator_are_joined(tmp_path):
    mismatch, difference = run(tmp_path, "growth", ranks=4).alarms
    assert (mismatch["kind"], mismatch["ranks"]) == ("mismatch", [0, 1])
    # The new ranks were left with garbage, by a call that they cannot be compared with.
    assert (difference["kind"], difference["ranks"]) == ("different-bytes", [2, 3])
    assert "A rank with no log may have failed" in difference["advice"]


@pytest.mark.parametrize("how", ["revokes", "aborts"])
def test_work_that_was_given_up_is_not_compared_and_the_survivors_are(tmp_path, how):
    for flag, kind, rank in ("fixed", "never-arrived", 3), ("faulty", "mismatch", 1):
        (tmp_path / flag).mkdir()
        assert run(tmp_path / flag, "recovery", how, flag, ranks=4).only(kind)["ranks"] == [rank]


@pytest.mark.parametrize("how", ["eagerly", "replayed"])
def test_a_sender_is_scanned_anew_for_each_round(tmp_path, how):
    assert run(tmp_path, "broadcast_of_unseen_writes", how, ranks=2).alarms == []
    flipped = run(tmp_path, "broadcast_of_unseen_writes", how, ranks=2, odd={"SIM_NCCL_FLIP": 2})
    assert flipped.only("different-bytes")["sequence"] == 2


def test_one_process_may_hold_several_ranks(tmp_path):
    scenario = "two_ranks_in_one_process"
    healthy = run(tmp_path, scenario, "fixed", ranks=1, gpus=2)
    assert (healthy.alarms, healthy.jobs[0]["unguarded_ranks"]) == ([], [])
    assert run(tmp_path, scenario, ranks=1, gpus=2).only("mismatch")["differs"] == "count"


@each_schedule
@pytest.mark.parametrize(
    ("scenario", "ranks", "blamed"),
    [
        ("all_gather", 3, [1]),
        ("all_gather", 2, [0, 1]),
        ("broadcast", 3, [1]),
        ("broadcast", 2, [1]),
        ("transfer", 2, [1]),
    ],
)
def test_one_flipped_bit_names_the_odd_rank(tmp_path, scenario, ranks, blamed, schedule):
    report = run(tmp_path, scenario, ranks=ranks, schedule=schedule, odd=FLIP)
    finding = report.only("different-bytes")
    assert (finding["ranks"], finding["sequence"]) == (blamed, 1)
    assert finding["gpu"] == report.processes[blamed[0]]["gpus"][0]["uuid"]
    assert ("no majority" in finding["advice"]) == (len(blamed) > 1)


@each_schedule
def test_a_receive_buffer_that_races_is_not_blamed_on_hardware(tmp_path, schedule):
    report = run(tmp_path, "all_gather", "races", schedule=schedule, odd=FLIP)
    assert [(finding["check"], finding["rank"]) for finding in report.alarms] == [("order", 1)]


def test_a_long_job_keeps_a_small_log_that_still_tells_of_its_start_and_its_end(tmp_path):
    rounds = 20_000
    options = {"ranks": 2, "ROUND_COUNT": rounds, "GUARD_LOG_LIMIT": 1}
    report = run(tmp_path, "long_job", odd={"SIM_NCCL_FLIP": 100}, **options)
    old = report.only("different-bytes")
    assert old["sequence"] <= 100 <= old.get("last_sequence", old["sequence"]) <= 8192
    sizes = [log.stat().st_size for log in (tmp_path / "logs").iterdir()]
    assert len(sizes) == 2
    assert max(sizes) < 160_000
    assert [process["coverage"]["collectives"] for process in report.processes] == [rounds + 1] * 2


def test_a_mismatch_after_more_rounds_than_are_remembered_is_exact(tmp_path):
    report = run(tmp_path, "long_job", "count", ranks=2, ROUND_COUNT=3000)
    assert report.only("mismatch")["sequence"] == 3001


@pytest.mark.parametrize(("flag", "status"), [("count", 9), ("fixed", 0)])
def test_error_exitcode_sees_what_only_the_report_finds(tmp_path, flag, status):
    script = 'for rank in 0 1; do RANK=$rank LOCAL_RANK=$rank "$0" mismatch "$1" & done; wait'
    command = [guarded.GUARD, "run", "--sim=2", "--error-exitcode=9", "--", "sh", "-c", script]
    variables = {"WORLD_SIZE": "2", "NCCL_ID_PATH": "id", "PATH": "/usr/bin:/bin"}
    result = subprocess.run([*command, live_job.PROGRAM, flag], cwd=tmp_path, env=variables)
    assert result.returncode == status
