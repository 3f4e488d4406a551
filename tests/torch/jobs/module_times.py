"""Which module was at work when, by PyTorch's own hooks, in the forward and the backward pass."""

import bisect
import time

import torch


class ModuleTimes:
    def __init__(self, model):
        """Before any wrapper changes the paths."""
        self.changes = []  # each a time and the innermost module's path from then on
        self.running = [""]
        self.node_numbers = []
        self.node_paths = []
        for path, module in model.named_modules():
            module.register_forward_pre_hook(lambda *_, path=path: self.enter(path))
            module.register_forward_hook(lambda *_: self.leave(), always_call=True)

    def note(self):
        self.changes.append((time.time_ns(), self.running[-1]))

    def note_forward(self):
        self.note()
        # Nodes are numbered for each thread, and a checkpoint runs again on autograd's.
        if torch._C._current_graph_task_id() < 0:
            self.node_numbers.append(torch._C._autograd._get_sequence_nr())
            self.node_paths.append(self.running[-1])

    def enter(self, path):
        self.running.append(path)
        self.note_forward()

    def leave(self):
        self.running.pop()
        self.note_forward()

    def run_node(self, path):
        self.running = [path]
        self.note()

    def follow(self, loss):
        """A node belongs to the module that made it."""
        nodes = [loss.grad_fn]
        seen = {None, *nodes}
        for node in nodes:
            path = self.node_paths[bisect.bisect(self.node_numbers, node._sequence_nr()) - 1]
            node.register_prehook(lambda _, path=path: self.run_node(path))
            sources = {source for source, _ in node.next_functions} - seen
            seen |= sources
            nodes += sources
