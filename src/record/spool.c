#include "record/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/subprocess.h"
#include "record/writer.h"

enum {
    MAX_LINKS = 40
};

/* In a user namespace, root's files have another owner; "/" shows which. */
static bool is_trusted(uid_t owner)
{
    struct stat root;

    return owner == 0 || owner == geteuid() || (stat("/", &root) == 0 && owner == root.st_uid);
}

/* An access list that lets others write shows in the group's bits. */
static int check_one(const char *path, struct stat *status, struct error *error)
{
    if (lstat(path, status) < 0)
        return fail(error, "%s", strerror(errno));
    if (!is_trusted(status->st_uid))
        return fail(error, "%s belongs to another user, who could replace records", path);
    if (S_ISDIR(status->st_mode) && status->st_mode & (S_IWGRP | S_IWOTH) &&
        !(status->st_mode & S_ISVTX))
        return fail(error, "others can rename files in %s, which lacks the sticky bit", path);
    return 0;
}

/* Check all that the kernel passes on its way along `path`, which starts at `from` unless it is
 * absolute. What has passed is out of others' reach, so it still holds when the path is used. */
static int check_path(const char *from, const char *path, int *links, struct error *error)
{
    char whole[PATH_MAX];
    char target[PATH_MAX];
    struct stat status;
    int start = snprintf(whole, sizeof whole, "%s/", *path == '/' ? "" : from);

    if ((size_t)start + strlen(path) >= sizeof whole)
        return fail(error, "%s", strerror(ENAMETOOLONG));
    for (char *end = whole + start; *(path += strspn(path, "/")); *end++ = '/') {
        size_t length = strcspn(path, "/");
        char *name = end;

        end = mempcpy(name, path, length);
        *end = '\0';
        path += length;
        if (check_one(whole, &status, error) < 0)
            return -1;
        if (!S_ISLNK(status.st_mode))
            continue;
        ssize_t size = readlink(whole, target, sizeof target - 1);
        if (size < 0 || ++*links > MAX_LINKS)
            return fail(error, "%s", strerror(size < 0 ? errno : ELOOP));
        target[size] = name[-1] = '\0';
        if (check_path(whole, target, links, error) < 0)
            return -1;
        name[-1] = '/';
    }
    return 0;
}

/* Open a folder, for use with the *at calls. It is refused if anyone but root and this user could
 * rename what is in it, or change where its path leads. */
static int spool_folder_open(const char *path, struct error *error)
{
    char here[PATH_MAX] = "";
    int links = 0;

    if (*path != '/' && !getcwd(here, sizeof here))
        return fail(error, "%s", strerror(errno));
    if (check_path("", here, &links, error) < 0 || check_path(here, path, &links, error) < 0)
        return -1;
    /* A site may keep users from listing it. */
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return folder < 0 ? fail(error, "%s", strerror(errno)) : folder;
}

/* "STEM.RANDOM.jsonl", which nobody can foresee. Returns -1 with errno set, or 0. */
static int spool_folder_new_name(const char *stem, char name[static NAME_MAX + 1])
{
    uint64_t random;

    if (getrandom(&random, sizeof random, 0) < 0)
        return -1;
    snprintf(name, NAME_MAX + 1, "%.200s.%016" PRIx64 ".jsonl", stem, random);
    return 0;
}

enum {
    MAX_PART = 48,
    STEM_SIZE = 4 * (MAX_PART + 1),
    RENAME = '=' /* starts a line that is a new stem, and no part of the record */
};

/* The writer answers when it has made the file, written the first line, and closed the file. An
 * answer with a problem is its last. */
struct answer {
    int problem; /* an errno, or 0 */
    struct error error;
};

struct spool {
    const char *folder;
    char stem[STEM_SIZE];
    struct subprocess writer;
    bool has_begun;
    struct answer last;
};

/* Dots divide the parts, and no name starts as a flag does. */
static void make_stem(struct spool_name name, char stem[static STEM_SIZE])
{
    const char *parts[] = {name.user, name.job, name.step, name.element};
    char *at = stem;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (at > stem && parts[i] && *parts[i])
            *at++ = '.';
        for (size_t j = 0; parts[i] && parts[i][j] && j < MAX_PART; j++) {
            char c = parts[i][j];
            bool is_safe = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                           (c >= '0' && c <= '9') || (c == '-' && j > 0);

            *at++ = (char)(is_safe ? c : '_');
        }
    }
    *at = '\0';
}

static void reply(int problem, const struct error *error)
{
    struct answer answer = {.problem = problem};

    error_set(&answer.error, "%s", error ? error->text : strerror(problem));
    send(STDIN_FILENO, &answer, sizeof answer, MSG_NOSIGNAL);
    if (problem)
        _exit(0);
}

/* Others have seen the old random part, so the new name has a new one. */
static void rename_file(int folder, char name[static NAME_MAX + 1], const char *stem)
{
    char better[NAME_MAX + 1];

    if (spool_folder_new_name(stem, better) == 0 && renameat(folder, name, folder, better) == 0)
        memcpy(name, better, sizeof better);
}

/* The writer. Its standard input is the socket. */
static void write_file(const void *context)
{
    const struct spool *spool = context;
    char name[NAME_MAX + 1];
    struct error error;
    char *line = NULL;
    size_t size = 0;
    bool has_begun = false;

    signals_ignore_all();
    prctl(PR_SET_NAME, "memprofile-disk");
    umask(077);
    int folder = spool_folder_open(spool->folder, &error);
    if (folder < 0)
        reply(EACCES, &error);
    FILE *in = fdopen(STDIN_FILENO, "r");
    int fd = in && spool_folder_new_name(spool->stem, name) == 0
                 ? openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW, 0600)
                 : -1;
    reply(fd < 0 ? errno : 0, NULL);
    record_mark_writer(fd);
    FILE *out = must(fdopen(fd, "w"));
    int problem = 0;
    for (ssize_t length; !problem && (length = getline(&line, &size, in)) > 0;) {
        if (*line == RENAME) {
            line[length - 1] = '\0';
            rename_file(folder, name, line + 1);
        } else if (fwrite(line, (size_t)length, 1, out) != 1 || fflush(out) != 0) {
            problem = errno;
        } else if (!has_begun) {
            has_begun = true;
            reply(0, NULL);
        }
    }
    if (fclose(out) != 0 && !problem)
        problem = errno;
    if (!has_begun)
        unlinkat(folder, name, 0);
    reply(problem, NULL);
}

static void note_silence(struct spool *spool, bool timed_out)
{
    spool->last.problem = timed_out ? ETIMEDOUT : EPIPE;
    error_set(&spool->last.error,
              timed_out ? "its file system does not answer" : "its writer was killed");
}

/* Returns 0, or -1 with errno set. After one failure it no longer waits. */
static int await_answer(struct spool *spool)
{
    if (!spool->last.problem) {
        ssize_t got = TEMP_FAILURE_RETRY(
            recv(spool->writer.fds[0], &spool->last, sizeof spool->last, MSG_WAITALL));

        if (got != sizeof spool->last)
            note_silence(spool, got < 0 && errno == EAGAIN);
    }
    errno = spool->last.problem;
    return errno ? -1 : 0;
}

static ssize_t on_write(void *cookie, const char *bytes, size_t length)
{
    struct spool *spool = cookie;

    for (size_t done = 0; done < length && !spool->last.problem;) {
        ssize_t sent = send(spool->writer.fds[0], bytes + done, length - done, MSG_NOSIGNAL);

        if (sent >= 0)
            done += (size_t)sent;
        else if (errno == EAGAIN)
            note_silence(spool, true);
        else if (errno != EINTR)
            await_answer(spool);
    }
    if (!spool->has_begun && memchr(bytes, '\n', length)) {
        spool->has_begun = true;
        await_answer(spool);
    }
    errno = spool->last.problem;
    return errno ? 0 : (ssize_t)length;
}

static int on_close(void *cookie)
{
    struct spool *spool = cookie;

    shutdown(spool->writer.fds[0], SHUT_WR);
    await_answer(spool);
    int problem = spool->last.problem;
    subprocess_stop(&spool->writer, 0, 0);
    free(spool);
    errno = problem;
    return problem ? -1 : 0;
}

FILE *spool_create(const char *folder, struct spool_name name, int64_t patience_ms,
                   struct error *error)
{
    struct spool *spool = xcalloc(1, sizeof *spool);
    const struct subprocess_setup setup = {.call = write_file,
                                           .context = spool,
                                           .fds = {FD_SOCKET},
                                           .socket_timeout_ms = patience_ms,
                                           .blocks_signals = true};

    spool->folder = folder;
    make_stem(name, spool->stem);
    if (subprocess_start(&spool->writer, &setup, NULL) < 0) {
        error_set(error, "cannot start a process for the spool: %s", strerror(errno));
        free(spool);
        return NULL;
    }
    if (await_answer(spool) == 0)
        return must(
            fopencookie(spool, "w", (cookie_io_functions_t){.write = on_write, .close = on_close}));
    error_set(error, "cannot write in the spool %s: %s", folder, spool->last.error.text);
    on_close(spool);
    return NULL;
}

void spool_rename(FILE *spool, struct spool_name name)
{
    char stem[STEM_SIZE];

    make_stem(name, stem);
    fprintf(spool, "%c%s\n", RENAME, stem);
}
