"""Finds the outermost module that holds one which the job has called by itself.

A root's own __call__ may never be used: a trainer calls its other methods, or a loop its members.
Nothing leads from a member to its holder, so the garbage collector is asked for all modules.
"""

import contextlib
import gc
import itertools
from typing import Any

import libguard_batches
import libguard_bridge as bridge
import torch

# Each search goes through all of the job's objects, and a job may make new modules in each step.
SEARCH_LIMIT = 16

_searches = itertools.count()

# Classes of modules with no members that nothing held, such as a loss that is made on the spot.
_unheld: set[type] = set()


@bridge.hidden
def all_instances(*classes: type) -> list[Any]:
    """In one call that runs no bytecode: a tuple that another thread is building cannot grow while
    the list of all objects refers to it."""
    objects: list[Any] = []
    fill = map(objects.extend, map(gc.get_objects, [None]))
    is_wanted = map(issubclass, map(type, objects), itertools.repeat(classes))
    # The list holds itself, and would keep everything alive until the next collection.
    empty = map(list.clear, [objects])
    _, *found, _ = itertools.chain(fill, itertools.compress(objects, is_wanted), empty)
    return found


@bridge.hidden
def all_modules() -> list[Any]:
    """The data loaders are noted on the way, since a second search would take as long again."""
    modules = []
    for each in all_instances(torch.nn.Module, torch.utils.data.DataLoader):
        if isinstance(each, torch.nn.Module):
            modules.append(each)
        else:
            libguard_batches.note_loader(each)
    return modules


@bridge.hidden
def members_of(module: Any) -> list[Any]:
    """One that is still being made has none."""
    members = vars(module).get("_modules", {})
    return [member for _, member in members.items() if member is not None]


@bridge.hidden
def search(module: Any) -> Any:
    """Of several holders, the one with most members is likeliest to be the model."""
    holders: dict[int, Any] = {}
    for holder in sorted(all_modules(), key=lambda each: len(members_of(each))):
        holders.update((id(member), holder) for member in members_of(holder))
    while id(module) in holders:
        module = holders.pop(id(module))
    return module


@bridge.hidden
def outermost_holder(module: Any) -> Any:
    """The module itself if none is found."""
    is_leaf = not members_of(module)
    if (is_leaf and type(module) in _unheld) or next(_searches) >= SEARCH_LIMIT:
        return module
    holder = module
    with contextlib.suppress(Exception):
        holder = search(module)
    if is_leaf and holder is module:
        _unheld.add(type(module))
    return holder
