/* A snapshot's reading, as the piece of timeline that a watching node would have sent. */
#ifndef ANALYSIS_READING_UPDATE_H
#define ANALYSIS_READING_UPDATE_H

#include "base/arena.h"
#include "record/entry.h"

/* It is in the arena, and points into the reading. Running out of memory is fatal. */
struct update *reading_as_update(struct arena *arena, const struct reading *reading,
                                 int64_t time_ms);

#endif
