#include "record/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/writer.h"

enum {
    CHUNK = 32 * 1024,
    /* Where no lock shows its writer, a file that grew this lately is taken to have one. */
    LATELY_MS = 60000
};

void follower_start(struct follower *follower, struct record *record, int fd)
{
    struct stat status;

    *follower = (struct follower){.reader.record = record,
                                  .fd = fd,
                                  .is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode)};
}

int follower_open(struct follower *follower, struct record *record, const char *path,
                  struct error *error)
{
    bool is_input = strcmp(path, "-") == 0;
    int fd = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    follower_start(follower, record, fd);
    follower->path = follower->is_file && !is_input ? path : NULL;
    return 0;
}

void follower_close(struct follower *follower)
{
    close(follower->fd);
    record_reader_release(&follower->reader);
}

/* NFS asks the server for a file's size when it is opened, and otherwise up to a minute later. */
static void refresh_size(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd >= 0)
        close(fd);
}

static int read_chunks(struct follower *follower, int64_t deadline_ms, struct error *error)
{
    char bytes[CHUNK];

    follower->behind = false;
    while (!follower->closed && !follower->behind &&
           poll(&(struct pollfd){follower->fd, POLLIN, 0}, 1, 0) > 0) {
        ssize_t length = TEMP_FAILURE_RETRY(read(follower->fd, bytes, sizeof bytes));

        if (length < 0)
            return fail(error, "%s", strerror(errno));
        if (length == 0) {
            follower->has_rested = true;
            follower->closed = !follower->is_file;
            return follower->closed ? record_reader_finish(&follower->reader, error) : 0;
        }
        if (record_reader_feed(&follower->reader, bytes, (size_t)length, error) < 0)
            return -1;
        follower->read_ms = now_ms();
        follower->has_grown = follower->has_rested;
        follower->behind = follower->read_ms >= deadline_ms;
    }
    return 0;
}

int follower_read(struct follower *follower, int64_t deadline_ms, struct error *error)
{
    struct record *record = follower->reader.record;
    bool locked = follower->is_file && record_has_writer(follower->fd);

    if (follower->path && !follower->behind)
        refresh_size(follower->path);
    if (read_chunks(follower, deadline_ms, error) < 0)
        return -1;
    follower->has_locked |= locked;
    bool has_writer = !follower->is_file ? !follower->closed
                      : follower->has_locked
                          ? locked
                          : follower->has_grown && now_ms() - follower->read_ms < LATELY_MS;

    record->running = has_writer && (!record->run.format_version || !record_has_end(record));
    /* A file may yet get the rest of a line, but not of its first if nobody is writing. */
    if (!has_writer && !follower->behind && !record->run.format_version)
        return record_reader_finish(&follower->reader, error);
    return 0;
}
