"""Picks a sample for each operator on the CPU, with no help from the guard or the simulator."""

import contextlib
import itertools
from dataclasses import dataclass

import torch
from torch.utils._pytree import tree_leaves, tree_map

TYPES = [torch.float32, torch.float16, torch.complex64, torch.int64]
TRIED_SAMPLES = 40
MOST_ELEMENTS = 5000


@dataclass
class Case:
    operator: object
    arguments: tuple
    keywords: dict

    @property
    def first(self):
        return tensors_in(self.arguments[0])[0]

    def run(self):
        torch.manual_seed(0)
        return self.operator(*self.arguments, **self.keywords)

    def on(self, device):
        def move(value):
            if isinstance(value, torch.Tensor):
                return value.detach().to(device, copy=True)
            is_device = isinstance(value, str | torch.device) and str(value) == "cpu"
            return device if is_device else value

        arguments = (
            tree_map(move, self.arguments[0]),
            *map(self.keep_sizes(move), self.arguments[1:]),
        )
        return Case(self.operator, arguments, tree_map(move, self.keywords))

    @staticmethod
    def keep_sizes(move):
        return lambda value: value if isinstance(value, torch.Size) else tree_map(move, value)


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def values_of(case):
    """All that an operator gives, but for views of its first input, which read nothing."""
    before = case.first.clone()
    leaves = tree_leaves(case.run())
    is_changed = not torch.equal(before, case.first)
    storage = case.first.untyped_storage().data_ptr()
    return [
        leaf.to_dense().tolist() if isinstance(leaf, torch.Tensor) else leaf
        for leaf in leaves
        if is_changed
        or not isinstance(leaf, torch.Tensor)
        or leaf.layout != torch.strided
        or leaf.untyped_storage().data_ptr() != storage
    ]


def reads_its_first_input(case):
    # Memory that an operator leaves as it found it may differ each time.
    with filled_allocations():
        original = repr(values_of(case.on("cpu")))
        for change in torch.zeros_like, lambda tensor: tensor * 2 + 1, lambda tensor: tensor / 0:
            changed = case.on("cpu")
            with contextlib.suppress(Exception):
                changed.first.copy_(change(changed.first))
                if repr(values_of(changed)) != original:
                    return True
    return False


@contextlib.contextmanager
def filled_allocations():
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def is_usable(case):
    firsts = tensors_in(case.arguments[0])
    return (
        bool(firsts)
        and firsts[0].layout == torch.strided
        and 1 < firsts[0].numel() <= MOST_ELEMENTS
        and reads_its_first_input(case)
    )


def case_for(operator):
    """The first sample whose result depends on its first input, or None."""
    for dtype in TYPES:
        if not (operator.supports_dtype(dtype, "cuda") and operator.supports_dtype(dtype, "cpu")):
            continue
        for sample in itertools.islice(operator.sample_inputs("cpu", dtype), TRIED_SAMPLES):
            case = Case(operator, (sample.input, *sample.args), sample.kwargs)
            with contextlib.suppress(Exception):
                if is_usable(case):
                    return case
        return None
    return None
