"""Prints how much of each job is scanned, and fails if a row falls short."""

import sys

from footprints.measure import measure

LEAST_SCANNED_SHARE = 0.99
# The rows of one group run in one process.
MODEL_GROUPS = [
    {
        "mT5 (eager attention is its default)": "eager:mt5",
        "Llama, eager attention": "eager:llama",
        "GPT-2, eager attention": "eager:gpt2",
    },
    {
        "Convolutional net": "eager:convnet",
        "Convolutional net, cuDNN": "cudnn:convnet",
        "Llama, default attention": "default:llama",
        "GPT-2, default attention": "default:gpt2",
    },
    {"mT5, `torch.compile`": "compiled:mt5"},
    {"Llama, `torch.compile`": "compiled:llama"},
    {"GPT-2, `torch.compile`": "compiled:gpt2"},
    {"Convolutional net, `torch.compile`": "compiled:convnet"},
    {
        "GPT-2, DeepSpeed 0.13.5's fused Adam": "deepspeed:0.13.5",
        "GPT-2, DeepSpeed 0.20.3's fused Adam": "deepspeed:0.20.3",
    },
]
HEADINGS = [
    "Job",
    "Launches that write floats",
    "Scanned",
    "Exact or named accesses",
    "Wrong",
    "Missed inputs",
    "Operators that write floats",
    "Scanned",
    "Wrong",
]


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def scanned_cells(score):
    """Rounds down, so that 100.0% means all."""
    per_mille = (score.writers - len(score.unscanned)) * 1000 // score.writers
    return [f"{score.writers:,}", f"{per_mille / 10:.1f}%"]


def cells_of(result):
    by_bytes, by_dispatcher = result.by_bytes, result.by_dispatcher
    return [
        *scanned_cells(by_bytes),
        f"{by_bytes.exact:,} of {by_bytes.accesses:,}",
        str(len(by_bytes.wrong)),
        str(len(by_bytes.incomplete)),
        *scanned_cells(by_dispatcher),
        str(len(by_dispatcher.wrong)),
    ]


def faults_of(result):
    faults = []
    for score in result.by_bytes, result.by_dispatcher:
        faults += [f"wrong: {name}" for name in score.wrong]
        if score.writers > 0 and score.scanned_share < LEAST_SCANNED_SHARE:
            faults += [f"not scanned: {name}" for name in score.unscanned]
    return sorted(set(faults))


def main():
    print_row(HEADINGS)
    print("|---" + "|--:" * (len(HEADINGS) - 1) + "|")
    faults = []
    for rows in MODEL_GROUPS:
        results, _ = measure(rows.values())
        for title, case in rows.items():
            print_row([title, *cells_of(results[case])])
            faults += [f"{title}: {fault}" for fault in faults_of(results[case])]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
