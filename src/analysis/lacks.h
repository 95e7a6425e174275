/* What the figures at a point lack, and why. Running out of memory is fatal. */
#ifndef ANALYSIS_LACKS_H
#define ANALYSIS_LACKS_H

#include "analysis/figures.h"

enum lack_kind {
    LACK_MISSING,     /* a host, or a list of ranks, did not report */
    LACK_UNREADABLE,  /* a rank */
    LACK_PARTLY_READ, /* a rank */
    LACK_READ_LATE,   /* a host answered a timer well after its time */
    LACK_NOT_STARTED, /* a rank, in a snapshot */
    LACK_EXITED,      /* a rank, before a snapshot */
    LACK_NOT_SAMPLED, /* a rank ended, or the record did, before its first sample */
    LACK_DAEMON,      /* a host's daemon has no PSS */
    LACK_CUT_OFF,     /* a host was not seen to the end */
    LACK_KINDS
};

struct lack {
    enum lack_kind kind;
    int32_t rank;       /* or UNKNOWN */
    const char *ranks;  /* "4-7" or "all", for LACK_MISSING; or NULL */
    const char *host;   /* NULL if it is of ranks */
    const char *step;   /* its name, not its label; NULL if it goes without saying */
    const char *cause;  /* may be NULL; equal causes are one pointer */
    int64_t time_ms;    /* of the latest reading for LACK_READ_LATE, the earliest end for
                           LACK_CUT_OFF; else UNKNOWN */
    const char *daemon; /* its name, for a lack of a host that has one; else NULL */
};

/* Whether part of the job may be unseen because of it. A report says these first. */
static inline bool lack_is_unseen(const struct lack *lack)
{
    return lack->kind <= LACK_PARTLY_READ;
}

/* All of them, the unseen first, in an array that the caller frees. */
struct lack *lacks_of(const struct figures *figures, size_t *count);

#endif
