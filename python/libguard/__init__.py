"""libguard's checks by hand. Everything here does nothing unless libguard.so is preloaded.

Nothing here raises, waits for the GPU or imports torch.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import numbers
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

__all__ = ["Error", "Scope", "check", "findings", "ignore", "metrics", "region", "step"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# These numbers and _Array follow guard.h.
_CHECK, _STEP, _REGION_BEGIN, _REGION_END, _IGNORE_BEGIN, _IGNORE_END, _SKIP_CHECK = range(1, 8)
_FINDINGS, _METRICS = 64, 65
_FIRST_ANSWER_SIZE = 4096
_TYPES = {
    "torch.float64": 1,
    "torch.float32": 2,
    "torch.float16": 3,
    "torch.bfloat16": 4,
    "torch.float8_e4m3fn": 5,
    "torch.float8_e5m2": 6,
    "torch.complex128": 1,
    "torch.complex64": 2,
    "torch.complex32": 3,
}


class _Array(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("stream", ctypes.c_void_p),
        ("sizes", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_int32),
    )


class _Answer(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_void_p), ("capacity", ctypes.c_size_t))


class Error(Exception):
    """What GUARD_ON_ERROR=raise raises in place of a bad step.

    `findings` are this rank's errors behind it. Unless `is_recoverable`, the job must not drop the
    batch and go on: its weights may be bad already, or other ranks may have taken the step.
    """

    findings: Sequence[dict[str, Any]] = ()
    is_recoverable = False


def _find_entry() -> Callable[[int, bytes | None, Any], None] | None:
    if sys.platform != "linux":
        return None
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)
    try:
        return prototype(("libguard_request", ctypes.CDLL(None)))
    except (AttributeError, OSError):
        return None


_entry = _find_entry()


def _encode(text: object) -> bytes:
    try:
        return str(text).encode(errors="replace")
    except Exception:
        return b"unprintable"


def _send(kind: int, text: object = "", detail: Any = None) -> None:
    if _entry is not None:
        _entry(kind, _encode(text), detail)


def _why_uncheckable(torch: Any, tensor: Any) -> str | None:
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"it is a {type(tensor).__name__}; pass the plain tensor that holds its data"
    if not tensor.is_cuda:
        return f"it is on the device '{tensor.device}', not on a GPU"
    if str(tensor.dtype) not in _TYPES:
        return f"its type, {tensor.dtype}, is not one that is scanned"
    if tensor.layout != torch.strided or tensor.is_nested:
        return "it is sparse or nested; pass its values"
    return None


def _describe(torch: Any, tensor: Any) -> _Array:
    sizes, strides = list(tensor.shape), list(tensor.stride())
    if tensor.is_complex():
        parts = 2
        sizes = [*sizes, parts]
        strides = [*(stride * parts for stride in strides), 1]
    integers = ctypes.c_int64 * len(sizes)
    return _Array(
        data=tensor.data_ptr(),
        stream=torch.cuda.current_stream(tensor.device).cuda_stream,
        sizes=integers(*sizes),
        strides=integers(*strides),
        rank=len(sizes),
        type=_TYPES[str(tensor.dtype)],
    )


def _send_check(tensor: Any, label: str) -> str | None:
    """Returns why the check cannot be made, if so."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(tensor, torch.Tensor):
        return f"it is a {type(tensor).__name__}, not a tensor"
    # Subclasses and modes would otherwise run the job's code, and only under the guard.
    with torch._C.DisableTorchFunction():
        reason = _why_uncheckable(torch, tensor)
        if reason is None:
            _send(_CHECK, label, ctypes.byref(_describe(torch, tensor)))
        return reason


def _note_tracing() -> bool:
    """torch.compile runs this for real while it traces, and keeps only the result."""
    if _entry is not None:
        _entry(_SKIP_CHECK, None, b"it is in code that torch.compile traces; move it outside")
    return True


# What torch.compiler.assume_constant_result does, without importing the compiler.
_note_tracing._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _is_traced() -> bool:
    """A traced call must leave nothing in the graph, and must not depend on the library."""
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    is_tracing = getattr(compiler, "is_dynamo_compiling", None)
    if is_tracing is not None and is_tracing():
        return True
    if compiler is not None:
        _hide_from_compiler()
    return False


def _keep_uncompiled(function: Callable[..., Any], *, with_callees: bool) -> None:
    """Code that torch.compile gave up on would have our frames compiled as graphs of their own."""
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        frames = sys.modules["torch"]._C._dynamo.eval_frame
        if not hasattr(frames, "set_code_exec_strategy"):
            frames.skip_code(function.__code__)
            return
        action = frames._FrameAction
        strategy = frames._FrameExecStrategy(
            action.SKIP, action.SKIP if with_callees else action.DEFAULT
        )
        frames.set_code_exec_strategy(function.__code__, strategy)


def _call_within(scope: Scope, function: Callable[..., Any]) -> Callable[..., Any]:
    def scoped(*arguments: Any, **keywords: Any) -> Any:
        # torch.compile cannot trace a with statement on an object that was made outside.
        scope.__enter__()
        try:
            return function(*arguments, **keywords)
        finally:
            scope.__exit__()

    return scoped


@functools.cache
def _hide_from_compiler() -> None:
    for function in check, step, region, ignore, Scope.__enter__, Scope.__exit__, _send_check:
        _keep_uncompiled(function, with_callees=True)
    for question in findings, metrics:
        _keep_uncompiled(question, with_callees=True)
    # All decorated functions share this code.
    _keep_uncompiled(_call_within(Scope(_REGION_BEGIN, _REGION_END), print), with_callees=False)


def check(tensor: object, label: str) -> None:
    """Reports an error if the tensor holds a NaN or an inf at this point of the current stream."""
    if _is_traced():
        _note_tracing()
    elif _entry is not None:
        try:
            reason = _send_check(tensor, label)
        except Exception as error:
            reason = f"its memory cannot be reached ({type(error).__name__})"
        if reason is not None:
            _send(_SKIP_CHECK, label, _encode(reason))


def step(number: int | None = None) -> None:
    """The step of that number begins here, or else the one after the last, starting at 1."""
    if _is_traced():
        _note_tracing()
    elif number is None:
        _send(_STEP)
    else:
        # To read a tensor would wait for the GPU. The library complains of a negative number.
        is_valid = isinstance(number, numbers.Integral) and 0 <= number <= sys.maxsize
        _send(_STEP, detail=ctypes.byref(ctypes.c_int64(int(number) if is_valid else -1)))


def _ask(question: int) -> Any:
    """None if the library is not at work."""
    size = _FIRST_ANSWER_SIZE
    while True:
        room = ctypes.create_string_buffer(size)
        _send(question, detail=ctypes.byref(_Answer(ctypes.addressof(room), size)))
        if len(room.value) < size - 1:
            return json.loads(room.value or b"null")
        size *= 4


def findings() -> list[dict[str, Any]]:
    """This process's findings so far, oldest first: the log's records, without their frames."""
    pairs = None if _is_traced() else _ask(_FINDINGS)
    return [{**record, "count": count} for record, count in pairs or ()]


def metrics() -> dict[str, float]:
    """A few numbers for a dashboard, each named "guard/...". One that is not known is left out."""
    numbers = None if _is_traced() else _ask(_METRICS)
    return {f"guard/{name}": number for name, number in (numbers or {}).items()}


class Scope:
    """What region() and ignore() return: a context manager and a decorator. It can be reused."""

    def __init__(self, begin: int, end: int, name: str = "") -> None:
        self._begin = begin
        self._end = end
        self._name = name

    def __enter__(self) -> None:
        if not _is_traced():
            _send(self._begin, self._name)
        elif self._begin == _IGNORE_BEGIN:
            _note_tracing()

    def __exit__(self, *exception: object) -> None:
        if not _is_traced():
            _send(self._end)

    def __call__(self, function: _Function) -> _Function:
        return cast(_Function, functools.wraps(function)(_call_within(self, function)))


def _traced_scope() -> Scope:
    """One that does nothing. torch.compile can break a graph only inside those that it knows."""
    # Unlike nullcontext, an empty patch is still a decorator once the graph has been broken.
    patch = getattr(sys.modules["torch"]._dynamo, "patch_dynamo_config", None)
    scope: Scope = contextlib.nullcontext() if patch is None else patch({})  # type: ignore[assignment]
    return scope


def region(name: str) -> Scope:
    """Labels the ops that this thread issues inside. Regions nest, as "outer/inner"."""
    return _traced_scope() if _is_traced() else Scope(_REGION_BEGIN, _REGION_END, name)


def ignore() -> Scope:
    """Suppresses findings that are born in the ops that this thread issues inside."""
    if _is_traced():
        _note_tracing()
        return _traced_scope()
    return Scope(_IGNORE_BEGIN, _IGNORE_END)


if hasattr(sys.modules.get("torch"), "compiler"):
    _hide_from_compiler()
