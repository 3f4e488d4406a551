"""A log that sheds its old records is a new file, for the same readers."""

import os
import stat
import struct
import subprocess
import time

import guarded
import pytest

PLAYER = guarded.BUILD / "tests" / "command" / "player"
ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
OWNER, USER, GROUP, MASK, OTHERS = 1, 2, 4, 16, 32
STRANGER = 4242


def access_list(reader):
    entries = [(OWNER, 6, -1), (USER, 4, reader), (GROUP, 0, -1), (MASK, 4, -1), (OTHERS, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def permissions_of(log):
    status = log.stat()
    lists = [os.getxattr(log, name) for name in os.listxattr(log) if name == ACCESS]
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, lists


def give_to_another_group(log):
    groups = [STRANGER] if os.getuid() == 0 else list(set(os.getgroups()) - {log.stat().st_gid})
    if not groups:
        pytest.skip("needs a second group")
    os.chown(log, -1, groups[0])


def set_list(path, name):
    try:
        os.setxattr(path, name, access_list(STRANGER))
    except OSError:
        pytest.skip("needs a file system with access control lists")


CHANGES = {
    "private": lambda log: log.chmod(0o600),
    "wider than the umask": lambda log: log.chmod(0o666),
    "group": give_to_another_group,
    "a list": lambda log: set_list(log, ACCESS),
    "none of its folder's list": lambda log: set_list(log.parent, DEFAULT),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_rewritten_log_keeps_its_permissions(tmp_path, change):
    variables = {**os.environ, "GUARD_DIR": str(tmp_path), "GUARD_LOG_LIMIT": "1"}
    with subprocess.Popen([PLAYER], stdin=subprocess.PIPE, env=variables, umask=0o022) as player:
        while not (logs := list(tmp_path.iterdir())):
            time.sleep(0.01)
        with logs[0].open() as first:
            CHANGES[change](logs[0])
            wanted = permissions_of(logs[0])
            player.communicate(b"shed\n", guarded.TIMEOUT_SECONDS)
            assert (player.returncode, os.fstat(first.fileno()).st_nlink) == (0, 0)
    assert permissions_of(logs[0]) == wanted
