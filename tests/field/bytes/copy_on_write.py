# A forked worker's private memory rises by 140 MiB as it touches its parent's list.
# run => passes unclear 'says=(?i)copy.on.write'
import os
import time

names = [str(i).zfill(400) for i in range(300000)]
if os.fork() == 0:
    for start in range(0, len(names), 1000):
        sum(len(names[i]) for i in range(start, start + 1000))
        time.sleep(0.04)
    os._exit(0)
os.wait()
