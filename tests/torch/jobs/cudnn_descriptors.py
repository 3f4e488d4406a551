"""Builds a tensor descriptor, wrongly and then rightly, and prints cuDNN's answers as JSON."""

import ctypes
import json
import sys
from pathlib import Path

TENSOR_DESCRIPTOR = 17
DATA_TYPE, INT64 = 1, 3
# The attribute, its type and its elements: alignment, fp32, sizes, strides and an id.
ATTRIBUTES = [
    (900, INT64, [16]),
    (901, DATA_TYPE, [0]),
    (902, INT64, [2, 3, 4, 5]),
    (903, INT64, [60, 20, 5, 1]),
    (906, INT64, [1]),
]
MESSAGE_SIZE = 4096


def library_of(function):
    address = ctypes.cast(function, ctypes.c_void_p).value
    for mapping in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(bound, 16) for bound in mapping.split()[0].split("-"))
        if start <= address < end:
            return Path(mapping.split()[-1]).name
    return None


def main():
    cudnn = ctypes.CDLL(sys.argv[1])
    answers = []

    def note(status):
        message = ctypes.create_string_buffer(MESSAGE_SIZE)
        cudnn.cudnnGetLastErrorString(message, ctypes.c_size_t(MESSAGE_SIZE))
        answers.append([status, message.value.decode()])

    tensor = ctypes.c_void_p()
    note(cudnn.cudnnBackendCreateDescriptor(TENSOR_DESCRIPTOR, ctypes.byref(tensor)))
    note(cudnn.cudnnBackendFinalize(tensor))
    for name, kind, values in ATTRIBUTES:
        count = ctypes.c_int64(len(values))
        note(cudnn.cudnnBackendSetAttribute(tensor, name, kind, count, None))
        elements = (ctypes.c_int64 * len(values))(*values)
        note(cudnn.cudnnBackendSetAttribute(tensor, name, kind, count, elements))
    note(cudnn.cudnnBackendFinalize(tensor))
    note(cudnn.cudnnBackendExecute(None, tensor, tensor))
    note(cudnn.cudnnBackendDestroyDescriptor(tensor))
    is_wrapped = library_of(cudnn.cudnnBackendExecute) == "libguard.so"
    print(json.dumps({"is_wrapped": is_wrapped, "answers": answers}))


if __name__ == "__main__":
    main()
