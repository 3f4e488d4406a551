"""What the checks find on this machine, and the environment that they run in."""

import importlib.metadata
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "scripts"))

import real_gpu  # noqa: E402

OPTIONAL_LIBRARIES = [
    "libnccl.so.2",
    "libcudnn.so.9",
    *(f"lib{name}.so.{major}" for name in ("cublas", "cublasLt") for major in (12, 13)),
]
OPTIONAL_MODULES = ["torch", "transformers", "numpy", "psutil", "setuptools"]


def has_module(name):
    return importlib.util.find_spec(name) is not None


def version_of(package):
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"no {package}"


def joined(*paths):
    return os.pathsep.join(str(path) for path in paths if path)


class Machine:
    """In a rehearsal the simulator's libraries take the place of NVIDIA's, and nothing else."""

    def __init__(self, bundle, scratch, simulated_gpus):
        self.bundle = bundle
        self.scratch = scratch
        self.is_rehearsal = simulated_gpus > 0
        self.simulator = bundle / "lib" / "guard" / "sim"
        self.gpus = ["simulated GPU"] * simulated_gpus or real_gpu.gpu_names()
        self.library_folders = [self.simulator] if simulated_gpus else real_gpu.library_folders()
        self.missing = [name for name in OPTIONAL_MODULES if not has_module(name)]
        self.missing += [name for name in OPTIONAL_LIBRARIES if not self.can_load(name)]
        self.link_missing_extras()

    def library_path(self):
        runtime = None if self.is_rehearsal else self.bundle / "nvidia"
        inherited = None if self.is_rehearsal else os.environ.get("LD_LIBRARY_PATH")
        return joined(runtime, self.bundle / "support", inherited, *self.library_folders)

    def can_load(self, library):
        command = [sys.executable, "-S", "-c", f"import ctypes; ctypes.CDLL('{library}')"]
        environment = {**os.environ, "LD_LIBRARY_PATH": self.library_path()}
        return subprocess.run(command, env=environment, capture_output=True).returncode == 0

    def link_missing_extras(self):
        """The bundle's copy of a package must not hide the one that PyTorch was installed with."""
        for entry in (self.bundle / "python" / "portable-extras" / "site").iterdir():
            if entry.stem.isidentifier() and not has_module(entry.stem):
                (self.scratch / entry.name).symlink_to(entry)

    def environment(self, for_torch):
        """PyTorch finds its own libraries, and must not be handed others."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("GUARD_", "SIM_", "CK_", "PYTEST_"))
        }
        environment = {
            **inherited,
            "LIBGUARD_BUILD": self.bundle,
            "LIBGUARD_REAL_GPUS": len(self.gpus),
            "LIBGUARD_DEEPSPEED": self.bundle / "python",
            "PYTHONPATH": joined(os.environ.get("PYTHONPATH"), self.scratch),
            "PYTHONDONTWRITEBYTECODE": 1,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
        }
        if not for_torch:
            environment["LD_LIBRARY_PATH"] = self.library_path()
        if self.is_rehearsal:
            # Like a real GPU, this schedule runs work without being asked for it.
            environment |= {"SIM_SCHEDULE": "eager", "SIM_GPUS": len(self.gpus)}
            environment["LIBGUARD_REHEARSAL"] = 1
            environment.pop("CUDA_VISIBLE_DEVICES", None)
        if self.is_rehearsal and for_torch:
            environment["LD_PRELOAD"] = joined(*sorted(self.simulator.glob("lib*.so.*")))
        return {name: str(value) for name, value in environment.items()}

    def describe(self):
        if self.is_rehearsal:
            device = "REHEARSAL: these are SIMULATOR results, and say nothing about a real GPU"
        else:
            device = f"{self.gpus[0]}, with a driver for CUDA {real_gpu.driver_version()}"
        python = f"Python {sys.version.split()[0]}"
        packages = ", ".join(map(version_of, ("torch", "transformers")))
        built = (self.bundle / "built.txt").read_text().strip()
        return f"{device}\nGPUs: {len(self.gpus)}; {python}, {packages}; built from {built}"
