"""looked_at.py CASE: piles something up with no marks, and prints whether the looks left no trace."""

import ctypes
import gc
import importlib.util
import os
import signal
import struct
import sys
import threading
import time
import weakref

import culeak

# So that a look takes a while. But the first look, which opens files, must not come before a filter.
many = [[number] for number in range(0 if "filter" in sys.argv[1] else 20_000)]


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


def beside(work):
    """Piles up while another thread does that again and again."""
    is_over = threading.Event()
    thread = threading.Thread(target=lambda: [work() for _ in iter(is_over.is_set, True)])
    thread.start()
    pile_up()
    is_over.set()
    thread.join()


def no_finaliser_runs_on_the_looking_thread():
    threads = set()

    class Lease:
        def __del__(self):
            threads.add(threading.current_thread())

    def work():
        _lease = Lease()
        time.sleep(0.001)

    beside(work)
    return len(threads) == 1 and threading.main_thread() not in threads


def a_child_of_another_thread_collects():
    statuses = set()

    def work():
        pid = os.fork()
        if not pid:
            os._exit(gc.isenabled())
        statuses.add(os.waitpid(pid, 0)[1] >> 8)

    beside(work)
    return statuses == {1}


def a_lazy_module_stays_unloaded():
    class Loader:
        create_module = staticmethod(lambda spec: None)
        exec_module = staticmethod(lambda module: loads.append(module))

    loads = []
    spec = importlib.util.spec_from_loader("numpy", importlib.util.LazyLoader(Loader()))
    sys.modules["numpy"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["numpy"])
    pile_up()
    return not loads


def another_threads_exception_arrives():
    """As a time limit on a worker does. The worker looks when one of its collections ends."""
    is_ready, has_arrived, kept, rounds = threading.Event(), threading.Event(), [], 40

    def work():
        for _ in range(rounds):
            try:
                is_ready.set()
                while True:
                    kept.append([Block(2000), [], [], [], []])
                    if len(kept) % 50 == 0:
                        time.sleep(0.001)
            except SystemExit:
                has_arrived.set()

    def interrupt():
        is_ready.wait()
        time.sleep(0.02)
        is_ready.clear()
        has_arrived.clear()
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(worker.ident), ctypes.py_object(SystemExit))
        return has_arrived.wait(10)

    def supervise():
        arrivals.extend(iter(lambda: len(arrivals) < rounds and interrupt(), False))

    arrivals = []
    worker, supervisor = threading.Thread(target=work, daemon=True), threading.Thread(target=supervise)
    worker.start()
    supervisor.start()
    supervisor.join()
    return len(arrivals) == rounds


def a_subinterpreter_runs():
    interpreters = __import__("_xxsubinterpreters")
    interpreters.run_string(interpreters.create(), "kept = [bytes(2000) for _ in range(20000)]")
    return bool(pile_up())


def survives_a_filter_that_kills_for_opening():
    openat = {"x86_64": 257, "aarch64": 56}[os.uname().machine]
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, openat), (6, 0, 0, 1 << 31), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_long
    prctl(38, word(1), word(0), word(0), word(0))
    return prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0 and bool(pile_up())


def each_signals_exception_arrives():
    raised = arrived = interrupted_looks = 0

    def handler(number, frame):
        nonlocal raised, interrupted_looks
        if "/culeak/_" in frame.f_code.co_filename and not raised:
            del number, frame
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


def piles_up_after_a_long_search():
    library = sys.modules["library"] = type(sys)("library")
    library.__file__, library.cache = "site-packages/library.py", []
    vars(library).update({f"table_{number}": [[] for _ in range(20_000)] for number in range(50)})
    del library
    for _ in range(70):
        sys.modules["library"].cache.append(bytes(1 << 20))
        time.sleep(0.01)
    return bool(pile_up())


def survives_containers_with_empty_places():
    """ElementTree's parser keeps such a list for as long as it lives."""
    api = ctypes.pythonapi
    api.PyList_New.restype = api.PyTuple_New.restype = ctypes.py_object
    api.PyTuple_SetItem.argtypes = ctypes.c_void_p, ctypes.c_ssize_t, ctypes.py_object
    long, short, pair = api.PyList_New(100), api.PyList_New(3), api.PyTuple_New(2)
    many.extend((long, short))
    inner = []
    api.Py_IncRef(ctypes.py_object(inner))
    api.PyTuple_SetItem(id(pair), 1, inner)
    many.insert(0, pair)
    keep = inner.append
    del inner
    pile_up(lambda: keep(bytes(100_000)))
    return True


def survives_inside_the_making_of_a_dict():
    class Record:
        def __init__(self):
            self.data, self.tags = None, []

    def work():
        for size in (20_000, 100_000, 400_000):
            records = [Record() for _ in range(900)]
            time.sleep(0.3)
            for record in records:
                record.data = bytes(size)
            done.append(len([vars(record) for record in records]))
            del records, record
            done.append(len([b"x" * length for length in range(1, 300) for _ in range(100)]))
            gc.collect()

    done = []
    many.clear()
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    return len(done) == 6


def a_search_leaves_no_garbage():
    """It would keep all that the search met, such as a tuple that is still being built."""
    from culeak import _agent

    gc.collect()
    gc.disable()
    for _ in range(60):
        block = Block(1 << 20)
        block.itself = block
    del block
    _agent.look_at_once()
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()
    return {type(value) for value in gc.garbage} <= {Block, dict}


def no_mixin_or_mock_is_asked():
    from unittest import mock

    class Counted:
        def __len__(self):
            raise NotImplementedError

    class Rows(list, Counted):
        pass

    rows = Rows()
    with mock.patch("os.getpid") as getpid, mock.patch("time.thread_time") as thread_time:
        pile_up(lambda: rows.append(bytes(100_000)))
    return not getpid.called and not thread_time.called


def no_tracer_is_told():
    files = set()
    sys.settrace(lambda frame, *_: files.add(frame.f_code.co_filename))
    pile_up()
    sys.settrace(None)
    return files == {__file__}


def survives_an_audit_hook_that_refuses():
    def hook(event, arguments):
        if event in ("exec", "sys._current_frames"):
            raise PermissionError(event)

    sys.addaudithook(hook)
    return bool(pile_up())


def a_pickle_stays_as_it_was():
    error = ValueError([])
    pile_up(lambda: error.args[0].append(bytes(100_000)))
    return len(error.__reduce__()) == 2


def is_killed():
    kept = pile_up(culeak.mark)
    os.kill(os.getpid(), signal.SIGKILL)
    return kept


print(globals()[sys.argv[1]]())
