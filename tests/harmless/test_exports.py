"""What libguard.so offers to the process that it is loaded into, and what it asks of it."""

import re
import subprocess

import guarded
import pytest

DEPS = guarded.ROOT / ".deps"
DECLARED = guarded.BUILD / "tests" / "harmless" / "declared_exports.txt"
EXEC_HOOKS = {"execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe", "fexecve"}
LOADER_HOOKS = {"dlsym", "dlclose", "getenv", "_exit", "_Exit", "quick_exit", *EXEC_HOOKS}
SIGNAL_HOOKS = {"sigaction", "signal", "__sysv_signal", "sigprocmask", "pthread_sigmask"}
DESCRIPTOR_HOOKS = {"dup2", "dup3", "freopen", "freopen64"}
INTERFACE = {"libguard_request"}
IMPORTS_OF_GUARD_H = {"dl_iterate_phdr"}
C_LIBRARY = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "ld-linux-x86-64.so.2"}


def defined_in(library):
    """Names, each followed by @VERSION if it has one. The versions' own symbols are left out."""
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    rows = [line.split() for line in listing.splitlines()]
    return {name for _, kind, name in rows if kind != "A"}


def names_in(library):
    return {symbol.split("@")[0] for symbol in defined_in(library)}


def declared_exports():
    labels = ("".join(re.findall(r'"([^"]*)"', line)) for line in DECLARED.read_text().splitlines())
    return {label.split(", ")[-1] for label in labels} - IMPORTS_OF_GUARD_H


def first_present(*paths):
    for path in paths:
        if path.exists():
            return path
    pytest.skip(f"{paths[0].name} is not here")


def test_exports_are_exactly_the_declared_ones():
    exports = defined_in(guarded.LIBRARY)
    assert (
        exports == declared_exports() | LOADER_HOOKS | SIGNAL_HOOKS | DESCRIPTOR_HOOKS | INTERFACE
    )
    for symbol in exports - LOADER_HOOKS - SIGNAL_HOOKS - DESCRIPTOR_HOOKS - INTERFACE:
        assert re.match(r"cu|__cuda|nccl|_ZN3c10|_ZNK?2at|_ZN5torch", symbol)


@pytest.mark.parametrize("major", ["12", "13"])
@pytest.mark.parametrize("library", ["libcudart", "libcublas", "libcublasLt"])
def test_versioned_exports_exist_in_nvidias_library(library, major):
    soname = f"{library}.so.{major}"
    folder = DEPS / f"cuda{major}" / "lib"
    real = first_present(folder / soname, folder / "stubs" / f"{library}.so")
    exports = defined_in(guarded.LIBRARY)
    ours = {symbol.split("@")[0] for symbol in exports if symbol.endswith(f"@{soname}")}
    assert ours
    assert ours - names_in(real) == set()


def test_driver_exports_exist_in_nvidias_driver_or_a_newer_one():
    stub = first_present(DEPS / "cuda13" / "lib" / "stubs" / "libcuda.so")
    ours = {symbol for symbol in defined_in(guarded.LIBRARY) if re.match(r"cu[A-Z]", symbol)}
    assert ours
    newer = (guarded.ROOT / "sim" / "newer_functions.txt").read_text().split()
    assert ours - {*names_in(stub), *newer} == set()


def test_nccl_exports_exist_in_its_header_or_a_newer_release():
    header = first_present(DEPS / "nccl" / "include" / "nccl.h").read_text()
    ours = {symbol for symbol in defined_in(guarded.LIBRARY) if symbol.startswith("nccl")}
    assert ours
    newer = (guarded.ROOT / "sim" / "newer_functions.txt").read_text().split()
    assert ours - {*re.findall(r"ncclResult_t\s+(\w+)\(", header), *newer} == set()


def test_cudnn_exports_carry_its_version_and_exist_in_its_headers():
    headers = "".join(path.read_text() for path in (DEPS / "cudnn" / "include").glob("*.h"))
    ours = {symbol for symbol in defined_in(guarded.LIBRARY) if symbol.startswith("cudnn")}
    assert ours
    assert ours - {f"{name}@libcudnn.so.9" for name in re.findall(r"(\w+)\(", headers)} == set()


def test_only_the_c_library_is_needed():
    dynamic = subprocess.check_output(["readelf", "--dynamic", guarded.LIBRARY], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    assert "libc.so.6" in needed
    assert needed <= C_LIBRARY
