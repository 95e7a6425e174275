#include "analysis/efficiency/audit.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

const char *const bin_names[BIN_COUNT] = {"under 10%", "10-25%", "25-80%", "80-105%",
                                          "105% or more"};

const char *const bound_names[] = {
    [USE_EXACT] = "exact", [USE_UPPER_BOUND] = "upper bound", [USE_LOWER_BOUND] = "lower bound"};

int bin_of(const struct account *job)
{
    static const uint64_t edges[BIN_COUNT - 1] = {10, 25, 80, 105};
    uint64_t hundreds = (uint64_t)job->reserved / 100, rest = (uint64_t)job->reserved % 100;
    int bin = 0;

    /* Each edge is rounded up to whole bytes, in two parts so that nothing overflows. */
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        bin += (uint64_t)job->used >= hundreds * edges[i] + (rest * edges[i] + 99) / 100;
    return bin;
}

/* The jobs that could make a row, counted before it is known which filters apply. */
struct candidate {
    const char *user;
    bool by_default;
    size_t count;
    size_t large; /* those above the least reservation */
    struct usage_row *row;
};

enum {
    RECENT_BITS = 14
};

struct census {
    struct arena arena;
    struct table by_user[2]; /* keyed by the interned name's address; [1] is by default */
    struct candidate **candidates;
    size_t count;
    struct candidate *recent[1 << RECENT_BITS];
};

static struct candidate *look_up(struct census *census, const struct account *job)
{
    struct table *table = &census->by_user[job->by_default];
    struct candidate *candidate = table_get(table, &job->user, sizeof job->user);

    if (!candidate) {
        candidate = must(arena_alloc(&census->arena, 1, sizeof *candidate));
        *candidate = (struct candidate){.user = job->user, .by_default = job->by_default};
        xtable_put(table, &candidate->user, sizeof candidate->user, candidate);
        *XAPPEND(census->candidates, census->count) = candidate;
    }
    return candidate;
}

/* Every job is looked up twice, so a cache saves most of the hashing. */
static inline struct candidate *candidate_of(struct census *census, const struct account *job)
{
    uint64_t hash = ((uintptr_t)job->user + job->by_default) * UINT64_C(0x9e3779b97f4a7c15);
    struct candidate **recent = &census->recent[hash >> (64 - RECENT_BITS)];

    if (!*recent || (*recent)->user != job->user || (*recent)->by_default != job->by_default)
        *recent = look_up(census, job);
    return *recent;
}

static bool is_large(const struct account *job, const struct filters *filters)
{
    int64_t least;

    return !__builtin_mul_overflow(filters->min_per_cpu, max64(job->cpus, 1), &least) &&
           job->reserved > least;
}

static void count_skip(struct audit *audit, const struct account *job)
{
    size_t i = 0;

    while (i < audit->skip_count && strcmp(audit->skips[i].reason, job->skipped) != 0)
        i++;
    if (i == audit->skip_count)
        *XAPPEND(audit->skips, audit->skip_count) = (struct skip_count){job->skipped, job, 0};
    audit->skips[i].count++;
    audit->skipped++;
}

static void take_census(struct audit *audit, struct census *census)
{
    for (size_t i = 0; i < audit->ledger->count; i++) {
        const struct account *job = &audit->ledger->accounts[i];

        if (job->skipped) {
            count_skip(audit, job);
        } else if (job->by_default && audit->filters.no_default) {
            audit->hidden_default++;
        } else {
            struct candidate *candidate = candidate_of(census, job);

            candidate->count++;
            candidate->large += is_large(job, &audit->filters);
        }
    }
}

static size_t kept_jobs(const struct audit *audit, const struct candidate *candidate)
{
    return audit->lifted_min_per_cpu ? candidate->count : candidate->large;
}

static bool is_shown(const struct audit *audit, const struct candidate *candidate)
{
    return (int64_t)kept_jobs(audit, candidate) >
           (audit->lifted_min_jobs ? 0 : audit->filters.min_jobs);
}

/* Lift as few of the default limits as will give a row; none if that cannot be done. */
static void lift_filters(struct audit *audit, const struct census *census)
{
    for (int lifted = 0; lifted < 4; lifted++) {
        audit->lifted_min_jobs = (lifted & 1) && !audit->filters.min_jobs_given;
        audit->lifted_min_per_cpu = (lifted & 2) && !audit->filters.min_per_cpu_given;
        for (size_t i = 0; i < census->count; i++)
            if (is_shown(audit, census->candidates[i]))
                return;
    }
    audit->lifted_min_jobs = audit->lifted_min_per_cpu = false;
}

static void make_rows(struct audit *audit, const struct census *census)
{
    uint32_t *jobs = audit->total.jobs = xcalloc(audit->ledger->count + 1, sizeof *jobs);

    audit->rows = xcalloc(census->count + 1, sizeof *audit->rows);
    for (size_t i = 0; i < census->count; i++) {
        struct candidate *candidate = census->candidates[i];
        size_t kept = kept_jobs(audit, candidate);

        audit->hidden_small += candidate->count - kept;
        if (!is_shown(audit, candidate)) {
            audit->hidden_few += kept;
            audit->hidden_rows += kept > 0;
            continue;
        }
        candidate->row = &audit->rows[audit->row_count++];
        *candidate->row =
            (struct usage_row){.user = candidate->user,
                               .name = xasprintf("%s%s", candidate->user ? candidate->user : "-",
                                                 candidate->by_default ? DEFAULT_SUFFIX : ""),
                               .by_default = candidate->by_default,
                               .jobs = jobs};
        jobs += kept;
    }
}

static inline void add_job(struct usage_row *row, const struct account *job, int bin)
{
    row->count++;
    row->bins[bin]++;
    row->upper_bounds += job->bound == USE_UPPER_BOUND;
    row->lower_bounds += job->bound == USE_LOWER_BOUND;
    row->reserved += (double)job->reserved;
    row->used += (double)job->used;
    row->wasted += (double)job_wasted(job);
    if (job->elapsed_s >= 0) {
        row->timed++;
        row->wasted_gib_hours += (double)job_wasted(job) * job->elapsed_s / (3600.0 * GIB);
    }
}

static void fill_rows(struct audit *audit, struct census *census)
{
    for (size_t i = 0; i < audit->ledger->count; i++) {
        const struct account *job = &audit->ledger->accounts[i];

        if (job->skipped || (job->by_default && audit->filters.no_default) ||
            !(audit->lifted_min_per_cpu || is_large(job, &audit->filters)))
            continue;
        struct usage_row *row = candidate_of(census, job)->row;
        if (row) {
            int bin = bin_of(job);

            row->jobs[row->count] = (uint32_t)i;
            add_job(row, job, bin);
            add_job(&audit->total, job, bin);
        }
    }
}

static int by_bytes(const void *left, const void *right)
{
    const struct usage_row *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    if (a->wasted != b->wasted)
        return a->wasted > b->wasted ? -1 : 1;
    return order ? order : a->by_default - b->by_default;
}

static int by_hours(const void *left, const void *right)
{
    const struct usage_row *a = left, *b = right;

    if (a->wasted_gib_hours != b->wasted_gib_hours)
        return a->wasted_gib_hours > b->wasted_gib_hours ? -1 : 1;
    return by_bytes(a, b);
}

struct audit audit_create(const struct ledger *ledger, const struct filters *filters)
{
    struct audit audit = {.ledger = ledger, .filters = *filters};
    struct census census = {0};

    take_census(&audit, &census);
    lift_filters(&audit, &census);
    make_rows(&audit, &census);
    fill_rows(&audit, &census);
    table_release(&census.by_user[0]);
    table_release(&census.by_user[1]);
    arena_release(&census.arena);
    free(census.candidates);

    for (struct usage_row *row = audit.rows; row < audit.rows + audit.row_count; row++)
        row->suggestion = suggest_request(ledger, row->jobs, row->count);
    audit.by_time = 2 * audit.total.timed > audit.total.count;
    SORT(audit.rows, audit.row_count, audit.by_time ? by_hours : by_bytes);
    return audit;
}

void audit_release(struct audit *audit)
{
    for (size_t i = 0; i < audit->row_count; i++)
        free(audit->rows[i].name);
    free(audit->rows);
    free(audit->total.jobs);
    free(audit->skips);
    *audit = (struct audit){0};
}

void audit_each_job(const struct audit *audit, job_visitor *visit, void *context)
{
    for (const struct usage_row *row = audit->rows; row < audit->rows + audit->row_count; row++)
        for (size_t i = 0; i < row->count; i++)
            visit(context, audit_job(audit, row, i));
    for (size_t i = 0; i < audit->ledger->count; i++)
        if (audit->ledger->accounts[i].skipped)
            visit(context, &audit->ledger->accounts[i]);
}
