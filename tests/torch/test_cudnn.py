"""PyTorch's use of cuDNN, on the simulator and under the guard."""

import math
import sys
from functools import partial
from pathlib import Path

import cudnn_touches
import guarded
import pytest

pytest.importorskip("transformers")

JOBS = Path(__file__).parent / "jobs"
# How far a result may be from the CPU's, relative to its size.
TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 1e-2}
FORMS = [dtype + layout for dtype in TOLERANCES for layout in ("", "+channels_last")]
CONVOLUTIONS = ["grouped", "transposed", "volume", "relu", "add_relu"]
ATTENTIONS = ["causal_attention", "masked_attention"]


def job(name, *arguments):
    return partial(guarded.run, [sys.executable, JOBS / name, *arguments])


def names_of(footprints):
    return {footprint["op"] for footprint in footprints}


def test_a_convnet_trains_silently_and_unchanged():
    train = job("train_convnet.py", *FORMS)
    outcome = train()
    assert outcome.alarms == []
    if not guarded.REAL_GPUS:  # real filter gradients need not repeat bit for bit
        assert outcome.results == train(guard=False).results


@guarded.needs_simulator
def test_a_convnet_has_the_losses_of_the_cpu_and_exact_footprints(tmp_path):
    outcome, footprints = cudnn_touches.run_and_compare(job("train_convnet.py", *FORMS), tmp_path)
    losses = outcome.results[0]
    assert losses["cpu"][-1] < losses["cpu"][0]
    for form in FORMS:
        assert losses[form] == pytest.approx(losses["cpu"], rel=TOLERANCES[form.split("+")[0]])
    assert names_of(footprints) == {
        "cudnnBackendExecute<convolution>",
        "cudnnBackendExecute<convolution_data_gradient>",
        "cudnnBackendExecute<convolution_filter_gradient>",
        "cudnnBatchNormalizationForwardTrainingEx",
        "cudnnBatchNormalizationForwardInference",
        "cudnnBatchNormalizationBackwardEx",
    }
    assert {each["certainty"] for op in footprints for each in op["accesses"]} == {"exact"}


def test_large_weights_overflow_in_their_convolution():
    outcome = job("train_convnet.py", "float16", "--overflow")()
    assert not math.isfinite(outcome.results[0]["float16"][0])
    (finding,) = outcome.alarms
    assert (finding["severity"], finding["kind"], finding["step"]) == ("error", "overflow", 1)
    assert finding["accesses"][0]["op"] == "cudnnBackendExecute<convolution>"


@guarded.needs_simulator
def test_fused_graphs_are_right_exact_and_silent(tmp_path):
    outcome, footprints = cudnn_touches.run_and_compare(job("cudnn_operators.py"), tmp_path)
    assert outcome.alarms == []
    differences = outcome.results[0]
    assert max(differences[name] for name in CONVOLUTIONS) < TOLERANCES["float32"]
    assert max(differences[name] for name in ATTENTIONS) < TOLERANCES["float16"]

    # Forward writes the output, and backward three gradients. The rest is attention's own.
    attentions = [op for op in footprints if op["op"] == "cudnnBackendExecute<attention>"]
    assert [sum(each["scanned"] for each in op["accesses"]) for op in attentions] == [1, 3, 1, 3]
    for op in attentions:
        assert op["effect"] == "softmax"
        assert {each["dtype"] for each in op["accesses"]} == {"fp16", None}


@guarded.needs_simulator
def test_legacy_convolutions_are_right_and_their_footprints_too(tmp_path):
    legacy = partial(job("cudnn_operators.py", *CONVOLUTIONS), TORCH_CUDNN_V8_API_DISABLED=1)
    outcome, footprints = cudnn_touches.run_and_compare(legacy, tmp_path)
    assert outcome.alarms == []
    assert max(outcome.results[0].values()) < TOLERANCES["float32"]
    passes = ["Forward", "BiasActivationForward", "BackwardData", "BackwardFilter"]
    assert names_of(footprints) == {f"cudnnConvolution{name}" for name in passes}


def test_nvidias_library_answers_as_it_does_without_the_guard():
    """It is a dispatcher that looks the same names up in other libraries. This needs no GPU."""
    library = Path(sys.prefix, "lib", "libcudnn.so.9")
    if not library.exists():
        pytest.skip(f"{library} is not here")
    describe = job("cudnn_descriptors.py", library)
    bare = describe(guard=False, LD_PRELOAD="").results[0]
    wrapped = describe(LD_PRELOAD=guarded.LIBRARY).results[0]
    assert (bare["is_wrapped"], wrapped["is_wrapped"]) == (False, True)
    assert {status == 0 for status, _ in bare["answers"]} == {True, False}
    assert wrapped["answers"] == bare["answers"]
