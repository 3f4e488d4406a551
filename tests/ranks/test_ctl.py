"""guard ctl, on running jobs. They mostly wait for a pulse, so all of them run at once."""

import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import guarded
import pytest
from live_job import LIVES, eventually, started
from made_logs import LONG_AGO, Log

pytestmark = guarded.needs_simulator

OPS = 5
# Those, a fill and a copy to the host.
OPS_OF_A_STEP = OPS + 2
WATCH = {"GUARD_MODE": "watch", "GUARD_SAMPLE": 0}
STORIES = {}


def guard(*arguments):
    return subprocess.run([guarded.GUARD, *map(str, arguments)], capture_output=True, text=True)


def records(job, kind, rank=0):
    logs = job.logs.glob(f"*-{job.processes[rank].pid}.jsonl")
    lines = [line for log in logs for line in log.read_text().splitlines(keepends=True)]
    start = f'{{"type":"{kind}"'
    return [json.loads(line) for line in lines if line.startswith(start) and line[-1] == "\n"]


def log_of(job, rank=0):
    eventually(lambda: records(job, "pulse", rank))
    return next(job.logs.glob(f"*-{job.processes[rank].pid}.jsonl"))


@contextmanager
def steered(folder, *flags, ranks=1, **variables):
    options = {"program": LIVES, "ranks": ranks, "OPS": OPS, **WATCH, **variables}
    with started(folder, "steered", *flags, **options) as job:
        for rank in range(ranks):
            log_of(job, rank)
        yield job


def await_step(job, step):
    eventually(lambda: records(job, "pulse")[-1]["step"] >= step)


def finish(job):
    job.processes[0].stdin.write("\n")
    job.processes[0].stdin.flush()
    assert job.wait() == [0] * len(job.processes)
    return [records(job, "coverage", rank)[-1] for rank in range(len(job.processes))]


def scanned_ops(coverage):
    """Nothing is sampled, so the ops of the loop that were not left alone were asked for."""
    seen = coverage["launches"] + coverage["copies"]
    return seen - coverage["unsampled_ops"]


def story(function):
    STORIES[function.__name__] = function
    return function


@story
def ranks_trace_the_same_steps(folder):
    with steered(folder, ranks=3) as job:
        eventually(lambda: sum(pulse["step"] > 0 for pulse in records(job, "pulse")) > 1)
        result = guard("ctl", job.logs, "--trace", "--steps", 2)
        (answer,) = records(job, "control")
        first = answer["first_step"]
        assert result.returncode == 0, result
        assert result.stdout.splitlines() == [
            "job 0 (attempt 0): 3 of 3 ranks took it",
            f"  ranks 0-2: every op is traced in steps {first}-{first + 1}",
        ]
        assert list(job.logs.glob("*.ctl*")) == []
        eventually(lambda: any(op["step"] > first for op in records(job, "op")))
        time.sleep(0.5)
        finish(job)
    traces = json.loads(guard("trace", job.logs, "--json").stdout)["traces"]
    for trace in traces:
        scales = [op for op in trace["ops"] if "scale" in op["op"]]
        assert [op["step"] for op in scales] == [first] * OPS + [first + 1] * OPS
        assert all(op["tensors"][-1]["abs_max"] == 1 for op in scales)
    assert len(traces) == 3
    told = f"guard ctl asked ranks 0-2: every op is traced in steps {first}-{first + 1}\n"
    assert told in guard("report", job.logs).stdout


@story
def full_lasts_for_its_steps(folder):
    with steered(folder) as job:
        assert guard("ctl", job.logs, "--mode", "full", "--steps", 3).returncode == 0
        (answer,) = records(job, "control")
        await_step(job, answer["last_step"] + 1)
        (coverage,) = finish(job)
    assert (answer["first_step"], answer["last_step"]) == (answer["step"] + 1, answer["step"] + 3)
    assert scanned_ops(coverage) == 3 * OPS_OF_A_STEP
    assert records(job, "op") == []


@story
def full_lasts_until_it_is_called_off(folder):
    with steered(folder) as job:
        up = guard("ctl", job.logs, "--mode", "full")
        down = guard("ctl", job.logs, "--mode", "watch")
        time.sleep(0.5)
        (coverage,) = finish(job)
    begun, ended = records(job, "control")
    assert f"rank 0: every op is scanned from step {begun['first_step']} on\n" in up.stdout
    assert (down.returncode, down.stdout.splitlines()[1]) == (0, "  rank 0: back to watch mode")
    steps = scanned_ops(coverage) / OPS_OF_A_STEP
    assert steps == pytest.approx(ended["step"] - begun["step"], abs=1)
    assert records(job, "pulse")[-1]["step"] > ended["step"]


@story
def without_steps_ops_are_counted(folder):
    with steered(folder, "stepless", OPS=250) as job:
        result = guard("ctl", job.logs, "--mode", "full", "--steps", 1)
        eventually(lambda: scanned_ops(records(job, "coverage")[-1]) > 9900)
        time.sleep(0.5)
        (coverage,) = finish(job)
    assert 9900 < scanned_ops(coverage) <= 10000
    assert "rank 0: every op is scanned for 10000 ops, as no steps are known" in result.stdout


@story
def a_rank_that_is_too_late_begins_with_its_next_step(folder):
    with steered(folder) as job:
        assert guard("ctl", job.logs, "--trace", "--from", 1).returncode == 0
    (answer,) = records(job, "control")
    assert (answer["first_step"], answer["last_step"]) == (answer["step"] + 1, answer["step"] + 3)


@story
def only_the_named_run_is_asked(folder):
    with steered(folder, GUARD_RUN="a") as one, steered(folder, GUARD_RUN="b") as other:
        named = guard("ctl", one.logs, "--trace", "--from", 9000, "--run", "a")
        both = guard("ctl", one.logs, "--mode", "watch")
    assert "rank 0: every op is traced in steps 9000-9002\n" in named.stdout
    assert both.stdout.count("1 of 1 rank took it") == 2
    assert [answer["trace"] for answer in records(one, "control")] == [True, False]
    assert [answer["trace"] for answer in records(other, "control")] == [False]


@story
def a_suspended_rank_is_named_and_does_not_take_it_later(folder):
    with steered(folder, ranks=2) as job:
        job.processes[1].send_signal(signal.SIGSTOP)
        result = guard("ctl", job.logs, "--mode", "full", "--wait", 8)
        before = len(records(job, "pulse", 1))
        job.processes[1].send_signal(signal.SIGCONT)
        eventually(lambda: len(records(job, "pulse", 1)) > before)
    assert result.returncode == 1
    assert "1 of 2 ranks took it\n  rank 0: " in result.stdout
    assert result.stdout.endswith("  not rank 1: suspended\n")
    assert records(job, "control", 1) == []


@story
def a_job_that_began_in_full_says_that_it_stays(folder):
    with steered(folder, GUARD_MODE="full") as job:
        result = guard("ctl", job.logs, "--mode", "watch")
    assert result.returncode == 1
    assert "not rank 0: a job that was started in full mode stays in it" in result.stdout


def answers_to(folder, make_file):
    """Of a job that finds such a file at two pulses."""
    with steered(folder) as job:
        (process,) = records(job, "process")
        make_file(log_of(job).with_suffix(".jsonl.ctl"), process["started_us"])
        before = len(records(job, "pulse"))
        eventually(lambda: len(records(job, "pulse")) >= before + 2)
        (coverage,) = finish(job)
    assert scanned_ops(coverage) == 0
    return [answer["answer"] for answer in records(job, "control")]


@story
def a_request_to_an_earlier_process_of_that_name_is_ignored(folder):
    def stale(file, started_us):
        file.write_text(f"to={started_us - 1} id=1 full=1 trace=0 first=0 steps=0\n")

    assert answers_to(folder, stale) == []


@story
def a_damaged_request_is_logged_once(folder):
    def cut(file, started_us):
        file.write_text(f"to={started_us} id=1 full=1 trace=0 first=0 ste")

    assert answers_to(folder, cut) == ["damaged"]


@story
def an_interrupted_command_takes_its_request_back(folder):
    log = Log(0, 1).pulse(time.time() - LONG_AGO).write(folder)
    command = subprocess.Popen([guarded.GUARD, "ctl", folder, "--trace"], stdout=subprocess.PIPE)
    eventually(log.with_suffix(".jsonl.ctl").exists)
    command.send_signal(signal.SIGINT)
    assert command.communicate()[0].endswith(b"  not rank 0: no sign of life\n")
    assert list(folder.iterdir()) == [log]


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    tests = [item for item in request.session.items if item.originalname == "test_a_running_job"]
    names = [item.callspec.params["name"] for item in tests]
    with ThreadPoolExecutor(len(names)) as pool:
        return {name: pool.submit(STORIES[name], tmp_path_factory.mktemp("job")) for name in names}


@pytest.mark.parametrize("name", STORIES)
def test_a_running_job(outcomes, name):
    outcomes[name].result()


@pytest.mark.parametrize(
    ("steps", "first"),
    [
        ([100, 150, 200], 339),  # ten a second, for 11 s, and a quarter more
        ([1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 4], 6),  # one in 30 s
        ([0, 5000, 5010], 5039),  # resumed
        ([0, 0], 0),
    ],
)
def test_ranks_on_other_hosts_are_given_a_step_by_their_pace(tmp_path, steps, first):
    start = time.time() - LONG_AGO - 5 * len(steps)
    logs = [Log(rank, 3) for rank in range(2)]
    for log in logs:
        for place, step in enumerate(steps):
            log.pulse(start + 5 * place, step=step)
    paths = [log.write(tmp_path / f"node{log.rank}") for log in logs]
    command = [guarded.GUARD, "ctl", tmp_path, "--trace"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as asking:
        for late, (log, path) in enumerate(zip(logs, paths, strict=True)):
            file = path.with_suffix(".jsonl.ctl")
            eventually(file.exists)
            fields = {k: int(v) for k, v in (word.split("=") for word in file.read_text().split())}
            assert fields["first"] == first
            span = {"first_step": 7 + late, "last_step": 9 + late}
            log.add("control", id=f"{fields['id']:016x}", answer="taken", trace=True, **span)
            log.write(path.parent)
        assert asking.communicate()[0].splitlines() == [
            "job 0 (attempt 0): 2 of 3 ranks took it",
            "  rank 0: every op is traced in steps 7-9",
            "  rank 1: every op is traced in steps 8-10",
            "  not rank 2: no log in this folder",
            "  their steps differ, since some got it late; --from STEP names one further ahead",
        ]
    assert asking.returncode == 1


def test_a_job_that_is_over_is_not_asked(tmp_path):
    logs = [Log(0, 2).pulse().finish().write(tmp_path), Log(1, 2).pulse().write(tmp_path)]
    result = guard("ctl", tmp_path, "--mode", "full")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == f"guard: no job that logs to {tmp_path} is running\n"
    assert sorted(tmp_path.iterdir()) == logs


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("", "needs --mode or --trace"),
        ("--mode off", "--mode takes full or watch"),
        ("--mode watch --steps 3", "takes no --trace, --steps or --from"),
        ("--trace --steps 0", "--steps takes a number from 1"),
        ("--trace other", "takes one folder"),
    ],
)
def test_a_mistake_is_refused(tmp_path, flags, complaint):
    result = guard("ctl", tmp_path, *flags.split())
    assert result.returncode == 2
    assert complaint in result.stderr
