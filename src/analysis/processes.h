/* The processes inside a rank. Those of a watched rank are in its history's `processes`. */
#ifndef ANALYSIS_PROCESSES_H
#define ANALYSIS_PROCESSES_H

#include "record/entry.h"

/* As a node last told of them. There are none for a rank that has only had one process, or in a
 * record from before they were kept. A command is users' text, and may be NULL. */
struct processes {
    const struct process_use *items; /* the highest peak first, and last any row for the rest */
    size_t count;
    int64_t time_ms;
};

/* The one process that accounts for a rank's growth, in bytes a second; or NULL. */
const struct process_use *processes_grower(const struct processes *processes, double rank_growth);

#endif
