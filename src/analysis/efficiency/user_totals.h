/* Accounted jobs, summed by user or another group, with what each should ask for next time: what
 * every view of the efficiency report shows. Running out of memory is fatal. */
#ifndef ANALYSIS_EFFICIENCY_USER_TOTALS_H
#define ANALYSIS_EFFICIENCY_USER_TOTALS_H

#include "accounting/job_list.h"

/* By enum job_label: "user" to "month", and then NULL. */
extern const char *const group_words[];

/* The name of the job's group, or NULL if the file does not say. Equal names are equal pointers. A
 * month is "2025-03". */
const char *group_of(const struct job_list *list, const struct accounted_job *job);

/* Of the jobs that count, if some lack the list's label, a note says what to add to the input. If
 * all do, the error says it. */
int group_check(struct job_list *list, struct error *error);

enum {
    BIN_COUNT = 5,
    MAX_HIDDEN_PERCENT = 10,
    SUGGESTION_PERCENTILE = 95
};

/* For a job that has both figures. Bins start at 0, 10, 25, 80 and 105% of the reservation, to the
 * byte. A job that was killed for its memory is taken to have used its reservation. */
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

struct suggestion {
    int64_t bytes; /* for each of `scope`; UNKNOWN if there is no request */
    enum request_scope scope;
    const char *text;    /* "--mem-per-cpu=1200M"; "1200M per CPU" if the scheduler is unknown */
    const char *why_not; /* if there is no request, and then `text` is NULL */
    size_t uncovered;    /* jobs that are known to need more, or whose need is not known */
    const char *text_for_all; /* NULL unless a larger request would cover some of those */
    size_t jobs;
    struct suggestion *shapes; /* if PBS jobs differ in their chunks; the commonest first */
    size_t shape_count;
};

/* Enough for SUGGESTION_PERCENTILE percent of these jobs, and more than any had that was killed for
 * its memory, plus ADVICE_MARGIN_PERCENT, in the words of the scheduler that ran most of them.
 * `jobs` has at least one position in the list, and none of a skipped job. */
struct suggestion suggest_request(struct arena *arena, const struct job_list *list,
                                  const uint32_t *jobs, size_t count);

/* One group's jobs on the default reservation, or the others. Sums are doubles, as a large site's
 * pass 2^63. */
struct usage_row {
    const char *group; /* as from group_of */
    const char *name;  /* the group or "-", and perhaps DEFAULT_SUFFIX */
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
    struct arena arena;
    const struct job_list *list;
    struct filters filters; /* as asked for */
    bool lifted_min_jobs;
    bool lifted_min_per_cpu;
    struct usage_row *rows; /* that pass the filters; the most wasteful or earliest first */
    size_t row_count;
    struct usage_row total; /* of those rows; it has no name, suggestion or `jobs` */
    struct usage_row all;   /* likewise of every job that was not skipped */
    size_t revealed_rows;   /* that the default limits were lifted for, because of their waste */
    bool by_time;           /* the order is by GiB-hours, as most of the jobs have a run time */
    size_t hidden_default;  /* jobs, each under the first filter that hid it */
    size_t hidden_small;
    size_t hidden_few;
    size_t hidden_rows; /* that hold `hidden_few` */
    uint32_t *listed;   /* positions: the jobs of each row in turn, and then the skipped */
    size_t listed_count;
    uint32_t *killed; /* positions of those that `all` counts as such */
    size_t skipped;
    struct skip_count *skips;
    size_t skip_count;
};

/* The list must outlive the totals, unchanged. */
struct user_totals user_totals_create(const struct job_list *list, const struct filters *filters);
void user_totals_release(struct user_totals *totals);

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

#endif
