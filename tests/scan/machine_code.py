"""Reads the scans' machine code, and prints what their main loops ask of an H100.

Usage: machine_code.py FATBIN. It counts the slots that one turn of a loop takes in each pipe, for
each byte. That leaves out stalls, and what a block does before and after its loop.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".deps" / "nvdisasm" / "bin"
ARCHITECTURES = ("sm_80", "sm_90", "sm_100")
KERNELS = ("guard_scan_few", "guard_scan_many", "guard_scan_posted")
WIDTHS = (8, 16, 32, 64)
VECTORS_IN_FLIGHT = 4
VECTOR_BYTES = 16
REGISTERS_PER_VECTOR = 4

# An H100 SXM, at a clock well under its boost of 1.98 GHz.
MULTIPROCESSORS = 132
CLOCK_HZ = 1.6e9
BYTES_PER_SECOND = 3e12
# Threads that a multiprocessor serves in each cycle.
LANES = {"issue": 128, "integer": 64, "multiply": 64}
BUDGET = {
    pipe: MULTIPROCESSORS * lanes * CLOCK_HZ / BYTES_PER_SECOND for pipe, lanes in LANES.items()
}

# What is not named here is charged to the integer pipe.
MULTIPLY_PIPE = re.compile(r"IMAD|IDP|HFMA2")
TWO_PASSES = re.compile(r"IMAD\.(WIDE|HI)")
QUARTER_RATE = re.compile(r"POPC|FLO|BREV")
ISSUE_ONLY = re.compile(r"LD|BRA|BSSY|BSYNC|NOP|U[A-Z]")

INSTRUCTION = re.compile(r"\s+/\*([0-9a-f]{4,})\*/\s+(?:@\S+\s+)?(\S+?)(?:\s+(.*?))?\s*;")


@dataclass
class Instruction:
    address: int
    opcode: str
    operands: str

    @property
    def is_wide_load(self):
        return self.opcode.startswith("LDG") and ".128" in self.opcode

    @property
    def registers(self):
        return [int(number) for number in re.findall(r"\bR(\d+)", self.operands)]

    def slots(self, pipe):
        if pipe == "issue":
            return 1
        if MULTIPLY_PIPE.match(self.opcode):
            return (pipe == "multiply") * (2 if TWO_PASSES.match(self.opcode) else 1)
        if pipe == "multiply" or ISSUE_ONLY.match(self.opcode):
            return 0
        return 4 if QUARTER_RATE.match(self.opcode) else 1


@dataclass
class MainLoop:
    """One turn, and what it branches around unless it has met a NaN or an inf."""

    clean: list
    second_look: list

    @property
    def width(self):
        """Told by how it adds and compares elements."""
        opcodes = [instruction.opcode for instruction in self.clean]
        if any(opcode.startswith("IDP.2A") for opcode in opcodes):
            return 16
        if any(opcode.startswith("IDP.4A") for opcode in opcodes):
            return 8
        return 32 if sum("MNMX" in opcode for opcode in opcodes) > VECTORS_IN_FLIGHT else 64

    @property
    def loads_in_flight(self):
        """How many wide loads are issued before anything waits for one of them."""
        pending = set()
        for instruction in self.clean:
            if pending.intersection(instruction.registers):
                break
            if instruction.is_wide_load:
                first = instruction.registers[0]
                pending.update(range(first, first + REGISTERS_PER_VECTOR))
        return len(pending) // REGISTERS_PER_VECTOR

    def per_byte(self, pipe, is_bad=False):
        instructions = self.clean + (self.second_look if is_bad else [])
        slots = sum(instruction.slots(pipe) for instruction in instructions)
        return slots / (VECTORS_IN_FLIGHT * VECTOR_BYTES)

    def share_of_budget(self, is_bad=False):
        return max(self.per_byte(pipe, is_bad) / BUDGET[pipe] for pipe in BUDGET)


def dump(image, *options):
    environment = {**os.environ, "PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}
    command = [TOOLS / "cuobjdump", *options, image]
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout


def disassemble(image, architecture):
    """Each kernel's instructions, by its name."""
    kernels = {}
    for part in dump(image, "-sass", "-arch", architecture).split("Function : ")[1:]:
        name, *lines = part.splitlines()
        matches = filter(None, map(INSTRUCTION.match, lines))
        kernels[name] = [Instruction(int(m[1], 16), m[2], m[3] or "") for m in matches]
    return kernels


def resources(image):
    """For each architecture and kernel: REG, STACK, LOCAL and so on."""
    found = {}
    for part in dump(image, "-res-usage").split("arch = ")[1:]:
        for kernel, line in re.findall(r"Function (\w+):\n(.*)", part):
            fields = re.findall(r"(\S+):(\d+)", line)
            found[part.split()[0], kernel] = {name: int(value) for name, value in fields}
    return found


def module_variable_bytes(image):
    return max(map(int, re.findall(r"GLOBAL:(\d+)", dump(image, "-res-usage"))))


def branches(instructions):
    """Each branch's own address, and its target."""
    for each in instructions:
        if each.opcode.startswith("BRA"):
            yield each.address, int(each.operands.split()[-1], 16)


def main_loops(instructions):
    """By element width."""
    found = {}
    for end, start in branches(instructions):
        body = [each for each in instructions if start <= each.address <= end]
        if sum(each.is_wide_load for each in body) != VECTORS_IN_FLIGHT:
            continue
        # Code outside the loop's own range would go uncounted.
        assert all(start <= target <= end for _, target in branches(body)), hex(start)
        skipped = max((range(at + 1, target) for at, target in branches(body)), key=len)
        loop = MainLoop(
            clean=[each for each in body if each.address not in skipped],
            second_look=[each for each in body if each.address in skipped],
        )
        found[loop.width] = loop
    return found


def main():
    print("Slots per byte in the main loop, for the worst of the three scan kernels.")
    print("Counted in the machine code: nothing here was measured on a GPU.\n")
    print("| Code | Bits | Issue | Integer | Multiply | Of the budget | With infs throughout |")
    print("|---|---|---|---|---|---|---|")
    for architecture in ARCHITECTURES:
        kernels = disassemble(sys.argv[1], architecture)
        by_kernel = [main_loops(kernels[name]) for name in KERNELS]
        for width in WIDTHS:
            loop = max((each[width] for each in by_kernel), key=MainLoop.share_of_budget)
            cells = [f"{loop.per_byte(pipe):.2f}" for pipe in BUDGET]
            cells += [f"{loop.share_of_budget(is_bad):.0%}" for is_bad in (False, True)]
            print(f"| {architecture} | {width} | {' | '.join(cells)} |")
    print(f"| Budget | | {' | '.join(f'{limit:.2f}' for limit in BUDGET.values())} | | |")


if __name__ == "__main__":
    main()
