"""Checks Python's frames under libmemprofile-stacks.so."""
import ctypes
import threading

table = ctypes.CDLL("./libown_table.so")
table.held_by.restype = ctypes.c_long
libc = ctypes.CDLL(None)
kept = []


def mib(function, lines_down):
    code = function.__code__
    frame = "%s:%d" % (code.co_name, code.co_firstlineno + lines_down)
    return table.held_by(frame.encode()) >> 20


def größe():
    kept.append(bytearray(8 << 20))
    kept.append(bytearray(3 << 20))


def generator():
    yield größe()


def without_gil():
    libc.malloc(5 << 20)


def outer():
    list(generator())


outer()
thread = threading.Thread(target=without_gil)
thread.start()
thread.join()
found = [mib(größe, 1), mib(größe, 2), mib(generator, 1), mib(outer, 1), mib(without_gil, 1)]
assert found == [8, 3, 11, 11, 5], found
del kept[:]
assert mib(outer, 1) == 0
