"""Finds, with no guard loaded, each launch of a training job and the floats that it writes."""

import json
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

FLOAT_NAMES = {
    "torch.float64": "fp64",
    "torch.float32": "fp32",
    "torch.float16": "fp16",
    "torch.bfloat16": "bf16",
}
FLOAT_SIZES = {"fp64": 8, "fp32": 4, "fp16": 2, "bf16": 2}
VALUES = ["nan", "inf", "-inf"]


@dataclass
class Span:
    """Neighbouring bytes of one block, which one launch wrote."""

    offset: int  # as SIM_PLANT counts
    size: int
    range_length: int
    dtype: str | None

    @property
    def floats(self):
        return self.size // FLOAT_SIZES[self.dtype] if self.dtype in FLOAT_SIZES else 0


@dataclass(eq=False)
class Launch:
    name: str
    run: int  # among the launches of that name, from 1
    step: int | None
    phase: str | None
    spans: list
    time: int

    def __post_init__(self):
        """Ranges of one length may change places in the next run, so mixed ones have no type."""
        dtypes = [self.type_of_range(span.range_length) for span in self.spans]
        for span, dtype in zip(self.spans, dtypes, strict=True):
            span.dtype = dtype

    @property
    def writes_floats(self):
        return any(span.floats for span in self.spans)

    def type_of_range(self, length):
        """Addresses differ from run to run. None unless the length alone settles the type."""
        spans = [span for span in self.spans if span.range_length == length] or self.spans
        dtypes = {span.dtype for span in spans}
        return dtypes.pop() if len(dtypes) == 1 else None


@dataclass
class Survey:
    launches: list
    result: dict


@dataclass
class Plant:
    launch: Launch
    offset: int
    dtype: str
    value: str

    @property
    def setting(self):
        return f"{self.launch.name}:{self.launch.run}:{self.offset}:{self.dtype}:{self.value}"

    def flaw_in(self, stderr):
        planted = re.search(r"^sim: planted .* of (\d+) bytes$", stderr, re.MULTILINE)
        if planted is None:
            return "the simulator planted nothing"
        if self.launch.type_of_range(int(planted[1])) != self.dtype:
            return "the element may be of another type than in the dry run"
        return None


def draw_plant(draw, launches):
    """Any launch that writes floats is as likely as any other, and so is any float."""
    launch = draw.choice([launch for launch in launches if launch.writes_floats])
    (span,) = draw.choices(launch.spans, [span.floats for span in launch.spans])
    offset = span.offset + draw.randrange(span.floats) * FLOAT_SIZES[span.dtype]
    return Plant(launch, offset, span.dtype, draw.choice(VALUES))


def find_spans(touch, blocks):
    live = [block for block in blocks if block["start"] <= touch["time"] <= block["end"]]
    offset = 0
    for length, address in sorted((length, address) for address, length in touch["writes"]):
        unclaimed = length
        for block in live:
            start = max(address, block["address"])
            size = min(address + length, block["address"] + block["size"]) - start
            if size > 0:
                dtype = FLOAT_NAMES.get(block["dtype"], block["dtype"])
                yield Span(offset + start - address, size, length, dtype)
                unclaimed -= size
        if unclaimed > 0:
            yield Span(offset, unclaimed, length, None)
        offset += length


def survey(unguarded, arguments, job="train.py", ranks=1):
    """On the eager schedule a launch runs inside its call, so its time gives phase and blocks."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "touches"
        run = unguarded.run(
            job, *arguments, "--blocks", ranks=ranks, SIM_SCHEDULE="eager", SIM_TOUCH_LOG=log
        )
        if run.failure:
            raise RuntimeError(f"the dry run of {' '.join(arguments)} failed: {run.failure}")
        touches = [json.loads(line) for line in log.read_text().splitlines()]
    result = run.results[0]
    runs = Counter()
    launches = []
    for touch in touches:
        name = touch["kernel"]
        runs[name] += 1
        during = [
            span for span in result["phases"] if span["start"] <= touch["time"] <= span["end"]
        ]
        step, phase = (during[0]["step"], during[0]["phase"]) if during else (None, None)
        spans = list(find_spans(touch, result["blocks"]))
        launches.append(Launch(name, runs[name], step, phase, spans, touch["time"]))
    return Survey(launches, result)
