/* The pieces of timeline that updates carry, joined up. Statistics replace those before, and points
 * are kept as differences, in about a quarter of their size. Running out of memory is fatal. */
#ifndef RECORD_TIMELINES_H
#define RECORD_TIMELINES_H

#include "base/arena.h"
#include "record/entry.h"

enum timeline_kind {
    TIMELINE_RANK,
    TIMELINE_DAEMON,
    TIMELINE_NODE,
    TIMELINE_CGROUP, /* SERIES_CGROUP */
    TIMELINE_SWAP,
    TIMELINE_HUGETLB,
    TIMELINE_GPU, /* SERIES_GPU, from when the node told of a driver */
};

/* A step is told by its pointer, as a record's strings are interned. */
struct timeline_key {
    const char *step; /* these two name a rank, or are NULL and UNKNOWN */
    int32_t rank;
    uint32_t node : 29;
    uint32_t kind : 3; /* an enum timeline_kind */
};

struct timeline {
    struct timeline_key key;
    int32_t pid;
    const char *problem;
    int64_t ended_ms;
    int64_t earlier_hwm;
    int64_t swap, hugetlb;
    struct statistics statistics;
    struct process_use *processes; /* as last told */
    size_t process_count;
    int64_t processes_ms;
    size_t point_count;
    struct point last;
    unsigned char *points; /* for a point_reader */
    size_t length;
    size_t room;
};

struct node_timelines {
    struct timeline **all; /* in the order of their first pieces */
    size_t count;
    bool has_gpu;
};

/* A zeroed struct is empty. */
struct timelines {
    struct node_timelines *nodes; /* by id, as far as any has sent an update */
    size_t node_count;
    struct table by_key;
    struct arena arena;
};

/* Take in an update's tracks and series, and return a copy without them, which lasts until the
 * release. Its node must be below MAX_NODES, and its strings must last as long. */
struct update *timelines_add(struct timelines *timelines, const struct update *update);
void timelines_release(struct timelines *timelines);

/* Start it zeroed but for `timeline`. */
struct point_reader {
    const struct timeline *timeline;
    size_t at;
    struct point point;
    bool thinned; /* its piece was */
};

/* Move to the next point; false if there is none. Times are from 0, and never go back. */
bool point_reader_next(struct point_reader *reader);

#endif
