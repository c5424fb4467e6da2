"""Is looked at while a generator's locals are being freed."""

import culeak


class Session:
    def __del__(self):
        culeak.snapshot("snapshot.db", brief=True)


def read():
    first = Session()
    rows = [bytearray(200_000) for _ in range(40)]
    last = Session()
    yield bool(first and rows and last)


reader = read()
next(reader)
reader.close()
print("closed")
