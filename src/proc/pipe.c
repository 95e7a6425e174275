#include "proc/pipe.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    struct stat wanted;
    bool found;
};

static bool spot_read_end(void *context, int fd)
{
    struct search *search = context;
    struct stat file;

    search->found = fd > STDERR_FILENO && fstat(fd, &file) == 0 &&
                    file.st_dev == search->wanted.st_dev && file.st_ino == search->wanted.st_ino &&
                    (fcntl(fd, F_GETFL) & (O_ACCMODE | O_PATH)) == O_RDONLY;
    return !search->found;
}

static int reopen(pid_t pid, int fd, int flags)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    return open(path, flags | O_CLOEXEC);
}

int pipe_join(struct procfs *fs, pid_t pid, int fd)
{
    /* This opens nothing, and keeps its meaning whatever the process does with `fd` meanwhile. */
    int handle = reopen(pid, fd, O_PATH);
    struct search search = {0};

    if (handle < 0)
        return -1;
    if (fstat(handle, &search.wanted) == 0 && S_ISFIFO(search.wanted.st_mode))
        procfs_each_pid(fs, spot_read_end, &search, "/proc/self/fd");
    int writer = search.found ? reopen(getpid(), handle, O_WRONLY | O_NONBLOCK) : -1;
    close(handle);
    return writer;
}
