#include "launch/srun.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "launch/capture.h"

/* To Slurm, a size without a unit is in MiB. */
static int64_t parse_mib(const char *text)
{
    int64_t size;

    if (parse_size(text, &size, NULL) < 0)
        return UNKNOWN;
    return text[strspn(text, "0123456789")] ? (size + MIB - 1) / MIB : size;
}

/* The value in "FLAG=VALUE", or in "FLAG" "VALUE"; NULL if `word` is not that flag. */
static const char *value_of(const char *flag, const char *word, const char *next)
{
    if (!text_starts_with(word, flag))
        return NULL;
    word += strlen(flag);
    return *word == '=' ? word + 1 : *word ? NULL : next;
}

/* Which flags take a value varies with Slurm's version and plugins, so a word after a flag is taken
 * for its value unless it could be the program. */
static bool ends_flags(const char *previous, const char *word)
{
    if (*word == '-')
        return strcmp(word, "--") == 0;
    if (*previous != '-' || strchr(previous, '=') || (previous[1] != '-' && strlen(previous) > 2))
        return true;
    char *program = find_command(word);
    bool found = program != NULL;

    free(program);
    return found;
}

struct srun_request srun_memory_request(struct procfs *fs, pid_t pid)
{
    static const struct srun_request unknown = {UNKNOWN, false};
    struct srun_request request = unknown;
    bool in_flags = true;

    if (process_getenv(fs, pid, "SLURM_JOB_ID"))
        return unknown;
    const char *previous = procfs_read(fs, "/proc/%d/cmdline", pid);
    if (!previous)
        return unknown;
    const char *end = previous + fs->text.length;
    for (const char *word; (word = previous + strlen(previous) + 1) < end; previous = word) {
        const char *after = word + strlen(word) + 1;
        const char *next = after < end ? after : NULL;
        const char *per_node = value_of("--mem", word, next);
        const char *per_cpu = value_of("--mem-per-cpu", word, next);

        if (strcmp(word, ":") == 0)
            return unknown;
        in_flags = in_flags && !ends_flags(previous, word);
        if (in_flags && (per_node || per_cpu))
            request = (struct srun_request){parse_mib(per_node ? per_node : per_cpu), !per_node};
    }
    return request;
}

/* Once it has a step, srun forks a child that cleans up if srun is killed. */
bool srun_has_launched(struct procfs *fs, const struct identity *process)
{
    if (strcmp(process->name, "srun") != 0)
        return false;
    const char *children = procfs_read(fs, "/proc/%d/task/%d/children", process->pid, process->pid);
    return children && *children;
}
