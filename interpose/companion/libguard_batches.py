"""Tells the library what it needs to find the batch axis in a model's input."""

from ctypes import c_int, c_uint64
from typing import Any

import libguard_bridge as bridge

_note_layout = bridge.function("note_layout", c_int)
_note_batch_size = bridge.function("note_batch_size", c_uint64)

EITHER = bridge.constant("LAYOUT_EITHER")
SEQUENCE_FIRST_FLOATS = bridge.constant("LAYOUT_SEQUENCE_FIRST_FLOATS")


@bridge.hidden
def note_module(module: Any) -> None:
    if type(module).__module__.startswith("megatron."):
        _note_layout(SEQUENCE_FIRST_FLOATS)
    elif vars(module).get("batch_first") is False:
        _note_layout(EITHER)


@bridge.hidden
def note_loader(loader: Any) -> None:
    size = vars(loader).get("batch_size")
    if isinstance(size, int) and size > 0:
        _note_batch_size(size)
