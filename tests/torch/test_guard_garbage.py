"""The unwritten part of a tensor is padding while it stays apart, and a fault once it is summed."""

import linecache
import re

import pytest
from trials.launcher import Launcher

PARTS = {
    "gradient_rows": "[8, 0] to [11, 15]",
    "gradient_of_each_sequence": "[0, 8, 0] to [0, 11, 15], and more",
    "gradient_through_an_activation": "[0, 0] to [3, 15]",
    "gradient_of_a_norm": "[8, 0] to [11, 15]",
    "clipped_gradient_of_a_weight": "[8, 0] to [11, 15]",
    "columns_of_an_input": "[0, 8] to [0, 15], and more",
    "mean_of_a_cast_copy": "[2] to [7]",
}

each_mode = pytest.mark.parametrize("mode", ["full", "watch"])


@pytest.fixture(scope="module")
def run():
    with Launcher(modules=["torch._dynamo"]) as launcher:

        def run_job(*arguments, mode):
            outcome = launcher.run("garbage.py", *arguments, GUARD_MODE=mode)
            assert outcome.failure is None
            return outcome

        yield run_job


@each_mode
@pytest.mark.parametrize("case", PARTS)
def test_garbage_that_is_summed_names_its_allocation_and_part(run, case, mode):
    (finding,) = run("faulty", case, mode=mode).alarms
    assert (finding["kind"], finding["severity"]) == ("unwritten", "warning")
    assert finding["message"].endswith(f"into other elements: {PARTS[case]}")
    assert finding["message"].startswith("possibly") == (case == "gradient_of_a_norm")
    path, line = re.fullmatch(r"(.*):(\d+) in .*", finding["buffer_stack"][0]).groups()
    assert linecache.getline(path, int(line)).endswith("# allocates\n")


@each_mode
def test_zeros_and_padding_are_silent(run, mode):
    assert run("fixed", mode=mode).alarms == []
