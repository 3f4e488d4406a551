"""Calls CUDA from 200,000 deep stacks, makes a race, and prints how far its peak memory rose."""

import ctypes
import re
from pathlib import Path

from ctypes_race import SIZE, copy, created, runtime

STACKS = 200_000
DEPTH = 45
KILOBYTE = 1024

first, second, third = (created(runtime.cudaMalloc, ctypes.c_size_t(SIZE)) for _ in range(3))


def peak():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * KILOBYTE


def clear_by_path(path, levels):
    if levels == 0:
        assert runtime.cudaMemset(first, 0, ctypes.c_size_t(SIZE)) == 0
    elif path % 2:
        clear_by_path(path // 2, levels - 1)
    else:
        clear_by_path(path // 2, levels - 1)


def race():
    copy(second, first)
    copy(third, second)


before = peak()
for path in range(STACKS):
    clear_by_path(path, DEPTH)
assert runtime.cudaDeviceSynchronize() == 0
race()
assert runtime.cudaDeviceSynchronize() == 0
print(peak() - before)
