# Threads compress blocks from a bounded queue, while a daemon thread waits for the rest of the run.
# run => passes clear entries=5
import queue
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

blocks = queue.Queue(maxsize=8)


def compress():
    return sum(len(zlib.compress(block)) for block in iter(blocks.get, None))


threading.Thread(target=threading.Event().wait, daemon=True).start()
with ThreadPoolExecutor(3) as pool:
    workers = [pool.submit(compress) for _ in range(3)]
    for i in range(1200):
        blocks.put(f"block {i} ".encode() * 8000)
    for _ in workers:
        blocks.put(None)
print(sum(worker.result() for worker in workers))
