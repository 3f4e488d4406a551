"""Under --error-exitcode, 'guard run' stands between a job and whoever signals it."""

import contextlib
import os
import pty
import select
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import guarded
import pytest

COMMAND = [str(guarded.GUARD), "run", "--error-exitcode=42", "--"]
JOB = [sys.executable, str(Path(__file__).parent / "signalled_job.py")]
STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
# Signals are passed on in order, so this one shows that those before it have been dealt with.
LAST = signal.SIGRTMAX
PATIENCE_SECONDS = 30
LONG_DELAY_SECONDS = 1


def state_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    return "Z"


def await_state(pid, states):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while state_of(pid) not in states:
        assert time.monotonic() < deadline, state_of(pid)
        time.sleep(0.01)


def read_until(descriptor, ending):
    text = b""
    while not text.endswith(ending.encode()):
        assert select.select([descriptor], [], [], PATIENCE_SECONDS)[0], text
        text += (byte := os.read(descriptor, 1))
        assert byte, text
    return text.decode()


class Run:
    def __init__(self, process):
        self.process = process
        self.guard = process.pid
        self.job = self.next_number()
        children = Path(f"/proc/{self.guard}/task/{self.guard}/children").read_text()
        self.children = [int(pid) for pid in children.split()]

    def next_number(self):
        return int(read_until(self.process.stdout.fileno(), "\n"))

    def rest(self):
        """Twice, since of two signals that are pending the later one's handler runs first."""
        numbers = []
        for _ in range(2):
            os.kill(self.guard, LAST)
            numbers += iter(self.next_number, LAST)
        return numbers


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*kept, before=()):
            # A group that has no parent in its session would ignore stops.
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            command = [*COMMAND, *before, *JOB, *kept]
            process = subprocess.Popen(command, cwd=tmp_path, preexec_fn=os.setpgrp, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return Run(process)

        yield start


def test_every_signal_to_guard_reaches_the_job_once(start):
    run = start()
    for number in CATCHABLE:
        os.kill(run.guard, number)
        assert run.next_number() == number
    assert run.rest() == []
    run.process.stdin.close()
    assert run.process.wait() == 0


def test_every_signal_to_the_group_reaches_the_job_once(start):
    run = start()
    for number in [*sorted(set(CATCHABLE) - {LAST, signal.SIGCONT}), signal.SIGCONT]:
        os.killpg(run.guard, number)
        assert run.next_number() == number
    assert run.rest() == []


@pytest.mark.parametrize("order", [list, reversed])
def test_a_signal_to_each_process_in_turn_reaches_the_job_once(start, order):
    run = start()
    for pid in order([run.guard, *run.children]):
        os.kill(pid, signal.SIGRTMIN)
    assert run.rest() == [signal.SIGRTMIN]


@pytest.mark.parametrize("word", ["guard run", JOB[1]])
def test_a_signal_to_those_with_a_word_in_their_command_reaches_the_job_once(start, word):
    run = start()
    time.sleep(0.2)  # for the relay to take its name
    for pid in [run.guard, *run.children]:
        if word in Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " "):
            os.kill(pid, signal.SIGRTMIN)
    assert run.rest() == [signal.SIGRTMIN]


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGRTMIN])
def test_a_signal_to_the_group_comes_once_however_late_guard_is(start, number):
    run = start()
    os.kill(run.guard, signal.SIGSTOP)
    await_state(run.guard, "T")
    for _ in range(2):
        os.killpg(run.guard, number)
        assert run.next_number() == number
    time.sleep(LONG_DELAY_SECONDS)
    os.kill(run.guard, signal.SIGCONT)
    assert run.rest() == [signal.SIGCONT]
    os.kill(run.guard, number)
    assert run.rest() == [number]


def test_a_signal_that_guard_did_not_get_swallows_no_later_one(start):
    run = start()
    for pid in run.children:
        os.kill(pid, signal.SIGUSR1)
    assert run.next_number() == signal.SIGUSR1
    time.sleep(LONG_DELAY_SECONDS)
    os.kill(run.guard, signal.SIGUSR1)
    assert run.rest() == [signal.SIGUSR1]


def test_a_job_that_has_left_the_group_still_gets_its_signals(start):
    run = start(before=["setsid"])
    os.killpg(run.guard, signal.SIGTERM)
    assert run.rest() == [signal.SIGTERM]


@pytest.mark.parametrize("name", ["SIGXCPU", "SIGALRM", "SIGRTMIN", "SIGTERM"])
def test_a_signal_that_ends_the_job_is_in_the_status(start, name):
    run = start(name, before=["prlimit", "--core=0"])
    os.kill(run.guard, signal.Signals[name])
    assert (run.process.wait(), state_of(run.job)) == (128 + signal.Signals[name], "Z")


def test_nothing_outlives_a_guard_that_is_killed(start):
    run = start()
    run.process.kill()
    for pid in run.children:
        await_state(pid, "Z")


@pytest.mark.parametrize("number", sorted(STOPS))
def test_guard_stops_and_continues_with_the_job(start, number):
    run = start(number.name)
    os.kill(run.guard, number)
    await_state(run.guard, "T")
    assert state_of(run.job) == "T"
    assert os.WSTOPSIG(os.waitpid(run.guard, os.WUNTRACED)[1]) == number
    os.kill(run.guard, signal.SIGCONT)
    assert run.rest() == [signal.SIGCONT]


def test_a_group_that_was_stopped_can_be_continued_through_guard(start):
    run = start()
    os.killpg(run.guard, signal.SIGSTOP)
    for pid in [run.guard, *run.children]:
        await_state(pid, "T")
    os.kill(run.guard, signal.SIGCONT)
    assert run.rest() == [signal.SIGCONT]


def test_a_job_that_is_stopped_by_its_own_pid_leaves_guard_running(start):
    run = start()
    os.kill(run.job, signal.SIGSTOP)
    await_state(run.job, "T")
    os.kill(run.job, signal.SIGCONT)
    run.process.stdin.close()
    assert run.process.wait(PATIENCE_SECONDS) == 0


def test_the_job_inherits_what_was_blocked_and_ignored_and_no_descriptor(shell):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    for job in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        plain, behind_guard = (
            subprocess.check_output(command, cwd=shell.folder, preexec_fn=prepare)
            for command in (job, [*COMMAND, *job])
        )
        assert behind_guard == plain


def test_a_terminal_works_as_without_guard(tmp_path):
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(tmp_path)
        variables = {"PS1": "ready>", "PATH": os.defpath, "HISTFILE": ""}
        variables |= {name: os.environ[name] for name in os.environ if "SAN_OPTIONS" in name}
        os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], variables)

    def enter(keys, awaited):
        os.write(terminal, keys.encode())
        return read_until(terminal, awaited)

    try:
        enter("", "ready>")
        enter("stty -echo\n", "ready>")
        job = int(enter(shlex.join([*COMMAND, *JOB, "SIGTSTP"]) + "\n", "\n"))
        assert enter("\x03", "\n").split() == [str(signal.SIGINT.value)]
        assert enter("one\n", "one\r\n").split() == ["read", "one"]
        assert "Stopped" in enter("\x1a", "ready>")
        assert state_of(job) == "T"
        enter("fg\n", f"\n{signal.SIGCONT.value}\r\n")
        assert enter("two\n", "two\r\n").split() == ["read", "two"]
        enter("\x04", "ready>")
        enter(f"for i in 1 2; do {shlex.join([*COMMAND, *JOB, 'SIGINT'])}; done\n", "\n")
        enter("\x03", "ready>")
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)
