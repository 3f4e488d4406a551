"""Compiles one function under many file names. Each dies, with its name, before the next."""

import ctypes
import gc

from ctypes_race import SIZE, copy, created, runtime

SOURCE = """
def read():
    copy(third, second)
"""

first, second, third = (created(runtime.cudaMalloc, ctypes.c_size_t(SIZE)) for _ in range(3))
for number in range(10, 30):
    names = {"copy": copy, "second": second, "third": third}
    exec(compile(SOURCE, f"cell-{number}.py", "exec"), names)
    copy(second, first)
    names["read"]()
    assert runtime.cudaDeviceSynchronize() == 0
    names.clear()
    gc.collect()
