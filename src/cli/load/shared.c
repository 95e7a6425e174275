#include "cli/load/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    LOCK_PATIENCE_MS = 60000,
    LABEL_SIZE = 200
};

/* An abstract socket's name is a lock that the kernel releases when its holder ends. */
static int take_lock(const char *name, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int64_t deadline_ms = now_ms() + LOCK_PATIENCE_MS;
    int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (lock < 0)
        return fail(error, "cannot make a socket: %s", strerror(errno));
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "memprofile-load/%u/%s", geteuid(),
             name);
    while (bind(lock, (struct sockaddr *)&address, sizeof address) < 0) {
        if (errno != EADDRINUSE || now_ms() > deadline_ms) {
            error_set(error, "cannot lock the shared memory '%s': %s", name, strerror(errno));
            close(lock);
            return -1;
        }
        poll(NULL, 0, 2);
    }
    return lock;
}

static bool links_to(const char *path, const char *wanted)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);

    return length == (ssize_t)strlen(wanted) && memcmp(target, wanted, (size_t)length) == 0;
}

static int find_segment(const char *label)
{
    char wanted[LABEL_SIZE + 32];
    glob_t paths = {0};
    struct stat link;
    int fd = -1;

    snprintf(wanted, sizeof wanted, "/memfd:%s (deleted)", label);
    if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &paths) == 0)
        for (size_t i = 0; i < paths.gl_pathc && fd < 0; i++)
            if (links_to(paths.gl_pathv[i], wanted) && lstat(paths.gl_pathv[i], &link) == 0 &&
                link.st_uid == geteuid())
                fd = open(paths.gl_pathv[i], O_RDWR | O_CLOEXEC);
    globfree(&paths);
    return fd;
}

static int make_segment(const char *label, int64_t size, struct error *error)
{
    int fd = memfd_create(label, MFD_CLOEXEC);

    if (fd >= 0 && ftruncate(fd, size) == 0)
        return fd;
    error_set(error, "cannot make shared memory: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

int shared_open(const char *name, int64_t size, struct error *error)
{
    char host[HOST_NAME_MAX + 1] = "";
    char label[LABEL_SIZE];

    if (strlen(name) > MAX_SHARED_NAME)
        return fail(error, "the shared memory's name is longer than %d bytes", MAX_SHARED_NAME);
    /* A machine sees the processes of its containers, which count as other hosts. */
    gethostname(host, sizeof host - 1);
    snprintf(label, sizeof label, "load-%s-%" PRId64 "M@%s", name, size / MIB, host);

    int lock = take_lock(name, error);
    if (lock < 0)
        return -1;
    int fd = find_segment(label);
    if (fd < 0)
        fd = make_segment(label, size, error);
    close(lock);
    return fd;
}
