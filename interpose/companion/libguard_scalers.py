"""Tells the library of each step that a loss scaler takes or skips, without waiting for the GPU."""

import contextlib
import ctypes
import inspect
import itertools
import sys
import weakref
from typing import Any

import libguard_bridge as bridge
import libguard_imports as imports
import libguard_loops as loops
import libguard_steps as steps
import torch

_watched: set[type] = set()
_updating: set[int] = set()

# The library tells scalers apart by number. An id would pass from a dead optimizer to a new one.
_numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_unused_numbers = itertools.count(1)


@bridge.hidden
def number_of(scaler: Any) -> int:
    return _numbers.setdefault(scaler, next(_unused_numbers))


@bridge.hidden
def mark_verdict(scaler: Any, scale: Any, flags: list[Any]) -> bool:
    """For a scaler that keeps its scale on the device. False if it cannot be read."""
    tensors = bridge.plain_tensors(
        [scale, *(flag for flag in flags if flag.device == scale.device)]
    )
    if len(tensors) <= 1 or any(tensor.dtype != torch.float32 for tensor in tensors):
        return False
    addresses = (ctypes.c_uint64 * len(tensors))(*(tensor.data_ptr() for tensor in tensors))
    stream = bridge.current_stream(scale.get_device())
    bridge.mark_scaler(number_of(scaler), addresses, len(tensors), stream)
    return True


@bridge.hidden
def mark_grad_scaler(scaler: Any) -> None:
    states = scaler._per_optimizer_states.values()
    flags = [flag for state in states for flag in state["found_inf_per_device"].values()]
    if mark_verdict(scaler, scaler._scale, flags):
        steps.end_step(loops.optimizer_among(scaler._per_optimizer_states))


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
        bridge.note_scaler(number_of(optimizer), scale, is_skipped, is_last, stream)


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


def watch_megatron(optimizer_type: Any) -> None:
    """The scale is still the step's own when this method has agreed on the flag with all ranks."""
    unscale = optimizer_type._unscale_main_grads_and_check_for_nan

    @bridge.wraps(unscale)
    def watched(optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
        is_skipped = unscale(optimizer, *arguments, **keywords)
        with contextlib.suppress(Exception):
            mark_verdict(optimizer, optimizer.grad_scaler.scale, [optimizer.found_inf])
            if is_skipped is True:
                steps.end_step()
        return is_skipped

    optimizer_type._unscale_main_grads_and_check_for_nan = watched
    # They unscale, clip and copy weights around the step of PyTorch's optimizer.
    for each in vars(sys.modules[optimizer_type.__module__]).values():
        if isinstance(each, type) and "step" in vars(each):
            bridge.watch_code(inspect.unwrap(vars(each)["step"]), bridge.OPTIMIZER)


@bridge.hidden
def watch_new_grad_scalers(_: Any = None) -> None:
    """The job may define a subclass at any time."""
    watch_grad_scaler(torch.amp.GradScaler)


FRAMEWORKS = [
    ("torch.amp", "", watch_new_grad_scalers),
    ("torch.distributed.fsdp.sharded_grad_scaler", "", watch_new_grad_scalers),
    ("deepspeed.runtime.engine", "DeepSpeedEngine", watch_deepspeed),
    ("megatron.core.optimizer.optimizer", "MixedPrecisionOptimizer", watch_megatron),
]


def start() -> None:
    steps.backward_hooks.append(watch_new_grad_scalers)
    for module, class_name, watch in FRAMEWORKS:
        imports.when_imported(module, class_name, watch)
