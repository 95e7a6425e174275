/* What the live view shows of a job: how it, each host and each rank stand now. Sizes are the
 * ranks' PSS. Running out of memory is fatal. */
#ifndef VIEW_TOP_ROWS_H
#define VIEW_TOP_ROWS_H

#include "analysis/request.h"

/* Of a host, a rank or a process. */
struct top_use {
    enum presence state;
    struct amount now; /* UNKNOWN unless it is present or stale */
    struct amount peak;
    double rate;         /* as curve_slope */
    const char *problem; /* why it is missing, or not fully read; or NULL */
};

struct top_host {
    const char *name;
    const struct job_host *seen; /* it has no nodes until one has sent a sample */
    size_t peers;
    struct top_use use;
    struct forecast forecast;
};

/* A host, one of its ranks, or one of that rank's processes. */
struct top_row {
    const struct top_host *host;
    const struct node_history *node; /* of the rank */
    const struct history *rank;
    const struct process_use *process;
    size_t position; /* of its host in the job, or of a process in its rank */
    double value;    /* what it is sorted by */
};

struct top_view {
    struct job job;
    struct job_present present;
    struct top_host *hosts; /* in natural order; they move at each update */
    size_t host_count;
    size_t peers;
    const struct top_host *soonest; /* to reach its limit, or NULL */
};

/* Start it zeroed but for the job's record, which must have its run. `unix_s` is the time of day.
 */
void top_update(struct top_view *view, int64_t unix_s);

/* For a rank, this reads all of its points. top_state_of and top_peak do not. */
struct top_use top_use(const struct top_view *view, const struct top_row *row);
enum presence top_state_of(const struct top_row *row);
struct amount top_peak(const struct top_row *row);

/* The GPU memory of a host or a rank: now, or at its peak. */
struct amount top_gpu(const struct top_row *row, bool peak);

#endif
