"""The tarball, unpacked and moved, and that all of it runs on glibc 2.28."""

import re
import shlex
import tarfile
from pathlib import Path

import installs
import pytest

NEWEST_VERSION = (2, 28)
GLIBC = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}
LOADER = "ld-linux-x86-64.so.2"


def binaries_under(folder):
    files = [folder / path for path in installs.files_under(folder)]
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


@pytest.mark.parametrize("package", ["unpacked", "venv"])
def test_no_binary_needs_more_than_the_old_glibc(package, request):
    folder = request.getfixturevalue(package)
    binaries = [path for path in binaries_under(folder) if not path.is_symlink()]
    assert {"guard", "libguard.so", "libcuda.so.1", "libunwind.so.8"} <= {b.name for b in binaries}
    for binary in binaries:
        facts = installs.output_of("readelf", "--dynamic", "--version-info", "--wide", binary)
        carried = {"libjansson.so.4"} if binary.name == "guard" else set()
        assert set(re.findall(r"\(NEEDED\).*\[(.*)\]", facts)) <= {*GLIBC, LOADER, *carried}, binary
        for name in re.findall(r"Name: GLIBC_(\S+)", facts):
            assert tuple(map(int, name.split("."))) <= NEWEST_VERSION, binary
        for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", facts):
            assert all(entry.startswith("$ORIGIN") for entry in path.split(":")), binary


def test_each_carried_library_has_its_licence(unpacked):
    private = [*unpacked.glob("lib/guard/*.so.*"), *unpacked.glob("lib/guard/sim/private/*")]
    licences = list(unpacked.glob("share/doc/libguard/licences/*"))
    names = {path.name.partition(".")[0].removeprefix("lib") for path in private}
    assert names == {path.stem.removeprefix("lib") for path in licences}
    assert all("Copyright" in path.read_text() for path in licences)


def test_every_user_may_read_it_and_only_its_owner_may_write(tarball):
    with tarfile.open(tarball) as archive:
        assert {(member.mode, member.uid) for member in archive} == {(0o644, 0), (0o755, 0)}


def test_it_catches_the_hpz_race_on_the_old_glibc(unpacked, tmp_path):
    python = [*installs.OLD_LOADER, installs.CONDA_PYTHON.resolve()]
    assert (
        installs.output_of(*python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
        == "glibc 2.28"
    )
    guard = unpacked / "bin/guard"
    outcome = installs.run_hpz(guard, python, tmp_path, report_with=installs.OLD_LOADER)
    installs.assert_hpz_race(outcome)
    assert all(process["coverage"]["scans"] > 0 for process in outcome.processes)


@pytest.fixture(scope="module")
def checked(unpacked, tmp_path_factory):
    """A C program, built through pkg-config."""
    program = tmp_path_factory.mktemp("checked") / "checked"
    search_path = installs.output_of(unpacked / "bin/guard", "path", "pkgconfig")
    flags = installs.output_of(
        "pkg-config", "--cflags", "--libs", "libguard", PKG_CONFIG_PATH=search_path
    )
    old = installs.OLD_GLIBC
    installs.output_of(
        "cc", f"--sysroot={old}", f"-B{old}/usr/lib64", f"-L{old}/usr/lib64",
        "-isystem", installs.DEPS / "cuda13/include", Path(__file__).with_name("checked.c"),
        *shlex.split(flags), "-ldl", "-o", program,
    )  # fmt: skip
    return program


@pytest.mark.parametrize("loader", [[], installs.OLD_LOADER], ids=["this-glibc", "old-glibc"])
def test_a_program_built_through_pkg_config_is_checked(unpacked, checked, loader, tmp_path):
    guard = unpacked / "bin/guard"
    outcome = installs.run_job(guard, [*loader, checked], tmp_path, GUARD_HOST_ACCESS=1)
    # One word that is copied to the host may be a flag, so its early read is a guess.
    verdicts = sorted((finding["check"], finding["severity"]) for finding in outcome.alarms)
    assert verdicts == [("order", "warning"), ("value", "error")]
    assert "two values" in outcome.stderrs[0]
    assert not loader or outcome.outputs == ["2.28\n"]


def test_pkg_config_gives_the_version_and_the_library(unpacked):
    def ask(question):
        search_path = unpacked / "lib/pkgconfig"
        return installs.output_of("pkg-config", question, "libguard", PKG_CONFIG_PATH=search_path)

    assert ask("--modversion") == installs.version()
    assert Path(ask("--variable=preload")).samefile(unpacked / "lib/libguard.so")
