/* Jobs whose need is not the PSS of one steady process. Each holds its memory for 2.5 s, which a
 * scheduler that polls every second cannot miss.
 *
 *   request_job fork       120 MiB, shared by three forked workers that add 20 MiB each
 *   request_job sysv       150 MiB in a detached System V segment, and 50 MiB of its own
 *   request_job detached   200 MiB in a worker that has left its parent and its session
 *   request_job spike      20 MiB, and for a moment 180 MiB more
 *   request_job plain      200 MiB, for a cgroup that swaps some of it
 *   request_job huge       100 MiB of hugetlb pages, and 60 MiB of others
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    HOLD_US = 2500000
};

static void *take(size_t mib)
{
    void *block = mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (block == MAP_FAILED)
        exit(1);
    return memset(block, 1, mib * MIB);
}

static int forked_workers(void)
{
    int status, failed = 0;

    take(120);
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            take(20);
            _exit(usleep(HOLD_US));
        }
    }
    while (wait(&status) > 0)
        failed |= status != 0;
    return failed;
}

static int detached_segment(void)
{
    int id = shmget(IPC_PRIVATE, (size_t)150 * MIB, 0600);

    if (id < 0)
        return 1;
    shmdt(memset(shmat(id, NULL, 0), 1, (size_t)150 * MIB));
    take(50);
    usleep(HOLD_US);
    return shmctl(id, IPC_RMID, NULL) < 0;
}

static int detached_worker(void)
{
    int done[2];
    char byte;

    if (pipe(done) < 0)
        return 1;
    if (fork() == 0) {
        setsid();
        if (fork() != 0)
            _exit(0);
        take(200);
        usleep(HOLD_US);
        _exit(write(done[1], "", 1) != 1);
    }
    wait(NULL);
    close(done[1]);
    return read(done[0], &byte, 1) != 1;
}

static int brief_spike(void)
{
    take(20);
    usleep(HOLD_US / 2);
    munmap(take(180), (size_t)180 * MIB);
    return usleep(HOLD_US / 2);
}

static int huge_pages(void)
{
    take(60);
    return mmap(NULL, (size_t)100 * MIB, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_POPULATE, -1, 0) == MAP_FAILED ||
           usleep(HOLD_US);
}

int main(int argc, char **argv)
{
    const char *kind = argc == 2 ? argv[1] : "";

    if (strcmp(kind, "fork") == 0)
        return forked_workers();
    if (strcmp(kind, "sysv") == 0)
        return detached_segment();
    if (strcmp(kind, "detached") == 0)
        return detached_worker();
    if (strcmp(kind, "spike") == 0)
        return brief_spike();
    if (strcmp(kind, "plain") == 0)
        return !take(200) || usleep(HOLD_US);
    if (strcmp(kind, "huge") == 0)
        return huge_pages();
    fputs("usage: request_job fork|sysv|detached|spike|plain|huge\n", stderr);
    return 2;
}
