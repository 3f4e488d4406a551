"""What type each block of GPU memory held, and when, by PyTorch's own account.

The profiler is asked, and not a dispatch mode: it sees the temporaries inside an op, and it
does not change which kernels run.
"""

import math

import torch
from torch._C._profiler import _EventType, _TensorMetadata

# Where the dtype lies among the inputs.
DTYPE_POSITIONS = {"aten::empty": 1, "aten::empty_strided": 2}
SCALAR_TYPES = {
    0: torch.uint8,
    5: torch.float16,
    6: torch.float32,
    7: torch.float64,
    15: torch.bfloat16,
}


def walk(events):
    for event in events:
        yield event
        yield from walk(event.children)


def tensors_among(inputs):
    for item in inputs:
        if isinstance(item, list):
            yield from tensors_among(item)
        elif isinstance(item, _TensorMetadata):
            yield item


def requested_types(event):
    """Of a block that this op allocates. Scratch that no op takes in has no other witness."""
    name = event and event.name
    if name == "aten::mul":
        factors = {tensor.dtype for tensor in tensors_among(event.extra_fields.inputs)}
        return factors if len(factors) == 1 else set()
    if name not in DTYPE_POSITIONS:
        return set()
    code = event.extra_fields.inputs[DTYPE_POSITIONS[event.name]]
    return {SCALAR_TYPES[code]} if code in SCALAR_TYPES else set()


def is_gpu_allocation(event):
    fields = event.extra_fields
    is_memory = event.tag == _EventType.Allocation
    return is_memory and fields.device.type == "cuda" and fields.alloc_size > 0


def end_blocks_under(allocation, live):
    first, size = allocation.extra_fields.ptr, allocation.extra_fields.alloc_size
    for address, block in list(live.items()):
        if address < first + size and first < address + block["size"]:
            live.pop(address)["end"] = allocation.start_time_ns


class BlockTypes(torch.autograd.profiler.profile):
    def __init__(self):
        super().__init__(use_kineto=True, record_shapes=True, profile_memory=True)

    def blocks(self):
        """Each with address, size, start, end and dtype, which is None if it is not known.

        The profiler's tree lacks the frees between ops, so a block ends when its memory is reused.
        """
        events = walk(self.kineto_results.experimental_event_tree())
        blocks = []
        live = {}
        for event in sorted(events, key=lambda event: event.start_time_ns):
            fields = event.extra_fields
            if event.tag == _EventType.TorchOp:
                for tensor in tensors_among(fields.inputs):
                    if tensor.storage_data_ptr in live:
                        live[tensor.storage_data_ptr]["dtypes"].add(tensor.dtype)
            elif is_gpu_allocation(event):
                end_blocks_under(event, live)
                live[fields.ptr] = {
                    "address": fields.ptr,
                    "size": fields.alloc_size,
                    "start": event.start_time_ns,
                    "end": math.inf,
                    "dtypes": requested_types(event.parent),
                }
                blocks.append(live[fields.ptr])
        for block in blocks:
            dtypes = block.pop("dtypes")
            block["dtype"] = str(*dtypes) if len(dtypes) == 1 else None
        return blocks
