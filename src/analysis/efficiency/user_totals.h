/* Accounted jobs, summed by user or another group: what every view of the efficiency report shows.
 */
#ifndef ANALYSIS_EFFICIENCY_USER_TOTALS_H
#define ANALYSIS_EFFICIENCY_USER_TOTALS_H

#include <math.h>

#include "accounting/job_list.h"
#include "analysis/efficiency/suggestion.h"
#include "base/units.h"

/* What the rows of the efficiency report stand for: users, or what the list's label says. */

/* By enum job_label: "user" to "month", and then NULL; and the same as a column's heading. */
extern const char *const group_words[];
extern const char *const group_headings[];

/* The name of the job's group, or NULL if the file does not say. Equal names are equal pointers. A
 * month is "2025-03". */
const char *group_of(const struct job_list *list, const struct accounted_job *job);

/* Of the jobs that count, if some lack the list's label, a note says what to add to the input. If
 * all do, the error says it. */
int group_check(struct job_list *list, struct error *error);

enum {
    BIN_COUNT = 5,
    MAX_HIDDEN_PERCENT = 10
};

/* "under 10%" to "105% or more". */
extern const char *const bin_names[BIN_COUNT];

/* "exact", "upper bound" and "lower bound", by enum use_bound. */
extern const char *const bound_names[];

/* For a job that has both figures. Bins are closed on the left, to the byte. A job that was
 * killed for its memory is taken to have used its reservation. */
int bin_of(const struct accounted_job *job);

/* Both limits are strict, so 0 hides nothing. */
struct filters {
    int64_t min_jobs;    /* in a row, after the other filters */
    int64_t min_per_cpu; /* bytes reserved; a job without a count of CPUs has one */
    bool no_default;
    /* A limit that the user did not give is lifted for all if no row passes it, and for the most
     * wasteful rows until it hides at most MAX_HIDDEN_PERCENT of the waste. */
    bool min_jobs_given;
    bool min_per_cpu_given;
};

#define FILTERS_DEFAULT ((struct filters){.min_jobs = 10, .min_per_cpu = 512 * MIB})

#define DEFAULT_SUFFIX ".default"

/* One group's jobs on the default reservation, or the others. Sums are doubles, as a large site's
 * pass 2^63. */
struct usage_row {
    const char *group; /* as from group_of */
    char *name;        /* the group or "-", and perhaps DEFAULT_SUFFIX */
    bool by_default;
    uint32_t *jobs; /* positions in the list, rising */
    size_t count;
    size_t bins[BIN_COUNT];
    size_t timed; /* jobs with a run time */
    size_t upper_bounds;
    size_t lower_bounds;
    size_t killed; /* for their memory */
    double reserved;
    double used;
    double wasted;           /* bytes; a job over its reservation counts as 0 */
    double wasted_gib_hours; /* of the timed jobs alone */
    struct suggestion suggestion;
};

struct skip_count {
    const char *reason;
    const struct accounted_job *first;
    size_t count;
};

struct user_totals {
    const struct job_list *list;
    struct filters filters; /* as asked for */
    bool lifted_min_jobs;
    bool lifted_min_per_cpu;
    struct usage_row *rows; /* that pass the filters; the most wasteful or earliest first */
    size_t row_count;
    struct usage_row total; /* of those rows; it has no name or suggestion, and owns all `jobs` */
    struct usage_row all;   /* likewise of every job that was not skipped, but without `jobs` */
    size_t revealed_rows;   /* that the default limits were lifted for, because of their waste */
    bool by_time;           /* the order is by GiB-hours, as most of the jobs have a run time */
    size_t hidden_default;  /* jobs, each under the first filter that hid it */
    size_t hidden_small;
    size_t hidden_few;
    size_t hidden_rows; /* that hold `hidden_few` */
    size_t skipped;
    struct skip_count *skips;
    size_t skip_count;
};

/* The list must outlive the totals, unchanged. Running out of memory is fatal. */
struct user_totals user_totals_create(const struct job_list *list, const struct filters *filters);
void user_totals_release(struct user_totals *totals);

/* Visit the jobs of each row in turn, and then those that were skipped. */
typedef void job_visitor(void *context, const struct accounted_job *job);
void user_totals_each_job(const struct user_totals *totals, job_visitor *visit, void *context);

static inline const struct accounted_job *row_job(const struct user_totals *totals,
                                                  const struct usage_row *row, size_t index)
{
    return &totals->list->jobs[row->jobs[index]];
}

/* A skipped job's reservation of 0 is not a figure. */
static inline int64_t job_reserved(const struct accounted_job *job)
{
    return job->reserved > 0 ? job->reserved : UNKNOWN;
}

static inline struct label job_run_time(const struct accounted_job *job)
{
    return format_duration(job->elapsed_s < 0 ? UNKNOWN : INT64_C(1000) * job->elapsed_s);
}

/* Percent of the reservation. A job's is rounded down to a tenth, so that it agrees with its bin.
 */
static inline double job_percent_used(const struct accounted_job *job)
{
    return floor(1000 * (double)job->used / (double)job->reserved) / 10;
}

static inline double row_percent_used(const struct usage_row *row)
{
    return 100 * row->used / row->reserved;
}

static inline int64_t job_wasted(const struct accounted_job *job)
{
    return job->killed ? 0 : max64(job->reserved - job->used, 0);
}

#endif
