#include "transport/tcp/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "launchers/variables.h"
#include "proc/procfs.h"
#include "record/wire.h"

/* The home folder may hang. A launcher's hook waits ten seconds for `run`, which writes there. */
enum {
    WRITE_PATIENCE_MS = 5000,
    READ_PATIENCE_MS = 10000
};

int credentials_create(struct credentials *credentials, const struct sampling *sampling,
                       struct error *error)
{
    unsigned long long run;

    *credentials = (struct credentials){.sampling = *sampling};
    if (getrandom(&run, sizeof run, 0) != sizeof run ||
        getrandom(credentials->secret, SECRET_SIZE, 0) != SECRET_SIZE)
        return fail(error, "cannot get random numbers: %s", strerror(errno));
    snprintf(credentials->run, sizeof credentials->run, "%016llx", run);
    gethostname(credentials->host, sizeof credentials->host - 1);
    return 0;
}

void credentials_format(const struct credentials *credentials, struct buffer *out)
{
    buffer_printf(out, "%s,", credentials->run);
    buffer_add_hex(out, credentials->secret, SECRET_SIZE);
    buffer_add_text(out, ",");
    sampling_format(&credentials->sampling, out);
    buffer_add_text(out, ",");
    buffer_add_hex(out, credentials->host, strlen(credentials->host));
    for (size_t i = 0; i < credentials->address_count; i++)
        buffer_printf(out, ",%s", credentials->addresses[i]);
}

static bool parse(struct credentials *credentials, char *text)
{
    const char *fields[4];

    *credentials = (struct credentials){0};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&text, ",")))
            return false;
    snprintf(credentials->run, sizeof credentials->run, "%s", fields[0]);
    text_from_hex(fields[3], credentials->host, sizeof credentials->host - 1);
    for (const char *address; credentials->address_count < MAX_ADDRESSES &&
                              (address = strsep(&text, ",\n")) && *address;)
        snprintf(credentials->addresses[credentials->address_count++], ADDRESS_SIZE, "%s", address);
    return text_from_hex(fields[1], credentials->secret, SECRET_SIZE) == SECRET_SIZE &&
           sampling_parse(fields[2], &credentials->sampling) == 0;
}

static char *in_home(char *(*call)(const void *, struct error *), const void *context,
                     int64_t patience_ms, struct error *error)
{
    char *text = capture_call(call, context, patience_ms, error);

    if (!text && errno == ETIMEDOUT)
        error_set(error, "the file system of ~/.cache/memprofile does not answer");
    return text;
}

static char *read_file(const void *path, struct error *error)
{
    static struct procfs reader;

    if (procfs_read(&reader, "%s", (const char *)path))
        return reader.text.data;
    error_set(error, "cannot read %s: %s", (const char *)path, strerror(errno));
    return NULL;
}

int credentials_load(struct credentials *credentials, struct error *error)
{
    const char *given = getenv(CREDENTIALS_VARIABLE);
    const char *path = getenv(CREDENTIALS_FILE_VARIABLE);
    char *text = !given && path ? in_home(read_file, path, READ_PATIENCE_MS, error)
                                : xstrdup(given ? given : "");

    if (!text)
        return -1;
    bool good = parse(credentials, text);
    free(text);
    return good ? 0 : fail(error, "the run's contact is missing, or is from another version");
}

static char *folder_path(void)
{
    const char *home = getenv("HOME");
    const struct passwd *account = home && *home ? NULL : getpwuid(getuid());

    return xasprintf("%s/.cache/memprofile", account ? account->pw_dir : home ? home : "");
}

/* List the files, which are named run-PID-RUN-HOST, without those of dead runs on this host. */
static void list_live(const char *folder, glob_t *found)
{
    char host[256] = "";
    struct buffer pattern = {0};

    for (const char *at = folder; *at; at++)
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_add_text(&pattern, "/run-*");
    gethostname(host, sizeof host - 1);
    *found = (glob_t){0};
    glob(buffer_text(&pattern), 0, NULL, found);
    for (size_t i = 0; i < found->gl_pathc; i++) {
        char *end;
        long pid = strtol(text_basename(found->gl_pathv[i]) + 4, &end, 10);

        if (pid > 0 && strlen(end) > 18 && strcmp(end + 18, host) == 0 && kill((pid_t)pid, 0) < 0 &&
            errno == ESRCH)
            unlink(found->gl_pathv[i]);
    }
    globfree(found);
    *found = (glob_t){0};
    glob(buffer_text(&pattern), 0, NULL, found);
    buffer_release(&pattern);
}

static char *write_file(const void *context, struct error *error)
{
    const struct credentials *credentials = context;
    char *folder = folder_path();
    char *path =
        xasprintf("%s/run-%d-%s-%s", folder, getppid(), credentials->run, credentials->host);
    char *slash = strrchr(folder, '/');
    struct buffer text = {0};
    glob_t others;

    *slash = '\0';
    mkdir(folder, 0700);
    *slash = '/';
    mkdir(folder, 0700);
    list_live(folder, &others);
    globfree(&others);
    credentials_format(credentials, &text);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = fd >= 0 && write(fd, text.data, text.length) == (ssize_t)text.length;
    if ((fd >= 0 && close(fd) < 0) || !written) {
        error_set(error, "cannot write in %s: %s", folder, strerror(errno));
        if (fd >= 0)
            unlink(path);
        free(path);
        path = NULL;
    }
    buffer_release(&text);
    free(folder);
    return path;
}

char *credentials_save(const struct credentials *credentials, struct error *error)
{
    return in_home(write_file, credentials, WRITE_PATIENCE_MS, error);
}

static char *remove_file(const void *path, struct error *error)
{
    (void)error;
    unlink(path);
    return NULL;
}

void credentials_remove(const char *path)
{
    /* With no process to spare, the next run removes it. */
    free(capture_call(remove_file, path, WRITE_PATIENCE_MS, NULL));
}

static char *find_file(const void *unused, struct error *error)
{
    char *folder = folder_path();
    glob_t found;

    (void)unused;
    list_live(folder, &found);
    char *path = found.gl_pathc == 1 ? xstrdup(found.gl_pathv[0]) : NULL;
    if (found.gl_pathc == 0)
        error_set(error, "no 'memprofile run' is in progress, or %s is not shared with its host",
                  folder);
    else if (!path)
        error_set(error,
                  "%s has several runs; name one with --contact \"$" CREDENTIALS_FILE_VARIABLE "\"",
                  folder);
    globfree(&found);
    free(folder);
    return path;
}

char *credentials_find_file(struct error *error)
{
    return in_home(find_file, NULL, READ_PATIENCE_MS, error);
}
