#include "sampler/origin.h"

#include <string.h>

#include "base/text.h"
#include "launchers/environment.h"
#include "launchers/variables.h"
#include "proc/process_words.h"

static uint64_t hash_of(const char *text)
{
    return text ? text_hash(TEXT_HASH_START, text, strlen(text)) : 0;
}

void origin_read(struct origin *origin, struct procfs *fs, pid_t pid)
{
    struct process_words words = {0};
    char *const *environment = process_words_read(&words, fs, pid, "environ");
    struct rank_identity rank;

    *origin = (struct origin){0};
    if (environment) {
        origin->parts[ORIGIN_JOB] = hash_of(launcher_scheduler_job(environment));
        origin->parts[ORIGIN_RUN] = hash_of(environment_get(environment, HEAD_VARIABLE));
        origin->parts[ORIGIN_LAUNCH] = hash_of(environment_get(environment, LAUNCH_VARIABLE));
        if (launcher_of_rank(environment, &rank))
            origin->parts[ORIGIN_RANK] =
                text_hash(hash_of(rank.step), &rank.rank, sizeof rank.rank);
    }
    process_words_release(&words);
}

bool origin_is_known(const struct origin *origin)
{
    return origin->parts[ORIGIN_RUN] || origin->parts[ORIGIN_RANK];
}

bool origin_includes(const struct origin *whole, const struct origin *part)
{
    for (size_t i = 0; i < ORIGIN_PARTS; i++)
        if (part->parts[i] && part->parts[i] != whole->parts[i])
            return false;
    return true;
}

bool origin_is_foreign(const struct identity *process)
{
    enum command_role role;

    return strncmp(process->name, AGENT_FILE, sizeof process->name - 1) == 0 ||
           launcher_of_daemon(process->name) ||
           launcher_of_command(process->name, false, NULL, NULL, &role);
}
