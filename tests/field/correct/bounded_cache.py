# An lru_cache fills to its limit of about 4 MiB early, and then only turns over.
# run => passes clear entries=5
import hashlib
import random
from functools import lru_cache


@lru_cache(maxsize=256)
def tile(x, y):
    return hashlib.shake_128(f"{x},{y}".encode()).digest(16384)


random.seed(0)
print(sum(tile(random.randrange(40), random.randrange(40))[0] for _ in range(25000)), tile.cache_info())
