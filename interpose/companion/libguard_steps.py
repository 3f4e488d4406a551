"""Follows the training loop: the loss, the optimizer's results and the end of each step."""

import contextlib
import inspect
import math
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import libguard_bridge as bridge
import libguard_imports as imports
import libguard_loops as loops
import libguard_weights
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

LAST_NODE_NUMBER = 2**64 - 1

# Called at the start of each backward pass.
backward_hooks: list[Callable[[], None]] = []
loss_hooks: list[Callable[[Any], None]] = []
_has_gradients = False
_has_seen_backward = False

# Written only by code that Dynamo traces: see StepsModule.
compiled_optimizer: Any


@bridge.hidden
def end_step(optimizer: Any = None) -> None:
    """Several optimizers and a loss scaler make one step between them."""
    global _has_gradients
    # A backward pass that C++ starts shows only by its nodes.
    if _has_gradients or (not _has_seen_backward and bridge.autograd_has_run()):
        _has_gradients = False
        bridge.end_step(loops.note_turn(optimizer))


@bridge.hidden
def true_shape(node: Any, output: int) -> tuple[int, ...] | None:
    shapes = getattr(node, "_input_metadata", None)
    return None if shapes is None else tuple(shapes[output].shape)


@bridge.hidden
def may_come_from_freed_loss(root: Any) -> bool:
    """Whether it is computed, through single numbers, from one older than a loss's free."""
    if root.grad_fn is None or not bridge.loss_was_freed_between(0, LAST_NODE_NUMBER):
        return False
    nodes = [root.grad_fn]
    seen = set(nodes)
    for node in nodes:
        for source, output in node.next_functions:
            shape = true_shape(source, output)
            if source is None or (shape is not None and math.prod(shape) != 1):
                continue
            if bridge.loss_was_freed_between(source._sequence_nr(), node._sequence_nr()):
                return True
            if shape is not None and source not in seen:
                seen.add(source)
                nodes.append(source)
    return False


@bridge.hidden
def is_loss(root: Any) -> bool:
    """A pipeline frees an output that it has sent on, by giving it one element of garbage as its
    data. Its node still knows the true shape."""
    if root.numel() != 1:
        return False
    if root.dim() == 0 and bridge.has_no_placeholders():
        return True
    shape = true_shape(root.grad_fn, root.output_nr)
    is_reshaped = shape is not None and shape != root.shape
    if is_reshaped and (math.prod(shape or ()) != 1 or not bridge.sees_placeholders()):
        return False
    return not bridge.placeholder_is_at(root.data_ptr()) and not may_come_from_freed_loss(root)


@bridge.hidden
def mark_losses(roots: Iterable[Any], is_micro_batch: bool) -> None:
    with torch._C.DisableTorchFunction():
        losses = [tensor for tensor in bridge.plain_tensors(roots) if is_loss(tensor)]
    if is_micro_batch:
        bridge.count_micro_batch(bool(losses))
    if losses:
        bridge.note_loss()
        bridge.mark(bridge.LOSS, losses)
    for hook in loss_hooks:
        for loss in losses:
            hook(loss)


@bridge.hidden
def before_backward(tensors: Any = (), *_: Any, accumulate_grad: bool = True, **__: Any) -> None:
    global _has_gradients, _has_seen_backward
    if torch.compiler.is_compiling():
        return
    _has_gradients = _has_seen_backward = True
    bridge.begin_backward(bool(accumulate_grad))
    with contextlib.suppress(Exception):
        imports.watch_new_modules()
        # A checkpoint runs a pass within a pass, and a penalty one that only returns gradients.
        is_micro_batch = accumulate_grad and torch._C._current_graph_task_id() < 0
        if is_micro_batch:
            loops.before_backward()
        mark_losses(tensors if isinstance(tensors, tuple) else (), is_micro_batch)
    for hook in backward_hooks:
        with contextlib.suppress(Exception):
            hook()


@bridge.hidden
def weights_of(optimizer: Any) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


@bridge.hidden
def note_step(optimizer: Any) -> None:
    bridge.note_optimizer_step()
    with contextlib.suppress(Exception):
        weights = weights_of(optimizer)
        bridge.mark(bridge.WEIGHTS, weights)
        if bridge.wants_state():
            states = [state for state in optimizer.state.values() if isinstance(state, dict)]
            values = [value for state in states for value in state.values()]
            bridge.mark(bridge.OPTIMIZER_STATE, values)
        libguard_weights.follow(optimizer, weights)
    end_step(optimizer)


@bridge.hidden
def after_optimizer(optimizer: Any, *_: Any) -> None:
    global compiled_optimizer
    if torch.compiler.is_dynamo_compiling():
        compiled_optimizer = optimizer
    elif not torch.compiler.is_compiling():
        note_step(optimizer)


class StepsModule(types.ModuleType):
    """A hook that Dynamo traces is not called again, and a call that it cannot trace would break
    the job's graph. But it repeats an assignment to a global after each run of the graph, as one to
    an attribute of this module."""

    compiled_optimizer = property(fset=bridge.hidden(lambda _, optimizer: note_step(optimizer)))


def watch_backward() -> None:
    """Every way to start a backward pass from Python ends in this one object's method."""
    variable = torch.autograd.Variable
    engine = variable._execution_engine
    run_backward = bridge.call_in_turn((before_backward, engine.run_backward))
    engine_type: Any = type(engine)
    variable._execution_engine = type(
        engine_type.__name__, (engine_type,), {"run_backward": run_backward}
    )()


def start() -> None:
    watch_backward()
    sys.modules[__name__].__class__ = StepsModule
    register_optimizer_step_post_hook(after_optimizer)
    # Every optimizer's step runs inside one wrapper, whatever that is given to wrap.
    bridge.watch_code(torch.optim.Optimizer.profile_hook_step(start), bridge.OPTIMIZER)
    for clip in (torch.nn.utils.clip_grad_norm_, torch.nn.utils.clip_grad_value_):
        bridge.watch_code(inspect.unwrap(clip), bridge.OPTIMIZER)
    bridge.end_step(False)
