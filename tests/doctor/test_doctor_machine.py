"""Each fault of one machine, and its healthy twin."""

import ast
import os
import shutil
import signal
import subprocess
import time

import guarded
import pytest
import simulator
from clinic import Clinic, write

CHECKS = "driver pytorch library-path toolkit compiler architecture arch-list nccl preload guard"


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


def test_a_healthy_machine_passes_every_check(clinic):
    verdict = clinic.examine(SIM_GPUS=2)
    results = [(check["check"], check["result"]) for check in verdict.checks]
    # The made-up PyTorch runs no job.
    assert results == [*((name, "ok") for name in CHECKS.split()), ("hooks", "unchecked")]
    verdict.expect("driver", "ok", "for CUDA 13.0, with 2 x Simulated GPU")
    verdict.expect("guard", "ok", "found a planted NaN")


def test_lines_for_people_hold_the_fix_and_no_control_characters(clinic):
    status, output, errors = clinic.run("--sim=3", LD_PRELOAD=None, LD_LIBRARY_PATH="/no\x1b[2Jne")
    assert (status, errors) == (0, "")
    assert "3 x Simulated GPU" in output
    assert "\x1b" not in output
    assert "fix: correct this entry" in output
    assert output.endswith("0 problems, 1 warning, 2 unchecked\n")


def test_json_survives_bytes_that_are_not_utf8(clinic):
    verdict = clinic.examine(LD_LIBRARY_PATH=os.fsdecode(b"/caf\xe9"))
    verdict.expect("library-path", "warning", "/caf\ufffd")


@pytest.mark.parametrize(
    "flags", ["--timeout 0", "--timeout", "--sim=x", "--what", "word", "--python /none", "--dir ."]
)
def test_bad_flags(clinic, flags):
    status, output, errors = clinic.run(*flags.split())
    assert (status, output) == (2, "")
    assert flags.replace("=", " ").split()[0] in errors


def test_a_count_of_gpus_needs_its_equals_sign(clinic):
    status, _, errors = clinic.run("--sim", 2, "--json")
    assert status == 2
    assert "--sim=2" in errors


def test_the_inquiry_suits_the_python_of_an_old_system():
    source = (guarded.ROOT / "command" / "doctor" / "probes" / "inquiry.py").read_text()
    assert "__future__" not in source
    for node in ast.walk(ast.parse(source, feature_version=(3, 6))):
        annotation = getattr(node, "returns", None) or getattr(node, "annotation", None)
        assert annotation is None or isinstance(annotation, ast.Name | ast.Constant)


def test_help(clinic):
    status, output, _ = clinic.run("--help")
    assert status == 0
    assert "--nccl" in output


def test_the_command_links_no_cuda_library():
    needed = subprocess.check_output(["readelf", "-d", guarded.GUARD], text=True)
    assert "libc.so" in needed
    assert "libcu" not in needed
    assert "libnccl" not in needed


def test_no_driver(clinic):
    write(clinic.folder / "broken" / "libcuda.so.1")
    verdict = clinic.examine(LD_PRELOAD=None, LD_LIBRARY_PATH=clinic.folder / "broken")
    verdict.expect("driver", "problem", "no driver", "--sim")
    for name in ("pytorch", "architecture", "guard"):
        assert [check["result"] for check in verdict.of(name)] == ["unchecked"]


def test_no_visible_gpu(clinic):
    verdict = clinic.examine(CUDA_VISIBLE_DEVICES=5)
    verdict.expect("driver", "problem", "CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES is '5'")


@pytest.mark.parametrize(
    ("fault", "found", "fix"),
    [
        ("34", "(34)", "stub"),
        ("802", "(802)", "fabricmanager"),
        ("803", "(803)", "kernel module"),
        ("crash", "Segmentation fault", "nvidia-smi"),
    ],
)
def test_a_driver_that_does_not_start(clinic, fault, found, fix):
    clinic.examine(**clinic.fault("cuInit", fault)).expect("driver", "problem", found, fix)


def test_a_driver_and_a_pytorch_that_hang(clinic):
    clinic.torch(at_import="import time; time.sleep(1000)")
    verdict = clinic.examine("--timeout", 1, **clinic.fault("cuInit", "hang"))
    for name in ("driver", "pytorch"):
        assert verdict.of(name)[0]["result"] == "problem"
        assert "had not ended after 1 s" in verdict.of(name)[0]["found"]


def test_an_interrupted_doctor_tidies_up(clinic):
    process = clinic.start(**clinic.fault("cuInit", "hang"))
    while not any(clinic.variables["TMPDIR"].iterdir()) and process.poll() is None:
        time.sleep(0.01)
    process.terminate()
    clinic.finish(process)
    assert process.returncode == -signal.SIGTERM


def test_no_python(clinic):
    elsewhere = clinic.python.rename(clinic.folder / "elsewhere")
    clinic.examine().expect("pytorch", "unchecked", "no python", "--python")
    clinic.examine("--python", elsewhere).expect("pytorch", "ok", "PyTorch 2.7.0")


def test_no_pytorch(clinic):
    verdict = clinic.examine(PYTHONPATH=None)
    verdict.expect("pytorch", "unchecked", "has no PyTorch", "--python")
    verdict.expect("nccl", "unchecked", "the loader finds NCCL 2.")


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"at_import": "raise OSError('no\\nlibcudnn')"}, "raised OSError: no libcudnn"),
        ({"at_import": "import os; os.abort()"}, "died of a signal (Aborted)"),
        ({"cuda": None}, "the CPU only"),
    ],
)
def test_a_useless_pytorch(clinic, changes, found):
    clinic.torch(**changes)
    clinic.examine().expect("pytorch", "problem", found, "install")


def test_a_talkative_pytorch(clinic):
    clinic.torch(at_import="print('noise' * 200000, end='', flush=True)")
    clinic.examine().expect("pytorch", "ok")


def test_an_import_that_the_library_path_breaks(clinic):
    clinic.torch(at_import="import os; assert 'LD_LIBRARY_PATH' not in os.environ")
    verdict = clinic.examine(LD_LIBRARY_PATH=clinic.site)
    verdict.expect("pytorch", "problem", "AssertionError", "imports without LD_LIBRARY_PATH")


def test_pytorch_against_the_driver(clinic):
    clinic.examine(SIM_DRIVER_VERSION=12040).expect("pytorch", "ok", "minor-version compatibility")
    clinic.torch(cuda="13.0")
    verdict = clinic.examine(SIM_DRIVER_VERSION=12080, CUDA_HOME=clinic.toolkit("13.0"))
    verdict.expect("pytorch", "problem", "driver for CUDA 12.8", "PyTorch built for CUDA 12")


def test_a_toolkit_of_another_major_version(clinic):
    clinic.torch(cuda="11.3")
    clinic.examine().expect("toolkit", "warning", "A job that builds none is not affected")
    clinic.deepspeed("")
    clinic.examine().expect("toolkit", "problem", "is CUDA 12.8", "install the CUDA 11.3 toolkit")
    clinic.toolkit("11.1")
    fitting = clinic.toolkit("11.3")
    clinic.examine().expect("toolkit", "problem", "refuse", f"export CUDA_HOME={fitting} ")


@pytest.mark.parametrize(
    ("builder", "skip", "result"),
    [
        (None, None, "ok"),
        ("cuda_minor_mismatch_ok = {12: ['12.1', '12.3']}", None, "problem"),
        ("cuda_minor_mismatch_ok = {12: ['12.1', '12.3']}", 1, "ok"),
        ("cuda_minor_mismatch_ok = {12: ['12.1', '12.8']}", None, "ok"),
        ("has_table = False", None, "ok"),
    ],
)
def test_a_toolkit_of_another_minor_version(clinic, builder, skip, result):
    if builder:
        clinic.deepspeed(builder)
    verdict = clinic.examine(CUDA_HOME=clinic.toolkit("12.1"), DS_SKIP_CUDA_CHECK=skip)
    verdict.expect("toolkit", result, "is CUDA 12.1")


def test_the_nvcc_on_the_path(clinic):
    path = f"{clinic.toolkit('11.8')}/bin:{clinic.variables['PATH']}"
    clinic.examine(PATH=path).expect("toolkit", "warning", "which is CUDA 11.8")
    clinic.examine(PATH=path, CUDA_HOME=None).expect("toolkit", "warning", "(from PATH) is CUDA 11")


def test_a_toolkit_without_nvcc(clinic):
    clinic.examine(CUDA_HOME="/none").expect("toolkit", "warning", "No such file")
    verdict = clinic.examine(CUDA_HOME=clinic.site)
    verdict.expect("toolkit", "unchecked", "no extension can be built")
    verdict.expect("compiler", "unchecked")
    clinic.deepspeed("")
    clinic.examine(CUDA_HOME=clinic.site).expect("toolkit", "warning", "no op of DeepSpeed")


def test_a_compiler_that_nvcc_refuses(clinic):
    clinic.examine(CC="gcc-16").expect("compiler", "warning", "unsupported GNU")
    clinic.deepspeed("")
    clinic.examine(CC="gcc-16").expect("compiler", "problem", "unsupported GNU", "install a gcc")
    for release in (12, 13, 15):
        write(clinic.folder / "bin" / f"gcc-{release}")
    clinic.examine(CC="gcc-16").expect("compiler", "problem", "gcc-16", "CC=gcc-13 CXX=g++-13")
    clinic.examine(CC="gcc-13").expect("compiler", "ok", "gcc-13")


def test_the_real_nvcc(clinic):
    real = {"CUDA_HOME": guarded.ROOT / ".deps" / "cuda13", "PATH": os.environ["PATH"]}
    real |= {"PYTHONPATH": None, "CCACHE_DIR": clinic.folder / "ccache"}
    verdict = clinic.examine("--python", clinic.python, **real)
    assert "is CUDA 13." in verdict.of("toolkit")[0]["found"]
    assert verdict.of("compiler")[0]["result"] == "ok"
    future = f'#!/bin/sh\nexec {shutil.which("gcc")} -U__GNUC__ -D__GNUC__=99 "$@"\n'
    real["CC"] = write(clinic.folder / "future" / "gcc", future)
    (check,) = clinic.examine("--python", clinic.python, **real).of("compiler")
    assert check["result"] == "problem"
    assert "unsupported GNU version" in check["found"]


@pytest.mark.parametrize(
    ("gpu", "targets", "driver", "result"),
    [
        (89, "sm_80 sm_90", 13000, "ok"),
        (80, "sm_75 sm_86 compute_86", 13000, "problem"),
        (120, "sm_80 sm_90", 13000, "problem"),
        (120, "sm_90 compute_90", 12080, "warning"),
        (120, "sm_90 compute_90", 12040, "problem"),
        (90, "sm_90a", 13000, "ok"),
        (103, "sm_100a compute_100a", 13000, "problem"),
        (103, "sm_100f", 13000, "ok"),
        (120, "sm_100f compute_100f", 13000, "problem"),
    ],
)
def test_the_gpu_against_pytorchs_targets(clinic, gpu, targets, driver, result):
    clinic.torch(targets=targets)
    verdict = clinic.examine(SIM_ARCH=gpu, SIM_DRIVER_VERSION=driver, SIM_GPUS=2)
    verdict.expect("architecture", result, f"sm_{gpu}")


@pytest.mark.parametrize(
    ("value", "result", "found"),
    [
        ("8.0;9.0a", "ok", "machine code"),
        ("native", "ok", "in sight"),
        ("8.0;8.6", "problem", "no code that GPU 0 (sm_90) can run"),
        ("8.0+PTX", "warning", "only PTX"),
        ("8.0,9.0", "problem", "PyTorch refuses"),
        ("7.0;9.0", "problem", "asks for sm_70"),
    ],
)
def test_the_arch_list(clinic, value, result, found):
    clinic.examine(TORCH_CUDA_ARCH_LIST=value).expect("arch-list", result, found)


def test_an_nvcc_that_is_older_than_the_gpu(clinic):
    clinic.toolkit("12.8", codes="75 80")
    clinic.examine().expect("arch-list", "warning", "built for sm_90")


def test_missing_library_folders(clinic):
    clinic.examine(LD_LIBRARY_PATH="/none:/none").expect("library-path", "warning", "skips /none")
    clinic.examine(LD_LIBRARY_PATH=clinic.python).expect("library-path", "warning", "Not a dir")
    clinic.examine(LD_LIBRARY_PATH="/usr/$LIB").expect("library-path", "unchecked")
    clinic.examine(LD_LIBRARY_PATH=f"{clinic.site}:").expect("library-path", "ok")
    in_images = "/usr/local/nvidia/lib:/usr/local/nvidia/lib64"
    clinic.examine(LD_LIBRARY_PATH=in_images).expect("library-path", "ok")


@pytest.mark.parametrize("path", ["lib:lib64", "lib64:lib"])
def test_the_drivers_32_bit_libraries_shadow_nothing(clinic, path):
    write(clinic.folder / "lib" / "libcuda.so.1", "\x7fELF\x01".ljust(52, "\0"))
    write(clinic.folder / "lib64" / "libcuda.so.1", "\x7fELF\x02".ljust(64, "\0"))
    folders = ":".join(str(clinic.folder / name) for name in path.split(":"))
    clinic.examine(LD_LIBRARY_PATH=folders).expect("library-path", "ok")


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("a/libcublas.so.12.1.0", "b/libcublas.so.12.8.4", "warning"),
        ("a/libcublas.so.12.8.4", "b/libcublas.so.12.8.4", "ok"),
        ("a/libcublas.so.11.1.0", "b/libcublas.so.12.8.4", "ok"),
        ("a/libcurl.so.4.1.0", "b/libcurl.so.4.8.0", "ok"),
        ("compat/libcuda.so.1.580.1", "b/libcuda.so.1.535.1", "ok"),
        ("stubs/libcuda.so.1.0.0", "b/libcuda.so.1.535.1", "problem"),
        ("a/libcuda.so.1.535.1", "stubs/libcuda.so.1.0.0", "ok"),
    ],
)
def test_library_folders_that_shadow_each_other(clinic, first, second, result):
    files = [write(clinic.folder / name) for name in (first, second)]
    for file in files:
        file.with_suffix("").with_suffix("").symlink_to(file)
    verdict = clinic.examine(LD_LIBRARY_PATH=":".join(str(file.parent) for file in files))
    verdict.expect("library-path", result, "" if result == "ok" else str(files[0].parent))


def test_stubs_that_only_some_programs_open(clinic):
    stubs = write(clinic.folder / "stubs" / "libcuda.so").parent
    clinic.examine(LD_LIBRARY_PATH=stubs).expect("library-path", "warning", "opens libcuda.so")


def test_a_library_that_replaces_pytorchs_own(clinic):
    own = write(clinic.site / "nvidia" / "nccl" / "lib" / "libnccl.so.2")
    verdict = clinic.examine(LD_LIBRARY_PATH=simulator.LIBRARY_DIR)
    verdict.expect("library-path", "warning", f"loads {simulator.LIBRARY_DIR}/libnccl.so.2")
    clinic.examine(LD_LIBRARY_PATH=own.parent).expect("library-path", "ok")


def test_nccl_versions(clinic):
    clinic.examine().expect("nccl", "ok", f"{simulator.LIBRARY_DIR}/libnccl.so.2")
    clinic.torch(nccl=(2, 99, 1))
    clinic.examine().expect("nccl", "warning", "against NCCL 2.99.1 and loads NCCL 2.", "2.99.1")
    clinic.torch(at_import="del cuda.nccl")
    clinic.examine().expect("nccl", "warning", "has no NCCL")


def test_preloads(clinic):
    def examine(library):
        return clinic.examine(LD_PRELOAD=f"{library}:{clinic.simulator}")

    examine(guarded.LIBRARY).expect("guard", "ok")
    examine("/none/libguard.so").expect(
        "preload", "problem", "directory), and runs a job unguarded"
    )
    examine(write(clinic.folder / "libguard.so")).expect("preload", "problem", "not a library")
    examine(os.path.relpath(guarded.LIBRARY, clinic.work)).expect("preload", "warning", "relative")


def test_a_guard_behind_the_driver(clinic):
    verdict = clinic.examine(LD_PRELOAD=f"{clinic.simulator}:{guarded.LIBRARY}")
    assert [(check["check"], check["result"]) for check in verdict.alarms] == [
        ("preload", "warning"),
        ("guard", "problem"),
    ]


def test_a_scan_that_does_not_run(clinic):
    clinic.examine(SIM_KERNELS="skip").expect("guard", "problem", "missed a planted NaN")


def test_the_users_options_do_not_reach_the_scan(clinic):
    options = {"GUARD_MODE": "off", "GUARD_ON_ERROR": "abort", "GUARD_DIR": "logs"}
    verdict = clinic.examine(**options)
    verdict.expect("guard", "warning", "GUARD_MODE is off")
    assert verdict.of("guard")[0]["result"] == "ok"


def test_an_old_driver(clinic):
    clinic.examine(SIM_DRIVER_VERSION=12020).expect("guard", "warning", "cannot check kernels")


def test_no_temporary_folder(clinic):
    verdict = clinic.examine(TMPDIR="/none")
    verdict.expect("compiler", "unchecked", fix="TMPDIR")
    verdict.expect("guard", "unchecked", fix="TMPDIR")
