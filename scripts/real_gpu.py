"""Finds this machine's real GPUs and NVIDIA's libraries, with nothing but the standard library.

real_gpu.py gpus           prints one line for each GPU, or says why there is none and fails
real_gpu.py library-path   prints the folders that hold NCCL, cuBLAS, cuDNN and the runtime
"""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path

NAME_SIZE = 256
LIBRARY_PATTERNS = ("libnccl.so.2", "libcublas.so.*", "libcudnn.so.9", "libcudart.so.*")


class NoGpuError(Exception):
    pass


def ask_driver(function: str, *arguments: object) -> None:
    try:
        status = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    except OSError as error:
        raise NoGpuError("NVIDIA's driver, libcuda.so.1, cannot be loaded") from error
    if status != 0:
        raise NoGpuError(f"{function} failed with CUDA error {status}")


def driver_version() -> str:
    version = ctypes.c_int()
    ask_driver("cuDriverGetVersion", ctypes.byref(version))
    return f"{version.value // 1000}.{version.value % 1000 // 10}"


def gpu_name(device: int) -> str:
    name = ctypes.create_string_buffer(NAME_SIZE)
    ask_driver("cuDeviceGetName", name, NAME_SIZE, device)
    return name.value.decode()


def gpu_names() -> list[str]:
    count = ctypes.c_int()
    ask_driver("cuInit", 0)
    ask_driver("cuDeviceGetCount", ctypes.byref(count))
    if count.value == 0:
        raise NoGpuError("the driver lists no device")
    names = [gpu_name(device) for device in range(count.value)]
    if "simulated" in names[0].lower():
        raise NoGpuError("the driver that loads is the simulator")
    return names


def candidate_folders() -> list[Path]:
    """PyTorch's wheels keep the libraries under nvidia/, older ones under torch/."""
    folders: list[Path] = []
    for package, pattern in (("nvidia", "*/lib"), ("torch", "lib")):
        spec = importlib.util.find_spec(package)
        for location in (spec.submodule_search_locations or []) if spec else []:
            folders += sorted(Path(location).glob(pattern))
    folders.append(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64"))
    if Path(sys.prefix, "conda-meta").exists():
        folders.append(Path(sys.prefix, "lib"))
    return folders


def library_folders() -> list[Path]:
    """Beyond those that the loader searches anyway."""
    return [
        folder
        for folder in candidate_folders()
        if any(any(folder.glob(pattern)) for pattern in LIBRARY_PATTERNS)
    ]


def main() -> None:
    if sys.argv[1:] == ["library-path"]:
        print(":".join(map(str, library_folders())))
    elif sys.argv[1:] == ["gpus"]:
        try:
            for name in gpu_names():
                print(f"{name}, with a driver for CUDA {driver_version()}")
        except NoGpuError as reason:
            sys.exit(f"no GPU: {reason}")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
