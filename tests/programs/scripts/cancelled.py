"""Its tasks still wait when main() ends, so asyncio cancels them."""

import asyncio

import culeak

SIZE, CYCLES = 100_000, 40


async def consume():
    seen = []
    while True:
        seen.append(bytes(SIZE))
        await asyncio.sleep(0)


async def wait():
    work = bytes(SIZE)
    await asyncio.sleep(len(work))


async def main():
    consumers.append(asyncio.create_task(consume()))
    for _ in range(CYCLES):
        waiters.append(asyncio.create_task(wait()))
        await asyncio.sleep(0)
        culeak.mark()


consumers, waiters = [], []
asyncio.run(main())
