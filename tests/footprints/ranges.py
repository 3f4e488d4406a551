"""Sets of bytes, as sorted lists of disjoint (start, end) pairs."""

from bisect import bisect_right


def merge(pairs):
    merged = []
    for start, end in sorted(pairs):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def subtract(kept, removed):
    ends = [end for _, end in removed]
    left = []
    for start, end in kept:
        index = bisect_right(ends, start)
        while index < len(removed) and removed[index][0] < end:
            if start < removed[index][0]:
                left.append((start, removed[index][0]))
            start = removed[index][1]
            index += 1
        if start < end:
            left.append((start, end))
    return left


def intersect(first, second):
    return subtract(first, subtract(first, second))


def runs_of(view):
    starts, run = [view["base"]], view["run"]
    for count, stride in sorted(view["axes"], key=lambda axis: axis[1]):
        if stride == run and len(starts) == 1:
            run *= count
        elif stride != 0:
            starts = [start + index * stride for start in starts for index in range(count)]
    return [(start, start + run) for start in starts]


def of_views(views):
    """A view has a base, a run of bytes, and axes along which that repeats."""
    return merge(run for view in views for run in runs_of(view))
