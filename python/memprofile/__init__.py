"""Marks for memprofile, the memory profiler for MPI jobs.

    import memprofile
    memprofile.mark("after setup")

This needs Python 3.6 and nothing else, so it can be copied into a project as memprofile.py.
"""

import functools
import itertools
import os
import socket
import struct
import sys
import time
from typing import Dict, Iterator, Optional, Set, Union

__all__ = ["mark"]

# As in src/rank/rank_protocol.h and src/rank/mark.c.
_REQUEST = struct.Struct("=iiiiq128s")  # version, kind, rank, count, max_rss, step; then the text
_REQUEST_VERSION = 1
_REQUEST_MARK = 4
_MAX_MARKS = 256
_LONGEST_NAME = 200
_WAIT_SECONDS = 10
_BUSY_TRIES = 200

# Counters that advance in one step take the place of a lock, which a fork or a signal handler
# could find held.
_calls = itertools.count()
_calls_by_name: Dict[bytes, Iterator[int]] = {}
_refused_series: Set[bytes] = set()  # names without their digits
_is_gone = False


@functools.lru_cache(maxsize=None)
def _socket_name() -> Optional[str]:
    """The abstract socket of this process's sampler, if it can have one."""
    if not sys.platform.startswith("linux"):
        return None
    given = os.environ.get("MEMPROFILE_DOOR")
    if given is not None:
        return given
    # Open MPI's daemon cannot add to a rank's environment, but PMIx has put its name there.
    for variable in os.environ:
        if variable.startswith("PMIX_SERVER_URI"):
            number = 0xCBF29CE484222325 + os.geteuid()  # FNV-1a
            for byte in os.fsencode(os.environ.get(variable, "").partition(";")[0]):
                number = (number ^ byte) * 0x100000001B3 % 2**64
            return f"memprofile-{number:016x}"
    return None


def _encode(name: object) -> bytes:
    if not isinstance(name, bytes):
        try:
            name = ("" if name is None else str(name)).encode("utf-8", "replace")
        except Exception:  # from the caller's own __str__
            name = b""
    name = name.partition(b"\0")[0]
    # Reports take this name for one of memprofile's own snapshots.
    if name == b"(near peak)":
        return name[1:-1]
    length = _LONGEST_NAME
    while 0 < length < len(name) and name[length] & 0xC0 == 0x80:
        length -= 1
    return name[:length]


def _send(socket_name: str, request: bytes) -> bool:
    """Wait for the sampler; True if it refuses. Raises OSError, also if that takes too long."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as sampler:
        sampler.setblocking(False)
        for _ in range(_BUSY_TRIES):
            try:
                sampler.connect("\0" + socket_name)
                break
            except BlockingIOError:
                time.sleep(0.001)
        else:
            return False
        peer = sampler.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
        if struct.unpack("iII", peer)[1] == os.geteuid():
            sampler.send(request, socket.MSG_NOSIGNAL)
            sampler.settimeout(_WAIT_SECONDS)
            return bool(sampler.recv(1))
    return False


def mark(name: Union[str, bytes]) -> None:
    """Take a snapshot of the whole job, under this name, and return when it has been taken.

    It is not collective. One rank may call it, or all may: the n-th calls with one name make one
    snapshot. A name is cut at 200 bytes, and a run takes 256 marks. Marks in a loop are left out
    once they have held the job for 0.4 s. It is safe in threads and forks, raises nothing of its
    own, and waits at most 10 s. When the job is not being profiled it does nothing.
    """
    global _is_gone
    socket_name = _socket_name()
    if not socket_name or _is_gone:
        return
    text = _encode(name)
    series = text.translate(None, b"0123456789")
    # The call past the limit still goes out, so that the user is told.
    if series in _refused_series or next(_calls) > _MAX_MARKS:
        return
    occurrence = next(_calls_by_name.setdefault(text, itertools.count(1)))
    header = _REQUEST.pack(_REQUEST_VERSION, _REQUEST_MARK, 0, occurrence, 0, b"")
    try:
        if _send(socket_name, header + text + b"\0"):
            _refused_series.add(series)
    except ConnectionRefusedError:
        _is_gone = True
    except OSError:
        pass
