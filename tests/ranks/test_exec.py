"""A rank that turns into another program, or leaves through quick_exit, was not killed."""

import signal

import guarded
import pytest
from live_job import LIVES, run

pytestmark = guarded.needs_simulator


@pytest.mark.parametrize(
    ("form", "status"),
    [
        *((form, 4) for form in ("execv", "execvp", "execl", "execlp")),
        *((form, 5) for form in ("execve", "execvpe", "execle", "fexecve")),
        ("quick_exit", 3),
    ],
)
def test_a_rank_that_calls_exec_was_not_killed(tmp_path, form, status):
    report = run(tmp_path, "replaced", form, ranks=2, program=LIVES, statuses=[0, status])
    assert (report.alarms, report.states) == ([], ["finished", "exited"])
    assert report.processes[1]["exec"] == ("exec" in form)


def test_an_exec_that_failed_excuses_no_kill(tmp_path):
    report = run(tmp_path, "replaced", ranks=2, program=LIVES, statuses=[0, -signal.SIGKILL])
    assert report.only("killed")["ranks"] == [1]
