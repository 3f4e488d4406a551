"""Runs operators of PyTorch's OpInfo database: ordered, in a race, and with a NaN planted.

Usage: job.py OUTCOMES FIRST STRIDE. It appends two lines to OUTCOMES for each operator, one before
and one after, and stops after BATCH of them or once the GPU has failed.
"""

import json
import os
import sys
import warnings
from pathlib import Path

import libguard
import samples
import torch
from torch.testing._internal.common_methods_invocations import op_db

BATCH = 150
TYPE_NAMES = {torch.float32: "fp32", torch.float16: "fp16"}
SCAN_KERNELS = "guard_scan"


def call_from(place, function, *arguments):
    """Findings are told apart by their stacks, so each trial gets a file name of its own."""
    code = compile("function(*arguments)", place, "eval")
    return eval(code, {"function": function, "arguments": arguments})


def run_beside_a_copy(case, is_fixed):
    case = case.on("cuda")
    source = case.first.clone()
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        case.first.copy_(source)
    if is_fixed:
        torch.cuda.current_stream().wait_stream(side)
    result = case.run()
    torch.cuda.synchronize()
    return result


def run_and_watch(case, touch_log):
    """Returns the result, and what the simulator saw each launch write."""
    case = case.on("cuda")
    torch.cuda.synchronize()
    touch_log.read()
    result = case.run()
    torch.cuda.synchronize()
    return result, [json.loads(line) for line in touch_log if SCAN_KERNELS not in line]


def middle_element(result):
    for tensor in samples.tensors_in(result):
        is_plain = tensor.is_cuda and tensor.layout == torch.strided and tensor.numel() > 0
        if is_plain and tensor.dtype in TYPE_NAMES and tensor.cpu().isfinite().all():
            return tensor, tensor[tuple(size // 2 for size in tensor.shape)].data_ptr()
    return None, None


def choose_plant(launches, address):
    """The last launch that wrote there: its name, its run, and the place among its writes."""
    for position, launch in reversed(list(enumerate(launches))):
        offset = 0
        for start, size in sorted(launch["writes"], key=lambda write: write[::-1]):
            if start <= address < start + size:
                run = sum(each["kernel"] == launch["kernel"] for each in launches[: position + 1])
                return launch["kernel"], run, offset + address - start
            offset += size
    return None


def plant_nan(case, touch_log):
    """Returns the kernel that left a NaN in the output, or None if none wrote floats there."""
    result, launches = run_and_watch(case, touch_log)
    tensor, address = middle_element(result)
    choice = choose_plant(launches, address) if tensor is not None else None
    if choice is None:
        return None
    kernel, run, offset = choice
    position = [each is tensor for each in samples.tensors_in(result)].index(True)
    order = f"{kernel}:{run}:{offset}:{TYPE_NAMES[tensor.dtype]}:nan"
    case = case.on("cuda")
    torch.cuda.synchronize()
    Path(os.environ["SIM_PLANT"]).write_text(order)
    planted = samples.tensors_in(case.run())[position]
    libguard.check(planted, "output")
    return kernel if planted.cpu().isnan().any() else None


def try_operator(name, operator, touch_log):
    case = samples.case_for(operator)
    if case is None:
        return {"skipped": "reads no first input"}
    call_from(f"fixed:{name}", run_beside_a_copy, case, True)
    call_from(f"race:{name}", run_beside_a_copy, case, False)
    if touch_log is None:
        return {}
    return {"planted": call_from(f"nan:{name}", plant_nan, case, touch_log)}


def main(path, first, stride):
    warnings.simplefilter("ignore")
    torch.ones(1, device="cuda")
    touches = os.environ.get("SIM_TOUCH_LOG")
    touch_log = touches and Path(touches).open()  # noqa: SIM115
    with Path(path).open("a", buffering=1) as outcomes:
        for index in range(first, len(op_db), stride)[:BATCH]:
            operator = op_db[index]
            name = ".".join(filter(None, [operator.name, operator.variant_test_name]))
            started = {"index": index, "name": name, "is_last": index + stride >= len(op_db)}
            print(json.dumps({**started, "skipped": "ends the process"}), file=outcomes)
            torch.manual_seed(index)
            try:
                outcome = try_operator(name, operator, touch_log)
            except Exception as error:
                outcome = {"skipped": "does not run", "error": str(error)[:200]}
            print(json.dumps({**started, **outcome}), file=outcomes)
            torch.cuda.synchronize()


main(sys.argv[1], *map(int, sys.argv[2:]))
