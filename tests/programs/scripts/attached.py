"""A server that has never heard of culeak. See tests/attaching.py."""

import ctypes
import gc
import select
import sys

ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # Under Yama, any process may attach.


class Server:
    def __init__(self):
        self.table = {number: bytes(1 << 20) for number in range(24)}
        self.replies = []

    def serve(self):
        self.replies.append(bytearray(1 << 16))


def main():
    server = Server()
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], None if "idle" in sys.argv else 0.002)[0]:
        server.serve()
    assert gc.isenabled()


main()
