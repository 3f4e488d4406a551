"""Runs the manual's examples straight from its pages. docs/testing.md has their marks."""

import re

import guarded
import pytest
from manual.pages import CODE_BLOCK, DOCS, PAGES, assert_shows, code_blocks
from trials.launcher import Launcher

MARK = re.compile(r"# (reported as|prevents) ([a-z-]+)$")
LAUNCHER_FRAME = re.compile(r"^ +(<frozen runpy>|runpy\.py|fork_server\.py):.*\n", re.MULTILINE)
FIRST_SCRIPT = code_blocks(DOCS / "getting-started.md", "python")[0]


def variables_of(line):
    """For the flags of a line such as "$ guard run --mode watch -- python train.py"."""
    flags = re.findall(r"--([a-z-]+) (\S+)", line) if " guard run " in line else []
    return {f"GUARD_{flag.upper().replace('-', '_')}": value for flag, value in flags}


def examples():
    """Each as it stands, and again without each line that prevents a finding."""
    for page in PAGES:
        for number, code in enumerate(code_blocks(page, "python"), start=1):
            if code == FIRST_SCRIPT:
                continue  # its samples say more
            lines, reported = code.splitlines(), []
            for index, line in enumerate(lines):
                verb, kind = mark.groups() if (mark := MARK.search(line)) else (None, None)
                if verb == "prevents":
                    faulty = lines[:index] + lines[index + 1 :]
                    yield pytest.param(faulty, [(kind, None)], id=f"{page.stem}-{number}-{kind}")
                elif verb == "reported as":
                    reported.append((kind, index + 1))
            yield pytest.param(lines, reported, id=f"{page.stem}-{number}")


def samples():
    for page in PAGES:
        script = FIRST_SCRIPT
        for number, (tag, code) in enumerate(CODE_BLOCK.findall(page.read_text()), start=1):
            if tag == "python":
                script = code
            elif tag == "console":
                lines = [line for line in script.splitlines() if "# prevents" not in line]
                yield pytest.param(lines, code.splitlines(), id=f"{page.stem}-{number}")


@pytest.fixture(scope="module")
def launcher():
    with Launcher(modules=["torch._dynamo"], search_path=[guarded.ROOT / "python"]) as shared:
        yield shared


@pytest.mark.parametrize(("lines", "expected"), list(examples()))
def test_an_example_gives_what_its_page_says(launcher, tmp_path, lines, expected):
    script = tmp_path / "train.py"
    script.write_text("\n".join(lines) + "\n")
    is_about_the_host = "host-" in str([lines, expected])
    run = launcher.run(script, GUARD_HOST_ACCESS=int(is_about_the_host), **variables_of(lines[0]))
    assert run.failure is None
    assert len(run.processes) == 1
    alarms = [alarm for alarm in run.alarms if "folded_under" not in alarm]
    assert [alarm["kind"] for alarm in alarms] == [kind for kind, _ in expected], run.stderrs[0]
    for alarm, (_, line) in zip(alarms, expected, strict=True):
        if line:
            assert f"{script}:{line} in <module>" in alarm["accesses"][0]["stack"]


@guarded.needs_simulator
@pytest.mark.parametrize(("lines", "sample"), list(samples()))
def test_a_sample_report_is_real_output(launcher, tmp_path, lines, sample):
    script = tmp_path / "train.py"
    script.write_text("\n".join(lines) + "\n")
    command, *printed = sample
    run = launcher.run(script, **variables_of(command))
    assert run.failure is None
    assert_shows(printed, LAUNCHER_FRAME.sub("", run.stderrs[0]))
