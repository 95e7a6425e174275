"""objects.py LIBMEMPROFILE: one line needs the arenas first, and another fills them for good."""
import ctypes
import sys
import threading

history = []


def passing():
    return [bytes(200) for _ in range(20000)]


def keep(count):
    for _ in range(count):
        history.append(bytes(207))  # small


def größe():
    history.append(b"x" * (16 << 20))  # large


for step in range(40):
    passing()
    keep(4000)
thread = threading.Thread(target=größe)
thread.start()
thread.join()
ctypes.CDLL(sys.argv[1]).memprofile_mark(b"full")
