"""Uses the Python module and NVTX ranges. The last line is JSON."""

import json
import sys

import libguard
import torch
from torch._dynamo.utils import counters

SIDE = 4


def with_nan(*shape, dtype=torch.float32):
    """Ones, but for the last element."""
    values = torch.ones(shape)
    values.view(-1)[-1] = -1
    return values.cuda().sqrt().to(dtype)


@libguard.region("decorated")
def labelled():
    with torch.cuda.nvtx.range("range"), libguard.region("inner"):
        return with_nan(SIDE)


def checks():
    libguard.step()
    libguard.step()
    libguard.check(labelled(), "bad:labelled")
    matrix = with_nan(SIDE, SIDE)
    libguard.check(matrix[:, :-1], "clean:columns")
    libguard.check(matrix.t()[::2], "clean:transposed")
    libguard.check(matrix[:0], "clean:empty")
    libguard.check(with_nan(SIDE, SIDE)[:, -1], "bad:column")
    libguard.check(with_nan(SIDE)[-1], "bad:scalar")
    libguard.check(with_nan(SIDE).expand(SIDE, SIDE), "bad:expanded")
    libguard.check(with_nan(SIDE, dtype=torch.bfloat16), "bad:bfloat16")
    libguard.check(torch.view_as_complex(with_nan(SIDE, 2)), "bad:complex")
    corners = (slice(None, None, 2),) * 5
    libguard.check(with_nan(*[3] * 5)[corners], "bad:corners")
    libguard.check(with_nan(*[4] * 5)[corners], "clean:corners")
    with torch.cuda.stream(torch.cuda.Stream()):
        libguard.check(with_nan(SIDE), "bad:side stream")
    libguard.check(torch.full((SIDE,), torch.inf).to("cuda:1"), "bad:other GPU")
    with libguard.ignore():
        expected = with_nan(SIDE)
    libguard.check(expected, "clean:ignored")
    for _ in range(2):
        libguard.check(torch.ones(SIDE), "cpu")
        libguard.check(torch.ones(SIDE, dtype=torch.int32).cuda(), "integer")
    torch.cuda.synchronize(1)
    return {"device": torch.cuda.current_device()}


def compiled():
    @libguard.region("decorated")
    def decorated(values):
        return values.sin()

    def whole(values):
        libguard.step()
        with libguard.region("region"), libguard.ignore():
            values = decorated(values)
        libguard.check(values, "traced")
        return values.cos()

    def broken(values):
        with libguard.region("region"):
            values = values.sin()
            torch._dynamo.graph_break()
            return values.cos()

    def broken_in_decorator(values):
        @libguard.region("local")
        def local(values):
            values = values.sin()
            torch._dynamo.graph_break()
            return values.cos()

        return local(values)

    @torch.compiler.disable(recursive=False)
    def untraced(values):
        with libguard.region("untraced"):
            libguard.check(with_nan_eagerly(SIDE), "bad:untraced")
        return values

    def around_untraced(values):
        return untraced(values.sin()).cos()

    with_nan_eagerly = torch.compiler.disable(with_nan)
    statistics = {}
    for function in whole, decorated, broken, broken_in_decorator, around_untraced:
        counters.clear()
        is_whole = function in (whole, decorated)
        run = torch.compile(function, backend="eager", fullgraph=is_whole)
        for attempt in range(2):
            sys.modules[f"imported_{function.__name__}_{attempt}"] = json
            run(torch.ones(SIDE).cuda())
        statistics[function.__name__] = dict(counters["stats"])
    return statistics


result = {"checks": checks, "compiled": compiled}[sys.argv[1]]()
torch.cuda.synchronize()
print(json.dumps(result))
