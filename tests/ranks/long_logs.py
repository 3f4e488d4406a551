"""The logs of a job that has run a million steps on eight communicators, at their largest.

Each has its full megabyte of passing records, in which no two ranks sampled the same rounds, the
last 1,024 collectives of each communicator, the digests and step records of the whole run,
and what a loss scaler's skipped steps sent.
"""

import functools

from made_logs import ALL_GATHER, ALL_REDUCE, DONE, Log, line_of

STEPS = 1_000_000
ROUNDS_PER_STEP = 16
LAST_ROUND = STEPS * ROUNDS_PER_STEP
WINDOW = 1024
PASSING_BYTES = 1 << 20
SAMPLED_ROUNDS, SAMPLE_PERIOD = 8, 256
SCALER_PERIOD = 2000
SERIES, STEP_RECORDS = 32, 230
FLIPPED_RANK, FLIPPED_ROUND = 11, LAST_ROUND - 999
# Each as the distance between its ranks and their number; None stands for all that there are.
COMMUNICATORS = [(1, None), (1, None), (1, 8), (1, 8), (8, None), (8, None), (8, 4), (32, None)]


def rows_of(first, count):
    """An @ stands for what tells one communicator's data from another's."""
    calls = [ALL_GATHER, ALL_REDUCE]
    return [
        [n, calls[n % 2], 1 << 20, -1, n // ROUNDS_PER_STEP, DONE, f"@{n:012x}"]
        for n in range(first, first + count)
    ]


def progress_line(number, issued):
    fields = {"device": 0, "issued": issued, "done": issued, "transfers": 0, "failed": False}
    return line_of("progress", communicator=number, **fields)


@functools.cache
def lasting_digests(number):
    lines, first = [], 1
    while (last := first - 1 + (8 * WINDOW << len(lines) // 16)) <= LAST_ROUND:
        hashes = dict.fromkeys(["calls", "checked", "data"], last * 7919 % (1 << 32))
        lines.append(line_of("digest", communicator=number, first=first, last=last, **hashes))
        first = last + 1
    return "".join(lines)


@functools.cache
def samples(number, phase):
    lines, size, last = [], 0, LAST_ROUND - WINDOW - phase * SAMPLED_ROUNDS
    while size < PASSING_BYTES // len(COMMUNICATORS):
        rows = rows_of(last - SAMPLED_ROUNDS + 1, SAMPLED_ROUNDS)
        lines.append(
            line_of("rounds", communicator=number, rows=rows) + progress_line(number, last)
        )
        size += len(lines[-1])
        last -= SAMPLE_PERIOD
    return "".join(reversed(lines))


@functools.cache
def last_rounds(number):
    rows = rows_of(LAST_ROUND - WINDOW + 1, WINDOW)
    return line_of("rounds", communicator=number, rows=rows) + progress_line(number, LAST_ROUND)


@functools.cache
def step_lines():
    lines = [
        line_of("series", id=n, dtype="bf16", phase="forward", module=f"layers.{n}")
        for n in range(1, SERIES + 1)
    ]
    peaks = [[n, 1234.56 * n] for n in range(1, SERIES + 1)]
    for i in range(STEP_RECORDS):
        first, last = i * STEPS // STEP_RECORDS + 1, (i + 1) * STEPS // STEP_RECORDS
        lines.append(line_of("step", first=first, last=last, outputs=1000, peaks=peaks))
    return "".join(lines)


@functools.cache
def skipped_steps(device):
    log = Log(device, 8)
    log.lines.clear()
    for step in range(SCALER_PERIOD, STEPS, SCALER_PERIOD):
        log.bad_sends(step * ROUNDS_PER_STEP, step=step, value="inf", op=f"gemm{step % 7}")
    return "".join(log.lines)


def log_of(rank, world_size):
    log = Log(rank, world_size)
    log.lines += [step_lines(), skipped_steps(rank % 8)]
    for number, (stride, size) in enumerate(COMMUNICATORS, 1):
        size = min(size or world_size, world_size // stride)
        place = rank // stride % size
        leader = rank - place * stride
        log.join(number, number << 32 | leader, place, size)
        rounds = samples(number, rank % (SAMPLE_PERIOD // SAMPLED_ROUNDS)) + last_rounds(number)
        if (rank, number) == (FLIPPED_RANK, 1):
            rounds = rounds.replace(f"@{FLIPPED_ROUND:012x}", "f" * 16)
        log.lines += [lasting_digests(number), rounds.replace("@", f"{leader:04x}")]
    log.pulse(step=STEPS)
    log.lines += log.lines[-1:] * (PASSING_BYTES // 4500)
    return log.finish()


def write_logs(folder, world_size):
    for rank in range(world_size):
        log_of(rank, world_size).write(folder)
