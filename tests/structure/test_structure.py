"""Which part of the product uses which, as the symbols of its object files show."""

import graphlib
import re
import subprocess
from pathlib import PurePath
from typing import NamedTuple

import guarded
import pytest

ENGINE = PurePath("reducers/engine.o")
LIBRARY_FOLDERS = ["common", "interpose", "reducers", "report"]


class Use(NamedTuple):
    user: PurePath
    symbol: str
    owner: PurePath


def exports():
    """These are other libraries' names, such as getenv, which any part may call."""
    command = [
        "nm",
        "--portability",
        "--dynamic",
        "--defined-only",
        guarded.BUILD / "lib/libguard.so",
    ]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {line.split()[0] for line in listing.splitlines()}


@pytest.fixture(scope="module")
def uses():
    owners, needs = {}, []
    for line in (guarded.BUILD / "tests/structure/symbols.txt").read_text().splitlines():
        file, symbol, kind = line.split()[:3]
        path = PurePath(file.removesuffix(":"))
        if kind == "U":
            needs.append((path, symbol))
        else:
            owners.setdefault(symbol, []).append(path)
    foreign = exports()
    return [
        Use(user, symbol, owner)
        for user, symbol in needs
        if symbol not in foreign
        for owner in owners.get(symbol, [])
    ]


def between(uses, user, owner):
    return [use for use in uses if (use.user.parts[0], use.owner.parts[0]) == (user, owner)]


def test_the_wrappers_reach_the_reducers_only_through_the_engine(uses):
    assert {use.owner for use in between(uses, "interpose", "reducers")} == {ENGINE}


def test_the_wrappers_include_no_other_header_of_the_reducers():
    sources = (guarded.ROOT / "interpose").rglob("*.[ch]")
    text = "".join(source.read_text() for source in sources)
    assert set(re.findall(r'#include "(reducers/.*)"', text)) == {"reducers/engine.h"}


@pytest.mark.parametrize(
    ("user", "owner"),
    [
        ("reducers", "interpose"),
        ("reducers", "report"),
        ("report", "interpose"),
        ("command", "interpose"),
        ("command", "reducers"),
        *[("common", other) for other in LIBRARY_FOLDERS if other != "common"],
        *[(folder, "command") for folder in LIBRARY_FOLDERS],
    ],
)
def test_a_part_uses_nothing_of_those_above_it(uses, user, owner):
    assert between(uses, user, owner) == []


def test_no_folders_depend_on_each_other_in_a_circle(uses):
    order = graphlib.TopologicalSorter()
    for use in uses:
        if use.user.parent != use.owner.parent:
            order.add(use.user.parent, use.owner.parent)
    assert PurePath("common/base") in order.static_order()  # which raises on a circle, and names it
