"""Each wrapped form of a call is seen, with its exact extent and its stream: see contest.h."""

import re
import subprocess
from collections import defaultdict

import guarded
import pytest
from scenarios.programs import (
    MAJORS,
    OPAQUE_LAUNCHES,
    RUNTIMES,
    TOOLKITS,
    assert_silent,
    each_nccl_style,
    each_schedule,
    each_world,
    functions_of,
    run,
    seen_ops,
)

READ = "read-before-copy"
WRITE = "write-during-read"
ROOT = 0

# These wait for all of the device's work by their nature, so no race with them exists.
SERIALISING = {"cudaMemcpyPeer", "cuMemcpyPeer", "cuMemcpy3DPeer"}
SEEN_AT_DRIVER = {"cudaMemcpy3DPeerAsync"}
WITHOUT_PER_THREAD_SYMBOL = {"cudaMemcpyPeerAsync"}
HAZARDS_AWAY_FROM_ROOT = {
    "ncclReduce": {READ},
    "ncclGather": {READ},
    "ncclBroadcast": {WRITE},
    "ncclBcast": {WRITE},
    "ncclScatter": {WRITE},
}

PROGRAMS = [
    *((f"runtime_forms_{runtime}",) for runtime in RUNTIMES),
    ("rare_calls_12",),
    *((f"blas_{major}",) for major in MAJORS),
    *(
        (f"driver_forms_{toolkit}", route)
        for toolkit in TOOLKITS
        for route in ("linked", "dlsym", "proc_address")
    ),
]
each_program = pytest.mark.parametrize("command", PROGRAMS, ids="-".join)


def run_forms(command, *flags, **options):
    program, *own_flags = command
    return run(program, "form_*", *own_flags, *flags, **options)


def forms_run(outcome, rank=0):
    forms = re.findall(r"^form_(\w+)$", outcome.outputs[rank], re.MULTILINE)
    assert forms
    return forms


def hazards_of(form, rank):
    if form in SERIALISING or "MemcpyAtoA" in form:
        return set()
    if "Memset" in form or "MemcpyAto" in form:
        return {WRITE}
    if re.search("Memcpy.toA", form):
        return {READ}
    if rank != ROOT:
        return HAZARDS_AWAY_FROM_ROOT.get(form, {READ, WRITE})
    return {READ} if form == "ncclBcast" else {READ, WRITE}


def findings_by_form(outcome, rank):
    by_form = defaultdict(list)
    for finding in outcome.findings:
        if finding["rank"] == rank:
            functions = functions_of(finding["accesses"][1])
            form = next(name for name in functions if name.startswith("form_"))
            by_form[form.removeprefix("form_")].append(finding)
    return by_form


def is_stream_of(form, stream, program, has_null_stream):
    takes_stream = re.search("Async|Launch|cublas|nccl", form)
    if takes_stream and not has_null_stream:
        return re.fullmatch(r"stream \d+", stream)
    if "per_thread" in program and form not in WITHOUT_PER_THREAD_SYMBOL:
        return re.fullmatch(r"per-thread stream \d+", stream)
    return stream == "the default stream"


def is_op_of(form, op, program):
    if "Launch" in form:
        return op == "scale"
    if "static" in program or form in SEEN_AT_DRIVER:
        return op.startswith("cuMem")
    return op in form.split("_and_")


def assert_every_form_races(outcome, program, rank=0, has_null_stream=False):
    by_form = findings_by_form(outcome, rank)
    forms = forms_run(outcome, rank)
    kinds = {form: {finding["kind"] for finding in by_form[form]} for form in forms}
    assert kinds == {form: hazards_of(form, rank) for form in forms}
    for form, findings in by_form.items():
        for finding in findings:
            rival, call = finding["accesses"]
            assert finding["severity"] == ("warning" if "Launch" in form else "error"), form
            assert finding["count"] == 1, form
            assert rival["op"] == "cuMemcpyAsync", form
            assert rival["stream"] != call["stream"], form
            assert is_op_of(form, call["op"], program), (form, call["op"])
            assert is_stream_of(form, call["stream"], program, has_null_stream), (form, call)


def assert_no_form_races(outcome):
    assert_silent(outcome)
    # Each contest fills two operands and makes the rival copy before the form's own call.
    assert seen_ops(outcome) >= 4 * len(forms_run(outcome))


@each_schedule
@each_program
def test_every_form_races(command, schedule):
    assert_every_form_races(run_forms(command, schedule=schedule), command[0])


@each_schedule
@each_program
def test_no_form_races_after_a_wait(command, schedule):
    assert_no_form_races(run_forms(command, "fixed", schedule=schedule))


@each_program
def test_no_form_reaches_past_its_last_word(command):
    assert_no_form_races(run_forms(command, "beside"))


@each_program
def test_null_stream_is_the_default_that_the_program_was_built_for(command):
    outcome = run_forms(command, "null_stream")
    assert_every_form_races(outcome, command[0], has_null_stream=True)


@each_schedule
@each_world
@each_nccl_style
def test_every_collective_races_on_what_its_rank_touches(style, ranks, schedule):
    command = ["collectives_12", *style]
    outcome = run_forms(command, ranks=ranks, schedule=schedule)
    for rank in range(ranks):
        assert_every_form_races(outcome, command[0], rank)
    assert_no_form_races(run_forms(command, "fixed", ranks=ranks, schedule=schedule))


@guarded.needs_simulator
def test_collectives_with_a_configuration_race_as_the_plain_ones_do():
    command = ["collectives_13", "configured"]
    outcome = run_forms(command, ranks=2)
    for rank in range(2):
        assert_every_form_races(outcome, command[0], rank)
    assert_no_form_races(run_forms(command, "fixed", ranks=2))


@each_world
@pytest.mark.parametrize("major", MAJORS)
def test_no_collective_reaches_past_its_last_word(major, ranks):
    assert_no_form_races(run_forms([f"collectives_{major}"], "beside", ranks=ranks))


@guarded.needs_simulator
def test_every_wrapped_launch_copy_and_collective_has_a_form():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", guarded.LIBRARY], text=True)
    calls = r"cu(?:da)?(?:Launch(?!Host)|Memcpy|Memset)|nccl(?!Group|Comm)"
    wrapped = set(re.findall(rf" ((?:{calls})[A-Za-z0-9]*)", symbols))
    tried = {
        word
        for program in ("runtime_forms_13", "driver_forms_13", "rare_calls_12", "collectives_13")
        for form in forms_run(run_forms([program], "fixed"))
        for word in form.split("_")
    }
    assert wrapped
    assert {name.removesuffix("Config") for name in wrapped} - tried == set(OPAQUE_LAUNCHES)
