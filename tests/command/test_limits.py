"""Input past a bound of docs/architecture.md is refused with a message, and the rest is read."""

import json
import resource
import subprocess

import guarded
import pytest
from script import op, sight

MIB = 1 << 20
FORMATS = guarded.ROOT / "tests" / "command" / "formats"
SEEDS = guarded.ROOT / "tests" / "fuzz" / "seeds" / "logs"
# Far more than any of these needs, and far less than a loop over one of their numbers would.
CPU_SECONDS = 20


def write_log(shell, second_line):
    first, *rest = (FORMATS / "1.jsonl").read_text().splitlines()
    shell.logs.mkdir()
    (shell.logs / "a.jsonl").write_text("\n".join([first, second_line, *rest, ""]))


def padded_to(size):
    return '{"type":"later"}'.ljust(size)


def nested(depth):
    return '{"type":"later","value":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


@pytest.mark.parametrize(
    ("make_line", "size", "complaint"),
    [
        (padded_to, 16 * MIB, None),
        (padded_to, 16 * MIB + 1, "is longer than 16 MiB"),
        (nested, 2048, None),
        (nested, 2049, "is nested more than 2048 deep"),
        (nested, MIB, "is nested more than 2048 deep"),
    ],
)
def test_a_line_of_a_log(shell, make_line, size, complaint):
    write_log(shell, make_line(size))
    result = shell.guard("report", "--json")
    assert [found["kind"] for found in json.loads(result.stdout)["findings"]] == [
        "read-before-copy"
    ]
    expected = f"guard: guard-logs/a.jsonl:2 {complaint} and was left out\n" if complaint else ""
    assert result.stderr == expected


@pytest.mark.parametrize(
    ("size", "ops"), [(16 * MIB, ["long", "short"]), (16 * MIB + 1, ["short"])]
)
def test_a_line_of_a_trace(shell, size, ops):
    record = '{"type":"op","index":%d,"step":1,"op":"%s"}'
    write_log(shell, (record % (1, "long")).ljust(size) + "\n" + record % (2, "short"))
    result = shell.guard("trace", "--json")
    assert [each["op"] for each in json.loads(result.stdout)["traces"][0]["ops"]] == ops
    assert ("is longer than 16 MiB" in result.stderr) == ("long" not in ops)


def with_numbers(value, fields, number, is_chosen=False):
    if isinstance(value, dict):
        return {name: with_numbers(v, fields, number, name in fields) for name, v in value.items()}
    if isinstance(value, list):
        return [with_numbers(item, fields, number, is_chosen) for item in value]
    return number if is_chosen and type(value) is int else value


def limit_time():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


@pytest.mark.parametrize("number", [2**31 - 1, 2**62])
@pytest.mark.parametrize(
    "fields", ["world_size size", "rank", "step last issued done", "count elements shape index"]
)
def test_a_huge_number_sizes_nothing(shell, fields, number):
    shell.logs.mkdir()
    for seed in ("echo", "steps", "traces"):
        for index, log in enumerate((SEEDS / seed).read_text().split("\f")):
            records = [json.loads(line) for line in log.splitlines()]
            lines = [json.dumps(with_numbers(record, fields.split(), number)) for record in records]
            (shell.logs / f"{seed}{index}.jsonl").write_text("\n".join([*lines, ""]))
    for command in ["report", "report --json", "report --html /dev/stdout", "trace"]:
        result = subprocess.run(
            [guarded.GUARD, *command.split(), shell.logs],
            capture_output=True,
            preexec_fn=limit_time,
        )
        assert result.returncode == (0 if command == "trace" else 1)
        assert b"dropout" in result.stdout
        assert len(result.stdout) < MIB


@pytest.mark.parametrize(("size", "known"), [(2**20, 2**20), (2**20 + 1, None)])
def test_the_largest_world(shell, size, known):
    write_log(shell, json.dumps({"type": "rank", "rank": 3, "world_size": size}))
    report = json.loads(shell.guard("report", "--json", "--all").stdout)
    assert [job["world_size"] for job in report["jobs"]] == [known]


def hits_of(shell):
    return [rule["hits"] for rule in shell.report()["processes"][0]["suppressions"]]


@pytest.mark.parametrize("stars", [100, 100_000])
def test_a_glob_that_would_backtrack(shell, stars):
    name = "a" * 300
    rules = [f"{field}:{'*a' * stars}b\n" for field in ("kernel", "line", "module")]
    finding = sight(op(name, stack=f"{name}/{name}:1 in f", module=f"{name} {name}.{name}"))
    shell.play(finding, "".join(rules) + f"kernel:{'*a' * 100}")
    assert hits_of(shell) == [0, 0, 0, 1]


@pytest.mark.parametrize(("size", "hits"), [(MIB, [1]), (MIB + 1, [])])
def test_the_size_of_a_suppression_file(shell, size, hits):
    result = shell.play(sight(op("a")), "kind:nan\n#".ljust(size))
    assert hits_of(shell) == hits
    assert ("larger than 1048576 bytes; nothing is suppressed" in result.stderr) == (not hits)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--trace", f"1-{2**32}"),
        ("--trace", 2**64 + 1),
        ("--stop-after", 2**31),
        ("--stop-after", 2**64 + 1),
        ("--frames", 2**32 + 1),
        ("--log-limit", 2**62),
    ],
)
def test_a_huge_number_in_an_option(shell, flag, value):
    result = shell.guard("run", flag, str(value), "--", "true")
    assert result.returncode == 2
    assert flag in result.stderr
    assert str(value) in result.stderr
