"""Footprints of PyTorch's, Triton's and DeepSpeed's kernels, and the verdicts that rest on them."""

import sys
from pathlib import Path

import guarded
import pytest
from footprints import measure, ranges, table

pytest.importorskip("transformers")
pytestmark = guarded.needs_simulator

JOBS = Path(__file__).parent / "jobs"
FROM_OPERATORS = {"exact", "named", "windowed"}
TRAINING = [
    "eager:mt5",
    "eager:gpt2",
    "eager:convnet",
    "cudnn:convnet",
    "default:llama",
    "deepspeed:0.13.5",
]
OPERATORS = [
    f"operators:{group}"
    for group in ["softmaxes", "norms", "windows", "moves", "optimizers", "attention"]
]


@pytest.fixture(scope="module")
def measured():
    return measure.measure(TRAINING + OPERATORS)


def launches_named(result, start):
    launches = [launch for launch in result.launches if launch.name.startswith(start)]
    assert launches, start
    return launches


def kinds_of(launch):
    return [(access["direction"], access["certainty"]) for access in launch.accesses]


def assert_meets_the_bar(result):
    assert table.faults_of(result) == []
    assert result.by_bytes.incomplete == []
    assert min(result.by_bytes.writers, result.by_dispatcher.writers) > 50


@pytest.mark.parametrize("case", TRAINING)
def test_training_has_its_outputs_scanned_and_no_exact_access_wrong(measured, case):
    results, _ = measured
    assert_meets_the_bar(results[case])


@pytest.mark.parametrize("case", OPERATORS)
def test_other_shapes_and_layouts_have_no_exact_access_wrong(measured, case):
    results, _ = measured
    assert results[case].by_bytes.wrong == []
    assert results[case].by_dispatcher.wrong == []
    assert results[case].by_bytes.exact > 100


def test_none_of_it_raises_an_alarm(measured):
    _, findings = measured
    assert [finding for finding in findings if finding["severity"] != "note"] == []


@pytest.mark.parametrize(
    ("case", "kernels"),
    [
        ("eager:gpt2", "softmax_warp vectorized_layer_norm layer_norm_grad GammaBeta lpnorm Cat"),
        ("eager:convnet", "batch_norm im2col max_pool adaptive_average atomic_adaptive"),
        ("default:llama", "flash_fwd flash_bwd_dot flash_bwd_dq flash_bwd_convert fmha_cutlassF"),
        ("deepspeed:0.13.5", "multi_tensor_apply_kernel<AdamFunctor>"),
        ("operators:softmaxes", "cunn_SoftMax cunn_Spatial"),
        ("operators:norms", "Rowwise LayerNormForward ComputeFused batch_norm_collect"),
        ("operators:windows", "avg_pool2d_backward max_pool_backward_nchw adaptive_average"),
        ("operators:moves", "roll_cuda tensor_kernel_scan fused_dropout chunk_cat"),
        ("operators:optimizers", "multi_tensor_apply_kernel<Fused lpmax"),
    ],
)
def test_kernels_have_their_operators_tensors_and_are_not_merely_inferred(measured, case, kernels):
    results, _ = measured
    for start in kernels.split():
        for launch in launches_named(results[case], start):
            floats = [access for access in launch.accesses if access["dtype"] is not None]
            # A kernel that moves bytes has no types.
            decoded = floats or launch.accesses
            assert {access["certainty"] for access in decoded} <= FROM_OPERATORS, launch.name


def test_attention_agrees_with_the_dispatcher_when_no_kernel_runs():
    results, _ = measure.measure(["operators:attention"], runs_kernels=False)
    result = results["operators:attention"]
    assert result.by_bytes.writers == 0
    assert (result.by_dispatcher.wrong, result.by_dispatcher.unscanned) == ([], [])
    assert result.by_dispatcher.exact > 100


def test_the_measure_notices_wrong_and_unscanned_accesses():
    def access(direction, run, scanned):
        view = {"base": 100, "run": run, "axes": []}
        return {**view, "direction": direction, "certainty": "exact", "scanned": scanned}

    claims = [access("writes", 12, False), access("updates", 8, False), access("writes", 4, True)]
    launch = measure.Launch(0, "kernel", None, claims, reads=[], writes=[(100, 108)])
    output = {"base": 100, "run": 8, "axes": [], "is_float": True}
    by_bytes, by_dispatcher = measure.Score(), measure.Score()
    measure.score_bytes(by_bytes, launch, launch.writes)
    operator = {"operator": "op", "inputs": [], "outputs": [output]}
    measure.score_dispatcher(by_dispatcher, operator, [launch])
    assert (by_bytes.wrong, by_bytes.unscanned) == (["kernel"] * 2, ["kernel"])
    assert (by_dispatcher.wrong, by_dispatcher.unscanned) == (["op"], ["op"])


def test_a_compiled_model_meets_the_bar_and_its_kernels_have_their_true_directions():
    results, findings = measure.measure(["compiled:convnet"])
    result = results["compiled:convnet"]
    assert_meets_the_bar(result)
    assert [finding for finding in findings if finding["severity"] != "note"] == []
    for launch in launches_named(result, "triton_"):
        assert ranges.subtract(launch.writes, launch.claimed(measure.WRITING)) == [], launch.name
        for access in launch.accesses:
            if access["direction"] in measure.WRITING:
                assert ranges.intersect(ranges.of_views([access]), launch.writes), launch.name


def test_a_kernel_with_one_of_pytorchs_names_is_only_inferred_outside_an_operator(tmp_path):
    guarded.run([sys.executable, JOBS / "launch_ptx.py"], GUARD_DIR=tmp_path, GUARD_FOOTPRINTS="on")
    launch = measure.read_launches(tmp_path)[-1]
    assert kinds_of(launch) == [("updates", "inferred"), ("reads", "inferred")]


def test_a_kernel_that_takes_pointers_to_pointers_is_counted_as_unknown():
    (process,) = guarded.run([sys.executable, JOBS / "launch_ptx.py"]).processes
    assert process["coverage"]["unknown_ops"] == 1
    assert process["unknown_op_names"] == ["gather"]


def test_a_triton_kernel_is_named_as_the_origin_of_its_nan(tmp_path):
    variables = measure.job_variables(tmp_path)
    guarded.run([sys.executable, JOBS / "triton_kernel.py"], **variables)
    (launch,) = [each for each in measure.read_launches(tmp_path / "guard") if each.name == "root"]
    assert [direction for direction, _ in kinds_of(launch)] == ["reads", "writes", "updates"]
    (finding,) = guarded.read_report(tmp_path / "guard")["findings"]
    assert (finding["severity"], finding["kind"]) == ("error", "nan")
    assert finding["accesses"][0]["op"] == "root"


def test_fused_attention_agrees_with_the_cpu_and_its_infinities_are_no_origin():
    outcome = guarded.run([sys.executable, JOBS / "fused_kernels.py", "healthy_attention"])
    errors = outcome.results[0]
    assert max(errors["flash"], errors["efficient"]) < 2e-3
    assert errors["efficient fp32"] < 1e-5
    assert outcome.findings == []


def test_fused_kernels_are_named_as_origins():
    outcome = guarded.run([sys.executable, JOBS / "fused_kernels.py", "faults"])
    assert [(each["severity"], each["kind"]) for each in outcome.findings] == [("error", "nan")] * 4
    assert sorted(each["accesses"][0]["op"] for each in outcome.findings) == [
        "flash_fwd_kernel<Flash_fwd_kernel_traits>",
        "multi_tensor_apply_kernel<FusedAdamMathFunctor>",
        "vectorized_layer_norm_kernel",
        "vectorized_layer_norm_kernel",
    ]
