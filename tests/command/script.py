"""Builds the input of player.c."""

PHASES = [None, "forward", "backward", "optimizer"]
ROLES = ["weight", "input", "output"]
EXTENTS = ["exact", "wider", "unscanned"]
SEVERITIES = ["error", "warning", "note"]


def tensor(role="output", low=0.5, high=2, *, extent="exact", nan=0, inf=0, bits=7, shape=(2, 4)):
    numbers = [ROLES.index(role), EXTENTS.index(extent), 8, low, high, nan, inf, bits, *shape]
    return f"tensor {' '.join(map(str, numbers))}\n"


def op(name, *tensors, module=None, phase=None, **fields):
    """A module is "CLASS PATH", or "CLASS" while it has no path."""
    lines = [f"op {name}", f"phase {PHASES.index(phase)}"]
    if module is not None:
        lines += map(" ".join, zip(["class", "path"], module.split(" "), strict=False))
    lines += [f"{field} {value}" for field, value in fields.items()]
    return "\n".join(lines) + "\n" + "".join(tensors)


def sight(*ops, key=1, check="value", kind="nan", severity="error"):
    roles = ["born", "reached"] if check == "value" else ["written", "read"]
    accesses = "".join(f"{each}access {role}\n" for each, role in zip(ops, roles, strict=False))
    return f"{accesses}sight {key} {check} {kind} {SEVERITIES.index(severity)}\n"


def trace(*ops, first=0):
    return "".join(f"{each}trace {index} 1\n" for index, each in enumerate(ops, first))


TORCH = "/env/site-packages/torch/nn/functional.py:9 in dropout"
PROJECTION = op(
    "gemm",
    tensor("weight", 0.001, 0.75),
    tensor("input", 0, 300),
    tensor("output", 0.1, 62700, bits=2**64 - 1),
    module="Linear block.2.wo",
    phase="forward",
    step=3,
    stack="/job/model.py:10 in forward",
)
DROPOUT = op(
    "dropout",
    tensor("input", 0.1, 62700),
    tensor("output", 0, 65504, inf=2),
    tensor("output", extent="wider", nan=8, shape=()),
    tensor("output", extent="unscanned"),
    module="Dropout block.2.dropout",
    phase="forward",
    step=3,
    stack=f"{TORCH};/job/model.py:11 in forward;/job/train.py:5 in main",
)
GRADIENT = op(
    "mul",
    module="Net ",
    phase="backward",
    node="MulBackward0",
    region="a/b",
    step=3,
    stack="/job/model.py:30 in forward",
)
UPDATE = op("adam", phase="optimizer", step=4)

# A finding with every field.
OVERFLOW = (
    f"{PROJECTION}frame 40\n{DROPOUT}frame 41\nhop 0\n{GRADIENT}hop 0\n{UPDATE}hop 5\n"
    f"element 6 2 4\nclean 2\nshare 0.25\n{sight(DROPOUT, GRADIENT, kind='overflow')}"
)
