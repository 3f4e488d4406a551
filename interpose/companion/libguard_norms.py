"""Tells the library of the gradient norm that the job has computed, without waiting for the GPU.

No op gives it away: some frameworks take the root on the host, and some divide by the loss scale
afterwards. So it is the number that a framework hands out with its clipping.
"""

import contextlib
import functools
from collections.abc import Callable
from ctypes import c_double, c_int, c_uint64, c_void_p
from typing import Any

import libguard_bridge as bridge
import libguard_imports as imports
import torch

# Finds the norm in a call's result, arguments and keywords.
Finder = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]

_mark_norm = bridge.function("mark_gradient_norm", c_uint64, c_int, c_void_p)
_note_norm = bridge.function("note_gradient_norm", c_double)


@bridge.hidden
def note(norm: Any) -> None:
    """Frameworks give None or a plain zero for a norm that they have not computed."""
    if isinstance(norm, float):
        if norm != 0:
            _note_norm(norm)
        return
    with torch._C.DisableTorchFunction():
        for tensor in bridge.plain_tensors([norm]):
            if tensor.numel() == 1:
                stream = bridge.current_stream(tensor.get_device())
                _mark_norm(tensor.data_ptr(), bridge.DTYPES[tensor.dtype], stream)


@bridge.hidden
def in_result(result: Any, *_: Any) -> Any:
    return result


@bridge.hidden
def in_second_result(result: Any, *_: Any) -> Any:
    return result[1]


@bridge.hidden
def in_third_argument(_: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return keywords["total_norm"] if "total_norm" in keywords else arguments[2]


@bridge.hidden
def in_engine(_: Any, arguments: tuple[Any, ...], __: dict[str, Any]) -> Any:
    """A step that is skipped leaves the norm of the one before."""
    engine = arguments[0]
    return None if getattr(engine.optimizer, "overflow", False) else engine.get_global_grad_norm()


# By module. PyTorch's clip_grad_norm_ may have been imported by name already, so where it passes
# the norm on to a function of its module, that is watched instead.
SOURCES: dict[str, dict[str, Finder]] = {
    "torch.nn.utils.clip_grad": {"_clip_grads_with_norm_": in_third_argument},
    "torch.nn.utils": {"clip_grads_with_norm_": in_third_argument}
    if hasattr(torch.nn.utils, "clip_grads_with_norm_")
    else {"clip_grad_norm_": in_result},
    "torch.distributed.fsdp": {"FullyShardedDataParallel.clip_grad_norm_": in_result},
    "deepspeed.runtime.engine": {
        "clip_grad_norm_": in_result,
        "DeepSpeedEngine._take_model_step": in_engine,
    },
    "megatron.core.optimizer.optimizer": {
        "MixedPrecisionOptimizer.step": in_second_result,
        "FP32Optimizer.step": in_second_result,
        "ChainedOptimizer.step": in_second_result,
    },
}


@functools.cache
def watching(original: Callable[..., Any], find: Finder) -> Any:
    """A function with two names stays one object, as pickle demands."""

    @bridge.wraps(original)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        if not torch.compiler.is_compiling():
            with contextlib.suppress(Exception):
                note(find(result, arguments, keywords))
        return result

    return watched


def watch(name: str, find: Finder, owner: Any) -> None:
    setattr(owner, name, watching(getattr(owner, name), find))


def start() -> None:
    # Its marks may come after the optimizer's step, and must not begin the next.
    bridge.watch_code(note, bridge.OPTIMIZER)
    for module, finders in SOURCES.items():
        for path, find in finders.items():
            class_name, _, name = path.rpartition(".")
            imports.when_imported(module, class_name, functools.partial(watch, name, find))
