"""The batch files and guard.sh under a real SLURM of one node."""

import re
import shlex
import shutil
import sys

import guarded
import pytest
from launching import (
    RANK_JOB,
    RANKS,
    SLURM_FILES,
    assert_last_rank_is_blamed,
    assert_one_run_of_all_ranks,
    copy_of_build,
    program,
    simulator_variables,
    wait_until,
)

TASKS = ["--ntasks-per-node", RANKS]
GPUS = ["--gpus-per-node", RANKS]
JOB = [sys.executable, *RANK_JOB]
JOB_LINE = shlex.join(map(str, JOB))
ENDS = ("COMPLETED", "FAILED", "CANCELLED", "NODE_FAIL")


class Job:
    def __init__(self, user, *arguments, **variables):
        self.user = user
        variables = {**simulator_variables(), "MASTER_PORT": guarded.free_port(), **variables}
        self.id = user.run("sbatch", "--parsable", *arguments, **variables).stdout.strip()
        self.logs = user.logs / self.id

    def output(self):
        file = self.user.folder / f"slurm-{self.id}.out"
        return file.read_text() if file.exists() else ""

    def field(self, name):
        query = ["squeue", "--noheader", "--states=all", "--jobs", self.id, "--Format", name]
        return self.user.run(*query).stdout.strip()

    def finish(self, status=0):
        wait_until(lambda: self.field("State") in ENDS, self.output)
        shown = self.user.run("scontrol", "show", "job", self.id).stdout
        assert f" ExitCode={status}:0" in shown, self.output()
        return self

    def assert_blames_last_rank(self):
        report = self.user.report(self.logs)
        assert assert_last_rank_is_blamed(report)["echo_ranks"] == [0]
        assert all(process["local_rank"] == process["rank"] for process in report["processes"])
        assert f"{RANKS} of {RANKS} ranks were guarded" in self.output()


@pytest.fixture(autouse=True)
def on_the_cluster(user, slurm_conf):
    user.variables["SLURM_CONF"] = slurm_conf


def batch_file(user, *lines):
    file = user.folder / "own.sh"
    file.write_text("\n".join(["#!/bin/bash", *lines, ""]))
    return file


def test_srun(user):
    job = Job(user, *TASKS, *GPUS, SLURM_FILES / "srun.sbatch", *JOB)
    job.finish().assert_blames_last_rank()


def test_torchrun(user):
    job = Job(user, *GPUS, SLURM_FILES / "torchrun.sbatch", *RANK_JOB)
    job.finish().assert_blames_last_rank()
    assert all("TORCHELASTIC_RUN_ID" in environment for environment in user.environments())


def test_deepspeed(user):
    user.install_deepspeed()
    job = Job(user, *GPUS, SLURM_FILES / "deepspeed.sbatch", *RANK_JOB)
    job.finish().assert_blames_last_rank()
    assert list(user.tmp.iterdir()) == []


@pytest.mark.parametrize("release", ["0.15.2", "0.20.3"])
def test_deepspeeds_slurm_runner_splits_no_value_at_its_commas(user, release):
    user.install_deepspeed(release)
    (user.folder / ".deepspeed_env").write_text("\nGUARD_TRACE=1,3\n")
    runner = [SLURM_FILES / "deepspeed.sbatch", "--force_multi", "--launcher=slurm"]
    Job(user, *TASKS, *GPUS, *runner, *RANK_JOB, GUARD_DIR="a,b").finish()
    assert_last_rank_is_blamed(user.report(user.folder / "a,b"))
    assert [environment["GUARD_TRACE"] for environment in user.environments()] == ["1,3"] * RANKS


def test_a_copied_batch_file_finds_the_guard_on_path_and_keeps_the_status(user):
    copy = shutil.copy(SLURM_FILES / "srun.sbatch", user.folder / "my job.sh")
    (user.bin / "guard").symlink_to(guarded.GUARD)
    job = Job(user, "--ntasks=1", copy, *JOB, "--status", 7).finish(7)
    assert len(user.report(job.logs)["processes"]) == 1


def test_one_line_is_enough_even_when_nothing_is_exported(user):
    simulator = [f"export {name}={value}" for name, value in simulator_variables().items()]
    source = f"source {SLURM_FILES}/guard.sh"
    lines = ["set -euo pipefail", *simulator, "export UNSENT=1", source, source, f"srun {JOB_LINE}"]
    job = Job(user, *TASKS, "--export=NONE", batch_file(user, *lines)).finish()
    assert_last_rank_is_blamed(user.report(job.logs, "--run", f"{job.id}.0"))
    assert "2 of 2 ranks" in user.run(guarded.GUARD, "report", "guard-logs", status=1).stdout
    for environment in user.environments():
        assert environment["LD_PRELOAD"].count("libguard.so") == 1
        assert "UNSENT" not in environment


def add_srun_with_pyxis(user, script):
    listing = f"{program('srun')} --help; echo '      --container-image=PATH'; exit"
    user.add_command("srun", f"[[ $1 != --help ]] || {{ {listing}; }}; {script}")


@pytest.fixture
def image(user):
    """In place of pyxis, which sets the image's variables over the job's as a task starts."""
    preload = f"libm.so.6:{simulator_variables()['LD_PRELOAD']}"
    user.add_command("enter", f"echo export LD_PRELOAD={preload}")
    replaced = f'"${{@/#--container-image=*/--task-prolog={user.bin}/enter}}"'
    add_srun_with_pyxis(user, f"exec {program('srun')} {replaced}")
    return preload


def test_an_images_own_preload_is_kept_beside_the_guard(user, image):
    lines = [f"source {SLURM_FILES}/guard.sh", f"srun --container-image=x -n {RANKS} {JOB_LINE}"]
    job = Job(user, *TASKS, batch_file(user, *lines)).finish()
    assert_last_rank_is_blamed(user.report(job.logs))
    for environment in user.environments():
        assert environment["LD_PRELOAD"] == image.replace(":", f":{guarded.LIBRARY.resolve()}:", 1)


def test_a_container_that_lacks_the_guard_still_runs(user, image):
    prefix = copy_of_build(user.root / "prefix")
    lines = [f"source {prefix}/share/libguard/slurm/guard.sh", f"rm {prefix}/bin/guard"]
    file = batch_file(user, *lines, "srun --container-image=x printenv LD_PRELOAD")
    assert image in Job(user, file).finish().output().splitlines()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-N 2 -n8 -l",
        "-lun 8 -K -vv",
        "--gres gpu:8 --label --mpi=pmix --time 10",
        "--exclusive --kill-on-bad-exit --mem 1G --ntasks-per-n 8 --",
    ],
)
def test_the_command_is_found_behind_sruns_options(user, options):
    add_srun_with_pyxis(user, 'echo "$@"')
    script = f'source "$0"; srun {options} train -n 1 : {options} serve'
    command = ["bash", "-euc", script, SLURM_FILES / "guard.sh"]
    plain = user.run(*command).stdout
    assert plain.split() == f"{options} train -n 1 : {options} serve".split()
    contained = user.run(*command, PYXIS_CONTAINER_IMAGE="x").stdout
    marked = re.sub(f"/bin/sh -c .*? {re.escape(str(guarded.GUARD.resolve()))}", "@", contained)
    assert marked.split() == f"{options} @ train -n 1 : {options} @ serve".split()


@pytest.mark.parametrize("options", ["", "--container-image=x"])
@pytest.mark.usefixtures("image")
def test_a_signal_to_the_pid_of_srun_reaches_its_tasks(user, options):
    user.add_command("task", "trap 'echo saved; exit' USR1; touch up; while sleep 0.1; do :; done")
    source = f"source {SLURM_FILES}/guard.sh"
    start = [f"srun {options} task & pid=$!", "until [[ -e up ]]; do sleep 0.1; done"]
    file = batch_file(user, source, source, *start, "kill -USR1 $pid", "wait $pid")
    assert "saved" in Job(user, file).finish().output().splitlines()


def test_another_program_that_runs_srun_takes_the_guard_into_the_container(user):
    add_srun_with_pyxis(user, 'echo "$@"')
    script = 'source "$0"; timeout 1h srun --container-image=x train'
    output = user.run("bash", "-euc", script, SLURM_FILES / "guard.sh").stdout
    assert output.endswith(f" {guarded.GUARD.resolve()} train\n")


def test_without_pyxis_srun_is_left_alone(user):
    script = 'source "$0"; type -t srun; printenv PATH LIBGUARD_BIN'
    output = user.run("bash", "-c", script, SLURM_FILES / "guard.sh", status=1).stdout
    assert output.splitlines() == ["file", user.variables["PATH"]]


def test_after_a_fix_in_an_interactive_shell_the_old_error_is_gone(user):
    lines = [f"srun {JOB_LINE} {flag} >&2; guard_report >&2; echo $?" for flag in ("", "--fixed")]
    script = "\n".join([f"source {SLURM_FILES}/guard.sh", *lines])
    shell = ["setsid", "--wait", "bash", "--norc", "-ic", script]
    assert user.run("salloc", *TASKS, *shell, **simulator_variables()).stdout.split() == ["1", "0"]


def test_a_requeue_keeps_the_logs_of_each_attempt_apart(user):
    user.add_command(
        "attempt",
        f"""if [ -n "$SLURM_RESTART_COUNT" ]; then exec {JOB_LINE} --fixed; fi
        {JOB_LINE} && touch "waiting-$RANK" && exec sleep 600""",
    )
    job = Job(user, *TASKS, "--requeue", SLURM_FILES / "srun.sbatch", "attempt")
    wait_until(lambda: len(list(user.folder.glob("waiting-*"))) == RANKS, job.output)
    first_logs = {log: log.read_bytes() for log in job.logs.iterdir()}
    user.run("scontrol", "requeue", job.id)
    wait_until(lambda: f"--run {job.id}.1" in job.output(), job.output)
    job.finish()

    assert {log: log.read_bytes() for log in first_logs} == first_logs
    assert f"--run {job.id}.0" in job.output()
    assert_last_rank_is_blamed(user.report(job.logs, "--run", f"{job.id}.0"))
    second = user.report(job.logs, "--run", f"{job.id}.1")
    assert_one_run_of_all_ranks(second, attempt=1)
    assert second["findings"] == []
    attempts = user.report(job.logs)["jobs"]
    assert [(each["attempt"], each["guarded"]) for each in attempts] == [(0, RANKS), (1, RANKS)]


def test_a_job_submitted_by_another_gets_names_of_its_own(user):
    script = 'SLURM_JOB_ID=1; source "$0"; SLURM_JOB_ID=2; source "$0"; echo $GUARD_DIR $GUARD_RUN'
    result = user.run("bash", "-euc", script, SLURM_FILES / "guard.sh")
    assert result.stdout == f"{user.logs}/2 2.0\n"


def test_a_wrong_preload_path_ends_the_job_before_it_trains(user):
    prefix = copy_of_build(user.root / "prefix")
    (prefix / "lib" / "libguard.so").unlink()
    file = batch_file(user, f"source {prefix}/share/libguard/slurm/guard.sh", "echo trained")
    output = Job(user, file).finish(2).output()
    assert f"{prefix}/lib/libguard.so is missing" in output
    assert "trained" not in output.splitlines()


def test_a_folder_that_cannot_hold_logs_ends_the_job(user):
    (user.folder / "file").touch()
    source = ["bash", "-c", 'source "$0"', SLURM_FILES / "guard.sh"]
    assert "cannot write logs" in user.run(*source, status=2, GUARD_DIR="file/logs").stderr
