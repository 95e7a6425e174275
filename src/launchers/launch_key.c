#include "launchers/launch_key.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "launchers/launcher.h"
#include "proc/process.h"

#define BETWEEN_WORDS " \t\n\"'\\"

static const struct {
    const char *argument; /* the word before the value */
    const char *variable; /* where a rank has the same; or NULL */
    const char *ends;     /* the characters at which the part that counts ends */
} sources[] = {
    {"orte_hnp_uri", "OMPI_MCA_orte_hnp_uri", BETWEEN_WORDS},
    {"ess_base_nspace", "PMIX_NAMESPACE", BETWEEN_WORDS "@"},
    {"--control-port", NULL, BETWEEN_WORDS},
};

static struct launch_key key_of(const char *value, size_t source)
{
    struct launch_key key = {""};
    size_t length = value ? strcspn(value, sources[source].ends) : 0;

    if (length > 0)
        snprintf(key.text, sizeof key.text, "%016" PRIx64,
                 text_hash(TEXT_HASH_START, value, length));
    return key;
}

/* A remote shell has the daemon's command in one word or in many, with quotes. */
struct launch_key launch_key_in(struct procfs *fs, pid_t pid)
{
    if (!procfs_read(fs, "/proc/%d/cmdline", pid))
        return (struct launch_key){""};
    for (size_t i = 0; i < fs->text.length; i++)
        if (!fs->text.data[i])
            fs->text.data[i] = ' ';
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *at = strstr(buffer_text(&fs->text), sources[i].argument);

        if (at) {
            at += strlen(sources[i].argument);
            return key_of(at + strspn(at, BETWEEN_WORDS), i);
        }
    }
    return (struct launch_key){""};
}

/* Open MPI 4's daemons may have left their remote shells. Its session folder has its address. */
static struct launch_key key_in_contact_file(struct procfs *fs, pid_t launcher)
{
    SCOPED(process_words) words = {0};
    struct launch_key key = {""};
    const char *folder = environment_get(process_words_read(&words, fs, launcher, "environ"),
                                         "OMPI_MCA_orte_tmpdir_base TMPDIR TEMP TMP");
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(pattern, sizeof pattern, "%s/ompi.*.%u/pid.%d/contact.txt", folder ? folder : "/tmp",
             getuid(), launcher);
    if (glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1)
        key = key_of(procfs_read(fs, "%s", found.gl_pathv[0]), 0);
    globfree(&found);
    return key;
}

struct launch_key launch_key_find(struct procfs *fs, pid_t launcher)
{
    struct launch_key of_rank = {""};
    SCOPED(process_words) words = {0};

    FOR_EACH_PID (entry, fs, "/proc") {
        struct identity process;

        if (process_identify(fs, entry.pid, &process) < 0 || process.parent != launcher)
            continue;
        struct launch_key of_daemon = launch_key_in(fs, entry.pid);
        if (*of_daemon.text)
            return of_daemon;
        char *const *environment = process_words_read(&words, fs, entry.pid, "environ");
        for (size_t i = 0; i < COUNT_OF(sources) && !*of_rank.text; i++)
            of_rank = key_of(environment_get(environment, sources[i].variable), i);
    }
    return *of_rank.text ? of_rank : key_in_contact_file(fs, launcher);
}
