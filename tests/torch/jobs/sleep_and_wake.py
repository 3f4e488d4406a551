"""Gives a live tensor's memory back and maps new memory at its address, as vLLM's sleep does.

Run it with expandable segments. With the argument "fixed" the division makes no NaN.
"""

import ctypes
import sys

import torch

PAGE = 20 << 20  # of a large expandable segment
PINNED, ON_DEVICE, READ_WRITE = 1, 1, 3

driver = ctypes.CDLL("libcuda.so.1")
word = ctypes.c_uint64


def check(status):
    assert status == 0, status


def map_anew(address):
    properties = (ctypes.c_int * 8)(PINNED, 0, ON_DEVICE, 0)
    access = (ctypes.c_int * 3)(ON_DEVICE, 0, READ_WRITE)
    handle = word()
    check(driver.cuMemUnmap(word(address), word(PAGE)))
    check(driver.cuMemCreate(ctypes.byref(handle), word(PAGE), properties, word(0)))
    check(driver.cuMemMap(word(address), word(PAGE), word(0), handle, word(0)))
    check(driver.cuMemSetAccess(word(address), word(PAGE), access, word(1)))


weights = torch.empty(PAGE // 8, device="cuda")
torch.cuda.synchronize()
map_anew(weights.data_ptr())

row = weights[:64]
row.fill_(1.0 if "fixed" in sys.argv else 0.0)
row.div_(row)
print((row * 2).sum().item())
