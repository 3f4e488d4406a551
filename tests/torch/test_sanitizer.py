"""A sample of "make sanitizer", which must give the rows that docs/figures.md shows."""

import guarded
import pytest
from trials import sanitizer

pytestmark = guarded.needs_simulator

PAGE = guarded.ROOT / "docs" / "figures.md"


@pytest.fixture(scope="module")
def tools():
    with sanitizer.Tools() as both:
        yield both


# Found by both, by the guard alone, and no bug at all.
@pytest.mark.parametrize("name", ["copy", "topk", "slice", "host-read", "polled"])
def test_the_table_shows_what_each_tool_reports(tools, name):
    lines = PAGE.read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert [sanitizer.CASES[name].story, *tools.compare(name)] in rows
