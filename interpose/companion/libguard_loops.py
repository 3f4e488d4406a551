"""Gives each step the job's own number: that under which its framework logs the step's loss.

In a loop of the job's own, several optimizers that take turns make one step between them.
"""

import contextlib
import ctypes
import functools
import sys
import weakref
from collections.abc import Callable, Container
from typing import Any

import libguard_bridge as bridge
import libguard_imports as imports

_begin_as = ctypes.PYFUNCTYPE(None, ctypes.c_uint32)(bridge.constant("step_begin_as"))
_renumber = ctypes.PYFUNCTYPE(None, ctypes.c_uint32)(bridge.constant("step_renumber"))
_shift = ctypes.PYFUNCTYPE(None, ctypes.c_int32)(bridge.constant("step_shift"))
_repeat = ctypes.PYFUNCTYPE(None)(bridge.constant("step_repeat"))

LIGHTNINGS = ("lightning.pytorch", "pytorch_lightning")
MEGATRONS = ("megatron.training.training", "megatron.training")


def of_trainer(variables: Any) -> Any:
    return variables["self"].state.global_step + 1


def of_lightning(variables: Any) -> Any:
    """Its loggers' step, which is global_step unless there are several optimizers."""
    return variables["self"].fit_loop.epoch_loop._batches_that_stepped


def of_deepspeed(variables: Any) -> Any:
    return vars(variables["self"])["global_steps"] + 1


def of_megatron(variables: Any) -> Any:
    return variables["iteration"] + 1


# By module and function, how to read the number off a frame. Outer loops come first.
LOOPS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("transformers.trainer", "train"): of_trainer,
    **{(f"{name}.trainer.trainer", "_fit_impl"): of_lightning for name in LIGHTNINGS},
    **{(name, "train"): of_megatron for name in MEGATRONS},
    ("deepspeed.runtime.pipe.engine", "train_batch"): of_deepspeed,
    ("deepspeed.runtime.engine", "forward"): of_deepspeed,
    ("deepspeed.runtime.engine", "backward"): of_deepspeed,
}
LOOP_MODULES = {module for module, _ in LOOPS}
LOOP_FUNCTIONS = {function for _, function in LOOPS}

# By module, the class and function with which each step begins, before its data is uploaded.
BEGINNINGS = {
    "transformers.trainer": ("Trainer", "get_batch_samples"),
    **{
        f"{name}.loops.training_epoch_loop": ("_TrainingEpochLoop", "advance")
        for name in LIGHTNINGS
    },
    **dict.fromkeys(MEGATRONS, ("", "train_step")),
}

_begun_number: int | None = None
_is_in_begun_step = False


@bridge.hidden
def number_on_stack() -> int | None:
    """Of the outermost loop, as a Trainer may drive a DeepSpeed engine."""
    if sys.modules.keys().isdisjoint(LOOP_MODULES):
        return None
    number = None
    frame = sys._getframe().f_back
    while frame is not None:
        function = frame.f_code.co_name
        if function in LOOP_FUNCTIONS:
            read = LOOPS.get((frame.f_globals.get("__name__", ""), function))
            with contextlib.suppress(Exception):
                number = number if read is None else read(frame.f_locals)
        frame = frame.f_back
    return number if isinstance(number, int) and number >= 0 else None


@bridge.hidden
def begin_step() -> None:
    global _begun_number
    _begun_number = number_on_stack()
    if _begun_number is not None:
        _begin_as(_begun_number)


def watch_beginning(name: str, holder: Any) -> None:
    begin = getattr(holder, name)

    @bridge.wraps(begin)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        begin_step()
        return begin(*arguments, **keywords)

    setattr(holder, name, watched)


@bridge.hidden
def before_backward() -> None:
    """A step whose beginning was seen lasts to the next one's, and so takes in its evaluation."""
    global _is_in_begun_step
    number = number_on_stack()
    _is_in_begun_step = number is not None and number == _begun_number
    if number is not None and not _is_in_begun_step:
        _renumber(number)


@bridge.hidden
def in_new_model() -> None:
    """Its first step may never get to a backward pass."""
    imports.watch_new_modules()
    number = number_on_stack() if _begun_number is None else None
    if number is not None:
        _renumber(number)


class Turns:
    """The optimizers of a loop's first step, each after a backward pass of its own, as in a GAN."""

    def __init__(self) -> None:
        self.order: list[weakref.ref[Any]] = []
        self.is_complete = False
        self.is_regular = True  # they have all taken their turn in every step
        self.is_open = False
        self.last_place = -1

    @bridge.hidden
    def place_of(self, optimizer: Any) -> int:
        """An optimizer that is new after the first step starts another loop."""
        members = [member() for member in self.order]
        for place, member in enumerate(members):
            if member is optimizer:
                self.is_complete = True
                return place
        if self.is_complete or any(member is None for member in members):
            self.order, self.is_complete, self.is_regular = [], False, True
        self.order.append(weakref.ref(optimizer))
        return len(self.order) - 1

    @bridge.hidden
    def take(self, optimizer: Any) -> None:
        """Guesses whether another is still to come in this step, and corrects the last guess."""
        place = self.place_of(optimizer)
        is_same_step = place > self.last_place >= 0
        if is_same_step != self.is_open:
            _shift(-1 if is_same_step else 1)
            self.is_regular = not self.is_complete
        self.last_place = place
        self.is_open = self.is_regular and place < len(self.order) - 1
        if self.is_open:
            _repeat()


_turns = Turns()


@bridge.hidden
def optimizer_among(ids: Container[int]) -> Any:
    """The last that has a turn, or None. A loss scaler knows those that it skips only by id."""
    members = [member() for member in _turns.order]
    return next((member for member in reversed(members) if id(member) in ids), None)


@bridge.hidden
def note_turn(optimizer: Any) -> bool:
    """The optimizer is None if it is not known. Returns whether the step goes on all the same."""
    if optimizer is None or _is_in_begun_step:
        _turns.is_open, _turns.last_place = False, -1
    else:
        with contextlib.suppress(TypeError):  # it may have no weak references
            _turns.take(optimizer)
    return _is_in_begun_step


def start() -> None:
    for module, (class_name, function) in BEGINNINGS.items():
        imports.when_imported(module, class_name, functools.partial(watch_beginning, function))
