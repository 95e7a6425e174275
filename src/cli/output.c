#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "accounting/job_list.h"
#include "analysis/efficiency/own_record.h"
#include "base/text.h"
#include "cli/cli.h"
#include "view/efficiency/efficiency.h"

static const char *named;
static char target[PATH_MAX];
static char draft[PATH_MAX + 32]; /* beside the target, or empty */

static void refuse_to_lose(const struct stat *file, char *const *inputs, size_t input_count)
{
    struct stat other;
    struct error error;
    struct job_list list = {0};
    size_t length;

    for (size_t i = 0; i < input_count; i++)
        if (stat(strcmp(inputs[i], "-") == 0 ? "/dev/stdin" : inputs[i], &other) == 0 &&
            other.st_dev == file->st_dev && other.st_ino == file->st_ino)
            cli_die("will not write over the input %s; choose another output", named);
    struct input *input = input_open(named, &error);
    if (!input)
        return;
    bool is_record = starts_with_run(input);

    /* Some of our own reports begin as accounting does, so a job must be read. */
    if (!is_record && !strstr(input_preview(input, &length), EFFICIENCY_PHRASE))
        job_list_load(&list, input, &READ_OPTIONS_DEFAULT, &error);
    bool is_accounting = list.count > 0;
    job_list_release(&list);
    input_close(input, &error);
    if (is_record || is_accounting)
        cli_die("will not write over the %s %s; choose another output, or remove it",
                is_record ? "record" : "accounting file", named);
}

static void remove_draft(void)
{
    if (*draft)
        unlink(draft);
}

static void end_by_signal(int number)
{
    remove_draft();
    signal(number, SIG_DFL);
    raise(number);
}

/* -1 if the file can only be written in place: it is another user's, or mounted on its name, or its
 * folder is read-only. */
static int open_draft(const struct stat *old)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    mode_t mask = umask(0);
    struct stat new;

    umask(mask);
    snprintf(draft, sizeof draft, "%.*s.memprofile.XXXXXX", (int)(text_basename(target) - target),
             target);
    atexit(remove_draft);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], end_by_signal) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0 && errno != EACCES && errno != EROFS)
        cli_die("cannot write %s: %s", named, strerror(errno));
    if (fd >= 0 && old &&
        (fstat(fd, &new) < 0 || new.st_dev != old->st_dev ||
         (fchown(fd, old->st_uid, old->st_gid) < 0 && new.st_uid != old->st_uid))) {
        close(fd);
        remove_draft();
        fd = -1;
    }
    if (fd < 0)
        *draft = '\0';
    else
        fchmod(fd, old ? old->st_mode & 0777 : 0666 & ~mask);
    return fd;
}

FILE *output_open(const char *path, char *const *inputs, size_t input_count)
{
    struct stat old;
    int fd = -1;

    if (!path || strcmp(path, "-") == 0)
        return stdout;
    named = path;
    if (lstat(path, &old) < 0) {
        snprintf(target, sizeof target, "%s", path);
        fd = open_draft(NULL);
    } else if (stat(path, &old) == 0 && S_ISREG(old.st_mode)) {
        refuse_to_lose(&old, inputs, input_count);
        /* The caller goes on using the file behind /dev/stdout. */
        if (!text_starts_with(path, "/dev/std") && !text_starts_with(path, "/dev/fd/") &&
            !text_starts_with(path, "/proc/") && access(path, W_OK) == 0 && realpath(path, target))
            fd = open_draft(&old);
    }
    FILE *out = fd < 0 ? fopen(path, "we") : fdopen(fd, "w");
    if (!out)
        cli_die("cannot write %s: %s", path, strerror(errno));
    return out;
}

void output_close(FILE *out)
{
    if (out == stdout)
        cli_finish_stdout();
    else if (fflush(out) != 0 || ferror(out) || fclose(out) != 0 ||
             (*draft && rename(draft, target) < 0))
        cli_die("cannot write %s: %s", named, strerror(errno));
    *draft = '\0';
}
