"""The manual's links lead somewhere, and its reference lists what the code has."""

import re
import subprocess
import textwrap

import guarded
import pytest
from manual.pages import CODE_BLOCK, DOCS, PAGES, anchors, prose

REFERENCE = (DOCS / "reference.md").read_text()
PRODUCT_FOLDERS = ["command", "common", "interpose", "python", "reducers", "report"]
OTHER_FOLDERS = ["examples", "scripts", "sim", "tests"]


def sources(folders):
    for folder in folders:
        for path in (guarded.ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                yield path.read_text(errors="replace")


def help_of(*command):
    return subprocess.check_output([guarded.GUARD, *command, "--help"], text=True)


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.is_file() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!https:)([^)]+)\)", prose(page))
    assert links
    assert [link for link in links if not resolves(page, link)] == []


def test_the_readme_leads_to_every_page():
    named = re.findall(r"docs/([\w-]+\.md)", (guarded.ROOT / "README.md").read_text())
    assert set(named) == {page.name for page in DOCS.glob("*.md")}


def test_a_fragment_of_python_is_lines_of_the_job_that_it_names():
    blocks = [block for page in PAGES for block in CODE_BLOCK.findall(page.read_text())]
    fragments = [(tag.split()[1], code) for tag, code in blocks if tag.startswith("python ")]
    assert fragments
    for job, code in fragments:
        source = re.sub(r"  # noqa.*", "", (guarded.ROOT / job).read_text())
        assert any(textwrap.indent(code, "    " * depth) in source for depth in range(5)), code


def test_the_code_names_only_pages_that_exist():
    texts = sources(PRODUCT_FOLDERS + OTHER_FOLDERS)
    named = {name for text in texts for name in re.findall(r"\bdocs/([\w-]+\.md)", text)}
    assert named
    assert [name for name in named if not (DOCS / name).exists()] == []


def test_the_reference_has_every_variable():
    texts = sources(PRODUCT_FOLDERS)
    variables = {name for text in texts for name in re.findall(r'"(GUARD_[A-Z_]+)"', text)}
    assert {"GUARD_DIR", "GUARD_LAUNCH"} < variables
    assert [name for name in variables if f"`{name}`" not in REFERENCE] == []


def test_the_reference_has_every_command_with_its_flags():
    commands = re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE)
    assert {"run", "report", "path"} < set(commands)
    sections = re.split(r"^#+ ", REFERENCE, flags=re.MULTILINE)
    for command in commands:
        heading = f".*guard {command}" + ("|Options" if command == "run" else "")
        text = "".join(section for section in sections if re.match(heading, section))
        flags = set(re.findall(r"^  (--[a-z-]+)", help_of(command), re.MULTILINE))
        assert text, command
        assert flags - set(re.findall(r"--[a-z-]+", text)) == set(), command


def test_one_table_has_exactly_the_kinds_of_finding():
    source = (guarded.ROOT / "common/results/suppressions.c").read_text()
    source = re.search(r"KINDS\[\].*?};", source, re.DOTALL)[0]
    header = (guarded.ROOT / "common/results/finding.h").read_text()
    for macro, value in re.findall(r'#define (\w+) (".*")', header):
        source = source.replace(macro, value)
    known = re.findall(r'"([a-z-]+)"', source)
    (table,) = re.findall(r"^\| Kind \|.*\n((?:\|.*\n)+)", REFERENCE, re.MULTILINE)
    assert sorted(re.findall(r"^\| `([a-z-]+)`", table, re.MULTILINE)) == sorted(known)
