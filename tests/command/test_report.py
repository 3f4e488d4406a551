"""'guard report' on whole, cut, damaged and old logs."""

import json
import shutil
from pathlib import Path

import pytest

FORMATS = Path(__file__).parent / "formats"


def only_log(shell):
    (log,) = shell.logs.iterdir()
    return log


def test_ranks_are_merged_and_the_status_says_whether_there_were_errors(shell):
    shell.job(ending="fixed", RANK="1")
    assert shell.guard("report", shell.logs).returncode == 0
    shell.job(SLURM_PROCID="10")
    shell.job(RANK="2", SLURM_PROCID="0")

    text = shell.guard("report")
    assert text.returncode == 1
    assert "[rank 2, seen 3 times]" in text.stdout
    assert text.stdout.endswith("2 errors, 0 warnings, 0 notes in 3 processes\n")
    report = shell.report()
    assert [process["rank"] for process in report["processes"]] == [1, 2, 10]
    assert [finding["rank"] for finding in report["findings"]] == [2, 10]


def test_no_logs_is_not_a_clean_run(shell):
    missing = shell.guard("report", shell.logs)
    assert (missing.returncode, "cannot read the folder" in missing.stderr) == (2, True)
    shell.logs.mkdir()
    empty = shell.guard("report", shell.logs)
    assert (empty.returncode, "no process was guarded" in empty.stderr) == (2, True)


def test_a_killed_process_keeps_its_findings(shell):
    shell.job(ending="killed")
    with only_log(shell).open("a") as log:
        log.write('{"type":"finding","id":2,"che')
    result = shell.guard("report")
    assert (result.returncode, result.stderr) == (1, "")
    assert "killed; when it last wrote" in result.stdout


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda text: text + "not json\n", "is damaged"),
        (lambda text: text.replace('"format":1', '"format":99'), "has format 99"),
        (lambda text: '{"loss": 1}\n', "is not a log of libguard"),
    ],
)
def test_a_damaged_log_is_named_and_is_not_clean(shell, damage, complaint):
    shell.job(ending="fixed")
    log = only_log(shell)
    log.write_text(damage(log.read_text()))
    result = shell.guard("report")
    assert result.returncode == 2
    assert complaint in result.stderr
    assert log.name in result.stderr


def test_names_from_the_job_cannot_drive_the_terminal(shell):
    shell.job()
    log = only_log(shell)
    log.write_text(log.read_text().replace("cudaMemcpyAsync", "\\u001b[2Jname"))
    assert "?[2Jname on stream 1" in shell.guard("report").stdout


@pytest.mark.parametrize("name", ["1", "1-traced"])
def test_a_log_of_format_1_opens_whole(shell, name):
    shell.logs.mkdir()
    shutil.copy(FORMATS / f"{name}.jsonl", shell.logs)
    report = shell.report()
    report["processes"][0].pop("log")
    expected = json.loads((FORMATS / f"{name}.json").read_text())
    for part, items in expected.items():
        for found, wanted in zip(report[part], items, strict=True):
            assert {field: found[field] for field in wanted} == wanted


def test_the_logs_of_ranks_in_format_1_are_joined(shell):
    found = json.loads(shell.guard("report", FORMATS / "1-ranks", "--json", "--all").stdout)
    expected = json.loads((FORMATS / "1-ranks.json").read_text())
    for part, items in expected.items():
        for item, wanted in zip(found[part], items, strict=True):
            assert {field: item[field] for field in wanted} == wanted


def test_a_trace_of_format_1_opens_whole(shell):
    shell.logs.mkdir()
    log = Path(shutil.copy(FORMATS / "1-traced.jsonl", shell.logs))
    records = [json.loads(line) for line in log.read_text().splitlines()]
    ops = [record for record in records if record.pop("type") == "op"]
    (trace,) = json.loads(shell.guard("trace", "--json").stdout)["traces"]
    assert trace["ops"] == ops
    assert [op["op"] for op in ops] == ["gemm", "dropout", "mul", "gemm", "adam"]
    assert " 0.00e+00  6.55e+04      output fp16[2, 4], 2 inf\n" in shell.guard("trace").stdout
    assert "more than 10 times, 6.27e+04 against 2\n" in shell.guard("compare").stdout


def test_every_counter_has_words(shell):
    shell.job(ending="fixed")
    log = only_log(shell)
    records = [json.loads(line) for line in log.read_text().splitlines() if line.strip()]
    for record in records:
        if record["type"] == "coverage":
            record |= {name: 7 for name, value in record.items() if type(value) is int}
    log.write_text("".join(json.dumps(record) + "\n" for record in records))
    text = shell.guard("report", shell.logs).stdout
    assert "7 streams merged with others, 7 events followed inexactly, 7 stacks shortened" in text
    assert "null" not in text
