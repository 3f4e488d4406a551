"""Tells the library of each step that a loss scaler takes or skips, without waiting for the GPU."""

import contextlib
import ctypes
import inspect
import itertools
import sys
import weakref
from typing import Any

import libguard_bridge as bridge
import libguard_steps as steps
import torch

_watched: set[type] = set()
_updating: set[int] = set()

# The library tells scalers apart by number. An id would pass from a dead optimizer to a new one.
_numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_unused_numbers = itertools.count(1)


@bridge.hidden
def mark_grad_scaler(scaler: Any) -> None:
    scale = scaler._scale
    flags = [
        flag
        for state in scaler._per_optimizer_states.values()
        for flag in state["found_inf_per_device"].values()
        if flag.device == scale.device
    ]
    tensors = bridge.plain_tensors([scale, *flags])
    if len(tensors) > 1 and all(tensor.dtype == torch.float32 for tensor in tensors):
        addresses = (ctypes.c_uint64 * len(tensors))(*(tensor.data_ptr() for tensor in tensors))
        bridge.mark_scaler(addresses, len(tensors), bridge.current_stream(scale.get_device()))
        steps.end_step()


def watch_update(scaler_type: Any) -> None:
    update = scaler_type.update

    @bridge.wraps(update)
    def watched(scaler: Any, *arguments: Any, **keywords: Any) -> Any:
        # A subclass may call its base's update, which is watched too.
        if torch.compiler.is_compiling() or id(scaler) in _updating:
            return update(scaler, *arguments, **keywords)
        with contextlib.suppress(Exception):
            mark_grad_scaler(scaler)
        _updating.add(id(scaler))
        try:
            return update(scaler, *arguments, **keywords)
        finally:
            _updating.discard(id(scaler))

    bridge.watch_code(watched, bridge.OPTIMIZER)
    scaler_type.update = watched


def watch_grad_scaler(scaler_type: Any) -> None:
    if scaler_type not in _watched:
        _watched.add(scaler_type)
        own = vars(scaler_type)
        for name in ("unscale_", "step"):
            if name in own:
                bridge.watch_code(inspect.unwrap(own[name]), bridge.OPTIMIZER)
        if "update" in own:
            watch_update(scaler_type)
    for subclass in scaler_type.__subclasses__():
        watch_grad_scaler(subclass)


def loss_scale_of(optimizer: Any) -> float:
    """Where DeepSpeed keeps it depends on the optimizer and on the release."""
    holders = (getattr(optimizer, name, None) for name in ("loss_scaler", "loss_scale_config"))
    holder: Any = next((holder for holder in holders if hasattr(holder, "cur_scale")), optimizer)
    return float(holder.cur_scale)


@bridge.hidden
def note_engine_step(optimizer: Any, scale: float, has_raised: bool) -> None:
    is_skipped = bool(optimizer.overflow)
    # At its minimum, DeepSpeed's scaler ends the job with an exception.
    minimum = getattr(getattr(optimizer, "loss_scaler", None), "min_scale", None)
    is_last = has_raised and is_skipped and scale == minimum
    if is_last or not has_raised:
        stream = bridge.current_stream(torch.cuda.current_device())
        number = _numbers.setdefault(optimizer, next(_unused_numbers))
        bridge.note_scaler(number, scale, is_skipped, is_last, stream)


def watch_deepspeed(engine_type: Any) -> None:
    take_step = engine_type._take_model_step

    @bridge.wraps(take_step)
    def watched(engine: Any, *arguments: Any, **keywords: Any) -> Any:
        scale = None
        with contextlib.suppress(Exception):
            scale = loss_scale_of(engine.optimizer)
        has_raised = True
        try:
            result = take_step(engine, *arguments, **keywords)
            has_raised = False
            return result
        finally:
            with contextlib.suppress(Exception):
                if scale is not None:
                    note_engine_step(engine.optimizer, scale, has_raised)
            steps.end_step()

    bridge.watch_code(watched, bridge.OPTIMIZER)
    engine_type._take_model_step = watched


@bridge.hidden
def watch_new_scalers() -> None:
    """Their modules may be imported long after CUDA's first use."""
    watch_grad_scaler(torch.amp.GradScaler)
    engine_type = getattr(sys.modules.get("deepspeed.runtime.engine"), "DeepSpeedEngine", None)
    if engine_type is not None and engine_type not in _watched:
        _watched.add(engine_type)
        watch_deepspeed(engine_type)


def start() -> None:
    steps.backward_hooks.append(watch_new_scalers)
