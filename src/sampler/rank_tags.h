/* How to know an orphan as a rank's. The kernel forgets who forked it, but it keeps the variables
 * by which the launcher, or `memprofile run`, told that rank from every other process. */
#ifndef SAMPLER_RANK_TAGS_H
#define SAMPLER_RANK_TAGS_H

#include "proc/process.h"

enum rank_tag {
    TAG_JOB, /* the scheduler's */
    TAG_RUN,
    TAG_LAUNCH,
    TAG_RANK, /* with its step */
    TAG_COUNT
};

struct rank_tags {
    uint64_t parts[TAG_COUNT]; /* hashes; 0 where the environment does not say */
};

/* From the environment that the process was started with, which a fork shares and setenv does not
 * change. It has no parts if that cannot be read. */
void rank_tags_read(struct rank_tags *tags, struct procfs *fs, pid_t pid);

/* Whether it has enough parts to know a rank by. */
bool rank_tags_suffice(const struct rank_tags *tags);

/* Whether `whole` has every part that `part` has, and the same. */
bool rank_tags_include(const struct rank_tags *whole, const struct rank_tags *part);

/* Whether it is a launcher, a daemon or our agent. A rank may start one, but it works for others.
 */
bool process_serves_others(const struct identity *process);

#endif
