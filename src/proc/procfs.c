#include "proc/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    CHUNK = PROCFS_REREAD_SIZE,
    RETRIED_AFTER_LISTING = 64, /* of the newest pids */
    MAX_TEXT = 4 * 1024 * 1024
};

void procfs_release(struct procfs *fs)
{
    buffer_release(&fs->text);
    procfs_forget(&fs->loadavg);
    procfs_forget(&fs->meminfo);
}

static int open_path(const struct procfs *fs, int flags, const char *format, va_list arguments)
{
    char path[PATH_MAX];
    size_t used = (size_t)snprintf(path, sizeof path, "%s", fs->root ? fs->root : "");

    if (used >= sizeof path || (size_t)vsnprintf(path + used, sizeof path - used, format,
                                                 arguments) >= sizeof path - used) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | flags);
}

int procfs_open(const struct procfs *fs, int flags, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int fd = open_path(fs, flags, format, arguments);
    va_end(arguments);
    return fd;
}

static void close_quietly(int fd)
{
    int saved = errno;

    close(fd);
    errno = saved;
}

static ssize_t read_more(int fd, struct buffer *text)
{
    if (text->length > MAX_TEXT) {
        errno = EFBIG;
        return -1;
    }
    if (!buffer_reserve(text, CHUNK / 4))
        return -1;
    ssize_t got =
        TEMP_FAILURE_RETRY(read(fd, text->data + text->length, text->capacity - text->length - 1));
    if (got > 0)
        text->length += (size_t)got;
    text->data[text->length] = '\0';
    return got;
}

static int start_file(struct procfs *fs, const char *format, va_list arguments)
{
    buffer_clear(&fs->text);
    return buffer_reserve(&fs->text, CHUNK) ? open_path(fs, 0, format, arguments) : -1;
}

const char *procfs_read(struct procfs *fs, const char *format, ...)
{
    va_list arguments;
    ssize_t got;

    va_start(arguments, format);
    int fd = start_file(fs, format, arguments);
    va_end(arguments);
    if (fd < 0)
        return NULL;
    /* The kernel hands these files over whole if they fit, so a short first read is the last. */
    got = read_more(fd, &fs->text);
    while (got > 0 && fs->text.length >= CHUNK / 2)
        got = read_more(fd, &fs->text);
    close_quietly(fd);
    return got < 0 ? NULL : fs->text.data;
}

const char *procfs_reread(struct procfs *fs, int *kept, const char *format, ...)
{
    va_list arguments;

    if (*kept == 0) {
        va_start(arguments, format);
        *kept = open_path(fs, 0, format, arguments) + 1;
        va_end(arguments);
    }
    buffer_clear(&fs->text);
    ssize_t got =
        *kept && buffer_reserve(&fs->text, CHUNK) ? pread(*kept - 1, fs->text.data, CHUNK, 0) : -1;
    if (got < 0)
        return NULL;
    fs->text.length = (size_t)got;
    fs->text.data[got] = '\0';
    return fs->text.data;
}

void procfs_forget(int *kept)
{
    if (*kept)
        close(*kept - 1);
    *kept = 0;
}

int procfs_each_line(struct procfs *fs, procfs_line_visitor *visit, void *context,
                     const char *format, ...)
{
    struct buffer *text = &fs->text;
    va_list arguments;
    ssize_t got;

    va_start(arguments, format);
    int fd = start_file(fs, format, arguments);
    va_end(arguments);
    if (fd < 0)
        return -1;
    while ((got = read_more(fd, text)) > 0) {
        char *line = text->data;

        for (char *end; (end = memchr(line, '\n', text->length - (size_t)(line - text->data)));
             line = end + 1) {
            *end = '\0';
            visit(context, line);
        }
        buffer_drop(text, (size_t)(line - text->data));
    }
    if (got == 0 && text->length > 0)
        visit(context, text->data);
    close_quietly(fd);
    return got < 0 ? -1 : 0;
}

/* getdents64, because opendir would put 32 KiB on a daemon's heap. */
static int each_name(int fd, procfs_name_visitor *visit, void *context)
{
    _Alignas(struct dirent64) char entries[4096];
    ssize_t got = 0;
    bool wanted = true;

    if (fd < 0)
        return -1;
    while (wanted && (got = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; wanted && at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);

            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                wanted = visit(context, fd, entry->d_name, entry->d_type == DT_DIR);
            at += entry->d_reclen;
        }
    }
    close_quietly(fd);
    return got < 0 ? -1 : 0;
}

int procfs_each_name(struct procfs *fs, procfs_name_visitor *visit, void *context,
                     const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int fd = open_path(fs, O_DIRECTORY, format, arguments);
    va_end(arguments);
    return each_name(fd, visit, context);
}

struct pid_listing {
    procfs_pid_visitor *visit;
    void *context;
};

static bool visit_if_pid(void *context, int folder, const char *name, bool is_folder)
{
    const struct pid_listing *listing = context;
    int64_t pid = procfs_number(name);

    (void)folder;
    (void)is_folder;
    return pid <= 0 || pid > INT_MAX || listing->visit(listing->context, (pid_t)pid);
}

int procfs_each_pid(struct procfs *fs, procfs_pid_visitor *visit, void *context, const char *format,
                    ...)
{
    va_list arguments;

    va_start(arguments, format);
    int fd = open_path(fs, O_DIRECTORY, format, arguments);
    va_end(arguments);
    return each_name(fd, visit_if_pid, &(struct pid_listing){visit, context});
}

int64_t procfs_number(const char *text)
{
    int64_t value = 0;

    while (*text == ' ' || *text == '\t')
        text++;
    if (*text < '0' || *text > '9')
        return UNKNOWN;
    for (; *text >= '0' && *text <= '9'; text++) {
        value = value * 10 + (*text - '0');
        if (value > INT64_C(1) << 50)
            return UNKNOWN;
    }
    return value;
}

int64_t procfs_value(const char *text, const char *key)
{
    for (const char *at = text; at && (at = strstr(at, key)); at++)
        if (at == text || at[-1] == '\n')
            return procfs_number(at + strlen(key));
    return UNKNOWN;
}

int64_t procfs_kib(const char *text, const char *key)
{
    int64_t value = procfs_value(text, key);
    return value < 0 || value > TIB * 32 ? UNKNOWN : value * KIB;
}

bool path_is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

static pid_t newest_pid(struct procfs *fs)
{
    const char *text = procfs_reread(fs, &fs->loadavg, "/proc/loadavg");
    const char *last = text ? strrchr(text, ' ') : NULL;
    int64_t pid = last ? procfs_number(last) : UNKNOWN;

    return pid > 0 && pid <= INT_MAX ? (pid_t)pid : (pid_t)UNKNOWN;
}

bool pid_scan_new(struct pid_scan *scan, struct procfs *fs, int most, procfs_pid_visitor *visit,
                  void *context)
{
    pid_t from = scan->tried;
    pid_t previous = scan->newest;
    pid_t newest = scan->newest = newest_pid(fs);
    bool can_tell = newest >= from && newest - from <= most;

    if (!can_tell)
        previous = (pid_t)clamp64(previous, newest - RETRIED_AFTER_LISTING, newest - 1);
    scan->tried = (pid_t)max64(previous, can_tell ? from : 0);
    for (pid_t pid = from; can_tell && pid < newest; pid++)
        visit(context, pid + 1);
    return can_tell;
}

void pid_scan_run(struct pid_scan *scan, struct procfs *fs, int most, int64_t period_ms,
                  procfs_pid_visitor *visit, void *context)
{
    int64_t age_ms = now_ms() - scan->listed_ms;

    if (pid_scan_new(scan, fs, age_ms >= period_ms ? -1 : most, visit, context) ||
        (scan->newest == UNKNOWN && age_ms < period_ms / 30))
        return;
    procfs_each_pid(fs, visit, context, "/proc");
    scan->listed_ms = now_ms();
}
