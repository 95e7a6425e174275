#include "transport/tcp/credentials.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/words.h"
#include "launchers/variables.h"
#include "proc/procfs.h"
#include "record/wire.h"

#define FOLDER "~/.cache/memprofile"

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

const char *credentials_text(const struct credentials *credentials)
{
    static struct buffer text;

    buffer_clear(&text);
    buffer_printf(&text, "%s,", credentials->run);
    buffer_add_hex(&text, credentials->secret, SECRET_SIZE);
    buffer_add_text(&text, ",");
    sampling_format(&credentials->sampling, &text);
    buffer_add_text(&text, ",");
    buffer_add_hex(&text, credentials->host, strlen(credentials->host));
    for (size_t i = 0; i < credentials->address_count; i++)
        buffer_printf(&text, ",%s", credentials->addresses[i]);
    return buffer_text(&text);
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
    char *text = !given && path ? capture_call(read_file, path, FOLDER, READ_PATIENCE_MS, error)
                                : xstrdup(given ? given : "");

    if (!text)
        return -1;
    bool good = parse(credentials, text);
    free(text);
    return good ? 0 : fail(error, "the run's contact is missing, or is from another version");
}

static char *folder_path(void)
{
    return lasting("%s%s", home_folder(), &FOLDER[strlen("~")]);
}

/* The files are named run-PID-RUN-HOST. Remove those of this host's dead runs, and count the rest,
 * of which `path` gets one. */
static size_t count_live(char **path)
{
    DIR *folder = opendir(folder_path());
    char host[256] = "";
    size_t count = 0;

    gethostname(host, sizeof host - 1);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!text_starts_with(entry->d_name, "run-"))
            continue;
        const char *rest = entry->d_name + strlen("run-");
        pid_t pid = text_take_number(&rest);
        if (pid > 0 && strlen(rest) > 18 && strcmp(rest + 18, host) == 0 && kill(pid, 0) < 0 &&
            errno == ESRCH) {
            unlinkat(dirfd(folder), entry->d_name, 0);
        } else {
            *path = lasting("%s/%s", folder_path(), entry->d_name);
            count++;
        }
    }
    if (folder)
        closedir(folder);
    return count;
}

static char *write_file(const void *context, struct error *error)
{
    const struct credentials *credentials = context;
    char *path =
        lasting("%s/run-%d-%s-%s", folder_path(), getppid(), credentials->run, credentials->host);

    mkdir(dirname(folder_path()), 0700);
    mkdir(folder_path(), 0700);
    count_live(&(char *){NULL});
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && dprintf(fd, "%s", credentials_text(credentials)) > 0 && close(fd) == 0)
        return path;
    error_set(error, "cannot write in %s: %s", folder_path(), strerror(errno));
    if (fd >= 0)
        unlink(path);
    return NULL;
}

char *credentials_save(const struct credentials *credentials, struct error *error)
{
    return capture_call(write_file, credentials, FOLDER, WRITE_PATIENCE_MS, error);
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
    free(capture_call(remove_file, path, FOLDER, WRITE_PATIENCE_MS, NULL));
}

static char *find_file(const void *unused, struct error *error)
{
    char *path = NULL;
    size_t count = count_live(&path);

    (void)unused;
    if (count == 0)
        error_set(error, "no 'memprofile run' is in progress, or %s is not shared with its host",
                  folder_path());
    else if (count > 1)
        error_set(error,
                  "%s has several runs; name one with --contact \"$" CREDENTIALS_FILE_VARIABLE "\"",
                  folder_path());
    return count == 1 ? path : NULL;
}

char *credentials_find_file(struct error *error)
{
    return capture_call(find_file, NULL, FOLDER, READ_PATIENCE_MS, error);
}
