"""Follows the training loop: the loss, the optimizer's results and the end of each step."""

import contextlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import libguard_bridge as bridge
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

# Called at the start of each backward pass.
backward_hooks: list[Callable[[], None]] = []
_has_gradients = False


@bridge.hidden
def end_step() -> None:
    """Several optimizers and a loss scaler make one step between them."""
    global _has_gradients
    if _has_gradients:
        _has_gradients = False
        bridge.end_step()


@bridge.hidden
def before_backward(roots: Iterable[Any]) -> None:
    global _has_gradients
    _has_gradients = True
    bridge.begin_backward()
    with contextlib.suppress(Exception):
        bridge.mark(bridge.LOSS, roots)
    for hook in backward_hooks:
        with contextlib.suppress(Exception):
            hook()


@bridge.hidden
def after_optimizer(optimizer: Any, *_: Any) -> None:
    if torch.compiler.is_compiling():
        return
    with contextlib.suppress(Exception):
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        bridge.mark(bridge.WEIGHTS, weights)
        if bridge.wants_state():
            states = [state for state in optimizer.state.values() if isinstance(state, dict)]
            values = [value for state in states for value in state.values()]
            bridge.mark(bridge.OPTIMIZER_STATE, values)
    end_step()


def watch_backward() -> None:
    """Every backward pass first hands its roots to _make_grads, which returns before it runs."""
    make_grads: Callable[..., Any] = torch.autograd._make_grads

    @bridge.wraps(make_grads)
    def watched(roots: Any, *arguments: Any, **keywords: Any) -> Any:
        if not torch.compiler.is_compiling():
            before_backward(roots)
        return make_grads(roots, *arguments, **keywords)

    torch.autograd._make_grads = watched


def start() -> None:
    watch_backward()
    register_optimizer_step_post_hook(after_optimizer)
    # Every optimizer's step runs inside one wrapper, whatever that is given to wrap.
    bridge.watch_code(torch.optim.Optimizer.profile_hook_step(start), bridge.OPTIMIZER)
    for clip in (torch.nn.utils.clip_grad_norm_, torch.nn.utils.clip_grad_value_):
        bridge.watch_code(inspect.unwrap(clip), bridge.OPTIMIZER)
    bridge.end_step()
