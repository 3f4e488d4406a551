"""'guard report' judges the newest run in a folder, and offers the older ones."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import guarded
import pytest

JOB = shlex.join([sys.executable, str(Path(__file__).parent / "racy_job.py")])
RUN = f"{shlex.quote(str(guarded.GUARD))} run"
OFFER = "this is the newest run; 1 older run, 1 with errors, is left out, and --all adds it"
SLURM_SWITCH = guarded.BUILD / "share" / "libguard" / "slurm" / "guard.sh"
LAUNCHERS = {
    "guard run": RUN,
    "one name": f"{RUN} --run=same",
    "preload": f'env "LD_PRELOAD={guarded.LIBRARY}:$LD_PRELOAD"',
}


def launch(shell, launcher, script, **variables):
    simulator = {"LD_PRELOAD": guarded.base_environment(1, "lazy")["LD_PRELOAD"]}
    command = ["sh", "-c", f"{LAUNCHERS[launcher]} sh -c {shlex.quote(script)}"]
    assert shell.execute(command, {**simulator, **variables}).returncode == 0


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_after_a_fix_the_old_error_is_only_offered(shell, launcher):
    launch(shell, launcher, JOB)
    launch(shell, launcher, f"{JOB} fixed")
    text = shell.guard("report")
    assert (text.returncode, OFFER in text.stdout, "guard: error" in text.stdout) == (
        0,
        True,
        False,
    )
    data = shell.guard("report", "--json")
    assert (json.loads(data.stdout)["findings"], data.stderr) == ([], f"guard: {OFFER}\n")
    assert shell.guard("report", "--html", "page.html").returncode == 0
    assert OFFER in (shell.folder / "page.html").read_text()
    assert shell.guard("report", "--all").returncode == 1
    assert shell.guard("report", "--all", "--newest").returncode == 0


@pytest.mark.parametrize("launcher", ["guard run", "one name"])
def test_the_flags_that_are_offered_give_the_older_run(shell, launcher):
    launch(shell, launcher, JOB)
    launch(shell, launcher, f"{JOB} fixed")
    flags = shell.guard("report").stdout.rpartition(", with errors: ")[2].split()
    assert (flags[0], shell.guard("report", *flags).returncode) == ("--run", 1)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_stages_of_one_launch_are_one_run(shell, launcher):
    launch(shell, launcher, f"{JOB}; {JOB} fixed; true")
    result = shell.guard("report")
    assert (result.returncode, "older run" in result.stdout) == (1, False)


def test_a_requeue_belongs_to_the_run_that_it_continues(shell):
    launch(shell, "guard run", f"{JOB} fixed", SLURM_JOB_ID="6")
    launch(shell, "guard run", JOB, SLURM_JOB_ID="7", SLURM_STEP_ID="0")
    launch(shell, "guard run", f"{JOB} fixed", SLURM_JOB_ID="7", SLURM_RESTART_COUNT="1")
    assert [process["launch_id"] for process in shell.report()["processes"]] in (
        ["7.0", "7"],
        ["7", "7.0"],
    )
    assert shell.guard("report").returncode == 1


def test_a_rank_of_the_newest_run_does_not_fill_a_gap_in_an_older_one(shell):
    launch(shell, "guard run", f"RANK=0 {JOB}", WORLD_SIZE="2")
    launch(shell, "guard run", f"RANK=1 {JOB} fixed; RANK=0 {JOB} fixed", WORLD_SIZE="2")
    result = shell.guard("report")
    assert (result.returncode, "2 of 2 ranks were guarded" in result.stdout) == (0, True)


def test_damage_to_an_older_run_does_not_fail_the_newest(shell):
    shell.job()
    with next(shell.logs.iterdir()).open("a") as log:
        log.write("not json\n")
    shell.job(ending="fixed")
    assert shell.guard("report").returncode == 0


@pytest.mark.parametrize("prefix", ["", RUN, f"{RUN} --error-exitcode=42"])
@pytest.mark.parametrize(("flags", "statuses"), [("-ic", "1 0 1"), ("-c", "1 1 1")])
def test_each_command_at_a_prompt_is_a_run(shell, prefix, flags, statuses):
    stages = shlex.quote(f"{JOB}; {JOB} fixed; true")
    commands = [JOB, f"{JOB} fixed", f"sh -c {stages}"]
    lines = [f"{prefix} {each} >&2; guard_report >&2; echo $?" for each in commands]
    script = "\n".join([f"source {SLURM_SWITCH}", *lines])
    simulator = guarded.base_environment(1, "lazy")["LD_PRELOAD"]
    variables = {"LD_PRELOAD": simulator, "SLURM_JOB_ID": "7"}
    result = shell.execute(["setsid", "--wait", "bash", "--norc", flags, script], variables, "")
    assert result.stdout.split() == statuses.split()


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_run_beside_the_newest_is_judged_with_it(shell, has_ended):
    launch(shell, "guard run", JOB)
    waiting = "import runpy, atexit; atexit.register(input); runpy.run_path(%r)"
    command = [guarded.GUARD, "run", "--sim", sys.executable, "-c", waiting % shlex.split(JOB)[1]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=shell.folder, **pipes) as faulty:
        assert faulty.stdout.readline() == b"done\n"
        launch(shell, "guard run", f"{JOB} fixed")
        if has_ended:
            faulty.communicate(b"\n")
        result = shell.guard("report")
    assert (result.returncode, OFFER in result.stdout) == (1, True)
    assert "1 error, 0 warnings, 0 notes in 2 processes" in result.stdout


@pytest.mark.parametrize("name", ["my exp", "it's $HOME; *", "é\x1b\u202e"])
def test_the_name_that_is_offered_can_be_pasted(shell, name):
    shell.job("--run", name)
    shell.job(ending="fixed")
    flags = shell.guard("report").stdout.rpartition(", with errors: ")[2]
    assert shell.execute(["bash", "-c", f'"$0" report {flags}', guarded.GUARD], {}).returncode == 1
