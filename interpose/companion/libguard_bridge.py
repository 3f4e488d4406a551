"""The way from Python into libguard.so, which runs each of these files with LOOK_UP set."""

import array
import ctypes
import functools
import operator
import os
from collections.abc import Callable, Iterable
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from typing import Any, TypeVar

import torch

LOOK_UP: int
Function = TypeVar("Function", bound=Callable[..., Any])
# By device, the address, size and type of each of its tensors.
Packs = dict[int, "array.array[int]"]

_look_up = ctypes.PYFUNCTYPE(c_uint64, c_char_p)(LOOK_UP)  # noqa: F821


def constant(name: str) -> int:
    return int(_look_up(name.encode()))


def function(name: str, *parameters: Any) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None, *parameters)(constant(name))


def option(name: str) -> str | None:
    value = ctypes.PYFUNCTYPE(c_char_p, c_int)(constant("option_from_environment"))(constant(name))
    return None if value is None else os.fsdecode(value)


def say(text: str) -> None:
    function("say", c_char_p)(text.encode(errors="replace"))


_mark = function("mark", c_int, c_void_p, c_size_t, c_void_p)
wants_state = ctypes.PYFUNCTYPE(c_bool)(constant("engine_wants_optimizer_state"))
mark_weight = function("mark_weight", c_uint64, c_uint64, c_char_p, c_uint64)
mark_module_buffer = function("mark_module_buffer", c_uint64, c_uint64)
mark_scaler = function("mark_scaler", c_uint32, POINTER(c_uint64), c_size_t, c_void_p)
note_scaler = function("note_scaler", c_uint64, c_double, c_bool, c_bool, c_void_p)
begin_backward = function("begin_backward", c_bool)
end_step = function("end_step", c_bool)
count_micro_batch = ctypes.PYFUNCTYPE(None, c_bool)(constant("micro_batches_note_backward"))
autograd_has_run = ctypes.PYFUNCTYPE(c_bool)(constant("autograd_has_run"))
loss_was_freed_between = ctypes.PYFUNCTYPE(c_bool, c_uint64, c_uint64)(
    constant("loss_was_freed_between")
)
placeholder_is_at = ctypes.CFUNCTYPE(c_bool, c_uint64)(constant("placeholder_is_at"))
has_no_placeholders = ctypes.PYFUNCTYPE(c_bool)(constant("placeholders_are_ruled_out"))
sees_placeholders = ctypes.PYFUNCTYPE(c_bool)(constant("tensor_layout_is_known"))
note_loss = ctypes.PYFUNCTYPE(None)(constant("losses_note_loss"))
note_optimizer_step = ctypes.PYFUNCTYPE(None)(constant("losses_note_optimizer_step"))
call_in_turn = ctypes.PYFUNCTYPE(py_object, py_object)(constant("python_call_in_turn"))
note_interrupt = function("process_note_interrupt")
name_module = function("name_module", c_void_p, c_char_p, c_char_p, c_bool)
forget_module = function("forget_module", c_void_p)
_watch_code = ctypes.PYFUNCTYPE(None, c_void_p, c_int)(constant("modules_watch_code"))

LOSS = constant("SINK_LOSS")
WEIGHTS = constant("SINK_WEIGHTS")
OPTIMIZER_STATE = constant("SINK_OPTIMIZER_STATE")
FORWARD = constant("PHASE_FORWARD")
OPTIMIZER = constant("PHASE_OPTIMIZER")
DTYPES = {
    torch.float64: constant("DTYPE_F64"),
    torch.float32: constant("DTYPE_F32"),
    torch.float16: constant("DTYPE_F16"),
    torch.bfloat16: constant("DTYPE_BF16"),
}
PLAIN_TYPES = {torch.Tensor, torch.nn.Parameter}
WORDS_PER_TENSOR = 3
RECENT_PACK_LIMIT = 16
CHANNELS_LAST = (torch.channels_last, torch.channels_last_3d)

# The library knows them by address, so they must stay alive.
_watched_codes: dict[int, Any] = {}

_recent_packs: dict[tuple[Any, ...], Packs] = {}
_nbytes_of = operator.attrgetter("nbytes")
_dtype_of = operator.attrgetter("dtype")


def hidden(function: Function, *, with_callees: bool = True) -> Function:
    """Called from a compiled function, it would be compiled too, as a graph of its own."""
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        action = frames._FrameAction
        strategy = frames._FrameExecStrategy(
            action.SKIP, action.SKIP if with_callees else action.DEFAULT
        )
        frames.set_code_exec_strategy(function.__code__, strategy)
    else:
        frames.skip_code(function.__code__)
    return function


def wraps(original: Callable[..., Any]) -> Callable[[Function], Any]:
    """For a wrapper, which must not keep Dynamo from the function that it wraps."""
    return lambda wrapper: functools.wraps(original)(hidden(wrapper, with_callees=False))


def watch_code(function: Callable[..., Any], phase: int) -> None:
    """Ops that are issued from within the function belong to that phase."""
    code = function.__code__
    if id(code) not in _watched_codes:
        _watched_codes[id(code)] = code
        _watch_code(id(code), phase)


@hidden
def plain_tensors(candidates: Iterable[Any]) -> list[Any]:
    """Subclasses may be fake, and may run the job's code when they are asked things."""
    tensors = []
    for tensor in candidates:
        if type(tensor) not in PLAIN_TYPES:
            if type(tensor).__name__ == "DTensor":
                tensors += plain_tensors([tensor._local_tensor])
        elif (
            tensor.is_cuda
            and tensor.layout is torch.strided
            and tensor.dtype in DTYPES
            and (tensor.is_contiguous() or has_channels_last(tensor))
        ):
            tensors.append(tensor)
    return tensors


@hidden
def has_channels_last(tensor: Any) -> bool:
    return any(tensor.is_contiguous(memory_format=form) for form in CHANNELS_LAST)


@hidden
def current_stream(device: int) -> int:
    return int(torch._C._cuda_getCurrentRawStream(device))


@hidden
def pack(tensors: Iterable[Any]) -> Packs:
    packs: Packs = {}
    for tensor in tensors:
        words = (tensor.data_ptr(), tensor.nbytes, DTYPES[tensor.dtype])
        packs.setdefault(tensor.get_device(), array.array("Q")).extend(words)
    return packs


@hidden
def pack_recurring(candidates: list[Any]) -> Packs:
    """An optimizer's many tensors seldom move, and are quicker to recognise than to pack."""
    if not PLAIN_TYPES.issuperset(map(type, candidates)):
        return pack(plain_tensors(candidates))
    try:
        key = (
            *map(torch.Tensor.data_ptr, candidates),
            *map(_nbytes_of, candidates),
            *map(_dtype_of, candidates),
        )
    except RuntimeError:  # a sparse tensor has no address
        return pack(plain_tensors(candidates))
    packs = _recent_packs.get(key)
    if packs is None:
        if len(_recent_packs) == RECENT_PACK_LIMIT:
            _recent_packs.clear()
        packs = _recent_packs[key] = pack(plain_tensors(candidates))
    return packs


@hidden
def mark(sink: int, candidates: Iterable[Any]) -> None:
    with torch._C.DisableTorchFunction():
        packs = (
            pack(plain_tensors(candidates)) if sink == LOSS else pack_recurring(list(candidates))
        )
    for device, words in packs.items():
        address, length = words.buffer_info()
        _mark(sink, address, length // WORDS_PER_TENSOR, current_stream(device))


@hidden
def mark_stream(sink: int, device: int) -> None:
    """For a sink whose tensors the library knows."""
    _mark(sink, None, 0, current_stream(device))
