/* What a run says about the next one: how near its limits it came, and what to ask for. */
#ifndef ANALYSIS_ADVICE_H
#define ANALYSIS_ADVICE_H

#include "analysis/summary.h"
#include "analysis/timeline.h"
#include "base/units.h"

enum {
    ADVICE_MARGIN_PERCENT = 20
};

/* The most that one host used, beside something that bounds it. */
struct allowance {
    const char *host; /* NULL if there is nothing to say */
    int64_t limit;
    int64_t used;
    int64_t cache; /* a cgroup's page cache, which is not in `used`; else UNKNOWN */
    bool is_cgroup;
    bool estimated;
    bool partial;
};

enum advice_basis {
    ADVICE_NONE,    /* there is no sample, or the job was too short */
    ADVICE_UNSEEN,  /* part of the job is missing or unreadable, so there is no request */
    ADVICE_STOPPED, /* the job was ended for its memory: it needs more, by an unknown amount */
    ADVICE_PART,    /* the request covers only the part of the run that was seen */
    ADVICE_WHOLE,
};

struct advice {
    enum advice_basis basis;
    struct allowance need;     /* of the largest host; its limit is the request, or UNKNOWN */
    bool with_daemon;          /* that host has one, and it is in the need */
    struct label flag;         /* "--mem=1200M"; empty if there is no request */
    struct allowance headroom; /* the cgroup's limit or host's memory with the least left */
    struct allowance reserved; /* the host that used most of its reservation */
};

/* A need with the margin added, rounded up to a figure that a person would write. It is never 0,
 * which to Slurm means all of a node. */
struct rounded_request {
    int64_t bytes;
    int64_t number; /* of `unit` */
    char unit;      /* 'M' or 'G' */
};

struct rounded_request advice_round(int64_t need_mib);

/* Whether the ranks ended within one interval of their start, so that only that was sampled. */
bool timeline_is_too_short(const struct timeline *timeline);

struct advice advice_of(const struct timeline *timeline);

/* Why a timeline's request may be too small, as a clause that starts with "; "; else "". */
const char *advice_doubt(const struct advice *advice, const struct record *record);

/* From one moment, so at best ADVICE_PART, and with no headroom. */
struct advice advice_of_snapshot(const struct summary *summary);

#endif
