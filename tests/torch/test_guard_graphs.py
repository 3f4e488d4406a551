"""CUDA graphs in PyTorch, faulty and fixed, under the guard."""

import functools
import re

import guarded
import pytest
from trials.launcher import JOBS, Launcher

JOB = "graphs.py"
MODULES = ["torch._dynamo", "transformers.models.llama.modeling_llama"]
STEPS = 4
FAULTY = [
    "forward_only",
    "forward_only_with_kept_gradients",
    "llama",
    "rebound_input",
    "input_made_during_another_capture",
    "input_filled_on_another_stream",
    "output_read_on_another_stream",
    "nan_in_a_whole_step",
]

each_schedule = pytest.mark.parametrize("schedule", guarded.SCHEDULES)


@pytest.fixture(scope="module")
def run():
    with Launcher(modules=MODULES, gpus=2) as launcher:

        @functools.cache
        def run_once(*arguments, schedule="lazy", may_fault=False, **options):
            if not guarded.REAL_GPUS:
                options["SIM_SCHEDULE"] = schedule
            outcome = launcher.run(JOB, *arguments, **options)
            assert may_fault or outcome.failure is None
            return outcome

        yield run_once


def only_alarm_in(case, run, schedule):
    (finding,) = [
        finding
        for finding in run("faulty", *FAULTY, schedule=schedule).alarms
        if any(frame.endswith(f" in {case}") for frame in finding["accesses"][0]["stack"])
    ]
    assert finding["severity"] == "error"
    return finding


def line_of(finding, role):
    """The source of the job's innermost line in the access that has the role."""
    (access,) = [access for access in finding["accesses"] if access["role"] == role]
    matches = (re.search(rf"jobs/{JOB}:(\d+) ", frame) for frame in access["stack"])
    number = int(next(filter(None, matches)).group(1))
    return (JOBS / JOB).read_text().splitlines()[number - 1].strip()


def assert_all_checked(outcome):
    for process in outcome.processes:
        coverage = process["coverage"]
        assert coverage["scans"] > 0
        assert (coverage["captured_calls"], coverage["graph_launches"]) == (0, 0)
        assert coverage["skipped_scans"] == 0


@each_schedule
def test_each_fault_is_one_alarm(run, schedule):
    outcome = run("faulty", *FAULTY, schedule=schedule)
    assert len(outcome.alarms) == len(FAULTY)
    assert_all_checked(outcome)


@each_schedule
@pytest.mark.parametrize(
    ("case", "count", "names"),
    [
        ("forward_only", 2, "body.0.weight, body.0.bias"),
        ("forward_only_with_kept_gradients", 2, "body.0.weight, body.0.bias"),
        ("llama", 20, "model.embed_tokens.weight, model.layers.0.self_attn.q_proj.weight"),
    ],
)
def test_weights_without_gradients_are_named(run, case, count, names, schedule):
    finding = only_alarm_in(case, run, schedule)
    assert (finding["check"], finding["kind"]) == ("graph", "no-gradient")
    assert finding["message"].startswith(f"{count} weights")
    assert f": {names}" in finding["message"]
    assert line_of(finding, "captured").startswith("with torch.cuda.graph(")
    assert line_of(finding, "stepped") == "optimizer.step()"


@each_schedule
def test_rebound_input_is_reported_with_who_freed_it(run, schedule):
    finding = only_alarm_in("rebound_input", run, schedule)
    assert (finding["check"], finding["kind"]) == ("graph", "freed-graph-buffer")
    assert finding["count"] == STEPS
    assert "static_input * 2" in line_of(finding, "read")
    assert line_of(finding, "freed").endswith("# frees the input")


def test_another_threads_tensor_is_not_in_the_pool_of_a_capture(run):
    finding = only_alarm_in("input_made_during_another_capture", run, "lazy")
    assert finding["kind"] == "freed-graph-buffer"
    assert line_of(finding, "freed").endswith("# frees the input")


def test_releasing_a_pool_frees_its_blocks(run):
    (finding,) = run("faulty", "input_from_a_released_pool", may_fault=True).alarms
    assert (finding["kind"], finding["severity"]) == ("freed-graph-buffer", "error")
    assert "outputs[0] + 1" in line_of(finding, "read")
    assert line_of(finding, "freed").startswith("torch.cuda.empty_cache()")


@each_schedule
def test_replay_races_with_the_filling_of_its_input(run, schedule):
    finding = only_alarm_in("input_filled_on_another_stream", run, schedule)
    assert (finding["check"], finding["kind"]) == ("order", "read-before-copy")
    assert line_of(finding, "written").endswith("# fills the input")
    assert "static_input * 2" in line_of(finding, "read")
    assert line_of(finding, "replayed").endswith("# races with the loader")


@each_schedule
def test_replay_races_with_a_reader_of_its_output(run, schedule):
    finding = only_alarm_in("output_read_on_another_stream", run, schedule)
    assert (finding["check"], finding["kind"]) == ("order", "read-before-write")
    assert "static_input * 2" in line_of(finding, "written")
    assert "output.sum()" in line_of(finding, "read")


@each_schedule
def test_nan_in_a_replay_has_its_line_module_and_step(run, schedule):
    finding = only_alarm_in("nan_in_a_whole_step", run, schedule)
    assert (finding["check"], finding["kind"]) == ("value", "nan")
    assert finding["message"].endswith("reached the loss")
    assert line_of(finding, "born") == "return batch.log()"
    assert finding["accesses"][0]["module"] == "body.0"
    assert finding["last_clean_step"] == finding["step"] - 1
    assert "log" in finding["frames"][-1]["op"]


@pytest.mark.parametrize("mode", ["full", "watch"])
@pytest.mark.parametrize("case", ["accumulated_batches", "gradients_zeroed_in_place"])
def test_a_gradient_that_is_the_graphs_own_buffer_is_an_error(run, case, mode):
    (finding,) = run("faulty", case, GUARD_MODE=mode).alarms
    assert (finding["kind"], finding["severity"]) == ("overwritten-gradient", "error")
    assert re.search(r"overwrites the gradient of (body\.)?0\.(weight|bias)$", finding["message"])
    assert "make_graphed_callables" in line_of(finding, "captured")
    assert finding["accesses"][-1]["role"] == "replayed"


def test_replays_that_overwrite_each_others_gradients_are_a_warning(run):
    (finding,) = run("faulty", "accumulated_replays").alarms
    assert (finding["kind"], finding["severity"]) == ("overwritten-gradient", "warning")
    assert re.search(r"^possibly: .* of head\.(weight|bias)$", finding["message"])
    assert line_of(finding, "replayed") == "add_batch()"


@each_schedule
def test_fixed_and_healthy_cases_are_checked_and_silent(run, schedule):
    outcome = run("fixed", schedule=schedule)
    assert outcome.alarms == []
    assert_all_checked(outcome)


def test_results_are_those_without_the_guard(run):
    schedule = guarded.SCHEDULES[-1]
    assert run("fixed", schedule=schedule).results == run("fixed", GUARD_MODE="off").results


def test_a_pool_in_expandable_segments_is_scanned(run):
    settings = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    outcome = run("faulty", "nan_in_a_whole_step", **settings)
    (finding,) = outcome.alarms
    assert line_of(finding, "born") == "return batch.log()"
    assert_all_checked(outcome)


def test_a_restored_pool_in_expandable_segments_is_silent(run):
    settings = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    outcome = run("fixed", "compiled_with_a_new_branch", **settings)
    assert outcome.alarms == []
    assert_all_checked(outcome)


def test_captured_all_reduce_is_checked_and_silent(run):
    outcome = run("fixed", "all_reduce", ranks=2)
    assert outcome.alarms == []
    assert outcome.results == [{"all_reduce": 4}] * 2
    assert_all_checked(outcome)
    assert [process["coverage"]["collectives"] for process in outcome.processes] == [1 + STEPS] * 2
