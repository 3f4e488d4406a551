"""Launches empty kernels on tensors of 32 floats, outside any operator."""

import ctypes

import torch

ELEMENTS = 32
# cunn_SoftMaxForward(float*, const float*, int), in at::native.
NAMESAKE = "_ZN2at6native19cunn_SoftMaxForwardEPfPKfi"


def launch(driver, name, types, values):
    parameters = ", ".join(f".param .{each} p{index}" for index, each in enumerate(types))
    text = f".version 7.0\n.target sm_70\n.address_size 64\n.entry {name}({parameters}) {{ ret; }}"
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuModuleLoadData(ctypes.byref(module), text.encode()) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(function), module, name.encode()) == 0
    words = [ctypes.c_uint64(value) for value in values]
    pointers = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
    assert driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, pointers, None) == 0


first, second = (torch.ones(ELEMENTS, device="cuda") for _ in range(2))
# gather(float* const*), whose operands may be anywhere.
launch(ctypes.CDLL("libcuda.so.1"), "_Z6gatherPKPf", ["u64"], [first.data_ptr()])
values = [first.data_ptr(), second.data_ptr(), ELEMENTS]
launch(ctypes.CDLL("libcuda.so.1"), NAMESAKE, ["u64", "u64", "u32"], values)
torch.cuda.synchronize()
