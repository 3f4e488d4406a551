"""Names each module by its path, when the library meets one that it does not know.

Modules are read through vars(): frameworks override attribute access, and ZeRO-3 starts an
all-gather when a parameter is looked up by name.
"""

import contextlib
import sys
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import libguard_batches
import libguard_bridge as bridge
import libguard_holders
import torch

MODULE_CALL = torch.nn.Module._wrapped_call_impl

# FSDP, checkpointing and torch.compile add these levels. People know the paths without them.
WRAPPER_LEVELS = {"_fsdp_wrapped_module", "_checkpoint_wrapped_module", "_orig_mod"}

_paths: dict[int, str] = {}
_references: dict[int, Any] = {}

# Modules that were named as the top of a tree. A larger tree may turn out to hold them.
_roots: set[int] = set()

# A class that its caller does not hold, such as a loss module that is made anew in each step.
_strays: set[tuple[str, type]] = set()


@bridge.hidden
def mark_weights(module: Any, path: str) -> None:
    parameters = vars(module).get("_parameters")
    for key, parameter in dict.items(parameters) if isinstance(parameters, dict) else ():
        name = (f"{path}.{key}" if path else key).encode(errors="replace")
        shard = getattr(parameter, "__dict__", {}).get("ds_tensor")
        # Under torch.func a parameter looks plain, and has no address.
        with contextlib.suppress(RuntimeError):
            for tensor in bridge.plain_tensors([parameter, shard]):
                has_rows = tensor is parameter and tensor.dim() > 1
                rows = tensor.shape[0] if has_rows else 0
                bridge.mark_weight(tensor.data_ptr(), tensor.nbytes, name, rows)
    buffers = vars(module).get("_buffers")
    with contextlib.suppress(RuntimeError):
        for tensor in bridge.plain_tensors(
            dict.values(buffers) if isinstance(buffers, dict) else ()
        ):
            bridge.mark_module_buffer(tensor.data_ptr(), tensor.nbytes)


@bridge.hidden
def name(module: Any, path: str, is_aside: bool) -> None:
    address = id(module)

    @bridge.hidden
    def forget(_: Any) -> None:
        _paths.pop(address, None)
        _references.pop(address, None)
        _roots.discard(address)
        bridge.forget_module(address)

    _references[address] = weakref.ref(module, forget)
    _paths[address] = path
    texts = (path, type(module).__name__)
    bridge.name_module(address, *(text.encode(errors="replace") for text in texts), is_aside)


@bridge.hidden
def tree(module: Any, path: str, seen: set[int], renames: bool) -> Iterator[tuple[Any, str]]:
    """A slice of a Sequential is a new module of old members, which keep their paths."""
    if module is None or id(module) in seen:
        return
    renames = renames or (bool(seen) and id(module) in _roots)
    if not renames:
        path = _paths.get(id(module), path)
    seen.add(id(module))
    yield module, path
    children = dict(vars(module)["_modules"].items())
    # DDP and DeepSpeed's engine hold the whole model as their one child.
    is_wrapper = not path and list(children) == ["module"]
    for key, child in children.items():
        if is_wrapper or key in WRAPPER_LEVELS:
            yield from tree(child, path, seen, renames)
        else:
            yield from tree(child, f"{path}.{key}" if path else key, seen, renames)


@bridge.hidden
def members_of(root: Any) -> list[Any]:
    return [module for module, _ in tree(root, "", set(), renames=False)]


@bridge.hidden
def has_weights(root: Any) -> bool:
    return any(len(vars(module).get("_parameters", ())) for module in members_of(root))


@bridge.hidden
def name_tree(root: Any, path: str, outermost: Iterable[Any]) -> None:
    """The weights come first: the trace waits for the first op's name, and for nothing else.

    The outermost modules are those that the job calls itself.
    """
    aside = {id(each) for top in outermost if not has_weights(top) for each in members_of(top)}
    members = list(tree(root, path, set(), renames=False))
    # A tied weight goes by its first name, which is to be told last.
    for module, own_path in reversed(members):
        mark_weights(module, own_path)
        libguard_batches.note_module(module)
    for module, own_path in members:
        name(module, own_path, id(module) in aside)
    _roots.difference_update(id(module) for module, _ in members[1:])


@bridge.hidden
def name_from_holder(module: Any) -> None:
    holder = libguard_holders.outermost_holder(module)
    if id(holder) not in _paths:
        _roots.add(id(holder))
    outermost = [module] if holder is module else list(vars(holder)["_modules"].values())
    name_tree(holder, _paths.get(id(holder), ""), outermost)


@bridge.hidden
def name_stack(modules: list[Any]) -> None:
    """Outermost first. A module that its caller does not hold takes the caller's path."""
    caller = None
    for module in modules:
        path = _paths[id(caller)] if caller is not None else ""
        kind = (path, type(module))
        if id(module) not in _paths and caller is None:
            name_from_holder(module)
        if id(module) not in _paths and caller is not None and kind not in _strays:
            name_tree(caller, path, modules[:1])
            if id(module) not in _paths:
                _strays.add(kind)
        if id(module) not in _paths:
            name_tree(module, path, modules[:1])
            _roots.add(id(module))
        caller = module


@bridge.hidden
def parameter_names() -> dict[int, str]:
    """By id, for the modules that have run."""
    names: dict[int, str] = {}
    for address, path in list(_paths.items()):
        module = _references[address]()
        for key, parameter in dict.items(vars(module)["_parameters"]) if module is not None else ():
            names.setdefault(id(parameter), f"{path}.{key}" if path else key)
    return names


@bridge.hidden
def modules_below(frame: Any) -> list[Any]:
    modules = []
    while frame is not None:
        if frame.f_code is MODULE_CALL.__code__:
            modules.append(frame.f_locals["self"])
        frame = frame.f_back
    return modules[::-1]


@bridge.hidden
def name_running() -> None:
    # No local holds a frame: this one is among them, and the cycle would keep tensors alive.
    stacks = list(map(modules_below, sys._current_frames().values()))
    with torch._C.DisableTorchFunction():
        for modules in stacks:
            name_stack(modules)


def start() -> None:
    bridge.watch_code(MODULE_CALL, bridge.FORWARD)
