"""Is looked at while the functions that pile things up wait. A line's comment has the path to expect."""

import asyncio
import os

import culeak

SIZE, CYCLES = 100_000, 40


def batches(cache):
    while True:
        cache.append(bytes(SIZE))  # cache[*]
        yield


async def serve():
    log = []
    while True:
        log.append(bytes(SIZE))  # log[*]
        await asyncio.sleep(0)


def unfinished():
    work = bytes(SIZE)  # generators[*].<bytes>
    yield len(work)


async def main():
    source, server = batches([]), asyncio.create_task(serve())
    for _ in range(CYCLES):
        next(source)
        generators.append(unfinished())
        next(generators[-1])
        await asyncio.sleep(0)
        culeak.mark()
    culeak.snapshot(brief=True)
    os._exit(server.done())


generators = []
asyncio.run(main())
