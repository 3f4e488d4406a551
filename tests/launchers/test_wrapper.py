"""guard-deepspeed by itself, in front of a shell script that is called deepspeed."""

import os
import shutil
import signal

import guarded
import pytest
from launching import ON_SIMULATOR, WRAPPER, copy_of_build, simulator_variables

LIBRARY = str(guarded.LIBRARY.resolve())
DAMAGES = {
    "is missing": lambda library: library.unlink(),
    "is not a whole x86-64 library": lambda library: os.truncate(library, 64),
}


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--help"],
        ["--num_gpus"],
        ["-Hhosts", "--module", "a b", "", "*", "--launcher", "openmpi"],
        ["--no_py", "--launcher_args=-x A", "--", "train.py", "--launcher=openmpi"],
    ],
)
def test_arguments_arrive_as_they_were(user, arguments):
    user.add_command("deepspeed", 'for word; do echo "$word"; done')
    assert user.run(WRAPPER, *arguments).stdout.splitlines() == arguments


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL])
def test_signals_reach_deepspeed_and_no_file_stays(user, number):
    user.add_command("deepspeed", 'echo "$DS_ENV_FILE"; exec sleep 600')
    with user.start(WRAPPER, "train.py") as process:
        file = process.stdout.readline().strip()
        mode = os.stat(file).st_mode
        process.send_signal(number)
        assert process.wait() == -number
    assert mode == 0o100600
    assert not os.path.exists(file)
    assert list(user.tmp.iterdir()) == []


def test_a_line_that_deepspeed_would_crash_on_is_named(user):
    user.add_command("deepspeed", 'cat "$DS_ENV_FILE"')
    (user.folder / ".deepspeed_env").write_text("A=1\n\nsecret\nB=2\n")
    result = user.run(WRAPPER, "train.py")
    assert result.stdout.splitlines()[:2] == ["A=1", "B=2"]
    assert (
        result.stderr == "guard-deepspeed: ./.deepspeed_env:3 is not NAME=VALUE and is left out\n"
    )


@pytest.mark.parametrize("complaint", DAMAGES)
def test_a_wrong_preload_path_stops_it_before_deepspeed_starts(user, complaint):
    user.add_command("deepspeed", "echo started")
    prefix = copy_of_build(user.root / "prefix")
    DAMAGES[complaint](prefix / "lib" / "libguard.so")
    result = user.run(prefix / "bin" / "guard-deepspeed", "train.py", status=2)
    assert result.stdout == ""
    assert f"{prefix}/lib/libguard.so {complaint}" in result.stderr


def test_a_missing_deepspeed_is_named(user):
    if shutil.which("deepspeed", path=os.defpath):
        pytest.skip("this system has a deepspeed of its own")
    assert "not on PATH" in user.run(WRAPPER, "train.py", status=127, PATH=os.defpath).stderr


def test_it_finds_its_pieces_from_anywhere(user):
    user.add_command("deepspeed", "printenv LD_PRELOAD")
    installed = copy_of_build(user.root / "pre[f]ix")
    checkout = user.root / "checkout"
    built = copy_of_build(checkout / "build")
    (checkout / "scripts").mkdir()
    shutil.copy(guarded.ROOT / "scripts" / "guard-deepspeed", checkout / "scripts")
    for folder, prefix in ((installed / "bin", installed), (checkout / "scripts", built)):
        link = user.bin / f"from-{prefix.name}"
        link.symlink_to(folder / "guard-deepspeed")
        for command in (folder / "guard-deepspeed", link.name):
            assert user.run(command).stdout == f"{prefix}/lib/libguard.so\n"


def test_the_guard_is_preloaded_once_and_ahead_of_what_it_watches(user):
    user.add_command("deepspeed", "printenv LD_PRELOAD")
    simulator = simulator_variables()["LD_PRELOAD"]
    nested = user.run(*ON_SIMULATOR, *ON_SIMULATOR, WRAPPER)
    assert nested.stdout == f"{LIBRARY}:{simulator}\n"

    nccl = simulator.split(":")[-1]
    other = copy_of_build(user.root / "other") / "lib" / "libguard.so"
    result = user.run(WRAPPER, LD_PRELOAD=f"libm.so.6 {nccl}:{other}")
    assert result.stdout == f"libm.so.6:{LIBRARY}:{nccl}\n"


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("A=1 # why", "A=1"),
        ("A=1\t#why, and it's B=2", "A=1"),
        ("A=1\u00a0# pasted", "A=1"),
        ("A= # empty", "A="),
        ("A=a#b", "A=a#b"),
        ("A='a # b' # why", "A='a # b'"),
        ('A="a \\" # b" # "why"', 'A="a \\" # b"'),
        ("A=a\\ #b", "A=a\\ #b"),
        ("GUARD_MODE=watch  # cheap", "GUARD_MODE=watch"),
    ],
)
def test_a_comment_behind_a_value_is_dropped(user, line, kept):
    user.add_command("deepspeed", 'cat "$DS_ENV_FILE"')
    (user.folder / ".deepspeed_env").write_text(f"{line}\n")
    assert kept in user.run(WRAPPER, "train.py").stdout.splitlines()


def test_a_files_name_cannot_drive_the_terminal(user):
    user.add_command("deepspeed", "true")
    (user.folder / "a\x1b\u202e").write_text("nonsense\n")
    errors = user.run(WRAPPER, "train.py", DS_ENV_FILE="a\x1b\u202e").stderr
    assert "a????:1 is not NAME=VALUE" in errors
