#include "proc/pipe.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Other threads own these descriptors, so only their links are read. A link's permissions are the
 * descriptor's access mode. */
static bool has_read_end(struct procfs *fs, ino_t pipe)
{
    char wanted[32];

    snprintf(wanted, sizeof wanted, "pipe:[%ju]", (uintmax_t)pipe);
    FOR_EACH_NAME (entry, fs, "/proc/self/fd") {
        char name[sizeof wanted] = "";
        struct stat link;

        if (procfs_number(entry.name) > STDERR_FILENO &&
            readlinkat(entry.fd, entry.name, name, sizeof name - 1) > 0 &&
            strcmp(name, wanted) == 0 &&
            fstatat(entry.fd, entry.name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            (link.st_mode & (S_IRUSR | S_IWUSR)) == S_IRUSR)
            return true;
    }
    return false;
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
    struct stat file;

    if (handle < 0)
        return -1;
    bool is_ours =
        fstat(handle, &file) == 0 && S_ISFIFO(file.st_mode) && has_read_end(fs, file.st_ino);
    int writer = is_ours ? reopen(getpid(), handle, O_WRONLY | O_NONBLOCK) : -1;
    close(handle);
    return writer;
}
