/* helpers MODE MIB: a program whose child, which holds that much memory, is hard to follow.
 *
 *   hold     both last until the file "stop" exists
 *   detach   the same, but it detaches by fork, setsid and fork
 *   forbid   the same, but it is not dumpable
 *   brief    it touches the memory and leaves by _exit, at once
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

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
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
