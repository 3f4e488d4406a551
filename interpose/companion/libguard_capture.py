"""GUARD_CAPTURE: keeps each micro-batch of a step with its random state, and saves the bad one."""

import collections
import contextlib
import dataclasses
import os
import sys
import threading
from pathlib import Path
from typing import Any

import libguard_bridge as bridge
import libguard_checks as checks
import libguard_steps as steps
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

FOLDER = bridge.option("OPTION_CAPTURE")
FILE_LIMIT = 8
CALL_LIMIT = 1024
BYTE_LIMIT = 1 << 30
LOADED_LIMIT = 4
NO_BACKWARD_PASS = -1

# Lightning hands the batch to a method, which may call any modules with any parts of it.
LIGHTNING_MODULES = ["lightning.pytorch.strategies", "pytorch_lightning.strategies"]


@dataclasses.dataclass
class MicroBatch:
    calls: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    size: int = 0
    losses: list[Any] = dataclasses.field(default_factory=list)
    # Of the gradients after its backward pass. None if some were out of sight.
    peaks: list[Any] | None = None


class Thread(threading.local):
    is_in_call = False


_thread = Thread()
_micro_batches: collections.deque[MicroBatch] = collections.deque()
_loaded: collections.deque[Any] = collections.deque(maxlen=LOADED_LIMIT)
_has_run_backward = False
_file_count = 0


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def begin_micro_batch(model: Any) -> None:
    global _has_run_backward
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if _micro_batches and weights and all(weight.grad is not None for weight in weights):
        _micro_batches[-1].peaks = list(map(checks.peaks_of, checks.gradients_of(weights)))
    _micro_batches.append(MicroBatch())
    _has_run_backward = False


def is_fed_with_data(model: Any, tensors: list[Any]) -> bool:
    """Not a loss module, a later part of the model, a recomputation or an evaluation."""
    return (
        torch.is_grad_enabled()
        and torch._C._current_graph_task_id() == NO_BACKWARD_PASS
        and not torch.cuda.is_current_stream_capturing()
        and all(tensor.grad_fn is None for tensor in tensors)
        and next(model.parameters(), None) is not None
    )


@bridge.hidden
def keep_call(model: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    tensors = tensors_in((arguments, keywords))
    if _file_count == FILE_LIMIT or not is_fed_with_data(model, tensors):
        return
    if _has_run_backward or not _micro_batches or len(_micro_batches[-1].calls) == CALL_LIMIT:
        begin_micro_batch(model)
    # Copies, since the job may refill its buffers before the step ends.
    arguments, keywords = tree_map_only(
        torch.Tensor,
        lambda tensor: tensor.detach().clone().requires_grad_(tensor.requires_grad),
        (arguments, keywords),
    )
    is_autocast = torch.is_autocast_enabled("cuda")
    call = {
        "model": type(model).__name__,
        "args": arguments,
        "kwargs": keywords,
        "cpu_rng": torch.get_rng_state(),
        "cuda_rng": torch.cuda.get_rng_state(),
        "autocast": torch.get_autocast_dtype("cuda") if is_autocast else None,
        "loaded": list(_loaded),
    }
    _micro_batches[-1].calls.append(call)
    _micro_batches[-1].size += sum(tensor.numel() * tensor.element_size() for tensor in tensors)
    while len(_micro_batches) > CALL_LIMIT or (
        len(_micro_batches) > 1 and sum(each.size for each in _micro_batches) > BYTE_LIMIT
    ):
        _micro_batches.popleft()
    if _micro_batches[-1].size > BYTE_LIMIT:
        del _micro_batches[-1].calls[:-1]


@bridge.hidden
def note_backward() -> None:
    global _has_run_backward
    _has_run_backward = True


@bridge.hidden
def note_loss(loss: Any) -> None:
    if _micro_batches:
        _micro_batches[-1].losses.append(loss.detach())


def are_finite(tensors: list[Any]) -> bool:
    return all(tensor.cpu().isfinite().all() for tensor in tensors)


def suspects(step: checks.BadStep) -> list[MicroBatch]:
    """One, if its loss or the gradients after it tell."""
    for each in _micro_batches:
        if not are_finite(each.losses):
            return [each]
    left: list[MicroBatch] = []
    for each in _micro_batches:
        left.append(each)
        if each.peaks is not None and not are_finite(each.peaks):
            break
        if each.peaks is not None and step.has_bad_gradients:
            left.clear()
    return left


def holds_same_numbers(loaded: Any, given: Any) -> bool:
    if loaded.numel() != given.numel():
        return False
    ours = given.detach().cpu().flatten()
    return bool(loaded.cpu().to(ours.dtype).flatten().isclose(ours, 0, 0, equal_nan=True).all())


def with_batch(call: dict[str, Any]) -> dict[str, Any]:
    """The loader's batch has the labels too. Loaders run ahead, so it is known by its contents."""
    saved = {name: value for name, value in call.items() if name != "loaded"}
    given = max(tensors_in((call["args"], call["kwargs"])), key=torch.numel, default=None)
    for batch in call["loaded"] if given is not None else ():
        if any(holds_same_numbers(tensor, given) for tensor in tensors_in(batch)):
            saved["batch"] = batch
    return saved


def write(step: checks.BadStep, folder: str) -> str:
    chosen = suspects(step)
    first = step.errors[0]
    name = f"rank{first['rank']}-pid{os.getpid()}-{_file_count}.pt"
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    try:
        torch.save([with_batch(call) for each in chosen for call in each.calls], unfinished)
        unfinished.rename(path)
    finally:
        unfinished.unlink(missing_ok=True)
    if len(chosen) == 1:
        return f"the failing micro-batch is saved in {path}"
    return f"{len(chosen)} micro-batches, any of which may have failed, are saved in {path}"


def save(step: checks.BadStep) -> None:
    """What came from another rank is no fault of this one's data."""
    global _file_count
    is_own = any(error["kind"] != "received" for error in step.errors)
    if FOLDER is not None and is_own and _micro_batches:
        _file_count += 1
        checks.request("LIBGUARD_IGNORE_BEGIN")
        try:
            bridge.say(write(step, FOLDER))
        except Exception as error:
            bridge.say(f"the failing micro-batch could not be saved in {FOLDER}: {error}")
        finally:
            checks.request("LIBGUARD_IGNORE_END")
        forget_step()


def forget_step() -> None:
    _micro_batches.clear()


def is_holding() -> bool:
    return bool(_micro_batches)


def watch_calls(owner: Any, name: str, model_of: Any) -> None:
    original = getattr(owner, name)

    @bridge.wraps(original)
    def watched(receiver: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling() or _thread.is_in_call:
            return original(receiver, *arguments, **keywords)
        with contextlib.suppress(Exception):
            keep_call(model_of(receiver), arguments, keywords)
        _thread.is_in_call = True
        try:
            return original(receiver, *arguments, **keywords)
        finally:
            _thread.is_in_call = False

    setattr(owner, name, watched)


def watch_loaders() -> None:
    iterator_type = torch.utils.data.dataloader._BaseDataLoaderIter
    original = iterator_type.__next__

    @bridge.wraps(original)
    def watched(iterator: Any) -> Any:
        batch = original(iterator)
        _loaded.append(batch)
        return batch

    iterator_type.__next__ = watched


def start() -> None:
    watch_calls(torch.nn.Module, "__call__", bridge.hidden(lambda module: module))
    for name in LIGHTNING_MODULES:
        strategy = getattr(sys.modules.get(name), "Strategy", None)
        if strategy is not None:
            watch_calls(strategy, "training_step", bridge.hidden(lambda own: own.lightning_module))
    watch_loaders()
    steps.backward_hooks.append(note_backward)
    steps.loss_hooks.append(note_loss)
