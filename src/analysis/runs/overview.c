#include "analysis/runs/overview.h"

#include <stdlib.h>

#include "analysis/order.h"
#include "analysis/request.h"
#include "analysis/runs/job_runs.h"
#include "base/alloc.h"

static void add_run(struct run_group *group, const struct run_summary *run)
{
    if (group->count++ == 0)
        group->first = group->largest = run;
    if (run->need > group->largest->need)
        group->largest = run;
    group->states[run->state]++;
    group->parts_of_jobs += run->state == RUN_WHOLE && run->part_of_job;
}

static int compare_programs(const struct run_summary *a, const struct run_summary *b)
{
    int order = compare_names(a->program, b->program);

    return order ? order : compare_names(a->user, b->user);
}

static int compare_rows(const void *left, const void *right)
{
    const struct run_row *a = *(struct run_row *const *)left, *b = *(struct run_row *const *)right;
    int order = compare_programs(a->run, b->run);

    return order ? order : (a > b) - (a < b);
}

static int compare_groups(const void *left, const void *right)
{
    const struct run_group *a = *(struct run_group *const *)left;
    const struct run_group *b = *(struct run_group *const *)right;
    int order = compare64(b->largest->need, a->largest->need);

    return order ? order : compare_programs(a->first, b->first);
}

/* A need that is only a lower bound can show that a run is high, but not that it is low. */
static void add_program(struct run_overview *overview, struct run_row *const *rows, size_t count)
{
    struct run_group *program = xcalloc(1, sizeof *program);
    int64_t *needs = xcalloc(count, sizeof *needs);
    size_t peers = 0;

    for (size_t i = 0; i < count; i++)
        add_run(program, rows[i]->run);
    enum run_state peer = program->states[RUN_WHOLE] ? RUN_WHOLE : RUN_SNAPSHOT;
    for (size_t i = 0; i < count; i++)
        if (rows[i]->run->state == peer)
            needs[peers++] = rows[i]->run->need;
    program->spread = spread_of(needs, peers);
    for (size_t i = 0; i < count; i++) {
        const struct run_summary *run = rows[i]->run;

        rows[i]->program = program;
        if (spread_is_outlier(&program->spread, run->need))
            rows[i]->outlier = run->need > program->spread.median ? 1 : -(run->state == peer);
        overview->outlier_count += rows[i]->outlier != 0;
    }
    *XAPPEND(overview->programs, overview->program_count) = program;
    free(needs);
}

static void take_job(void *context, const struct job_runs *job)
{
    struct run_overview *overview = context;

    overview->shared.count += job->needs_added;
    if (job->needs_added && job->need > overview->shared.need) {
        overview->shared.job = job->name;
        overview->shared.need = job->need;
    }
}

void run_overview_build(struct run_overview *overview, const struct run_list *list)
{
    struct run_row **sorted = xcalloc(list->count, sizeof(struct run_row *));

    *overview =
        (struct run_overview){.list = list, .rows = xcalloc(list->count, sizeof *overview->rows)};
    for (size_t i = 0; i < list->count; i++) {
        const struct run_summary *run = &list->runs[i];

        sorted[i] = &overview->rows[i];
        sorted[i]->run = run;
        add_run(&overview->all, run);
        overview->needing_more_rss += run->needs_more_rss;
    }
    array_sort(sorted, list->count, sizeof(struct run_row *), compare_rows);
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count && compare_programs(sorted[first]->run, sorted[end]->run) == 0)
            end++;
        overview->name_count += first == 0 || compare_names(sorted[first - 1]->run->program,
                                                            sorted[first]->run->program) != 0;
        add_program(overview, sorted + first, end - first);
    }
    array_sort(overview->programs, overview->program_count, sizeof(struct run_group *),
               compare_groups);
    job_runs_each(list->runs, list->count, take_job, overview);
    free(sorted);
}

void run_overview_release(struct run_overview *overview)
{
    for (size_t i = 0; i < overview->program_count; i++)
        free(overview->programs[i]);
    free(overview->programs);
    free(overview->rows);
    *overview = (struct run_overview){0};
}

int64_t run_group_least_request(const struct run_group *group)
{
    return group->largest->need > 0 ? advice_request(group->largest->need) : UNKNOWN;
}

int64_t run_group_request(const struct run_group *group)
{
    return group->states[RUN_WHOLE] - group->parts_of_jobs == group->count
               ? run_group_least_request(group)
               : UNKNOWN;
}
