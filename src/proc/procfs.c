#include "proc/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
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
    free(fs->cgroups.point);
    free(fs->cgroups.root);
    fs->cgroups = (struct cgroup_mount){0};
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

bool procfs_allows(const struct procfs *fs, const char *path, int mode)
{
    char full[PATH_MAX];

    snprintf(full, sizeof full, "%s%s", fs->root ? fs->root : "", path);
    return access(full, mode) == 0;
}

void procfs_close(const void *fd)
{
    int saved = errno;

    if (*(const int *)fd >= 0)
        close(*(const int *)fd);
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

const char *procfs_read(struct procfs *fs, const char *format, ...)
{
    va_list arguments;
    ssize_t got;

    buffer_clear(&fs->text);
    va_start(arguments, format);
    int fd = buffer_reserve(&fs->text, CHUNK) ? open_path(fs, 0, format, arguments) : -1;
    va_end(arguments);
    if (fd < 0)
        return NULL;
    /* The kernel hands these files over whole if they fit, so a short first read is the last. */
    got = read_more(fd, &fs->text);
    while (got > 0 && fs->text.length >= CHUNK / 2)
        got = read_more(fd, &fs->text);
    procfs_close(&fd);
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

bool procfs_next_line(struct procfs *fs, struct procfs_line *line)
{
    struct buffer *text = &fs->text;
    char *end;

    if (!line->text)
        buffer_clear(text);
    if (line->fd < 0 || (!line->text && !buffer_reserve(text, CHUNK)))
        return false;
    while (!(end = memchr(text->data + line->next, '\n', text->length - line->next))) {
        buffer_drop(text, line->next);
        line->next = 0;
        ssize_t got = read_more(line->fd, text);
        if (got == 0)
            errno = 0;
        if (got < 0 || text->length == 0)
            return false;
        if (got == 0)
            buffer_add_text(text, "\n");
    }
    *end = '\0';
    line->text = text->data + line->next;
    line->next = (size_t)(end + 1 - text->data);
    return true;
}

/* getdents64, because opendir would put 32 KiB on a daemon's heap. */
bool procfs_next_name(struct procfs_entry *entry)
{
    while (entry->fd >= 0) {
        if (entry->next == entry->length) {
            errno = 0;
            entry->next = 0;
            entry->length = syscall(SYS_getdents64, entry->fd, entry->batch, sizeof entry->batch);
        }
        if (entry->length <= 0)
            return false;
        const struct dirent64 *found = (const void *)(entry->batch + entry->next);
        entry->next += found->d_reclen;
        entry->name = found->d_name;
        entry->is_folder = found->d_type == DT_DIR;
        if (strcmp(entry->name, ".") != 0 && strcmp(entry->name, "..") != 0)
            return true;
    }
    return false;
}

bool procfs_next_pid(struct procfs_entry *entry)
{
    while (procfs_next_name(entry)) {
        int64_t number = procfs_number(entry->name);

        entry->pid = number <= INT_MAX ? (pid_t)number : 0;
        if (entry->pid > 0)
            return true;
    }
    return false;
}

int64_t procfs_number(const char *text)
{
    int64_t value = 0;

    while (text && (*text == ' ' || *text == '\t'))
        text++;
    if (!text || *text < '0' || *text > '9')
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
    int64_t pid = procfs_number(text ? strrchr(text, ' ') : NULL);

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
    FOR_EACH_PID (process, fs, "/proc")
        visit(context, process.pid);
    scan->listed_ms = now_ms();
}
