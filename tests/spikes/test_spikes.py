"""The check for spikes, on recorded training and on made-up series of other shapes."""

import random
from pathlib import Path

import pytest
from playback import Spike, line_of, play, read, trials_of
from training_runs import FAULTS, STEPS

RECORDED = sorted((Path(__file__).parent / "recorded").glob("*.json.xz"))
each_recording = pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.name)


def play_losses(losses):
    return play(line_of([loss, 1, "-"]) for loss in losses)


@each_recording
def test_real_training_is_silent_through_its_warm_up_and_changes_of_scale(path):
    steps = read(path)["steps"]
    assert len(steps) == STEPS
    assert len({scale for _, scale, *_ in steps}) > 3
    assert play(map(line_of, steps)) == []


@each_recording
def test_a_tenfold_jump_in_real_training_is_caught_and_placed(path):
    trials = [*trials_of(read(path))]
    large = [trial for trial in trials if trial.size >= 10]
    assert len(large) >= 15
    assert all(trial.is_caught for trial in large)
    assert all(trial.module == FAULTS[trial.fault].module for trial in trials if trial.is_caught)


SHAPES = {
    "steady": lambda draw, step: 2 + draw.gauss(0, 0.02),
    "negative": lambda draw, step: -300 + draw.gauss(0, 5),
    "falling through zero": lambda draw, step: 5 - step / 100 + draw.gauss(0, 0.3),
    "about zero": lambda draw, step: draw.gauss(0, 0.1),
    "mostly zero": lambda draw, step: max(0, draw.gauss(-1, 1)),
    "over decades": lambda draw, step: draw.lognormvariate(-6, 2),
    "rising": lambda draw, step: 1.001**step * draw.uniform(0.9, 1.1),
    "penalised now and then": lambda draw, step: draw.uniform(1, 1.2) + 20 * (step % 16 == 0),
    "doubled by an unknown scaler": lambda draw, step: 2 ** (step // 300) * draw.gauss(2, 0.02),
    "halved, and negative": lambda draw, step: 0.5 ** (step // 300) * draw.gauss(-9, 0.02),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_noise_is_silent_and_a_spike_in_it_is_one_warning(shape):
    draw = random.Random(shape)
    losses = [SHAPES[shape](draw, step) for step in range(STEPS)]
    assert play_losses(losses) == []
    losses[999] = 1e5
    assert play_losses(losses) == [Spike(1000, 1, None)]


def test_a_loss_that_goes_on_rising_is_one_spike_and_a_later_one_is_counted():
    steady = [1, 1.1] * 100
    assert play_losses([*steady, 1e1, 1e2, 1e3, 1e3, *steady]) == [Spike(201, 1, None)]
    assert play_losses([*steady, 50, *steady, 50]) == [Spike(201, 2, None)]


def test_the_first_steps_are_not_judged():
    assert play_losses([*[1, 1.1] * 9, 50, 1, 1]) == []
