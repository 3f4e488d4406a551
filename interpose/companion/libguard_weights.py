"""In watch mode, asks for a last look at the weights when their optimizer or Python goes away."""

import atexit
import contextlib
import ctypes
import os
import time
import weakref
from collections.abc import Iterable
from typing import Any

import libguard_bridge as bridge
import torch

EXIT_WAIT_SECONDS = 2.0
PAUSE_SECONDS = 0.001
KEPT_WEIGHTS = bridge.constant("SINK_KEPT_WEIGHTS")
IS_WATCHING = ctypes.PYFUNCTYPE(ctypes.c_bool)(bridge.constant("engine_is_watching"))()

_is_capturing = ctypes.PYFUNCTYPE(ctypes.c_bool)(bridge.constant("engine_has_open_capture"))
_take_results = bridge.function("take_results")

_optimizers: dict[int, Any] = {}
_devices: set[int] = set()
_pid = os.getpid()


@bridge.hidden
def look(device: int) -> None:
    if not _is_capturing():
        bridge.mark_stream(KEPT_WEIGHTS, device)


@bridge.hidden
def follow(optimizer: Any, weights: Iterable[Any]) -> None:
    """A reference's callback runs while the optimizer still holds its weights. Holding them here
    instead would keep memory from the job."""
    key = id(optimizer)
    if not IS_WATCHING or key in _optimizers:
        return
    with torch._C.DisableTorchFunction():
        devices = {weight.get_device() for weight in bridge.plain_tensors(weights)}
    _devices.update(devices)

    @bridge.hidden
    def on_death(_: Any) -> None:
        _optimizers.pop(key, None)
        for device in devices if os.getpid() == _pid else ():
            with contextlib.suppress(Exception):
                look(device)

    _optimizers[key] = weakref.ref(optimizer, on_death)


def becomes_idle(device: int, deadline: float) -> bool:
    """It polls, since the stream may be stuck behind a collective that will never end."""
    stream = torch.cuda.current_stream(device)
    while not stream.query():
        if time.monotonic() > deadline:
            return False
        time.sleep(PAUSE_SECONDS)
    return True


@atexit.register
def look_at_exit() -> None:
    """Even a launch could block on a stream that is stuck."""
    _optimizers.clear()
    if os.getpid() != _pid or _is_capturing():
        return
    deadline = time.monotonic() + EXIT_WAIT_SECONDS
    for device in _devices:
        with contextlib.suppress(Exception):
            if becomes_idle(device, deadline):
                look(device)
                becomes_idle(device, deadline)
                _take_results()
