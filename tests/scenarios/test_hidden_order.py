"""Order that the guard cannot follow is a warning where there is a sign of it, and only there."""

import pytest
from scenarios.programs import run

COPY = "cudaMemcpyAsync"


@pytest.mark.parametrize(
    ("program", "scenario", "ranks", "guess"),
    [
        ("rare_calls_12", "kernel_spins_on_a_flag", 1, "taken not to spin"),
        ("rare_calls_12", "kernel_spins_ahead_of_its_flag", 1, "taken not to spin"),
        ("rare_calls_12", "host_spins_on_a_kernels_flag", 1, "may be a flag"),
        ("rare_calls_12", "host_spins_on_a_copied_flag", 1, "may be a flag"),
        ("rare_calls_12", "host_spins_on_a_written_word", 1, "may be a flag"),
        ("collectives_12", "round_trip_through_a_peer", 2, "another communicator"),
    ],
)
def test_a_sign_of_hidden_order_makes_a_warning(program, scenario, ranks, guess):
    (error,) = run(program, scenario, ranks=ranks).alarms
    assert error["severity"] == "error"

    outcome = run(program, scenario, "fixed", ranks=ranks)
    assert outcome.errors == []
    (warning,) = (each for each in outcome.alarms if each["accesses"][0]["op"] == COPY)
    assert warning["kind"] == error["kind"]
    assert guess in warning["advice"]
