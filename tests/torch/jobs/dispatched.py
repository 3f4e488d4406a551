"""Races and NaNs in operators whose kernels the guard knows nothing of."""

import ctypes
import sys

import torch
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile

SIZE = 64
WARM_UP = 2000
LONG_LIST = 5000
BATCH = 32
# out[i] = sqrt(in[i]). Its name has no signature, and both pointers lie in one struct.
ROOT = b""".version 7.0
.target sm_70
.address_size 64
.entry root(.param .align 8 .b8 both[16]) {
  .reg .b64 in, out, offset; .reg .b32 i; .reg .f32 x;
  ld.param.u64 in, [both]; ld.param.u64 out, [both+8];
  mov.u32 i, %tid.x; mul.wide.u32 offset, i, 4;
  add.u64 in, in, offset; add.u64 out, out, offset;
  ld.global.f32 x, [in]; sqrt.rn.f32 x, x; st.global.f32 [out], x;
  ret;
}"""


def launch_root(numbers, roots):
    driver = ctypes.CDLL("libcuda.so.1")
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuModuleLoadData(ctypes.byref(module), ROOT) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(function), module, b"root") == 0
    both = (ctypes.c_uint64 * 2)(numbers.data_ptr(), roots.data_ptr())
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(both))
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    shape = (1, 1, 1, len(numbers), 1, 1)
    assert driver.cuLaunchKernel(function, *shape, 0, stream, arguments, None) == 0


@torch.library.custom_op("example::root", mutates_args=())
def root(numbers: torch.Tensor) -> torch.Tensor:
    roots = torch.empty_like(numbers)
    launch_root(numbers, roots)
    return roots


@torch.library.custom_op("example::root_in_halves", mutates_args=())
def root_in_halves(numbers: torch.Tensor) -> torch.Tensor:
    roots = torch.empty_like(numbers)
    streams = [torch.cuda.Stream(), torch.cuda.Stream()]
    for stream, *halves in zip(streams, numbers.chunk(2), roots.chunk(2), strict=True):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            launch_root(*halves)
    for stream in streams:
        torch.cuda.current_stream().wait_stream(stream)
    return roots


# Its schema does not admit the write, as those that C++ infers do not.
library = torch.library.Library("example", "FRAGMENT")
library.define("root_into(Tensor numbers, Tensor roots) -> ()")
library.impl("root_into", launch_root, "CUDA")


def race(use, written=slice(None)):
    numbers, source = (torch.ones(SIZE, device="cuda") for _ in range(2))
    index = torch.tensor([1, 2], device="cuda")
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        numbers[written].copy_(source[written])
    if "fixed" in sys.argv:
        torch.cuda.current_stream().wait_stream(side)
    use(numbers, index)
    torch.cuda.synchronize()


def custom():
    race(lambda numbers, _: root(numbers))


def custom_nan():
    root(torch.full((SIZE,), -1.0, device="cuda")).cpu()


def undeclared_nan():
    roots = torch.zeros(SIZE, device="cuda")
    torch.ops.example.root_into(torch.full((SIZE,), -1.0, device="cuda"), roots)
    (roots * 2).cpu()


def healthy_custom():
    numbers = torch.ones(SIZE, device="cuda")
    roots = torch.empty_like(numbers)
    torch.ops.example.root_into(numbers, roots)
    assert (roots * root_in_halves(numbers)).sum() == SIZE


def nan_in_a_long_list():
    numbers = torch.ones(LONG_LIST, 1, device="cuda")
    numbers[-2] = -1
    (torch._foreach_sqrt(numbers.unbind())[-2] * 2).cpu()


def overflow_where_infs_were():
    table = torch.full((2, SIZE), 3e38, device="cuda")
    index, offsets = torch.tensor([0, 1], device="cuda"), torch.tensor([0], device="cuda")
    garbage = [torch.full((SIZE,), float("inf"), device="cuda") for _ in range(8)]
    del garbage
    sums = functional.embedding_bag(index, table, offsets, mode="sum")
    (sums - sums).cpu()


def pooling_beside_a_write():
    """The window ends before the last elements."""
    race(lambda numbers, _: functional.avg_pool1d(numbers[None], SIZE - 4), slice(SIZE - 2, None))


def unfold_a_large_batch():
    functional.unfold(torch.ones(BATCH, 4, 256, 256, device="cuda"), 2, stride=2)


def cat_after_many_on_the_cpu():
    for _ in range(WARM_UP):
        torch.cat([torch.ones(1), torch.ones(1)])
    race(lambda numbers, _: torch.cat([numbers, numbers]))


def gather():
    race(lambda numbers, index: numbers.gather(0, index))


def gather_beside_a_write():
    race(lambda numbers, index: numbers.gather(0, index), slice(SIZE // 2, None))


def topk_of_a_part_written():
    race(lambda numbers, _: numbers.topk(2), slice(SIZE // 2, None))


def topk_late():
    """Long after the guard has stopped looking at every call."""
    numbers = torch.ones(2, device="cuda")
    for _ in range(WARM_UP):
        numbers.view(2).topk(1)
    race(lambda numbers, _: numbers.topk(2))


def division_late():
    zeros = torch.zeros(2, device="cuda")
    for _ in range(WARM_UP):
        zeros / (zeros + 1)
    (zeros.half() / zeros.half()).cpu()


def topk_under_the_profiler():
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        race(lambda numbers, _: numbers.topk(2))
    assert "aten::topk" in {event.name for event in profiler.events()}


def topk_after_an_exception():
    try:
        torch.ones(1, device="cuda").topk(2)
    except RuntimeError:
        race(lambda numbers, _: numbers.topk(2))


def train():
    weight = torch.ones(SIZE, device="cuda", requires_grad=True)
    for _ in range(4):
        (weight * weight).softmax(0).sum().backward()


for case in sys.argv[1:]:
    if case != "fixed":
        globals()[case]()
