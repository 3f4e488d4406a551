"""'guard doctor' with the real PyTorch, and under the real torchrun."""

import json
import subprocess
import sys

import guarded
import torch

RANKS = 2


def checks_of(folder, command, gpus=1, **variables):
    environment = guarded.base_environment(gpus, "eager") | variables
    job = subprocess.run(
        [*map(str, command), "--python", sys.executable, "--json"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=guarded.TIMEOUT_SECONDS,
    )
    assert list(folder.iterdir()) == []
    assert job.stdout, job.stderr
    return job.returncode, {check["check"]: check for check in json.loads(job.stdout)["checks"]}


def test_what_it_learns_of_pytorch(tmp_path, record_property):
    _, checks = checks_of(tmp_path, [guarded.GUARD, "doctor"], TORCH_CUDA_ARCH_LIST="8.0,9.0")
    record_property("detail", checks["driver"]["found"])
    for name in ("driver", "pytorch", "architecture", "guard", "hooks"):
        assert checks[name]["result"] == "ok", checks[name]
    assert f"PyTorch {torch.__version__} " in checks["pytorch"]["found"]
    assert f"built for CUDA {torch.version.cuda}" in checks["pytorch"]["found"]
    assert "NCCL {}.{}.{} ".format(*torch.cuda.nccl.version()) in checks["nccl"]["found"]
    assert checks["arch-list"]["result"] == "problem"
    assert "Unknown CUDA arch (8.0,9.0)" in checks["arch-list"]["found"]


def test_under_torchrun(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", RANKS]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", guarded.free_port(), "--no-python"]
    status, checks = checks_of(tmp_path, [*torchrun, guarded.GUARD, "doctor", "--nccl"], RANKS)
    assert status == 0, checks
    assert list(checks) == ["ranks"]
    assert "2 ranks allocated and all-reduced to the right sum" in checks["ranks"]["found"]
