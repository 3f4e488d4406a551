"""Asks for safe points with no GIL, on the main thread and on one that it waits for.

Usage: safe_points.py PROBE. The last line is JSON: whether the asking thread served each.
"""

import ctypes
import json
import sys
import threading
import time

ROUNDS = 3

probe = ctypes.CDLL(sys.argv[1])
served_on = ctypes.c_ulong.in_dll(probe, "served_on")
results = []


def carry_on():
    pass


def ask():
    for _ in range(ROUNDS):
        served_on.value = 0
        probe.ask()
        carry_on()
        results.append(served_on.value == threading.get_ident())


def own_profile(*_):
    pass


def work():
    main_waits = ["join", "_wait_for_tstate_lock"]
    while sys._current_frames()[threading.main_thread().ident].f_code.co_name not in main_waits:
        time.sleep(0.01)
    time.sleep(0.1)
    ask()
    sys.setprofile(own_profile)
    probe.ask()
    results.append(sys.getprofile() is own_profile)


probe.set_up.restype = ctypes.c_bool
assert probe.set_up()
ask()
worker = threading.Thread(target=work)
worker.start()
worker.join()
print(json.dumps(results))
