"""Frameworks may be imported long after CUDA's first use, and are watched from then on."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import libguard_bridge as bridge

# By module: the class in it, or "", and what is to be done with the one or the other.
_waiting: dict[str, list[tuple[str, Callable[[Any], None]]]] = {}


def when_imported(module: str, class_name: str, watch: Callable[[Any], None]) -> None:
    """Watchers are called in the order in which they came, so a later one's wrapper is outside."""
    _waiting.setdefault(module, []).append((class_name, watch))


@bridge.hidden
def watch_new_modules() -> None:
    for name in _waiting.keys() & sys.modules.keys():
        module = sys.modules.get(name)
        # Another thread may be half way through it.
        if module is None or getattr(getattr(module, "__spec__", None), "_initializing", False):
            continue
        for class_name, watch in _waiting.pop(name, ()):
            with contextlib.suppress(Exception):  # another release has other functions
                watch(getattr(module, class_name) if class_name else module)
