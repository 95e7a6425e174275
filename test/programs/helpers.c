/* helpers MODE MIB: a program whose child, which holds that much memory, is hard to follow.
 *
 *   hold     both last until the file "stop" exists
 *   detach   the same, but it detaches by fork, setsid and fork
 *   forbid   the same, but it is not dumpable
 *   brief    it touches the memory and leaves by _exit, at once
 *   churn    until "stop", the parent holds it, gains 10 MiB a second and forks brief children
 *
 * One that lasts makes the file ready/PID once it has the memory. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void await_stop(void)
{
    for (int i = 0; i < 2400 && access("stop", F_OK) < 0; i++)
        usleep(50000);
}

static void be_child(const char *mode, size_t bytes)
{
    char ready[32];

    if (strcmp(mode, "detach") == 0 && (setsid() < 0 || fork() != 0))
        return;
    if (strcmp(mode, "forbid") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    if (mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) == MAP_FAILED ||
        strcmp(mode, "brief") == 0)
        return;
    snprintf(ready, sizeof ready, "ready/%d", getpid());
    close(creat(ready, 0644));
    await_stop();
}

static int churn(size_t bytes)
{
    struct timespec start, now;
    char *block = malloc(bytes + (1 << 30));
    size_t held = 0;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (size_t ms = 0; block && ms < 100000 && access("stop", F_OK) < 0;) {
        for (; held < bytes + ms * 10486; held += 4096)
            ((volatile char *)block)[held] = 1;
        if (fork() == 0)
            _exit(usleep(2000));
        wait(NULL);
        clock_gettime(CLOCK_MONOTONIC, &now);
        ms = (size_t)((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000);
    }
    free(block);
    return held == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    if (strcmp(argv[1], "churn") == 0)
        return churn(strtoul(argv[2], NULL, 10) << 20);
    usleep(300000);
    if (fork() == 0) {
        be_child(argv[1], strtoul(argv[2], NULL, 10) << 20);
        _exit(0);
    }
    wait(NULL);
    if (strcmp(argv[1], "brief") != 0)
        await_stop();
    return 0;
}
