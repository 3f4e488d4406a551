"""Tells of CUDA graphs' pools and gradients, and finds the replayed weights that get none."""

import contextlib
import ctypes
import sys
import weakref
from collections import Counter
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import libguard_bridge as bridge
import libguard_modules
import libguard_steps
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

# One step is too few: a graph that evaluates now and then may read a head that is not trained.
STEPS_IN_A_ROW = 2
NAMES_SHOWN = 6
# A graph's outputs never move, so those that are gradients are soon all known.
LOOKS_AFTER_CAPTURE = 16
DEFAULT_POOL = (0, 0)

# A weight's id and its memory. A weak reference would make torch.utils.swap_tensors fail.
Key = tuple[int, int]

TRAINED = bridge.constant("WEIGHT_TRAINED")
WITHOUT_GRADIENT = bridge.constant("WEIGHT_WITHOUT_GRADIENT")

first_replay = ctypes.PYFUNCTYPE(c_uint64)(bridge.constant("engine_first_replay"))
next_op = ctypes.PYFUNCTYPE(c_uint64)(bridge.constant("next_op_index"))
weight_state = ctypes.CFUNCTYPE(c_int, *[c_uint64] * 4)(bridge.constant("weight_state"))
report_weights = bridge.function("report_weights", c_uint64, c_size_t, c_char_p)
name_gradient = bridge.function("name_gradient", c_uint64, c_char_p)
place_weight = bridge.function("place_weight", c_uint64, c_void_p)
mark_pool = bridge.function("mark_pool", c_uint64, c_uint64)


class History:
    """One optimizer's weights since the first replay."""

    def __init__(self) -> None:
        self.since: int = first_replay()
        self.trained: set[Key] = set()
        self.steps_without: Counter[Key] = Counter()


_histories: weakref.WeakKeyDictionary[Any, History] = weakref.WeakKeyDictionary()
_looks_left = 0


@bridge.hidden
def key_of(weight: Any) -> Key:
    tensors = bridge.plain_tensors([weight])
    return id(weight), tensors[0].data_ptr() if tensors else 0


@bridge.hidden
def state_of(weight: Any, since: int) -> int | None:
    gradient = weight.grad
    tensors = bridge.plain_tensors([weight, gradient])
    if len(tensors) != (1 if gradient is None else 2):
        return None
    address = 0 if gradient is None else tensors[1].data_ptr()
    return int(weight_state(tensors[0].data_ptr(), tensors[0].nbytes, address, since))


@bridge.hidden
def report(weights: list[tuple[Any, str]]) -> None:
    known = libguard_modules.parameter_names()
    names = ", ".join(known.get(id(weight), place) for weight, place in weights[:NAMES_SHOWN])
    if len(weights) > NAMES_SHOWN:
        names += f" and {len(weights) - NAMES_SHOWN} more"
    (first,) = bridge.plain_tensors([weights[0][0]])
    report_weights(first.data_ptr(), len(weights), names.encode(errors="replace"))


@bridge.hidden
def check(optimizer: Any) -> None:
    # The first look reaches back into the warm-up, where any weight may have had a gradient.
    is_first_look = optimizer not in _histories
    history = _histories.setdefault(optimizer, History())
    starved = []
    # Only the weights of this step are carried over, since a dead one's id goes to another.
    trained, steps_without = history.trained, history.steps_without
    history.trained, history.steps_without = set(), Counter()
    for number, group in enumerate(optimizer.param_groups):
        for index, weight in enumerate(group["params"]):
            key = key_of(weight)
            if key in trained:
                history.trained.add(key)
            if key in trained or not weight.requires_grad:
                continue
            state = state_of(weight, history.since)
            if state == TRAINED and not is_first_look:
                history.trained.add(key)
            history.steps_without[key] = steps_without[key] + 1 if state == WITHOUT_GRADIENT else 0
            if history.steps_without[key] >= STEPS_IN_A_ROW:
                starved.append((weight, f"parameter {index} of group {number}"))
    history.since = next_op()
    if starved:
        report(starved)


@bridge.hidden
def named_weights() -> list[tuple[Any, str]]:
    names = libguard_modules.parameter_names()
    modules = [reference() for reference in list(libguard_modules._references.values())]
    return [
        (weight, names[id(weight)])
        for module in modules
        if module is not None
        for weight in dict.values(vars(module)["_parameters"])
        if weight is not None
    ]


@bridge.hidden
def name_gradients() -> None:
    global _looks_left
    if _looks_left == 0 or first_replay() == 0:
        return
    _looks_left -= 1
    with torch._C.DisableTorchFunction():
        for weight, name in named_weights():
            for gradient in bridge.plain_tensors([weight.grad] if weight.is_leaf else []):
                name_gradient(gradient.data_ptr(), name.encode(errors="replace"))


@bridge.hidden
def after_optimizer(optimizer: Any, *_: Any) -> None:
    if not torch.compiler.is_compiling() and first_replay() != 0:
        with contextlib.suppress(Exception):
            name_gradients()
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
            check(optimizer)


@bridge.hidden
def mark_segments_of(pool: tuple[int, int]) -> None:
    try:
        segments = torch.cuda.memory_snapshot(pool)
    except TypeError:  # an older PyTorch can only list the segments of all pools
        segments = torch.cuda.memory_snapshot()
    for segment in segments:
        if segment["segment_pool_id"] == pool:
            mark_pool(segment["address"], segment["total_size"])


@bridge.hidden
def place_weights(module: Any, block: Any, seen: set[int]) -> None:
    """A block is the outermost module with a number for its name, as a ModuleList gives."""
    if module is None or id(module) in seen:
        return
    seen.add(id(module))
    for weight in bridge.plain_tensors(dict.values(vars(module)["_parameters"])):
        place_weight(weight.data_ptr(), None if block is None else id(block))
    for key, child in vars(module)["_modules"].items():
        place_weights(child, child if block is None and key.isdigit() else block, seen)


@bridge.hidden
def place_running_weights() -> None:
    """Compiled code is captured inside the call of its model, and calls no module itself."""
    seen: set[int] = set()
    with torch._C.DisableTorchFunction():
        for module in libguard_modules.modules_below(sys._getframe())[:1]:
            place_weights(module, None, seen)


def watch_captures() -> None:
    """A graph's pool may hold tensors from before its capture, as torch.compile's inputs are."""
    original: Callable[..., Any] = torch.cuda.CUDAGraph.capture_begin

    @bridge.wraps(original)
    def capture_begin(graph: Any, *arguments: Any, **keywords: Any) -> Any:
        global _looks_left
        _looks_left = LOOKS_AFTER_CAPTURE
        with contextlib.suppress(Exception):
            place_running_weights()
        pool = arguments[0] if arguments else keywords.get("pool")
        if pool is not None and pool != DEFAULT_POOL:
            with contextlib.suppress(Exception):
                mark_segments_of(pool)
        return original(graph, *arguments, **keywords)

    torch.cuda.CUDAGraph.capture_begin = capture_begin


def start() -> None:
    register_optimizer_step_post_hook(after_optimizer)
    libguard_steps.backward_hooks.append(name_gradients)
    watch_captures()
