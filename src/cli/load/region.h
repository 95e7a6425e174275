/* Memory of an exact size, all of it resident. */
#ifndef CLI_LOAD_REGION_H
#define CLI_LOAD_REGION_H

#include "base/error.h"

/* A zeroed struct is an empty region. */
struct region {
    char *start;
    int64_t size;
};

/* Map `size` bytes of the shared file `fd`, or private memory if it is -1. Nothing is resident
 * yet. A size of 0 gives an empty region. */
int region_map(struct region *region, int64_t size, int fd, struct error *error);

/* Write to every page, at `bytes_per_second`, or at once if that is 0. */
void region_fill(const struct region *region, int64_t bytes_per_second);
void region_release(struct region *region);

/* Sleep until a time of now_ms(), whatever signals are handled meanwhile. */
void sleep_until(int64_t deadline_ms);

#endif
