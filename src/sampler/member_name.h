/* A short name for one of a rank's processes. Records get shared and a command line may hold
 * secrets, so it has only the program or script, and what is known to name a worker. */
#ifndef SAMPLER_MEMBER_NAME_H
#define SAMPLER_MEMBER_NAME_H

#include "proc/process.h"

enum {
    MEMBER_NAME_SIZE = 64
};

/* Such as "pool.py (fork)" or "worker --name w3". If the process has gone, a name that is there
 * already is kept; an empty one becomes the kernel's, as it was last seen. */
void member_name_read(struct procfs *fs, const struct identity *identity,
                      char name[static MEMBER_NAME_SIZE]);

#endif
