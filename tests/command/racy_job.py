"""Reads a copy too early, three times, then exits with the status given (default 0)."""

import ctypes
import os
import resource
import signal
import sys
from pathlib import Path

SIZE = ctypes.c_size_t(256)
DEVICE_TO_DEVICE = 3
NON_BLOCKING = 1

runtime = ctypes.CDLL("libcudart.so.12")
buffers = [ctypes.c_void_p() for _ in range(3)]
streams = [ctypes.c_void_p() for _ in range(2)]
for buffer in buffers:
    assert runtime.cudaMalloc(ctypes.byref(buffer), SIZE) == 0
for stream in streams:
    assert runtime.cudaStreamCreateWithFlags(ctypes.byref(stream), NON_BLOCKING) == 0

ending = sys.argv[1] if len(sys.argv) > 1 else "0"
if "full" in sys.argv:
    log = next(Path(os.environ["GUARD_DIR"]).glob(f"*-{os.getpid()}.jsonl"))
    resource.setrlimit(resource.RLIMIT_FSIZE, (log.stat().st_size,) * 2)
for _ in range(3):
    runtime.cudaMemcpyAsync(buffers[1], buffers[0], SIZE, DEVICE_TO_DEVICE, streams[0])
    if ending == "fixed":
        runtime.cudaStreamSynchronize(streams[0])
    runtime.cudaMemcpyAsync(buffers[2], buffers[1], SIZE, DEVICE_TO_DEVICE, streams[1])
    runtime.cudaDeviceSynchronize()
print("done", flush=True)
if "killed" in sys.argv:
    os.kill(os.getpid(), signal.SIGKILL)
if ending == "replaced":
    os.execvp("true", ["true"])
sys.exit(0 if ending == "fixed" else int(ending))
