"""Prints the number of each signal that it gets, and each line that it reads, until the input ends.

Signals named as arguments keep their default action.
"""

import os
import select
import signal
import sys

kept = {signal.SIGKILL, signal.SIGSTOP, *(signal.Signals[name] for name in sys.argv[1:])}
numbers, wakeup = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(wakeup)
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
    signal.signal(number, signal.SIG_DFL if number in kept else lambda *_: None)
print(os.getpid(), flush=True)
while True:
    if numbers in select.select([numbers, sys.stdin], [], [])[0]:
        print(*os.read(numbers, 256), sep="\n", flush=True)
    elif line := os.read(0, 256):
        print("read", line.decode(), end="", flush=True)
    else:
        break
