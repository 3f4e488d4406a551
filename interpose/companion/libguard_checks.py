"""Says whether a step is bad. To judge is to wait for the GPU, which the job must ask for."""

import ctypes
import json
import math
import sys
from collections.abc import Iterable
from ctypes import c_bool, c_char_p, c_int, c_uint64, c_void_p
from typing import Any, NamedTuple

import libguard_bridge as bridge
import libguard_graphs
import libguard_steps as steps
import torch

Finding = dict[str, Any]

GRADIENTS = bridge.constant("SINK_GRADIENTS")
GRADIENTS_SILENCED = bridge.constant("GRADIENTS_SILENCED")
GRADIENTS_BAD = bridge.constant("GRADIENTS_BAD")
FIRST_ANSWER_SIZE = 4096

_settle_step = bridge.function("settle_step", c_bool)
_gradients_since = ctypes.CFUNCTYPE(c_int, c_uint64)(bridge.constant("gradients_since"))
_abort_is_due = ctypes.CFUNCTYPE(c_bool)(bridge.constant("abort_is_due"))
_serve = bridge.function("by_hand_serve", c_int, c_char_p, c_void_p)

_sightings = 0
_counts: dict[int, int] = {}
_norms_since = 1


class BadStep(NamedTuple):
    errors: list[Finding]
    has_bad_gradients: bool


def request(kind: str, detail: Any = None) -> None:
    _serve(bridge.constant(kind), b"", detail)


def ask(question: str) -> Any:
    size = FIRST_ANSWER_SIZE
    while True:
        room = ctypes.create_string_buffer(size)
        request(question, (c_uint64 * 2)(ctypes.addressof(room), size))
        if len(room.value) < size - 1:
            return json.loads(room.value or b"null")
        size *= 4


def take_new_errors() -> list[Finding]:
    """Those that have happened since the last look, for the first time or again."""
    global _sightings
    sightings = (ask("LIBGUARD_METRICS") or {}).get("error_sightings", _sightings)
    if sightings == _sightings:
        return []
    _sightings = sightings
    errors = []
    for finding, count in ask("LIBGUARD_FINDINGS") or ():
        if finding["severity"] == "error" and count > _counts.get(finding["id"], 0):
            _counts[finding["id"]] = count
            errors.append({**finding, "count": count})
    return errors


def gradients_of(weights: Iterable[Any]) -> list[list[Any]]:
    """This rank's part of them, by device and type."""
    kinds: dict[tuple[Any, Any], list[Any]] = {}
    for weight in weights:
        gradient = getattr(weight.grad, "_local_tensor", weight.grad)
        if type(gradient) in bridge.PLAIN_TYPES and not gradient.is_meta:
            gradient = gradient._values() if gradient.is_sparse else gradient
            if gradient.layout is torch.strided and gradient.numel() > 0:
                kinds.setdefault((gradient.device, gradient.dtype), []).append(gradient)
    return list(kinds.values())


def peaks_of(tensors: list[Any]) -> Any:
    """Unlike a sum, the largest magnitude cannot overflow."""
    with torch.no_grad():
        return torch.stack(torch._foreach_norm(tensors, math.inf))


def bad_gradients_of(optimizer: Any) -> list[Any]:
    """Not left to the scans, which may be skipped, and which do not reach the host's memory."""
    kinds = gradients_of(steps.weights_of(optimizer))
    peaks = [peaks_of(gradients) for gradients in kinds]
    return [
        gradient
        for gradients, own_peaks in zip(kinds, peaks, strict=True)
        for gradient, peak in zip(gradients, own_peaks.tolist(), strict=True)
        if not math.isfinite(peak)
    ]


@bridge.hidden
def forget_norms() -> None:
    global _norms_since
    _norms_since = libguard_graphs.next_op()


def has_sign_of_error(optimizer: Any) -> bool:
    """Under abort, by what has landed: it does not wait."""
    has_bad_norm = _gradients_since(_norms_since) == GRADIENTS_BAD and optimizer is not None
    return has_bad_norm or bool(_abort_is_due())


def judge(optimizer: Any, was_dropped: bool, heeds_silence: bool) -> BadStep | None:
    """The optimizer is None if no gradients are about to be applied."""
    with torch._C.DisableTorchFunction():
        bad_gradients = [] if optimizer is None else bad_gradients_of(optimizer)
    if bad_gradients:
        bridge.mark(GRADIENTS, bad_gradients)
    torch.cuda.current_stream().synchronize()
    _settle_step(False)
    state = _gradients_since(_norms_since)
    # A rank whose own shard is finite learns of the others' from the norm, which ZeRO then hides.
    has_bad_norm = state == GRADIENTS_BAD and optimizer is not None
    step = BadStep(take_new_errors(), bool(bad_gradients) or has_bad_norm or was_dropped)
    is_silenced = heeds_silence and state == GRADIENTS_SILENCED
    return step if step.errors or (step.has_bad_gradients and not is_silenced) else None


def judge_ending() -> BadStep:
    """Without an exception it is too early to say whether the job fails, which verdicts turn on."""
    torch.cuda.current_stream().synchronize()
    if hasattr(sys, "last_value"):
        _settle_step(True)
    return BadStep(take_new_errors(), has_bad_gradients=False)
