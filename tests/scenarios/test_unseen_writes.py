"""A scan's result must not be trusted after a write that the guard could not see."""

import guarded
import pytest
from scenarios.programs import FOLDER, OPAQUE_LAUNCHES, assert_silent, each_schedule, run, seen

PROGRAM = "rare_calls_12"
each_route = pytest.mark.parametrize("route", [[], ["direct"]], ids=["through_a_kernel", "direct"])


def origin_of(outcome):
    (finding,) = outcome.alarms
    return finding["kind"], finding["accesses"][0]["op"]


@each_schedule
@each_route
@pytest.mark.parametrize("table", ["pointers", "integers", "struct"])
def test_a_write_through_a_table_is_first_seen_at_its_kernel(table, route, schedule):
    kernel = f"root_through_{table}"
    assert origin_of(run(PROGRAM, kernel, *route, schedule=schedule)) == ("first-seen", kernel)
    assert_silent(run(PROGRAM, kernel, "fixed", *route, schedule=schedule))


def test_padding_stays_padding_when_it_is_scanned_again():
    assert_silent(run(PROGRAM, "padding_after_a_table"))


@each_route
def test_a_kernel_is_checked_whatever_its_name(route):
    assert origin_of(run(PROGRAM, "nccl_root", *route)) == ("nan", "nccl_root")
    assert_silent(run(PROGRAM, "nccl_root", "fixed", *route))


@pytest.mark.parametrize("when", [[], ["late"]], ids=["early", "late"])
@pytest.mark.parametrize(("route", "reader"), [([], "scale"), (["direct"], "cudaMemcpyAsync")])
def test_what_a_peer_wrote_is_first_seen_at_its_reader(route, reader, when):
    command = [PROGRAM, "peer_writes_to_shared_memory", *route, *when]
    assert origin_of(run(*command)) == ("first-seen", reader)
    assert_silent(run(*command, "fixed"))


@guarded.needs_simulator
@pytest.mark.parametrize(
    "call", [*OPAQUE_LAUNCHES, "cuMemBatchDecompressAsync", "cuMemcpy3DBatchAsync"]
)
def test_what_an_opaque_call_wrote_is_first_seen_at_that_call(call):
    simulator = guarded.base_environment(1, "lazy")["LD_PRELOAD"]
    preloaded = f"{guarded.LIBRARY}:{FOLDER / 'libopaque_driver.so'}:{simulator}"
    outcome = run("opaque_calls", "opaque_write", call, LD_PRELOAD=preloaded)
    assert origin_of(outcome) == ("first-seen", call)
    assert seen(outcome, "unknown_ops") == 1
    assert_silent(run("opaque_calls", "opaque_write", call, "fixed", LD_PRELOAD=preloaded))


@pytest.mark.parametrize(("flags", "is_named"), [([], True), (["fixed"], False)])
def test_a_kernel_that_may_have_made_an_old_value_again_is_named(flags, is_named):
    (finding,) = run(PROGRAM, "inf_over_an_old_one", *flags).alarms
    assert finding["accesses"][0]["op"] == "scale"
    assert ("add may have made it again" in finding["advice"]) == is_named
