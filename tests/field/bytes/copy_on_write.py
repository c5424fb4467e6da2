# A forked worker's private memory rises by 140 MiB as it touches its parent's list.
# run => unclear 'says=(?i)copy.on.write'
import os, time

names = [str(i).zfill(400) for i in range(300000)]
private = lambda: (
    sum(int(l.split()[1]) for l in open("/proc/self/smaps_rollup") if l.startswith("Private_Dirty")) >> 10
)
if os.fork() == 0:
    before = private()
    for start in range(0, len(names), 1000):
        sum(len(names[i]) for i in range(start, start + 1000))
        time.sleep(0.04)
    print("worker's private MiB:", before, "->", private(), flush=True)
    os._exit(0)
os.wait()
