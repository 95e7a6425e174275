/* A record in a site's spool. A process of its own does all that touches the folder, so that a file
 * system that does not answer holds up the job only for a bounded time. */
#ifndef RECORD_SPOOL_H
#define RECORD_SPOOL_H

#include <stdio.h>

#include "base/error.h"

/* What a record is named by. Any text will do; a part that is NULL is left out. */
struct spool_name {
    const char *user;
    const char *job;
    const char *step;
    const char *element; /* of an array, where `job` must be the plain id */
};

/* In the name of a node's part of a job, this and the host stand for the step. */
#define SPOOL_PART "part-"

/* A stream, for whole lines, to a new file of mode 600 in `folder`. The first flush waits until it
 * has reached the file, and leaves none if it fails; later failures show at some later call. No
 * call waits longer than `patience_ms` for the file system. Call it with only one thread running.
 */
FILE *spool_create(const char *folder, struct spool_name name, int64_t patience_ms,
                   struct error *error);

/* Give the file a better name, between two lines. If that fails, it keeps the one that it has. */
void spool_rename(FILE *spool, struct spool_name name);

#endif
