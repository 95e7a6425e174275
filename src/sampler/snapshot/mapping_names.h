/* The row that a mapping is counted under, which must be the same in every process, host and run.
 */
#ifndef SAMPLER_SNAPSHOT_MAPPING_NAMES_H
#define SAMPLER_SNAPSHOT_MAPPING_NAMES_H

#include "proc/maps.h"
#include "record/entry.h"

enum {
    MAPPING_NAME_SIZE = 264
};

/* Libraries lose their folder and version. In shared segments and deleted files, numbers, random
 * letters and the name of `host` become '*'. */
enum mapping_kind name_region(const struct region *region, const char *host,
                              char name[static MAPPING_NAME_SIZE]);

#endif
