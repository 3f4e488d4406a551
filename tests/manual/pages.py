"""Reads the manual's Markdown."""

import re

import guarded

DOCS = guarded.ROOT / "docs"
PAGES = [guarded.ROOT / "README.md", guarded.ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(.*?)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def code_blocks(page, language):
    return [code for tag, code in CODE_BLOCK.findall(page.read_text()) if tag == language]


def assert_shows(sample, output):
    """The sample's lines follow each other in the output. "..." stands for text or whole lines."""
    pattern = ""
    for line in sample:
        if line.strip() == "...":
            pattern += r"(?:  .*\n)*"
        else:
            pattern += ".*".join(map(re.escape, line.split("..."))) + "\n"
    assert re.search(f"^{pattern}", output, re.MULTILINE), (
        f"the manual's sample is not in\n{output}"
    )
