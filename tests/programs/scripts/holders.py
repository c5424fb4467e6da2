"""Keeps a block at each cycle in many ways. A line's comment has the path that holds what it makes."""

import collections
import functools
import logging
import sys
import threading

import culeak

SIZE = 100_000


class Spy:
    """Reading it in any way that runs its code ends the program."""

    __slots__ = ("kept",)

    def fail(self, *arguments):
        sys.stdout.write("the program's code was run\n")
        raise SystemExit(3)

    __getattribute__ = __repr__ = __len__ = __iter__ = __eq__ = __hash__ = fail
    __dict__ = __class__ = property(fail)


class Slotted:
    __slots__ = ("queue",)


class Registry:
    known = {}  # noqa: RUF012


class Link:
    def __init__(self, rest):
        self.rest, self.data = rest, bytes(SIZE)  # head.rest.data


def remember(data):
    return lambda: data


def fail():
    work = bytes(SIZE)  # errors[*].__traceback__.tb_next.tb_frame.f_locals['work']
    raise ValueError(len(work))


@functools.cache
def cached(number):
    return bytes(SIZE)  # cached.<dict>[*]


def main():
    global head
    local = []
    for number in range(CYCLES):
        local.append(bytes(SIZE))  # local[*]
        slotted.queue.append(bytearray(SIZE))  # slotted.queue[*]
        Registry.known[f"token{number}x9"] = bytes(SIZE)  # Registry.known[*]
        by_key[bytes([number]) * SIZE] = None  # by_key.keys()[*]
        records.append({"step": number, "data": bytes(SIZE)})  # records[*]['data']
        callbacks.append(remember(bytes(SIZE)))  # callbacks[*].__closure__[0].cell_contents
        hidden.append(bytes(SIZE))  # spies[0].kept[*]
        logging.root.filters.append(bytes(10 * SIZE))  # logging.root.filters[*]
        box.first.append(bytes(SIZE))  # box.first[*]
        box.second.append(bytes(SIZE))  # box.second[*]
        head = Link(head)
        cached(number)
        try:
            fail()
        except ValueError as error:
            errors.append(error)
        culeak.mark()
        culeak.snapshot("snapshot.db", brief=True) if number == CYCLES - 1 else None


CYCLES = 40
slotted, records, callbacks, errors, head, spies = Slotted(), [], [], [], None, (Spy(),)
by_key, box = {}, Registry()
vars(box).update(first=[], second=[])
slotted.queue = collections.deque()
object.__setattr__(spies[0], "kept", [])


class Hidden:
    def append(self, data):
        object.__getattribute__(spies[0], "kept").append(data)


hidden = Hidden()
if sys.argv[1:] == ["thread"]:
    thread = threading.Thread(target=main)
    thread.start()
    thread.join()
else:
    main()
