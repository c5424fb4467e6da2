"""looked_at.py CASE: piles something up with no marks, and prints whether the looks left no trace."""

import gc
import os
import signal
import sys
import time
import weakref

many = [[number] for number in range(20_000)]  # So that a look takes a while.


class Block(bytearray):
    pass


def pile_up(each=lambda: None):
    kept = []
    for _ in range(300):
        kept.append(Block(100_000))
        each()
        time.sleep(0.002)
    return kept


def nothing_stays_alive():
    gc.disable()
    first = Block(10)
    witness = weakref.ref(first)
    last = weakref.ref(pile_up()[0])
    del first
    return witness() is None and last() is None and not gc.isenabled()


def locals_stay_as_they_were():
    earlier = locals()
    later = pile_up()
    return earlier == {} and bool(later)


def no_module_is_imported():
    before = list(sys.modules)
    pile_up()
    return before == list(sys.modules)


def each_signals_exception_arrives():
    raised = arrived = interrupted_looks = 0

    def handler(number, frame):
        nonlocal raised, interrupted_looks
        if "/culeak/_" in frame.f_code.co_filename and not raised:
            interrupted_looks += 1
            raised += 1
            raise ValueError

    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    try:
        pile_up()
    except ValueError:
        arrived += 1
    signal.setitimer(signal.ITIMER_REAL, 0)
    return raised == arrived == interrupted_looks == 1


def survives_at_the_limit_of_recursion():
    depth, frame = 0, sys._getframe()
    while frame:
        depth, frame = depth + 1, frame.f_back
    os.environ.pop("CULEAK_RAISE_IN_LOOKS", None)
    sys.setrecursionlimit(depth + 5)
    return len(pile_up()) == 300


def is_killed():
    kept = pile_up()
    os.kill(os.getpid(), signal.SIGKILL)
    return kept


print(globals()[sys.argv[1]]())
