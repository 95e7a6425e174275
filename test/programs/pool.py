"""pool.py grow|share|churn [ANYTHING...]: a rank of several processes, until the file stop exists.

Each process that matters writes its pid to a file of its name, once it holds its memory."""
import mmap
import multiprocessing
import os
import sys
import time

MIB = 1 << 20


def take(mib):
    block = mmap.mmap(-1, mib * MIB, flags=mmap.MAP_PRIVATE)
    touch(block, len(block))
    return block


def touch(block, length):
    for at in range(0, length, mmap.PAGESIZE):
        block[at] = 1


def announce(name):
    with open(name + ".new", "w", encoding="ascii") as out:
        out.write(str(os.getpid()))
    os.rename(name + ".new", name)


def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.05)


def work(name):
    """The worker that grows is not the largest at first, and takes 8 MiB a second."""
    blocks = [take(48 if name == "large" else 1)]
    announce(name)
    start = time.monotonic()
    while name == "grower" and len(blocks) < 512:
        while len(blocks) < 8 * (time.monotonic() - start):
            blocks.append(take(1))
        time.sleep(0.05)
    wait_for("stop")


def fork(action):
    pid = os.fork()
    if pid == 0:
        action()
        os._exit(0)
    return pid


def grow():
    """The workers are killed, so that the one that grows does so to the very end."""
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=work, args=(name,)) for name in ("large", "grower", "small")]
    for worker in workers:
        worker.start()
    wait_for("stop")
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.join()
    os._exit(0)  # Python's own exit can take seconds.


def share():
    block = take(60)

    def reader():
        announce("reader")
        wait_for("stop")

    def writer():
        with open("/proc/self/comm", "w", encoding="ascii") as comm:
            comm.write("<b>\x1b[1mwriter")
        touch(block, 30 * MIB)
        announce("writer")
        wait_for("stop")

    def changer():
        announce("changer")
        wait_for("exec")
        code = "import os, time\nwhile not os.path.exists('stop'): time.sleep(0.05)"
        os.execv(sys.executable, ["python3", "-c", code, "--name", "w3", "--token", "hunter2"])

    for pid in [fork(action) for action in (reader, writer, changer)]:
        os.waitpid(pid, 0)


def churn():
    """Forty workers at once, of which one is large, and then a few hundred brief children."""
    workers = [fork(lambda: wait_for("stop")) for _ in range(39)] + [fork(lambda: work("large"))]
    for _ in range(10):
        for pid in [fork(lambda: time.sleep(0.1)) for _ in range(30)]:
            os.waitpid(pid, 0)
    announce("churned")
    for pid in workers:
        os.waitpid(pid, 0)


if __name__ == "__main__":
    announce("parent")
    {"grow": grow, "share": share, "churn": churn}[sys.argv[1]]()
