"""What reaches the ranks on other nodes, through each launcher of DeepSpeed's, and under mpirun."""

import sys
from pathlib import Path

import daemons
import guarded
import pytest
from launching import (
    ON_SIMULATOR,
    RANK_JOB,
    RANKS,
    WRAPPER,
    assert_last_rank_is_blamed,
    meeting_point,
    program,
    simulator_variables,
)

# They quote a value never, always, and when it holds an unusual character.
each_release = pytest.mark.parametrize("release", ["0.13.4", "0.15.2", "0.20.3"])
AWKWARD_NAME = 'it\'s 100%h "$HOME" `id`; a,b\\ é'


def preloaded(environment):
    return environment["LD_PRELOAD"].split(":")


@each_release
def test_pdsh_gets_the_guard_and_the_users_own_files(user, two_nodes, release):
    user.install_deepspeed(release)
    files = {
        user.home / ".deepspeed_env": b"\xef\xbb\xbfFROM=home\r\n\r\nONLY_HOME=a=b\r\n",
        user.folder / ".deepspeed_env": b"# A=b\n\nFROM=job # x\n  \nLD_PRELOAD=libm.so.6\nLAST=1",
    }
    for file, contents in files.items():
        file.write_bytes(contents)
    command = [*ON_SIMULATOR, WRAPPER, *two_nodes, *RANK_JOB]
    user.run(*command, GUARD_DIR=AWKWARD_NAME, GUARD_TRACE="1,3", LD_PRELOAD="libdl.so.2")

    assert_last_rank_is_blamed(user.report(user.folder / AWKWARD_NAME))
    expected = {"FROM": "job", "ONLY_HOME": "a=b", "LAST": "1", "GUARD_TRACE": "1,3"}
    expected["GUARD_DIR"] = str(user.folder / AWKWARD_NAME)
    simulator = simulator_variables()["LD_PRELOAD"].split(":")
    for environment in user.environments():
        assert "SSH_CONNECTION" in environment
        assert expected.items() <= environment.items()
        assert preloaded(environment) == [
            *("libm.so.6", "libdl.so.2", str(guarded.LIBRARY.resolve())),
            *simulator,
        ]
    assert {file: file.read_bytes() for file in files} == files
    assert list(user.tmp.iterdir()) == []


@each_release
def test_the_guards_variables_may_stand_in_the_users_file(user, two_nodes, release):
    user.install_deepspeed(release)
    (user.folder / ".deepspeed_env").write_text("UNREAD=1\n")
    (user.home / "chosen").write_text(
        "GUARD_DIR='my logs'\nexport GUARD_RUN=night\nGUARD_FRAMES=3\rGUARD_SUPPRESS=~/rules\n"
        'LD_PRELOAD="libm.so.6 /old/libguard.so"\n'
    )
    variables = {"DS_ENV_FILE": "chosen", "GUARD_FRAMES": 5, **simulator_variables()}
    user.run(WRAPPER, *two_nodes, *RANK_JOB, **variables)

    assert_last_rank_is_blamed(user.report(user.folder / "my logs", "--run", "night"))
    for environment in user.environments():
        assert "UNREAD" not in environment
        assert environment["GUARD_DIR"] == str(user.folder / "my logs")
        assert environment["GUARD_FRAMES"] == "5"
        assert environment["GUARD_SUPPRESS"] == f"{environment['HOME']}/rules"
        assert preloaded(environment)[:2] == ["libm.so.6", str(guarded.LIBRARY.resolve())]


def test_a_rank_with_a_wrong_path_runs_unguarded_and_is_missed(user, two_nodes):
    user.install_deepspeed()
    result = user.run(*ON_SIMULATOR, WRAPPER, *two_nodes, *RANK_JOB, "--unguarded", 0)
    assert "cannot be preloaded" in result.stderr
    report = user.run(guarded.GUARD, "report", status=1).stdout
    assert "1 of 2 ranks were guarded; there is no log of rank 0\n" in report


def test_error_exitcode_does_not_pass_a_job_with_such_a_rank(user, two_nodes):
    user.install_deepspeed()
    command = [*ON_SIMULATOR[:-1], "--error-exitcode=42", WRAPPER, *two_nodes, *RANK_JOB]
    user.run(*command, status=42)
    for file in user.folder.glob("nccl-id-*"):
        file.unlink()
    result = user.run(*command, "--fixed", "--unguarded", 0, status=2)
    assert "there is no log of rank 0" in result.stderr


def test_a_ranks_status_comes_back_through_pdsh(user, two_nodes):
    user.install_deepspeed()
    user.run(*ON_SIMULATOR, WRAPPER, *two_nodes, *RANK_JOB, "--status", 7, status=7)


@pytest.fixture(params=["openmpi", "mpich"])
def mpi(request, user, ssh_config):
    """Puts that MPI's mpirun on PATH, set to reach other nodes through the tests' sshd."""
    user.add_command("mpirun", f'exec {program(f"mpirun.{request.param}")} "$@"')
    user.add_command("ssh", f'exec {program("ssh")} -F {ssh_config} "$@"')
    user.variables.update(
        OMPI_ALLOW_RUN_AS_ROOT=1,
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1,
        OMPI_MCA_plm_rsh_no_tree_spawn=1,
        OMPI_MCA_oob_tcp_if_include="lo",
        OMPI_MCA_rtc="^hwloc",
        OMPI_MCA_hwloc_base_binding_policy="none",
        HYDRA_IFACE="lo",
    )
    return request.param


def test_mpirun_as_the_manual_has_it(user, mpi):
    node = daemons.NODES[0]
    names = ["LD_PRELOAD", "GUARD_DIR", "GUARD_RUN", "GUARD_LAUNCH"]
    flags = {
        "openmpi": ["--host", f"{node}:{RANKS}", *(word for x in names for word in ("-x", x))],
        "mpich": ["-hosts", node],
    }
    user.run(*ON_SIMULATOR, "mpirun", "-n", RANKS, *flags[mpi], sys.executable, *RANK_JOB)
    assert_last_rank_is_blamed(user.report())
    assert all("SSH_CONNECTION" in environment for environment in user.environments())


def test_deepspeeds_quotes_do_not_reach_mpi_ranks(user, mpi):
    user.install_deepspeed("0.15.2")
    # That release's quotes spoil PYTHONPATH too, so the ranks find it as an installed package.
    site = Path(user.run(sys.executable, "-m", "site", "--user-site").stdout.strip())
    site.parent.mkdir(parents=True)
    site.symlink_to(user.variables["PYTHONPATH"])
    (user.folder / "hosts").write_text(f"{daemons.NODES[0]} slots={RANKS}\n")
    (user.folder / ".deepspeed_env").write_text("LD_PRELOAD=libm.so.6\nGUARD_TRACE=1,3\n")
    own = {"openmpi": "-x OWN=1", "mpich": "-genv OWN 1"}[mpi]
    flags = ["--force_multi", "-H", "hosts", "--launcher", mpi, "--launcher_args", own]
    user.run(*ON_SIMULATOR, WRAPPER, *flags, *meeting_point(), *RANK_JOB, GUARD_DIR="my logs")

    assert_last_rank_is_blamed(user.report(user.folder / "my logs"))
    for environment in user.environments():
        assert "SSH_CONNECTION" in environment
        assert (environment["OWN"], environment["GUARD_TRACE"]) == ("1", "1,3")
        assert preloaded(environment)[:2] == ["libm.so.6", str(guarded.LIBRARY.resolve())]
