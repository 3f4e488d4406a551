"""Prints how much of a PyTorch release's work is scanned, and fails if it falls short.

Usage: python -m footprints.release RELEASE PYTHON
"""

import sys
from collections import Counter

from footprints.measure import Score, measure
from footprints.table import LEAST_SCANNED_SHARE, print_row, scanned_cells

H100 = 90
MODELS = ["eager:mt5", "eager:gpt2", "eager:convnet", "cudnn:convnet", "default:llama"]
GROUPS = ["softmaxes", "norms", "windows", "moves", "optimizers", "attention"]


def sum_of(scores):
    total = Score()
    for score in scores:
        total.writers += score.writers
        total.exact += score.exact
        total.accesses += score.accesses
        total.unscanned += score.unscanned
        total.wrong += score.wrong
    return total


def main(release, python):
    cases = MODELS + [f"operators:{group}" for group in GROUPS]
    results, findings = measure(cases, runs_kernels=False, python=python, SIM_ARCH=H100)
    total = sum_of(result.by_dispatcher for result in results.values())
    alarms = [finding for finding in findings if finding["severity"] != "note"]
    exact = f"{total.exact:,} of {total.accesses:,}"
    print_row([release, *scanned_cells(total), exact, str(len(total.wrong)), str(len(alarms))])
    for title, names in ("not scanned", total.unscanned), ("wrong", total.wrong):
        for name, count in Counter(names).items():
            print(f"{title}: {name} ({count})")
    for alarm in alarms:
        print(f"{alarm['severity']}: {alarm['kind']}", *(each["op"] for each in alarm["accesses"]))
    sys.exit(bool(total.wrong or alarms or total.scanned_share < LEAST_SCANNED_SHARE))


if __name__ == "__main__":
    main(*sys.argv[1:])
