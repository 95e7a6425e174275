/* How to know an orphan as a rank's. The kernel forgets who forked it, but it keeps the variables
 * by which the launcher, or `memprofile run`, told that rank from every other process. */
#ifndef SAMPLER_ORIGIN_H
#define SAMPLER_ORIGIN_H

#include "proc/process.h"

enum origin_part {
    ORIGIN_JOB, /* the scheduler's */
    ORIGIN_RUN,
    ORIGIN_LAUNCH,
    ORIGIN_RANK, /* with its step */
    ORIGIN_PARTS
};

struct origin {
    uint64_t parts[ORIGIN_PARTS]; /* hashes; 0 where the environment does not say */
};

/* From the environment that the process was started with, which a fork shares and setenv does not
 * change. It has no parts if that cannot be read. */
void origin_read(struct origin *origin, struct procfs *fs, pid_t pid);

/* Whether it has enough parts to know a rank by. */
bool origin_is_known(const struct origin *origin);

/* Whether `whole` has every part that `part` has, and the same. */
bool origin_includes(const struct origin *whole, const struct origin *part);

/* Whether it is a launcher, a daemon or our agent. A rank may start one, but it works for others.
 */
bool origin_is_foreign(const struct identity *process);

#endif
