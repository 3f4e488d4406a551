"""A sample of each trial of docs/figures.md."""

import math
import os
from pathlib import Path

import guarded
import pytest
from trials import healthy, overflow, placed, planted
from trials.survey import Launch

pytest.importorskip("transformers")

# The bundle of "make gpu-check" has no room for the pydantic that later releases need.
BUNDLED_RELEASES = os.environ.get("LIBGUARD_DEEPSPEED")
DEEPSPEED = (
    Path(BUNDLED_RELEASES, "deepspeed-0.13.5", "site")
    if BUNDLED_RELEASES
    else guarded.ROOT / ".deps" / "deepspeed-0.20.3" / "site"
)
# Every strategy in fp16 and in another precision, and every model in every precision.
SPREAD = [
    "mt5-fp32-zero1",
    "mt5-bf16-ddp",
    "mt5-fp16-fsdp",
    "llama-fp32-fsdp",
    "llama-bf16-zero2",
    "llama-fp16-alone",
    "llama-fp16-zero3",
    "gpt2-fp32-alone",
    "gpt2-bf16-zero3",
    "gpt2-fp16-zero2",
    "convnet-fp32-zero3",
    "convnet-bf16-fsdp",
    "convnet-fp16-ddp",
    "convnet-fp16-zero1",
    "mt5-fp16-skip",
    "convnet-bf16-raise",
    "gpt2-fp16-evaluate",
    "llama-fp16-generate",
]
# Each phase of each model, in one precision or another.
SEEDS = [*range(0, 3), *range(12, 15), *range(24, 27), *range(27, 30), 185]
# Jobs that skip, evaluate, generate and raise, with values that pass for masks.
SEEDS += [1053, 1054, 1073, 1189]


@pytest.fixture(scope="module")
def launcher():
    with healthy.make_launcher(DEEPSPEED) as shared:
        yield shared


@pytest.fixture(scope="module")
def surveys():
    return planted.survey_all(SEEDS, workers=1)


@pytest.mark.parametrize("name", SPREAD)
def test_healthy_training_raises_no_alarm(launcher, name):
    if BUNDLED_RELEASES and name.endswith(("zero1", "zero2")):
        pytest.skip("the bundled DeepSpeed refills a gradient bucket that is still being reduced")
    cell = healthy.run_cell(launcher, name)
    assert list(cell.flaws()) == []
    assert cell.run.alarms == []
    if "x" in cell.steps:
        assert cell.run.with_severity("note") != []


@guarded.needs_simulator
def test_the_dry_runs_give_each_launch_the_type_in_its_name(surveys):
    launches = [launch for survey in surveys.values() for launch in survey.launches]
    for part, dtype in [
        ("FillFunctorIfE", "fp32"),
        ("FillFunctorIlE", "torch.int64"),
        ("cublasSgemm", "fp32"),
        ("bfloat16_copy_kernel_cuda", "bf16"),
        ("24float16_copy_kernel_cuda", "fp16"),
    ]:
        spans = [span for launch in launches if part in launch.name for span in launch.spans]
        assert {span.dtype for span in spans} == {dtype}, part


@guarded.needs_simulator
def test_planted_values_that_do_harm_are_traced_to_their_launch(launcher, surveys):
    trials = [planted.choose(seed, surveys) for seed in SEEDS]
    for trial in trials:
        planted.carry_out(trial, launcher, surveys[trial.setup])
        assert not (trial.flaw or trial.is_missed or trial.other_alarms), str(trial)
    assert {trial.plant.launch.phase for trial in trials if trial.has_reached} > set(planted.PHASES)


@guarded.needs_simulator
def test_watch_mode_places_a_value_in_the_backward_pass_under_fsdp(launcher):
    seed = 20013
    assert placed.cell_of(seed) == ("llama bf16 fsdp", "backward")
    trial = placed.carry_out(placed.choose(seed, placed.survey_all([seed], workers=1)), launcher)
    assert trial.has_reached and trial.is_listed and not trial.has_other_alarms, str(trial)


def test_the_very_launch_is_one_run_of_a_kernel_in_the_same_sequence():
    runs = [("add", 1), ("gemm", 1), ("add", 2)]
    launches = [Launch(name, run, 1, "forward", [], 0) for name, run in runs]
    ops = ["add", "cudaMemcpyAsync", "gemm", "add", "add"]
    footprints = [{"op": op, "index": index} for index, op in enumerate(ops, 1)]
    assert [planted.index_in_log(launch, launches, footprints) for launch in launches] == [1, 3, 4]
    assert planted.index_in_log(launches[-1], launches, footprints[1:]) is None


def compare(launcher, model):
    comparison = overflow.compare(launcher, model)
    assert math.isnan(comparison.cpu_loss) and math.isnan(comparison.loss)
    assert comparison.finding["severity"] == "error"
    assert {row.role for row in comparison.rows} == {"weight", "input", "output"}
    assert [row for row in comparison.rows if not row.agrees] == []
    return comparison


def test_an_overflow_is_in_the_module_that_debug_underflow_overflow_names(launcher):
    comparison = compare(launcher, "mt5-projection")
    assert comparison.named.path == "encoder.block.1.layer.1.DenseReluDense.wi_1"
    assert comparison.origin["module"] == comparison.named.path
    assert comparison.origin["class"] == comparison.named.class_name
    assert comparison.rows[-1].module == comparison.named.path


def test_an_overflow_between_two_modules_is_in_their_caller(launcher):
    comparison = compare(launcher, "mt5-product")
    assert comparison.named.path == "encoder.block.1.layer.1.DenseReluDense.dropout"
    assert comparison.names_the_caller
