#include "sampler/rank_tags.h"

#include <string.h>

#include "base/text.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "proc/process.h"

static uint64_t hash_of(const char *text)
{
    return text ? text_hash(TEXT_HASH_START, text, strlen(text)) : 0;
}

void rank_tags_read(struct rank_tags *tags, struct procfs *fs, pid_t pid)
{
    struct process_words words = {0};
    char *const *environment = process_words_read(&words, fs, pid, "environ");
    struct rank_identity rank;

    *tags = (struct rank_tags){0};
    if (environment) {
        tags->parts[TAG_JOB] = hash_of(launcher_scheduler_job(environment));
        tags->parts[TAG_RUN] = hash_of(environment_get(environment, HEAD_VARIABLE));
        tags->parts[TAG_LAUNCH] = hash_of(environment_get(environment, LAUNCH_VARIABLE));
        if (launcher_of_rank(environment, &rank))
            tags->parts[TAG_RANK] = text_hash(hash_of(rank.step), &rank.rank, sizeof rank.rank);
    }
    process_words_release(&words);
}

bool rank_tags_suffice(const struct rank_tags *tags)
{
    return tags->parts[TAG_RUN] || tags->parts[TAG_RANK];
}

bool rank_tags_include(const struct rank_tags *whole, const struct rank_tags *part)
{
    for (size_t i = 0; i < TAG_COUNT; i++)
        if (part->parts[i] && part->parts[i] != whole->parts[i])
            return false;
    return true;
}

bool process_serves_others(const struct identity *process)
{
    enum command_role role;

    return strncmp(process->name, AGENT_FILE, sizeof process->name - 1) == 0 ||
           text_equal(process->name, GPU_FILE) || launcher_of_daemon(process->name) ||
           launcher_of_command(process->name, false, NULL, NULL, &role);
}
