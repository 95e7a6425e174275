"""sites.py LIBMEMPROFILE: holds 32 MiB in a NumPy array, and a tenth of 400 MiB in another."""
import ctypes
import sys

import numpy


def make_field():
    return numpy.ones(4 << 20)


def make_sparse():
    array = numpy.zeros(50 << 20)
    array[: 5 << 20] = 1
    return array


PR_SET_THP_DISABLE = 41  # a huge page would round up what is touched
ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
held = make_field(), make_sparse()
ctypes.CDLL(sys.argv[1]).memprofile_mark(b"full")
