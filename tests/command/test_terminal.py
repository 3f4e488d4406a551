"""No name or folder can drive a terminal, or turn its text around."""

import json
import os
import pty
import shutil
import subprocess

import guarded
import pytest
from script import op, sight, trace

ODD = "\x1b[2J\x07\x7f\x9b\u202e\u2066\u200f\u061c\u2028"
NAME = f"é{ODD}字"


def assert_harmless(*texts):
    for text in texts:
        assert set(text) & (set(ODD) - set("[2J")) == set()


@pytest.fixture
def odd_logs(shell):
    named = op(NAME, module=f"{NAME} {NAME}", region=NAME, stack=f"{NAME}.py:1 in f", step=1)
    options = {"GUARD_DIR": NAME, "GUARD_RUN": NAME, "GUARD_TRACE": "all", "GUARD_FRAMES": NAME}
    printed = shell.play(trace(named) + sight(named), f"kind:{NAME}", **options).stderr
    (shell.folder / NAME / f"{NAME}-1.jsonl").write_text("not a log\n")
    return printed


def test_the_library_prints_what_is_left_of_them(odd_logs):
    assert_harmless(odd_logs)
    assert "/é?[2J????????字/" in odd_logs.splitlines()[-1]


@pytest.mark.usefixtures("odd_logs")
@pytest.mark.parametrize(
    "command",
    [
        *("report N", "report N --all", "report N --json", "report N --html N/N/N", "report N/N"),
        *("trace N", "trace N --json", "trace N --step N", "compare N N", "compare N N --json"),
        *("run --mode N -- true", "run --dir N -- N"),
        *("doctor --N", "path N", "N"),
    ],
)
def test_no_command_prints_them(shell, command):
    result = shell.guard(*(word.replace("N", NAME) for word in command.split()))
    assert "字" in result.stdout + result.stderr
    assert_harmless(result.stdout, result.stderr)


@pytest.mark.usefixtures("odd_logs")
def test_json_still_has_the_very_names(shell):
    report = json.loads(shell.guard("report", NAME, "--json").stdout)
    assert (report["processes"][0]["run"], report["findings"][0]["module"]) == (NAME, NAME)


def test_characters_that_straddle_a_buffer_stay_whole(shell):
    name = "字\u202eé" * 5000
    shell.play(sight(op(name)))
    assert shell.report()["findings"][0]["accesses"][0]["op"] == name


def test_a_path_is_exact_for_a_script_and_harmless_on_a_terminal(tmp_path):
    for part in ("bin", "lib", "include"):
        shutil.copytree(guarded.BUILD / part, tmp_path / NAME / part, symlinks=True)
    command = [tmp_path / NAME / "bin" / "guard", "path", "include"]
    assert subprocess.check_output(command, text=True) == f"{tmp_path / NAME}/include\n"
    terminal, device = pty.openpty()
    subprocess.run(command, stdout=device, check=True)
    assert_harmless(os.read(terminal, 4096).decode())
    os.close(terminal)
    os.close(device)


@pytest.mark.parametrize(("folder", "status"), [(NAME, 0), (f"/dev/null/{NAME}", 2)])
def test_the_slurm_file_does_not_print_them(shell, folder, status):
    switch = guarded.BUILD / "share" / "libguard" / "slurm" / "guard.sh"
    variables = {"GUARD_DIR": folder, "GUARD_RUN": NAME, "LC_ALL": "C.UTF-8"}
    result = shell.execute(["bash", "-c", 'source "$0"', switch], variables)
    assert (result.returncode, "[2J" in result.stderr) == (status, True)
    assert_harmless(result.stderr)
