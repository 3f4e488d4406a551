"""GUARD_ON_ERROR=raise and abort: checks each step before its optimizer, and refuses a bad one.

Ranks exchange nothing for this. They agree because the job's own collectives bring bad gradients,
or their norm, to all of them.

A wait for the GPU can hide a race, so abort alone waits only once a step is known to be bad, and
before a checkpoint is written.
"""

import atexit
import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any, cast

import libguard_bridge as bridge
import libguard_capture as capture
import libguard_checks as checks
import libguard_imports as imports
import libguard_steps as steps
import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

ON_ERROR = str(bridge.option("OPTION_ON_ERROR")).lower()
STOPS = ON_ERROR != "continue"
WAITS = ON_ERROR == "raise" or capture.FOLDER is not None
HAS_SUPPRESSIONS = bridge.option("OPTION_SUPPRESS") is not None
BAD_GRADIENTS = "the gradients or their norm hold a NaN or an inf"
LASTING_HARMS = {"weights", "optimizer-state", "buffers"}

_abort = bridge.function("abort_job")
_leave_abort_to_steps = bridge.function("on_error_leave_to_steps", ctypes.c_bool)
_has_emptied_file = ctypes.CFUNCTYPE(ctypes.c_bool)(bridge.constant("job_has_emptied_file"))

_has_unchecked_gradients = False
_has_unchecked_weights = False
_has_lasting_harm = False
_has_met_graph = False

# A scaler or an engine that is left half way could not go on, and its other ranks would wait for
# it. So inside one the optimizer is only denied its gradients, and the error is raised afterwards.
_framework_depth = 0
_refusal: Exception | None = None
_withheld: list[list[tuple[Any, Any]]] = []


class Error(Exception):
    """Stands in for the Python module's, in a job that has not imported that."""

    __module__ = "libguard"


def outside_graphs(function: bridge.Function) -> bridge.Function:
    """Dynamo would trace a hook away. This one breaks the graph, and runs each time."""
    return cast(bridge.Function, torch._disable_dynamo(function))


def has_other_ranks() -> bool:
    distributed = torch.distributed
    is_joined = distributed.is_available() and distributed.is_initialized()
    return bool(is_joined and distributed.get_world_size() > 1)


@bridge.hidden
def ties_gradients_to_loss() -> bool:
    """That makes NaN gradients, which must then never be let through."""
    return ON_ERROR == "raise" and not HAS_SUPPRESSIONS and has_other_ranks()


def error_for(step: checks.BadStep, outcome: str, is_shared: bool) -> Exception:
    global _has_lasting_harm
    cause = step.errors[0]["message"] if step.errors else BAD_GRADIENTS
    error: Any = getattr(sys.modules.get("libguard"), "Error", Error)(f"{cause}; {outcome}")
    error.findings = step.errors
    _has_lasting_harm |= any(each.get("harm") in LASTING_HARMS for each in step.errors)
    error.is_recoverable = not _has_lasting_harm and (is_shared or not has_other_ranks())
    return cast(Exception, error)


def is_capturing_graph() -> bool:
    global _has_met_graph
    if not torch.cuda.is_current_stream_capturing():
        return False
    _leave_abort_to_steps(False)
    if not _has_met_graph:
        _has_met_graph = True
        bridge.say("an optimizer's step is captured in a CUDA graph, so nothing can refuse it")
    return True


def judge(optimizer: Any, was_dropped: bool = False) -> checks.BadStep | None:
    step = checks.judge(optimizer, was_dropped, heeds_silence=not ties_gradients_to_loss())
    if step is not None:
        capture.save(step)
    if step is not None and ON_ERROR == "abort":
        if not step.errors:
            bridge.say(f"{BAD_GRADIENTS}, so this rank aborts too")
        _abort()
    return step if STOPS else None


@outside_graphs
def check_step(optimizer: Any, was_dropped: bool = False) -> None:
    """The optimizer is None for a step that a loss scaler has skipped, or a framework dropped."""
    global _refusal, _has_unchecked_gradients, _has_unchecked_weights
    if _refusal is not None or is_capturing_graph():
        return
    # Another rank may be saving while this one runs ahead, but only as far as here.
    _leave_abort_to_steps(WAITS or has_other_ranks())
    imports.watch_new_modules()
    _has_unchecked_gradients = _has_unchecked_weights = False
    is_judged = WAITS or was_dropped or checks.has_sign_of_error(optimizer)
    step = judge(optimizer, was_dropped) if is_judged else None
    capture.forget_step()
    if step is None:
        _has_unchecked_weights = STOPS
    else:
        is_shared = step.has_bad_gradients or optimizer is None
        _refusal = error_for(step, "the step was not applied", is_shared)


@outside_graphs
def take_refusal() -> Exception:
    global _refusal
    refusal, _refusal = _refusal, None
    steps.end_step()
    checks.forget_norms()
    assert refusal is not None
    return refusal


@bridge.hidden
def raise_if_refused() -> None:
    if _refusal is not None and _framework_depth == 0:
        raise take_refusal()


def checked(closure: Callable[[], Any], optimizer: Any) -> Callable[[], Any]:
    """A closure makes the gradients inside the optimizer's step, as under Lightning."""

    def run() -> Any:
        loss = closure()
        check_step(optimizer)
        if _refusal is not None:
            raise take_refusal()
        return loss

    return bridge.hidden(run, with_callees=False)


def skips_by_itself(optimizer: Any, keywords: dict[str, Any]) -> bool:
    """A fused optimizer is called whatever the scaler has found. To read that is to wait."""
    found_inf = getattr(optimizer, "found_inf", None)
    return "grad_scaler" in keywords or (found_inf is not None and (not WAITS or bool(found_inf)))


@outside_graphs
def before_optimizer(optimizer: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if callable(keywords.get("closure")):
        return arguments, {**keywords, "closure": checked(keywords["closure"], optimizer)}
    if len(arguments) == 2 and callable(arguments[1]):
        return (optimizer, checked(arguments[1], optimizer)), keywords
    if not is_capturing_graph() and not skips_by_itself(optimizer, keywords):
        check_step(optimizer)
    raise_if_refused()
    if _refusal is not None:
        _withheld.append([(weight, weight.grad) for weight in steps.weights_of(optimizer)])
        for weight, _ in _withheld[-1]:
            weight.grad = None
    return None


@outside_graphs
def after_optimizer(*_: Any) -> None:
    for weight, gradient in _withheld.pop() if _withheld else ():
        weight.grad = gradient


def call_in_framework(method: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    global _framework_depth
    _framework_depth += 1
    try:
        return method(*arguments, **keywords)
    finally:
        _framework_depth -= 1


@bridge.hidden
def has_dropped_step(engine: Any) -> bool:
    """DeepSpeed's ranks agree to skip bad gradients, even where no loss scale explains them."""
    optimizer: Any = getattr(engine, "optimizer", None)
    if not getattr(optimizer, "overflow", False):
        return False
    return not engine.fp16_enabled() and getattr(optimizer, "loss_scale", 1) == 1


def watch_framework(name: str, ends_step: Callable[[Any], bool], owner: Any) -> None:
    method = getattr(owner, name)

    @bridge.wraps(method)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling():
            return method(*arguments, **keywords)
        result = call_in_framework(method, arguments, keywords)
        if _has_unchecked_gradients and ends_step(result):
            check_step(None, has_dropped_step(arguments[0]))
        raise_if_refused()
        return result

    setattr(owner, name, watched)


def watch_scaler_step() -> None:
    """Its update follows, and raises. It knows better than any norm whether to skip."""
    method = torch.amp.GradScaler.step

    @bridge.wraps(method)
    def watched(scaler: Any, *arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling() or not scaler.is_enabled():
            return method(scaler, *arguments, **keywords)
        checks.forget_norms()
        return call_in_framework(method, (scaler, *arguments), keywords)

    torch.amp.GradScaler.step = watched


@bridge.hidden
def always(_: Any) -> bool:
    return True


@bridge.hidden
def never(_: Any) -> bool:
    return False


# With what tells from a method's result that the step is over, taken or skipped.
FRAMEWORKS: list[tuple[str, str, str, Callable[[Any], bool]]] = [
    ("torch.amp", "GradScaler", "update", always),
    ("torch.distributed.fsdp.sharded_grad_scaler", "ShardedGradScaler", "update", always),
    ("deepspeed.runtime.engine", "DeepSpeedEngine", "_take_model_step", always),
    ("deepspeed.runtime.engine", "DeepSpeedEngine", "step", never),
    ("megatron.core.optimizer.optimizer", "MixedPrecisionOptimizer", "prepare_grads", bool),
]


@bridge.hidden
def note_backward() -> None:
    global _has_unchecked_gradients
    _has_unchecked_gradients = True
    checks.forget_norms()


@bridge.hidden
def tie_gradients_to(loss: Any) -> None:
    """An infinite loss may have finite gradients, and other ranks would never know. Zero times the
    loss changes no other gradient. In fp16 a scaler may have made the inf."""
    if ties_gradients_to_loss() and loss.grad_fn is not None and loss.dtype != torch.float16:
        zero_or_nan = loss.detach() * 0
        loss.register_hook(bridge.hidden(lambda gradient: gradient + zero_or_nan))


@bridge.hidden
def check_weights() -> None:
    """An optimizer can make bad weights of good gradients. Once the job has emptied the file, it is
    better off with whatever it has to put there."""
    global _has_unchecked_weights
    _has_unchecked_weights = False
    _leave_abort_to_steps(True)  # a checkpoint may have several files
    if not is_capturing_graph() and not _has_emptied_file():
        step = judge(None)
        if step is not None:
            raise error_for(step, "nothing was saved", is_shared=False)


def watch_saving(name: str, owner: Any) -> None:
    """Only the first after a step counts."""
    original = getattr(owner, name)

    @bridge.wraps(original)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        if not torch.compiler.is_compiling() and _has_unchecked_weights and not _framework_depth:
            check_weights()
        return original(*arguments, **keywords)

    setattr(owner, name, watched)


# By module, a function that is called just before a checkpoint's file is opened.
WRITERS = {
    "torch.serialization": "_open_zipfile_writer",
    "torch.distributed.checkpoint.state_dict_saver": "_save_state_dict",
    "safetensors.torch": "serialize_file",
}


def check_at_exit() -> None:
    """A job may give up on a bad batch by itself, before any optimizer has seen it."""
    global _has_unchecked_weights
    _has_unchecked_weights = False
    if capture.is_holding():
        with contextlib.suppress(Exception):
            capture.save(checks.judge_ending())


def start() -> None:
    bridge.function("on_error_note_companion")()
    if not STOPS and capture.FOLDER is None:
        return
    if WAITS:
        option = "GUARD_ON_ERROR=raise" if ON_ERROR == "raise" else "GUARD_CAPTURE"
        bridge.say(f"{option} waits for the GPU once a step, before the optimizer")
    register_optimizer_step_pre_hook(before_optimizer)
    register_optimizer_step_post_hook(after_optimizer)
    steps.backward_hooks.append(note_backward)
    bridge.hidden(call_in_framework, with_callees=False)
    watch_scaler_step()
    for module, class_name, name, ends_step in FRAMEWORKS:
        watch = functools.partial(watch_framework, name, ends_step)
        imports.when_imported(module, class_name, watch)
    for module, name in WRITERS.items():
        imports.when_imported(module, "", functools.partial(watch_saving, name))
    steps.loss_hooks.append(tie_gradients_to)
    if STOPS and WAITS:
        # It comes before any kind of writer, but a moving average calls it in every step too.
        watch_saving("state_dict", torch.nn.Module)
    if capture.FOLDER is not None:
        capture.start()
        atexit.register(check_at_exit)
