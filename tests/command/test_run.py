"""'guard run' and the options."""

import signal
import subprocess
import sys

import guarded
import pytest

RACE = "guard: error: read of a buffer whose copy has not completed"


def test_a_repeated_finding_is_printed_once_and_counted(shell):
    result = shell.job()
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert result.stderr.count(RACE) == 1
    assert result.stderr.splitlines()[-1].startswith(
        "guard: rank 0: 1 error, 0 warnings, 0 notes; saw 0 launches, 6 copies, 0 GEMMs, "
        "0 collectives, 0 scans; missed nothing; log: "
    )
    assert [finding["count"] for finding in shell.report()["findings"]] == [3]


def test_the_status_is_the_commands_own_unless_asked_otherwise(shell):
    assert shell.job(ending="7").returncode == 7
    assert shell.job("--error-exitcode", "42").returncode == 42
    # The folder now holds errors, but of other runs.
    assert shell.job("--error-exitcode=42", ending="fixed").returncode == 0
    assert shell.guard("run", "--error-exitcode=42", "--", "sh", "-c", "exit 5").returncode == 5
    killed = shell.guard("run", "--error-exitcode=42", "--", "sh", "-c", "kill -TERM $$")
    assert killed.returncode == 128 + signal.SIGTERM
    assert "no process of this run left a log" in killed.stderr


def test_an_error_sets_the_status_even_if_the_folder_cannot_hold_logs(shell):
    (shell.folder / "file").touch()
    flags = ["--dir=file/logs", "--error-exitcode=42"]
    result = shell.job(*flags, TMPDIR=str(shell.folder))
    (spare,) = shell.folder.glob("guard-logs-*")
    assert result.returncode == 42
    assert f"they go to {spare}" in result.stderr
    refused = shell.job(*flags, TMPDIR=str(shell.folder / "file"))
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "pass --dir" in refused.stderr


def test_the_status_is_kept_under_a_parent_that_ignores_its_children(shell):
    ignore = "import os, signal as s, sys; s.signal(s.SIGCHLD, s.SIG_IGN)"
    parent = [sys.executable, "-c", f"{ignore}; os.execv(sys.argv[1], sys.argv[1:])"]
    command = [guarded.GUARD, "run", "--error-exitcode=42", "--", "sh", "-c", "exit 5"]
    assert shell.execute([*parent, *command], {}).returncode == 5


@pytest.mark.parametrize(("path", "folder"), [("~/logs", "home/logs"), ("~logs", "~logs")])
def test_a_tilde_that_the_shell_has_left_is_the_home_folder(shell, path, folder):
    home = str(shell.folder / "home")
    result = shell.guard("run", f"--dir={path}", "--", "printenv", "GUARD_DIR", HOME=home)
    assert result.stdout == f"{shell.folder / folder}\n"


def test_an_existing_preload_is_kept(shell):
    result = shell.guard("run", "--", "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6")
    assert result.stdout == f"libm.so.6:{guarded.LIBRARY.resolve()}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ([], 2, "Usage:"),
        (["walk"], 2, "'walk' is not a command"),
        (["run"], 2, "no command to run"),
        (["run", "--mode"], 2, "--mode needs a value"),
        (["run", "--colour", "--", "true"], 2, "--colour is not an option"),
        (["run", "--mode=fast", "--", "true"], 2, "--mode takes full|watch|off, not 'fast'"),
        (["run", "--sim=0", "--", "true"], 2, "--sim takes a number from 1 to 16"),
        (["run", "--sim", "2", "--", "true"], 2, "needs an equals sign: --sim=2"),
        *(
            ([command, "-colour"], 2, "-colour is not an option")
            for command in ("run", "report", "trace", "compare", "doctor")
        ),
        (["run", "--error-exitcode=256", "--", "true"], 2, "from 1 to 255"),
        (["run", "--", "no-such-program"], 127, "cannot run no-such-program"),
        (["report", "a", "b"], 2, "reads one folder"),
    ],
)
def test_bad_usage_gets_a_clear_error(shell, arguments, status, complaint):
    result = shell.guard(*arguments)
    assert result.returncode == status
    assert complaint in result.stderr


def test_a_bad_variable_warns_and_keeps_the_default(shell):
    result = shell.job(GUARD_MODE="fast", GUARD_MODEE="off")
    assert "GUARD_MODE is 'fast', not one of full|watch|off; using 'full'" in result.stderr
    assert "GUARD_MODEE is not an option" in result.stderr
    assert RACE in result.stderr


def test_off_does_nothing_and_watch_still_checks_order(shell):
    assert shell.job("--mode=off").stderr == ""
    assert not shell.logs.exists()
    assert RACE in shell.job("--mode=watch").stderr


def test_abort_stops_the_job_once_the_error_is_logged(shell):
    result = shell.job("--on-error=abort")
    assert (result.returncode, result.stdout) == (-signal.SIGABRT, "")
    assert [finding["kind"] for finding in shell.report()["findings"]] == ["read-before-copy"]


def test_abort_can_end_with_a_chosen_status(shell):
    result = shell.job("--on-error=abort", "--abort-status=75")
    assert (result.returncode, result.stdout) == (75, "")
    assert [finding["kind"] for finding in shell.report()["findings"]] == ["read-before-copy"]
    assert shell.job("--abort-status=75").returncode == 0
    assert shell.job("--on-error=abort", GUARD_ABORT_STATUS="256").returncode == -signal.SIGABRT


def test_a_log_that_cannot_be_made_costs_one_message(shell):
    (shell.folder / "file").touch()
    result = shell.job("--dir=file/logs")
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert result.stderr.count("cannot create the log") == 1
    assert RACE in result.stderr


@pytest.mark.parametrize(
    "contents",
    [
        b"kind:read-before-copy\n",
        b"\xef\xbb\xbf# known\r\n\r\n  Kind : read-* # why\r\n",
        b"# old Mac line ends\rkernel:cudaMemcpy*",
        b"line:racy_job.py:30\n",
        b"line:command/racy_job.py:*\n",
    ],
)
def test_a_suppression_hides_a_finding_and_counts_it(shell, contents):
    (shell.folder / "rules").write_bytes(contents)
    result = shell.job("--suppress=rules", "--error-exitcode=9")
    assert result.returncode == 0
    assert result.stderr.startswith("guard: rank 0: 0 errors, 0 warnings, 0 notes, 3 suppressed;")
    (process,) = shell.report()["processes"]
    assert [rule["hits"] for rule in process["suppressions"]] == [3]


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b"line:job.py:30\nline:racy_job.py:3\nread-before-copy\n", "rules:3 is ignored"),
        ("kind:*\n".encode("utf-16"), "is it UTF-16?"),
        (None, "cannot read"),
    ],
)
def test_bad_suppressions_are_named_and_hide_nothing(shell, contents, complaint):
    if contents is not None:
        (shell.folder / "rules").write_bytes(contents)
    result = shell.job("--suppress=rules")
    assert complaint in result.stderr
    assert RACE in result.stderr


def test_an_installed_copy_finds_its_own_pieces(shell):
    install = ["make", "install", f"BUILD={guarded.BUILD.relative_to(guarded.ROOT)}", "PREFIX=/opt"]
    subprocess.run([*install, f"DESTDIR={shell.folder}"], cwd=guarded.ROOT, check=True)
    shell.program = shell.folder / "opt" / "bin" / "guard"
    assert str(shell.folder) in shell.guard("run", "--", "printenv", "LD_PRELOAD").stdout
    assert RACE in shell.job().stderr
