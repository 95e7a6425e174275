/* What is kept of a record when many are read: a few hundred bytes, and a little for each host.
 * Running out of memory is fatal. */
#ifndef ANALYSIS_RUNS_SUMMARY_H
#define ANALYSIS_RUNS_SUMMARY_H

#include "analysis/ending.h"
#include "record/curve.h"

enum {
    RUN_MAX_TEXT = 1024 /* bytes of a command or a name */
};

/* How much of a run's need is known. */
enum run_state {
    /* These have no request. */
    RUN_KILLED,
    RUN_STOPPED,
    RUN_RUNNING,
    RUN_GROWING,
    RUN_UNSEEN,
    RUN_UNMEASURED,

    /* These have one for what was seen, and may need more. */
    RUN_DAMAGED,
    RUN_UNFINISHED,
    RUN_INCOMPLETE,
    RUN_ATTACHED,
    RUN_SNAPSHOT,

    RUN_WHOLE,
    RUN_STATES
};

struct run_host {
    const char *name;
    int64_t need;     /* without what else the job's cgroup holds, so that launches can be added */
    int64_t reserved; /* or UNKNOWN */
};

/* Strings are interned, and NULL if the record does not say. Figures may be UNKNOWN. */
struct run_summary {
    const char *file; /* for its list to set */
    const char *user;
    const char *scheduler;
    const char *job;       /* the scheduler's id, which each element of an array has to itself */
    const char *job_label; /* the same, or that job's other name: "4711_3" */
    const char *job_name;
    const char *account;
    const char *partition;
    const char *program; /* what the ranks or the script ran, or else the whole command */
    const char *command;
    const char *outcome;
    int64_t started_unix_s;
    int64_t duration_ms; /* as far as the record goes */
    struct amount peak;  /* of all ranks together; partial unless the run is whole */
    int64_t need;        /* on its fullest host, before the margin, as far as it was seen */
    int64_t request;     /* what `report` asks for on each node for this run alone */
    uint64_t identity;   /* equal for copies of a record */
    struct run_host *hosts;
    size_t host_count;
    int64_t hosts_with_ranks; /* these two count what was seen, and are UNKNOWN for nothing */
    int64_t ranks;
    int32_t cpus; /* of the job */
    enum ending ending;
    enum run_state state;
    bool has_end;
    bool attached;
    bool damaged;
    bool is_of_site;        /* an attempt of a whole job, from outside */
    bool part_of_job;       /* the script around it was not seen */
    bool unseen;            /* part of it went unmeasured, whatever its state */
    bool lacks_reservation; /* on a host that has ranks */
    bool needs_more_rss;    /* than its request, and the scheduler did not say what it kills on */

    /* From run_list_total. */
    int outlier; /* 1 if its need is far above its group's median, -1 if far below, else 0 */
    struct run_group *group;
};

/* Whether the run began inside a job, whose script may have used more before, beside or after. */
bool run_is_part_of_job(const struct record *record);

/* The summary lasts as long as the arena. */
struct run_summary run_summarize(const struct record *record, struct arena *arena);

static inline int64_t run_start_ms(const struct run_summary *run)
{
    return run->started_unix_s > 0 && run->started_unix_s <= UINT32_MAX ? 1000 * run->started_unix_s
                                                                        : UNKNOWN;
}

#endif
