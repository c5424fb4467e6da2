# A pool of processes counts primes. Leaving the `with` block terminates its workers.
# run fork => passes clear entries=5
# run spawn => passes clear entries=5
import math
import multiprocessing
import sys


def primes_from(start):
    return [n for n in range(start, start + 2000) if all(n % d for d in range(2, math.isqrt(n) + 1))]


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(sum(map(len, pool.imap_unordered(primes_from, range(2, 80000, 2000)))))
