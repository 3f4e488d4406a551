"""Finds the weights that a replayed CUDA graph reads and that get no gradient."""

import contextlib
import ctypes
import weakref
from collections import Counter
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64
from typing import Any

import libguard_bridge as bridge
import libguard_modules
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

# One step is too few: a graph that evaluates now and then may read a head that is not trained.
STEPS_IN_A_ROW = 2
NAMES_SHOWN = 6

TRAINED = bridge.constant("WEIGHT_TRAINED")
WITHOUT_GRADIENT = bridge.constant("WEIGHT_WITHOUT_GRADIENT")

first_replay = ctypes.PYFUNCTYPE(c_uint64)(bridge.constant("graph_first_replay"))
next_op = ctypes.PYFUNCTYPE(c_uint64)(bridge.constant("issue_next_index"))
weight_state = ctypes.CFUNCTYPE(c_int, *[c_uint64] * 4)(bridge.constant("weight_state"))
report_weights = bridge.function("report_weights", c_uint64, c_size_t, c_char_p)
mark_pool = bridge.function("mark_pool", c_bool)


class History:
    """One optimizer's weights, by id, since the first replay."""

    def __init__(self) -> None:
        self.since: int = first_replay()
        self.trained: set[int] = set()
        self.steps_without: Counter[int] = Counter()


_histories: weakref.WeakKeyDictionary[Any, History] = weakref.WeakKeyDictionary()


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
    for number, group in enumerate(optimizer.param_groups):
        for index, weight in enumerate(group["params"]):
            key = id(weight)
            if key in history.trained or not weight.requires_grad:
                continue
            state = state_of(weight, history.since)
            if state == TRAINED and not is_first_look:
                history.trained.add(key)
            history.steps_without[key] = (
                history.steps_without[key] + 1 if state == WITHOUT_GRADIENT else 0
            )
            if history.steps_without[key] >= STEPS_IN_A_ROW:
                starved.append((weight, f"parameter {index} of group {number}"))
    history.since = next_op()
    if starved:
        report(starved)


@bridge.hidden
def after_optimizer(optimizer: Any, *_: Any) -> None:
    if not torch.compiler.is_compiling() and first_replay() != 0:
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
            check(optimizer)


def watch_pool_call(name: str, opens: bool) -> None:
    original: Callable[..., Any] = getattr(torch._C, name)

    @bridge.wraps(original)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        mark_pool(opens)
        return result

    setattr(torch._C, name, watched)


def start() -> None:
    register_optimizer_step_post_hook(after_optimizer)
    # torch.compile puts a graph's inputs in its pool before the capture, and frees them on purpose.
    begin, end = "_cuda_beginAllocateCurrentThreadToPool", "_cuda_endAllocateToPool"
    if hasattr(torch._C, begin) and hasattr(torch._C, end):
        watch_pool_call(begin, opens=True)
        watch_pool_call(end, opens=False)
