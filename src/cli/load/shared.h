/* Memory that unrelated processes of one user and host find by name. It has no entry in any file
 * system, so it ends with its last holder, even if that one is killed. */
#ifndef CLI_LOAD_SHARED_H
#define CLI_LOAD_SHARED_H

#include "base/error.h"

enum {
    MAX_SHARED_NAME = 64
};

/* A descriptor for the segment with this name and size, made if no process holds one; -1 on
 * failure. Others can find the segment for as long as the descriptor is open. */
int shared_open(const char *name, int64_t size, struct error *error);

#endif
