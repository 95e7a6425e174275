/* What the figures at a point lack, and why. Running out of memory is fatal. */
#ifndef ANALYSIS_OMISSIONS_H
#define ANALYSIS_OMISSIONS_H

#include "analysis/figures.h"

enum omission_kind {
    OMISSION_MISSING,     /* a host, or a list of ranks, did not report */
    OMISSION_UNREADABLE,  /* a rank */
    OMISSION_PARTLY_READ, /* a rank */
    OMISSION_READ_LATE,   /* a host answered a timer well after its time */
    OMISSION_NOT_STARTED, /* a rank, in a snapshot */
    OMISSION_EXITED,      /* a rank, before a snapshot */
    OMISSION_NOT_SAMPLED, /* a rank ended, or the record did, before its first sample */
    OMISSION_DAEMON,      /* a host's daemon has no PSS */
    OMISSION_CUT_OFF,     /* a host was not seen to the end */
    OMISSION_KINDS
};

struct omission {
    enum omission_kind kind;
    int32_t rank;       /* or UNKNOWN */
    const char *ranks;  /* "4-7" or "all", for OMISSION_MISSING; or NULL */
    const char *host;   /* NULL if it is of ranks */
    const char *step;   /* its name, not its label; NULL if it goes without saying */
    const char *cause;  /* may be NULL; equal causes are one pointer */
    int64_t time_ms;    /* of the latest reading for OMISSION_READ_LATE, the earliest end for
                           OMISSION_CUT_OFF; else UNKNOWN */
    const char *launch; /* as in struct gap */
    const char *daemon; /* its name, if it is of a host that has one; else NULL */
};

/* Whether part of the job may be unseen because of it. A report says these first. */
static inline bool omission_is_unseen(const struct omission *omission)
{
    return omission->kind <= OMISSION_PARTLY_READ;
}

/* All of them, the unseen first, in an array that the caller frees. */
struct omission *omissions_of(const struct figures *figures, size_t *count);

#endif
