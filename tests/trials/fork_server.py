"""Imports the frameworks once, and forks each job from there before CUDA's first use.

Usage: fork_server.py MODULE... A line of input is a job, as JSON, and a line of output is the
statuses of its ranks. The guard and the simulator read their variables in the child.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
from pathlib import Path
from unittest import mock

import torch
from zero_hpz import import_deepspeed


def import_without_cuda(names):
    """Some libraries ask for a GPU as they load, and a child cannot use its parent's driver."""
    with (
        mock.patch("torch._C._cuda_getDeviceCount", return_value=0),
        mock.patch("torch.cuda._device_count_nvml", return_value=0),
    ):
        for name in names:
            if name == "deepspeed":
                import_deepspeed()
            else:
                importlib.import_module(name)
    assert not torch.cuda.is_initialized()


def become_rank(job, rank):
    for descriptor, suffix in ((sys.stdout.fileno(), "out"), (sys.stderr.fileno(), "err")):
        with (Path(job["folder"]) / f"{rank}.{suffix}").open("w") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.update(job["variables"][rank])
    signal.alarm(job["seconds"])
    sys.argv = job["command"]
    runpy.run_path(sys.argv[0], run_name="__main__")


def wait_for(children):
    """A rank that fails would leave the others waiting for it."""
    statuses = {}
    while len(statuses) < len(children):
        child, status = os.wait()
        statuses[child] = os.waitstatus_to_exitcode(status)
        if status != 0:
            for other in set(children) - set(statuses):
                os.kill(other, signal.SIGKILL)
    return [statuses[child] for child in children if child in statuses]


def main():
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    import_without_cuda(sys.argv[1:])
    sys.stdout.flush()
    # Spares each child from walking, and so copying, all that was imported.
    gc.freeze()
    for line in sys.stdin:
        job = json.loads(line)
        children = []
        for rank in range(len(job["variables"])):
            children.append(os.fork())
            if children[-1] == 0:
                replies.close()
                become_rank(job, rank)
                return
        print(json.dumps(wait_for(children)), file=replies)


if __name__ == "__main__":
    main()
