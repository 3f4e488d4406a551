"""guard report --follow and --prometheus. install.sh in tests/command provides promtool."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import guarded
import pytest
from live_job import LIVES, eventually, started
from made_logs import LONG_AGO, Log

ONLY_HERE = "an inf was born here"


@contextmanager
def following(folder, *flags):
    command = [guarded.GUARD, "report", folder, "--follow", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as follower:
        try:
            yield follower
        finally:
            follower.kill()


def next_message(follower):
    return json.loads(follower.stdout.readline())["message"]


def replace(path, text):
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.rename(path)


def report(folder, *flags):
    return subprocess.run([guarded.GUARD, "report", folder, *flags], capture_output=True, text=True)


def metrics_in(file):
    """By name and labels, without the folder's, once promtool has accepted them."""
    if shutil.which("promtool") is None and "CI" not in os.environ:
        pytest.skip("needs promtool: run tests/command/install.sh")
    text = file.read_text()
    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    samples = re.findall(r'^libguard_(\w+)\{dir="(?:[^"\\]|\\.)*",?(.*)\} (\d+)$', text, re.M)
    return {f"{name} {labels}".strip(): int(value) for name, labels, value in samples}


def test_each_finding_comes_once_whatever_becomes_of_its_file(tmp_path, alive):
    folder = tmp_path / "later"
    log = Log(0, 1, **alive).pulse().pulse(1).finding("nan", "first")
    with following(folder, "--json") as follower:
        assert follower.stderr.readline() == f"guard: waiting for a job to log to {folder}\n"
        log.lines.append("damaged\n")
        half = log.finding("inf", "second").lines.pop()
        path = log.write(folder)
        with path.open("a") as file:
            file.write(half[:40])
        assert next_message(follower) == "first"

        del log.lines[-3]  # a pulse, as when the log sheds them
        replace(path, "".join([*log.lines, half]))
        assert next_message(follower) == "second"

        log.lines.append(half)
        log.finding("nan", "like the first").finish()
        path.with_suffix(".jsonl.gz").write_bytes(gzip.compress("".join(log.lines).encode()))
        path.unlink()
        assert next_message(follower) == "like the first"
        assert follower.stdout.read() == ""
        assert follower.wait() == 1
        complaints = follower.stderr.read().splitlines()
    assert len(set(complaints)) == len(complaints)
    assert any("is damaged" in complaint for complaint in complaints)


def test_a_later_rank_repeats_nothing_and_the_verdict_comes_last(tmp_path, alive):
    late = Log(0, 2, **alive).pulse()
    early = Log(1, 2, **alive, host="other").pulse().finding("nan", "on both ranks")
    early.write(tmp_path)
    with following(tmp_path) as follower:
        assert "on both ranks" in follower.stdout.readline()
        late.finding("nan", "on both ranks").finding("inf", ONLY_HERE).finish().write(tmp_path)
        early.finish().write(tmp_path)
        findings, _, closing = follower.stdout.read().partition("verdict: ")
        assert follower.wait() == 1
    assert (findings.count("on both ranks"), findings.count(ONLY_HERE)) == (0, 1)
    assert "2 of 2 ranks were guarded" in closing
    assert closing.endswith("3 errors, 0 warnings, 0 notes in 2 processes\n")


def test_an_echo_that_is_logged_just_before_its_origin_is_not_told(tmp_path, alive):
    """The follower complains during its first look, and then waits for a reader of its metrics."""
    folder, gate = tmp_path / "logs", tmp_path / "gate"
    os.mkfifo(gate)
    receiver = Log(0, 2, **alive).join().echo(3).pulse()
    receiver.lines.append("damaged\n")
    receiver.write(folder)
    with following(folder, "--json", "--prometheus", gate) as follower:
        assert "is damaged" in follower.stderr.readline()
        sender = Log(1, 2, **alive, host="other").join().bad_sends(3).pulse()
        sender.finding("nan", "the origin", origin_key="a").write(folder)
        with gate.open() as first_metrics:
            gate.unlink()
            assert 'kind="received"' in first_metrics.read()
        eventually(gate.exists)
        finding = json.loads(follower.stdout.readline())
    assert (finding["message"], finding["echo_ranks"]) == ("the origin", [0])


@guarded.needs_simulator
def test_a_hang_is_told_once_and_in_the_metrics_while_the_job_runs(tmp_path):
    file = tmp_path / "guard.prom"
    options = {"program": LIVES, "ranks": 2, "COMMUNICATORS": 1, "STEPS": 3}
    with (
        started(tmp_path, "hang_after_many_steps", **options) as job,
        following(job.logs, "--json", "--hang-after", "0", "--prometheus", file) as follower,
    ):
        finding = json.loads(follower.stdout.readline())
        assert (finding["kind"], finding["ranks"]) == ("never-arrived", [1])
        assert eventually(lambda: metrics_in(file)['findings severity="error"']) == 1
        job.end(signal.SIGTERM, 0, 1)
        later = [json.loads(line)["kind"] for line in follower.stdout]
        assert "never-arrived" not in later
        assert follower.wait() == 1
    assert metrics_in(file)['processes state="running"'] == 0


def test_a_job_that_is_over_is_reported_at_once(tmp_path):
    Log(0, 1).pulse().finish().write(tmp_path)
    result = report(tmp_path, "--follow")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("verdict: no error or warning")


def test_it_ends_when_its_reader_leaves(tmp_path, alive):
    Log(0, 1, **alive).pulse().write(tmp_path)
    with following(tmp_path) as follower:
        follower.stdout.close()
        assert follower.wait() == 2


def test_the_metrics_count_each_fault_once(tmp_path):
    folder = tmp_path / 'a "folder"\\ with\nodd \udcff bytes'
    for rank in range(2):
        log = Log(rank, 3).finding("nan", "on both ranks", module='blocks."3"')
        log.finding("headroom", "near the limit", severity="note", op=f"op {rank}")
        log.pulse(rank, step=40 + rank).finish().write(folder)
    file = tmp_path / "guard.prom"
    assert report(folder, "--prometheus", file).returncode == 1
    verdict = r'rank="0",host="node0",module="blocks.\"3\""'
    assert {name: value for name, value in metrics_in(file).items() if value} == {
        'findings severity="error"': 1,
        'findings severity="note"': 2,
        'findings_by_kind severity="error",check="value",kind="nan"': 1,
        'findings_by_kind severity="note",check="value",kind="headroom"': 2,
        f'verdict_info severity="error",check="value",kind="nan",{verdict}': 1,
        'processes state="finished"': 2,
        "unguarded_ranks": 1,
        "step": 41,
        "last_seen_timestamp_seconds": LONG_AGO + 1,
        'coverage counter="launches"': 2000,
        'coverage counter="collectives"': 200,
        "logs_readable": 1,
    }


def test_the_metrics_replace_the_old_ones_in_one_step(tmp_path):
    Log(0, 1).pulse().finish().write(tmp_path / "logs")
    file = tmp_path / "guard.prom"
    file.write_text("old")
    with file.open() as reader:
        assert report(tmp_path / "logs", "--prometheus", file).returncode == 0
        assert reader.read() == "old"
    assert metrics_in(file)['findings severity="error"'] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["guard.prom", "logs"]


@pytest.mark.parametrize("flags", [[], ["--follow"]])
def test_metrics_that_cannot_be_written_are_trouble(tmp_path, alive, flags):
    log = Log(0, 1, **alive).pulse().write(tmp_path)
    before = log.read_text()
    for file in (tmp_path / "missing" / "guard.prom", log):
        result = report(tmp_path, "--prometheus", file, *flags)
        assert result.returncode == 2
        assert result.stderr.startswith(f"guard: cannot write the metrics {file}: ")
    assert log.read_text() == before
