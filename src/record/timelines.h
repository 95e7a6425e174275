/* Each node's summary of a watched run: a history of each rank and of the node's totals, joined up
 * from its updates. It depends on no other node's. Running out of memory is fatal.
 *
 * A large job is mostly the histories of its ranks, so `struct history` is kept small. */
#ifndef RECORD_TIMELINES_H
#define RECORD_TIMELINES_H

#include "base/arena.h"
#include "record/curve.h"

/* Values for `room` in struct timelines. */
#define ROOM_FOR_SUMMARY (6 * MIB)
#define ROOM_FOR_REPORT (88 * MIB)
#define ROOM_FOR_EVERY_POINT INT64_MAX

/* What is followed on each node, and summed for each host and for the job. */
enum series_name {
    SERIES_RANKS,
    SERIES_DAEMONS,
    SERIES_CHARGE, /* of a cgroup that the job has to itself, in place of PSS */
    SERIES_SWAP,   /* of the ranks, as is the next */
    SERIES_HUGETLB,
    SERIES_COUNT
};

/* The processes inside a rank, as its node last listed them. There are none for a rank that has
 * only had one. A command is users' text, and may be NULL. */
struct processes {
    struct process_use *items; /* the highest peak first, and last any row for the rest */
    size_t count;
    int64_t time_ms;
};

/* What few ranks have. All the others share one of these. */
struct history_extras {
    const char *problem;   /* why its PSS is unknown, or a lower bound */
    int64_t earlier_hwm;   /* its RSS at a peak before profiling began, or UNKNOWN */
    int64_t swap, hugetlb; /* the most that it had of each, or UNKNOWN */
    struct processes processes;
    struct gpu_history *gpu; /* NULL unless its node found a driver */
};

/* One rank, or one of a node's series, from start to end. */
struct history {
    const struct node *node;
    const char *step;
    int32_t rank;
    int32_t pid;
    struct statistics statistics;
    const struct history_extras *extras;
    int64_t known_ms; /* as in struct curve */
    int64_t ended_ms;
    unsigned char *points; /* for a point_reader */
    uint32_t length;
    bool only_lows; /* there was no room for its highs */

    /* analysis/history.h works these out. */
    bool has_stand_in;  /* the peak is known from the statistics, and is not among the points */
    bool lacks_pss;     /* of a rank: for some of its life, its PSS is unknown or a lower bound */
    struct moment peak; /* its `rss` is the highest at any time, by the kernel's mark too */
    double growth;      /* of a rank, as growth_rate */
};

/* The GPU memory of a rank, or of the ranks of some nodes together. */
struct gpu_history {
    struct history timeline; /* only its points, with GPU memory in place of PSS */
    struct gpu_use use;      /* of a node: the last that listed its devices */
    const char *problem;     /* of a node: the last that it had */

    /* analysis/history.h works these out. */
    struct curve curve; /* empty if there never was any */
    struct amount last; /* 0 once it has ended */
    struct amount peak; /* partial if the driver was silent for some of the time */
    int64_t peak_ms;
    double growth; /* of a rank */
};

struct node_history {
    const struct node *node;
    struct update last;                  /* without its arrays */
    struct history series[SERIES_COUNT]; /* one that the node lacks has no samples */
    int64_t reported_end_ms[SERIES_COUNT];
    struct history **ranks; /* by step and number */
    size_t rank_count;
    struct cgroup_use cgroup; /* when it was fullest */
    struct need need;         /* when its total was highest, with the highest charge */
    int64_t unseen_rss;
    struct gpu_history *gpu; /* NULL unless it found a driver */
    bool changed;            /* since its figures were worked out */
};

/* A zeroed struct is empty. */
struct timelines {
    /* Once the points take more bytes than this, each history is thinned to its share. A history
     * keeps its statistics, so its own peak stays exact. With 0, nothing is thinned, not even the
     * curves of the job's totals. */
    int64_t room;
    bool thinned;                /* some history was */
    struct node_history **nodes; /* by id; NULL for one that has sent no update */
    size_t node_count;

    int64_t bytes, active_nodes, ranks;
    int64_t ranks_when_shared; /* when every history was last cut to its share */
    struct arena arena;
};

/* Strings must last until the release, and be interned. */
void timelines_add(struct timelines *timelines, const struct node *from,
                   const struct update *update);

/* Take in a snapshot's reading as one point of each timeline, unless the node has later ones. */
void timelines_add_reading(struct timelines *timelines, const struct node *from,
                           const struct reading *reading, int64_t time_ms);
void timelines_release(struct timelines *timelines);

/* Start it zeroed but for `history`. */
struct point_reader {
    const struct history *history;
    size_t at;
    struct point last;
    struct moment moment;
};

/* Move to the next moment; false if there is none. Times are from 0, and never go back. */
bool point_reader_next(struct point_reader *reader);

#endif
