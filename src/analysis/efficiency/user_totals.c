#include "analysis/efficiency/user_totals.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/keyed_list.h"

const char *const group_words[] = {
    [LABEL_NONE] = "user", [LABEL_ACCOUNT] = "account", [LABEL_PARTITION] = "partition",
    [LABEL_NAME] = "name", [LABEL_MONTH] = "month",     NULL};

const char *group_of(const struct job_list *list, const struct accounted_job *job)
{
    return list->label == LABEL_NONE ? job->user : job->label;
}

int group_check(struct job_list *list, struct error *error)
{
    const struct accounted_job *example = NULL;
    size_t counted = 0, lacking = 0;

    for (size_t i = 0; list->label != LABEL_NONE && i < list->count; i++) {
        const struct accounted_job *job = &list->jobs[i];

        counted += !job->skipped;
        if (!job->skipped && !group_of(list, job) && lacking++ == 0)
            example = job;
    }
    if (!example)
        return 0;
    const char *word = group_words[list->label];
    const char *advice = scheduler_label_advice((enum scheduler)example->scheduler, list->label);
    if (lacking == counted)
        return fail(error, "--by %s: the input gives no job's %s; %s", word, word, advice);
    job_list_note(list, "the input gives no %s for %zu of %zu jobs, whose row is '-'; %s", word,
                  lacking, counted, advice);
    return 0;
}

int bin_of(const struct accounted_job *job)
{
    static const uint64_t edges[BIN_COUNT - 1] = {10, 25, 80, 105};
    uint64_t hundreds = (uint64_t)job->reserved / 100, rest = (uint64_t)job->reserved % 100;
    uint64_t used = (uint64_t)(job->killed ? max64(job->used, job->reserved) : job->used);
    int bin = 0;

    /* Each edge is rounded up to whole bytes, in two parts so that nothing overflows. */
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        bin += used >= hundreds * edges[i] + (rest * edges[i] + 99) / 100;
    return bin;
}

static int64_t job_wasted(const struct accounted_job *job)
{
    return job->killed ? 0 : max64(job->reserved - job->used, 0);
}

static double wasted_gib_hours(const struct accounted_job *job)
{
    return (double)job_wasted(job) * (double)max64(job->elapsed_s, 0) / (3600.0 * GIB);
}

static void add_job(struct usage_row *row, const struct accounted_job *job)
{
    row->count++;
    row->bins[bin_of(job)]++;
    row->upper_bounds += job->bound == USE_UPPER_BOUND;
    row->lower_bounds += job->bound == USE_LOWER_BOUND;
    row->killed += job->killed;
    row->reserved += (double)job->reserved;
    row->used += (double)job->used;
    row->wasted += (double)job_wasted(job);
    if (job->elapsed_s >= 0) {
        row->timed++;
        row->wasted_gib_hours += wasted_gib_hours(job);
    }
}

/* The two measures of waste. */
enum {
    IN_BYTES,
    IN_HOURS,
    MEASURES
};

/* The jobs that could make a row, counted before it is known which filters apply. */
struct candidate {
    const char *group;
    bool by_default;
    size_t count;
    size_t large;              /* those above the least reservation */
    double waste[2][MEASURES]; /* [1] is of the large jobs, and [0] of the others */
    double hidden_waste;       /* what the default limits hide */
    bool revealed;
    struct usage_row *row;
};

static struct candidate *candidate_of(const struct user_totals *totals, struct keyed_list *groups,
                                      const struct accounted_job *job)
{
    const char *group = group_of(totals->list, job);
    const uintptr_t key[] = {(uintptr_t)group, job->by_default}; /* the name is interned */
    struct candidate *candidate = keyed_item(groups, key, sizeof key, sizeof *candidate);

    candidate->group = group;
    candidate->by_default = job->by_default;
    return candidate;
}

static bool is_large(const struct accounted_job *job, const struct filters *filters)
{
    int64_t least;

    return !__builtin_mul_overflow(filters->min_per_cpu, max64(job->cpus, 1), &least) &&
           job->reserved > least;
}

static void count_skip(struct user_totals *totals, const struct accounted_job *job)
{
    size_t i = 0;

    while (i < totals->skip_count && strcmp(totals->skips[i].reason, job->skipped) != 0)
        i++;
    if (i == totals->skip_count)
        *XAPPEND(totals->skips, totals->skip_count) = (struct skip_count){job->skipped, job, 0};
    totals->skips[i].count++;
    totals->skipped++;
}

static void count_groups(struct user_totals *totals, struct keyed_list *groups)
{
    for (size_t i = 0; i < totals->list->count; i++) {
        const struct accounted_job *job = &totals->list->jobs[i];

        if (job->skipped) {
            count_skip(totals, job);
            continue;
        }
        size_t killed = totals->all.killed;

        if (job->killed)
            *XAPPEND(totals->killed, killed) = (uint32_t)i;
        add_job(&totals->all, job);
        if (job->by_default && totals->filters.no_default) {
            totals->hidden_default++;
        } else {
            struct candidate *candidate = candidate_of(totals, groups, job);
            bool large = is_large(job, &totals->filters);

            candidate->count++;
            candidate->large += large;
            candidate->waste[large][IN_BYTES] += (double)job_wasted(job);
            candidate->waste[large][IN_HOURS] += wasted_gib_hours(job);
        }
    }
}

static bool keeps_small(const struct user_totals *totals, const struct candidate *candidate)
{
    return totals->lifted_min_per_cpu ||
           (candidate->revealed && !totals->filters.min_per_cpu_given);
}

static size_t kept_jobs(const struct user_totals *totals, const struct candidate *candidate)
{
    return keeps_small(totals, candidate) ? candidate->count : candidate->large;
}

static bool is_shown(const struct user_totals *totals, const struct candidate *candidate)
{
    bool lifted =
        totals->lifted_min_jobs || (candidate->revealed && !totals->filters.min_jobs_given);

    return (int64_t)kept_jobs(totals, candidate) > (lifted ? 0 : totals->filters.min_jobs);
}

static double shown_waste(const struct user_totals *totals, const struct candidate *candidate,
                          int measure)
{
    if (!is_shown(totals, candidate))
        return 0;
    return candidate->waste[1][measure] +
           (keeps_small(totals, candidate) ? candidate->waste[0][measure] : 0);
}

static int by_hidden_waste(const void *left, const void *right)
{
    const struct candidate *a = *(void *const *)left;
    const struct candidate *b = *(void *const *)right;

    return (a->hidden_waste < b->hidden_waste) - (a->hidden_waste > b->hidden_waste);
}

/* Lift the default limits for the rows in which they hide most, until they hide little. */
static void reveal_waste(struct user_totals *totals, struct keyed_list *groups, int measure)
{
    double hidden = 0, all = 0;

    for (size_t i = 0; i < groups->count; i++) {
        struct candidate *candidate = groups->items[i], lifted = *candidate;

        lifted.revealed = true;
        all += shown_waste(totals, &lifted, measure);
        candidate->hidden_waste =
            shown_waste(totals, &lifted, measure) - shown_waste(totals, candidate, measure);
        hidden += candidate->hidden_waste;
    }
    SORT(groups->items, groups->count, by_hidden_waste);
    for (size_t i = 0; i < groups->count && 100 * hidden > MAX_HIDDEN_PERCENT * all; i++) {
        struct candidate *candidate = groups->items[i];

        candidate->revealed = true;
        hidden -= candidate->hidden_waste;
        totals->revealed_rows++;
    }
}

/* Lift as few of the default limits as will give a row; none if that cannot be done. */
static void lift_filters(struct user_totals *totals, const struct keyed_list *groups)
{
    for (int lifted = 0; lifted < 4; lifted++) {
        totals->lifted_min_jobs = (lifted & 1) && !totals->filters.min_jobs_given;
        totals->lifted_min_per_cpu = (lifted & 2) && !totals->filters.min_per_cpu_given;
        for (size_t i = 0; i < groups->count; i++)
            if (is_shown(totals, groups->items[i]))
                return;
    }
    totals->lifted_min_jobs = totals->lifted_min_per_cpu = false;
}

static void make_rows(struct user_totals *totals, const struct keyed_list *groups)
{
    totals->rows = xcalloc(groups->count + 1, sizeof *totals->rows);
    for (size_t i = 0; i < groups->count; i++) {
        struct candidate *candidate = groups->items[i];
        size_t kept = kept_jobs(totals, candidate);

        totals->hidden_small += candidate->count - kept;
        if (!is_shown(totals, candidate)) {
            totals->hidden_few += kept;
            totals->hidden_rows += kept > 0;
            continue;
        }
        candidate->row = &totals->rows[totals->row_count++];
        char *name = xasprintf("%s%s", candidate->group ? candidate->group : "-",
                               candidate->by_default ? DEFAULT_SUFFIX : "");

        *candidate->row =
            (struct usage_row){.group = candidate->group,
                               .name = must((void *)arena_text(&totals->arena, name)),
                               .by_default = candidate->by_default,
                               .jobs = must(arena_alloc(&totals->arena, kept, sizeof(uint32_t)))};
        free(name);
    }
}

static void fill_rows(struct user_totals *totals, struct keyed_list *groups)
{
    for (size_t i = 0; i < totals->list->count; i++) {
        const struct accounted_job *job = &totals->list->jobs[i];

        if (job->skipped || (job->by_default && totals->filters.no_default))
            continue;
        const struct candidate *candidate = candidate_of(totals, groups, job);
        struct usage_row *row = candidate->row;
        if (row && (keeps_small(totals, candidate) || is_large(job, &totals->filters))) {
            row->jobs[row->count] = (uint32_t)i;
            add_job(row, job);
            add_job(&totals->total, job);
        }
    }
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct user_totals *totals = context;
    const struct usage_row *a = left, *b = right;
    bool by_waste = totals->list->label != LABEL_MONTH;
    int order = strcmp(a->name, b->name);

    if (by_waste && totals->by_time && a->wasted_gib_hours != b->wasted_gib_hours)
        return a->wasted_gib_hours > b->wasted_gib_hours ? -1 : 1;
    if (by_waste && a->wasted != b->wasted)
        return a->wasted > b->wasted ? -1 : 1;
    return order ? order : a->by_default - b->by_default;
}

struct user_totals user_totals_create(const struct job_list *list, const struct filters *filters)
{
    struct user_totals totals = {.list = list, .filters = *filters};
    SCOPED(keyed_list) groups = {0}; /* of candidates */

    count_groups(&totals, &groups);
    lift_filters(&totals, &groups);
    if (totals.all.timed > 0)
        reveal_waste(&totals, &groups, IN_HOURS);
    if (totals.all.timed < totals.all.count)
        reveal_waste(&totals, &groups, IN_BYTES);
    make_rows(&totals, &groups);
    fill_rows(&totals, &groups);
    totals.by_time = 2 * totals.total.timed > totals.total.count;
    qsort_r(totals.rows, totals.row_count, sizeof *totals.rows, compare_rows, &totals);
    for (struct usage_row *row = totals.rows; row < totals.rows + totals.row_count; row++) {
        row->suggestion = suggest_request(&totals.arena, list, row->jobs, row->count);
        for (size_t i = 0; i < row->count; i++)
            *XAPPEND(totals.listed, totals.listed_count) = row->jobs[i];
    }
    for (uint32_t i = 0; i < list->count; i++)
        if (list->jobs[i].skipped)
            *XAPPEND(totals.listed, totals.listed_count) = i;
    return totals;
}

void user_totals_release(struct user_totals *totals)
{
    free(totals->rows);
    free(totals->listed);
    free(totals->killed);
    free(totals->skips);
    arena_release(&totals->arena);
}
