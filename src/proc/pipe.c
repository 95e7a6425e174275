#include "proc/pipe.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    char name[32]; /* as /proc gives it: pipe:[INODE] */
    bool found;
};

/* Other threads own these descriptors, so only their links are read. A link's permissions are the
 * descriptor's access mode. */
static bool spot_read_end(void *context, int fd)
{
    struct search *search = context;
    char path[32], name[sizeof search->name] = "";
    struct stat link;

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    search->found = fd > STDERR_FILENO && readlink(path, name, sizeof name - 1) > 0 &&
                    strcmp(name, search->name) == 0 && lstat(path, &link) == 0 &&
                    (link.st_mode & (S_IRUSR | S_IWUSR)) == S_IRUSR;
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
    struct stat file;

    if (handle < 0)
        return -1;
    if (fstat(handle, &file) == 0 && S_ISFIFO(file.st_mode)) {
        snprintf(search.name, sizeof search.name, "pipe:[%ju]", (uintmax_t)file.st_ino);
        procfs_each_pid(fs, spot_read_end, &search, "/proc/self/fd");
    }
    int writer = search.found ? reopen(getpid(), handle, O_WRONLY | O_NONBLOCK) : -1;
    close(handle);
    return writer;
}
