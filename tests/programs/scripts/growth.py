"""growth.py clean|keep SIZE: makes an object per request, and may keep it."""

import sys

import culeak

kept = []
for _ in range(400):
    item = bytearray(int(sys.argv[2]))
    if sys.argv[1] == "keep":
        kept.append(item)
    culeak.mark("request")
