"""marks.py CASE: a program for the tests of marks from Python."""

import os
import sys
import threading

import memprofile


def sizes():
    memprofile.mark("before")
    held = b"x" * (32 << 20)
    memprofile.mark("step")
    del held
    memprofile.mark("step")


class Unprintable:
    def __str__(self):
        raise ValueError


def names():
    for name in ("a\033[2J\n", "x" + "\xe9" * 150, "(near peak)", "cut\0here", "\ud800", b"b\xff",
                 7, None, Unprintable()):
        memprofile.mark(name)


def company():
    """Forks mark while threads do. Only one name comes twice: a busy host would refuse a third."""
    threads = [threading.Thread(target=memprofile.mark, args=(name,)) for name in "aabc"]
    descriptors = os.listdir("/proc/self/fd")
    for thread in threads:
        thread.start()
    if os.fork() == 0:
        memprofile.mark("fork")
        os._exit(0)
    assert os.wait()[1] == 0
    for thread in threads:
        thread.join()
    assert os.listdir("/proc/self/fd") == descriptors


def many():
    for i in range(300):
        memprofile.mark(chr(0x100 + i))


def loop():
    held = b"x" * (512 << 20)
    for i in range(100000):
        memprofile.mark(f"step {i}")
    memprofile.mark("end")
    del held


for case in sys.argv[1:]:
    globals()[case]()
