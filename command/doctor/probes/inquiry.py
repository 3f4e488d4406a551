"""Tells 'guard doctor' about the job's PyTorch. It judges nothing, and only 'train' starts a GPU.

It must run on Python 3.6, which is a RHEL 8 node's until an environment is activated.
"""

import sys

# With -c, the current folder would come before the installed packages.
# ruff: noqa: E402
sys.path[:] = [folder for folder in sys.path if folder]

import ast
import contextlib
import ctypes
import importlib
import importlib.util
import json
import os
import re
from pathlib import Path
from typing import Any

FACT_MARK = "guard-doctor-fact "
BACKWARD_PASSES = 4


class SymbolPlace(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


def tell(**facts: object) -> None:
    line = FACT_MARK + json.dumps(facts, ensure_ascii=False) + "\n"
    os.write(1, line.encode(errors="replace"))


def described(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def package_folder(name: str) -> "Path | None":
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def tell_of_nccl(torch: Any, folder: Path) -> None:
    """torch.cuda.nccl.version() gives the version of the header, whatever library is loaded."""
    with contextlib.suppress(AttributeError):
        tell(nccl_built=".".join(map(str, torch.cuda.nccl.version()[:3])))
    # The order in which the loader binds PyTorch's calls.
    for scope in (None, str(folder / "lib" / "libtorch_cuda.so"), "libnccl.so.2"):
        with contextlib.suppress(OSError, AttributeError):
            function = ctypes.CDLL(scope, os.RTLD_NOLOAD).ncclGetVersion
            code = ctypes.c_int()
            place = SymbolPlace()
            function(ctypes.byref(code))
            ctypes.CDLL("libdl.so.2").dladdr(function, ctypes.byref(place))
            tell(nccl_code=code.value, nccl_path=os.path.abspath(os.fsdecode(place.file)))
            return


def replaced_libraries(folder: Path) -> "list[str]":
    """Those that came from LD_LIBRARY_PATH although PyTorch's packages hold their own."""
    mapped = Path("/proc/self/maps").read_text(errors="replace")
    entries = re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", ""))
    return [
        str(Path(entry, own.name))
        for own in sorted(folder.parent.glob("nvidia/*/lib/lib*.so.*"))
        for entry in filter(None, entries)
        if f" {Path(entry, own.name).resolve()}\n" in mapped and f" {own.resolve()}\n" not in mapped
    ]


def tell_of_deepspeed() -> None:
    """Its source is read, since importing it writes to the home folder."""
    folder = package_folder("deepspeed")
    if folder is None:
        return
    tell(deepspeed=True)
    builder = folder / "ops" / "op_builder" / "builder.py"
    for node in ast.parse(builder.read_bytes()).body:
        if isinstance(node, ast.Assign) and "cuda_minor_mismatch_ok" in ast.dump(node.targets[0]):
            table = ast.literal_eval(node.value)
            tell(deepspeed_mixes=[version for row in table.values() for version in row])


def tell_of_extension_targets() -> None:
    """PyTorch's own reading of the variable, since each release knows other names."""
    if os.environ.get("TORCH_CUDA_ARCH_LIST", "") in ("", "native"):
        return
    extensions = importlib.import_module("torch.utils.cpp_extension")
    try:
        flags = extensions._get_cuda_arch_flags()
    except ValueError as error:
        tell(extension_error=str(error))
    else:
        tell(extension_targets=" ".join(flag.rpartition("code=")[2] for flag in flags))


def train() -> None:
    """The guard judges its hook into autograd at the fourth backward pass."""
    weight = importlib.import_module("torch").ones(2, device="cuda", requires_grad=True)
    for _ in range(BACKWARD_PASSES):
        (weight * weight).sum().backward()


def main() -> None:
    folder = package_folder("torch")
    tell(python=sys.executable, has_torch=folder is not None)
    if folder is None:
        return
    try:
        torch = importlib.import_module("torch")
        tell(torch=str(torch.__version__), cuda=torch.version.cuda, hip=torch.version.hip)
    except Exception as error:
        tell(import_error=described(error))
        return
    # What fails here is left untold, and so unchecked.
    with contextlib.suppress(Exception):
        tell_of_nccl(torch, folder)
    if sys.argv[1] == "nccl":
        return
    with contextlib.suppress(Exception):
        # torch.cuda.get_arch_list() would start the driver, and is empty without one.
        tell(targets=torch._C._cuda_getArchFlags())
    with contextlib.suppress(Exception):
        tell(replaced=replaced_libraries(folder))
    with contextlib.suppress(Exception):
        tell_of_deepspeed()
    with contextlib.suppress(Exception):
        tell_of_extension_targets()


if __name__ == "__main__":
    if sys.argv[1] == "train":
        train()
    else:
        main()
        os._exit(0)
