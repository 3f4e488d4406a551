"""Runs inside the job and tells libguard of its modules, steps, loss and weights.

libguard.so embeds these files, so nothing has to be installed or imported. They only look: unless
asked to stop the job, they launch nothing, wait for nothing and raise nothing.
"""

import atexit
import contextlib
import sys

import libguard_bridge as bridge
import libguard_graphs
import libguard_imports
import libguard_loops
import libguard_modules
import libguard_norms
import libguard_refusals
import libguard_scalers
import libguard_steps
import torch


@bridge.hidden
def name_running_modules() -> None:
    with contextlib.suppress(Exception):
        libguard_loops.in_new_model()
    with contextlib.suppress(Exception):
        libguard_modules.name_running()


@bridge.hidden
def stop() -> None:
    """The last step's scans have yet to land."""
    for device in range(torch.cuda.device_count()):
        with contextlib.suppress(Exception):
            if torch._C._cuda_hasPrimaryContext(device):
                torch.cuda.synchronize(device)
    raise SystemExit(0)


def note_interrupt() -> None:
    """Python is about to end by SIGINT, which would pass for being killed."""
    if getattr(sys, "last_type", None) is KeyboardInterrupt:
        bridge.note_interrupt()


atexit.register(note_interrupt)
libguard_steps.start()
libguard_loops.start()
libguard_scalers.start()
libguard_norms.start()
libguard_modules.start()
libguard_graphs.start()
libguard_refusals.start()
libguard_imports.watch_new_modules()
