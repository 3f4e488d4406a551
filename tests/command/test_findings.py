"""What is logged and shown of a finding, with made-up findings."""

import json
import subprocess

import pytest
from script import DROPOUT, OVERFLOW, op, sight, tensor

SHOWN = """\
guard: error: the message  [rank 0, step 3, forward]
  buffer   the buffer
  element  [1, 2] of [2, 4]
  clean    last in step 2
  born     dropout on stream 1
           in block.2.dropout Dropout
           model.py:11 in forward
           train.py:5 in main
  reached  mul on stream 1
           in Net, backward node MulBackward0, region a/b; its forward op was at
           model.py:30 in forward
  path     block.2.dropout Dropout: dropout at model.py:11 in forward
           Net, backward node MulBackward0, region a/b: mul, forward op at model.py:30 in forward
           ... 5 more ...
           step 4: adam
  The advice.
    abs min   abs max  2 ops, ending with the origin
                       step 3, forward: block.2.wo Linear
                         gemm at model.py:10 in forward
   1.00e-03  7.50e-01      weight fp16[2, 4]
   0.00e+00  3.00e+02      input  fp16[2, 4]
   1.00e-01  6.27e+04      output fp16[2, 4]
                       block.2.dropout Dropout
                         dropout at model.py:11 in forward
   1.00e-01  6.27e+04      input  fp16[2, 4]
   0.00e+00  6.55e+04      output fp16[2, 4], 2 inf
          -         -      output fp16[8], 8 NaN (with its surroundings)
          -         -      output fp16[2, 4] (no scan)
"""
BRIEF = """\
guard: error: the message  [rank 0, step 3, forward]
  born     dropout in block.2.dropout Dropout
           model.py:11 in forward
  buffer   the buffer, first at [1, 2]
  reached  mul in Net, backward node MulBackward0, region a/b, forward op at model.py:30 in forward
  clean    last in step 2
  The advice.
  In full: guard report """
VERDICT = (
    "verdict: error: the message  [rank 0, step 3, in block.2.dropout Dropout, at model.py:11,"
)
SCOPE = ["phase", "module", "class", "node", "region"]


def pick(record, *fields):
    return [record[field] for field in fields]


def test_a_bad_value_is_brief_on_stderr_and_whole_in_the_report(shell):
    assert shell.play(OVERFLOW).stderr.startswith(BRIEF)
    verdict, _, rest = shell.guard("report").stdout.partition("\n\n")
    assert verdict.startswith(VERDICT)
    assert rest.startswith(f"{SHOWN}\nrank 0 (")


def test_without_a_log_stderr_has_it_all(shell):
    assert SHOWN in shell.play(OVERFLOW, GUARD_DIR="/dev/null/logs").stderr


def test_the_fields_of_a_value_finding(shell):
    shell.play(OVERFLOW)
    (finding,) = shell.report()["findings"]
    born, reached = finding["accesses"]
    assert pick(finding, *SCOPE) == ["forward", "block.2.dropout", "Dropout", None, None]
    assert pick(born, *SCOPE) == pick(finding, *SCOPE)
    assert pick(reached, *SCOPE) == ["backward", "", "Net", "MulBackward0", "a/b"]
    assert ("forward_site" in born, reached["forward_site"]) == (False, True)
    assert finding["element"] == {"offset": 6, "shape": [2, 4], "index": [1, 2]}
    assert pick(finding, "last_clean_step", "share", "omitted_hops") == [2, 0.25, 5]
    assert [pick(hop, "op", "step", "line", "module") for hop in finding["path"]] == [
        ["dropout", 3, "/job/model.py:11 in forward", "block.2.dropout"],
        ["mul", 3, "/job/model.py:30 in forward", ""],
        ["adam", 4, None, None],
    ]
    gemm, dropout = finding["frames"]
    assert pick(gemm, "index", "step", "op", "stream") == [40, 3, "gemm", "the default stream"]
    common = {
        "extent": "exact",
        "dtype": "fp16",
        "elements": 8,
        "shape": [2, 4],
        "nan": 0,
        "inf": 0,
    }
    assert gemm["tensors"] == [
        {**common, "role": "weight", "abs_min": 0.001, "abs_max": 0.75},
        {**common, "role": "input", "abs_min": 0, "abs_max": 300},
        {**common, "role": "output", "abs_min": 0.1, "abs_max": 62700, "checksum": "f" * 16},
    ]
    assert [pick(each, "extent", "abs_max", "nan", "inf") for each in dropout["tensors"][1:]] == [
        ["exact", 65504, 0, 2],
        ["wider", None, 8, 0],
        ["unscanned", None, 0, 0],
    ]


def test_what_is_not_known_is_left_out(shell):
    printed = shell.play(f"element 6\n{sight(op('a'))}clean 0\n{sight(op('b'), key=2)}").stderr
    unknown, never_clean = shell.report()["findings"]
    assert unknown["element"] == {"offset": 6}
    assert {"last_clean_step", "share", "step"}.isdisjoint(unknown)
    assert pick(unknown, *SCOPE) == [None] * len(SCOPE)
    assert never_clean["last_clean_step"] == 0
    assert printed.count("  clean    in no earlier step\n") == 1


def test_a_race_has_the_scope_of_its_later_access(shell):
    printed = shell.play(sight(DROPOUT, op("adam", phase="optimizer"), check="order")).stderr
    assert "[rank 0, step 3, optimizer]" in printed
    assert pick(shell.report()["findings"][0], "phase", "module") == ["optimizer", None]


def test_a_crowded_frame_keeps_its_bad_tensors_and_then_its_outputs(shell):
    inputs = [tensor("input", high=number, nan=int(number == 90)) for number in range(100)]
    outputs = [tensor(high=number, inf=int(number == 199)) for number in range(100, 200)]
    shell.play(f"{op('foreach', *inputs, *outputs)}frame 0\n{sight(op('a'))}")
    (frame,) = shell.report()["findings"][0]["frames"]
    assert [each["abs_max"] for each in frame["tensors"]] == [90, *range(100, 110), 199]
    assert frame["omitted_tensors"] == 188
    assert " and 188 more\n" in shell.guard("report").stdout


def test_the_largest_finding_is_whole(shell):
    name = '"\x01' * 200
    frames = op(name, *[tensor()] * 300) + "frame 0\n" * 1000
    shell.play(frames + sight(op("a")))
    assert [frame["op"] for frame in shell.report()["findings"][0]["frames"]] == [name] * 1000
    assert shell.guard("report").stdout.count(" and 288 more\n") == 1000


def test_no_name_from_the_job_can_drive_the_terminal(shell):
    evil = op("o\x1b", module="c\x1b p\x1b", node="n\x1b", region="r\x1b", stack="f\x1b")
    script = f"{evil}frame 0\nhop 0\ntrace 0 1\n{sight(evil)}"
    printed = shell.play(script, "kernel:\x1b", GUARD_TRACE="all", GUARD_RUN="\x1b").stderr
    for text in printed, shell.guard("report").stdout, shell.guard("trace").stdout:
        assert "p? c?, " in text and "region r?" in text
        assert "\x1b" not in text


def test_a_decimal_comma_stays_out_of_the_log(shell):
    command = ["sh", "-c", "localedef -i de_DE -f ISO-8859-1 ./de"]
    if subprocess.run(command, cwd=shell.folder, capture_output=True).returncode != 0:
        pytest.skip("needs the sources of the system's locales")
    german = {"LOCPATH": str(shell.folder), "LC_ALL": "de"}
    assert "7,50e-01" in shell.play(OVERFLOW, GUARD_DIR="/dev/null/logs", **german).stderr
    shell.play(OVERFLOW, **german)
    (log,) = shell.logs.iterdir()
    (finding,) = [json.loads(line) for line in log.read_text().splitlines() if '"finding"' in line]
    assert (finding["share"], finding["frames"][0]["tensors"][0]["abs_max"]) == (0.25, 0.75)


def test_notes_cannot_crowd_out_an_error(shell):
    notes = "".join(sight(op("a"), key=key, severity="note") for key in range(1, 1011))
    result = shell.play(notes + notes + sight(op("b"), key=0))
    assert "1 error, 0 warnings, 1000 notes" in result.stderr
    assert "missed 20 findings past the limit" in result.stderr
