"""Logs read the same after people have moved, joined or compressed them."""

import bz2
import gzip
import json
import lzma
import os
import shutil
from pathlib import Path

import pytest

FORMATS = Path(__file__).parent / "formats"
PACKERS = {".gz": gzip, ".xz": lzma, ".bz2": bz2}


def in_subfolders(logs):
    return {f"4711/node{i}/log.jsonl": log for i, log in enumerate(logs)}


def joined(logs):
    return {"all.jsonl": b"".join(logs)}


def joined_after_a_kill(logs):
    return {"all.jsonl": b'{"type":"pulse","ti'.join(logs)}


def compressed(logs, suffix=".gz"):
    return {f"{i}.jsonl{suffix}": PACKERS[suffix].compress(log) for i, log in enumerate(logs)}


def joined_and_compressed(logs):
    return {"below/all.jsonl.gz": b"".join(compressed(logs).values())}


def beside_copies(logs):
    early = {"early.jsonl": b"".join(logs[0].splitlines(keepends=True)[:2])}
    return {**early, **in_subfolders(logs), **joined(logs), **compressed(logs)}


def among_other_files(logs):
    data = b'{"loss": 1}\n'
    others = {"data/a.jsonl": data, "data/b.jsonl.gz": gzip.compress(data * 100_000)}
    beside = {"train.jsonl": data, "train-1.jsonl.gz": gzip.compress(data * 100_000)}
    return {**in_subfolders(logs), **others, **beside}


FORMS = [
    in_subfolders,
    joined,
    joined_after_a_kill,
    compressed,
    joined_and_compressed,
    beside_copies,
    among_other_files,
]


def lay_out(shell, files):
    shutil.rmtree(shell.logs, ignore_errors=True)
    for name, contents in files.items():
        (shell.logs / name).parent.mkdir(parents=True, exist_ok=True)
        (shell.logs / name).write_bytes(contents)


def logs_of_ranks():
    return [log.read_bytes() for log in sorted((FORMATS / "1-ranks").iterdir())]


def logs_with_traces():
    first, rest = (FORMATS / "1-traced.jsonl").read_bytes().split(b"\n", 1)
    process = json.loads(first)
    heads = [{**process, "rank": rank, "pid": rank + 1} for rank in range(2)]
    return [
        json.dumps(head, separators=(",", ":")).encode() + b"\n" + rest.replace(b"gemm", name)
        for head, name in zip(heads, [b"gemm", b"other"], strict=True)
    ]


def outcome(shell, *command):
    result = shell.guard(*command)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("logs", "command"),
    [(logs_of_ranks, "report"), (logs_with_traces, "trace"), (logs_with_traces, "compare")],
)
def test_each_command_gives_what_it_gave_for_the_plain_logs(shell, form, logs, command):
    lay_out(shell, {f"{i}.jsonl": log for i, log in enumerate(logs())})
    expected = outcome(shell, command)
    assert "rank 1" in expected[1]
    lay_out(shell, form(logs()))
    assert outcome(shell, command) == expected


@pytest.mark.parametrize("form", FORMS)
def test_the_page_has_each_ranks_own_steps(shell, form):
    step = b'{"type":"step","first":1,"last":%d,"outputs":1,"peaks":[]}\n'
    logs = [log + step % (10 * rank + 10) for rank, log in enumerate(logs_with_traces())]

    def rank_map(files):
        lay_out(shell, files)
        assert shell.guard("report", "--html", "page.html").stderr == ""
        page = (shell.folder / "page.html").read_text()
        assert "20 steps" in page
        return page[: page.index('id="processes"')]

    assert rank_map(form(logs)) == rank_map({f"{i}.jsonl": log for i, log in enumerate(logs)})


@pytest.mark.parametrize(("suffix", "program"), [(".xz", "xz"), (".bz2", "bzip2")])
def test_other_packers(shell, suffix, program):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is missing")
    lay_out(shell, compressed(logs_of_ranks(), suffix))
    assert len(shell.report()["processes"]) == len(logs_of_ranks())


def test_two_steps_of_one_long_compressed_trace_are_read_side_by_side(shell):
    head = logs_with_traces()[0].splitlines(keepends=True)[0]
    op = b'{"type":"op","index":%d,"step":%d,"op":"op%d","tensors":[]}\n'
    ops = [op % (i, 1 + i // 1000, i % 1000) for i in range(2000)]
    lay_out(shell, compressed([head + b"".join(ops)]))
    status, text, complaints = outcome(shell, "compare")
    assert (status, "1000 ops" in text, complaints) == (0, True, "")


def test_one_file_can_be_named_and_a_loop_of_links_is_harmless(shell):
    lay_out(shell, joined(logs_of_ranks()))
    (shell.logs / "loop").symlink_to(shell.logs)
    assert outcome(shell, "report", "guard-logs/all.jsonl") == outcome(shell, "report")
    assert {process["log"] for process in shell.report()["processes"]} == {
        str(shell.logs / "all.jsonl")
    }


def test_what_cannot_be_unpacked_is_named_and_is_not_clean(shell):
    shell.job(ending="fixed")
    log = next(shell.logs.iterdir()).read_bytes()
    lay_out(shell, {"cut.jsonl.gz": gzip.compress(log)[:-4]})
    status, _, complaint = outcome(shell, "report")
    assert (status, "could not unpack all of guard-logs/cut.jsonl.gz" in complaint) == (2, True)
    result = shell.guard("report", PATH=str(shell.folder))
    assert (result.returncode, "cannot run gzip on" in result.stderr) == (2, True)


def test_a_foreign_file_is_not_unpacked(shell):
    shell.job(ending="fixed")
    (shell.logs / "train.jsonl.gz").write_bytes(gzip.compress(b'{"loss": 1}\n' * 100_000))
    result = shell.guard("report", TMPDIR="/dev/null")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "make", "status"),
    [
        ("lost+found", Path.mkdir, 0),
        ("train.jsonl", Path.touch, 0),
        ("node-7.jsonl", Path.touch, 2),
    ],
)
def test_what_cannot_be_read_is_named_and_fails_only_if_it_is_a_log(shell, name, make, status):
    shell.job(ending="fixed")
    make(shell.logs / name, mode=0)
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    result = shell.execute([*as_user, shell.program, "report"], {})
    assert (result.returncode, f"{name}: Permission denied" in result.stderr) == (status, True)


def test_joined_logs_that_were_reformatted_are_not_mixed_up(shell):
    lines = b"".join(logs_of_ranks()).splitlines()
    lay_out(shell, {"all.jsonl": "".join(f"{json.dumps(json.loads(x))}\n" for x in lines).encode()})
    assert "begins another log" in shell.guard("report").stderr
    assert len(shell.report()["processes"]) == 1


@pytest.mark.parametrize(
    "value",
    [
        *("0", "-0", "-17", "999999999999999999", "9223372036854775807", "1.5", "1e3", "[]", "{}"),
        *('"a\\"b"', '"é"', '""', "[null,true,false]", "[1, 2]", "[" * 20 + "]" * 20),
        '{"a":1,"a":{"b":[2]}}',
    ],
)
def test_json_means_the_same_whether_it_is_plain_or_not(shell, value):
    lay_out(shell, {"a.jsonl": f'{{"type":"process","format":1,"x":{value}}}\n'.encode()})
    assert shell.report()["processes"][0]["x"] == json.loads(value)


@pytest.mark.parametrize(
    "value", ["01", "-", "[1,]", "[1}", '{"a"}', '{"a":1,}', "nul", '"a', "1}"]
)
def test_what_is_nearly_plain_json_is_damaged(shell, value):
    lay_out(shell, {"a.jsonl": f'{{"type":"process","format":1}}\n{{"x":{value}}}\n'.encode()})
    assert "a.jsonl:2 is damaged" in shell.guard("report").stderr
