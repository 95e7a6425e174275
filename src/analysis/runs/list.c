#include "analysis/runs/list.h"

#include <stdlib.h>
#include <unistd.h>

#include "analysis/request.h"
#include "base/alloc.h"
#include "base/text.h"
#include "record/folder.h"
#include "record/parts.h"

void run_list_add(struct run_list *list, const char *file, uid_t owner, const struct record *record)
{
    struct run_summary *run = XAPPEND(list->runs, list->count);

    *run = run_summarize(record, &list->arena);
    run->file = words_add(&list->files, "%s", file);
    if (owner == 0 || owner == geteuid())
        return;
    run->user = must((void *)arena_text(&list->arena, owner_name(owner)));
    if (!list->misnamed && record->run.user && !text_equal(run->user, record->run.user))
        list->misnamed = run->file;
}

static void visit_record(void *list, const char *path, uid_t owner, const struct record *record)
{
    run_list_add(list, path, owner, record);
}

static void visit_unread(void *list, const char *message)
{
    words_add(&((struct run_list *)list)->unread, "%s", message);
}

static int compare_files(const void *a, const void *b)
{
    return compare_names(((const struct run_summary *)a)->file,
                         ((const struct run_summary *)b)->file);
}

int run_list_add_folder(struct run_list *list, const char *path, struct error *error)
{
    size_t runs = list->count, unread = list->unread.count;
    int result = folder_read(path, &(struct folder_visitor){visit_record, visit_unread, list},
                             &list->passed_over, error);

    if (list->count > runs)
        SORT(list->runs + runs, list->count - runs, compare_files);
    if (list->unread.count > unread)
        SORT(list->unread.list + unread, list->unread.count - unread, compare_names_at);
    return result;
}

static void add_run(struct run_group *group, const struct run_summary *run)
{
    if (group->count++ == 0)
        group->first = group->largest = run;
    if (run->need > group->largest->need)
        group->largest = run;
    group->states[run->state]++;
    group->parts_of_jobs += run->state == RUN_WHOLE && run->part_of_job;
    group->least_request =
        group->largest->need > 0 ? advice_request(group->largest->need) : UNKNOWN;
    group->request = group->states[RUN_WHOLE] - group->parts_of_jobs == group->count
                         ? group->least_request
                         : UNKNOWN;
}

static bool is_peer(const struct run_summary *run)
{
    return run->state == (run->group->states[RUN_WHOLE] ? RUN_WHOLE : RUN_SNAPSHOT);
}

/* A need that is only a lower bound can show that a run is high, but not that it is low. */
static void find_outliers(struct run_list *list)
{
    for (const struct run_summary *run = list->runs; run < list->runs + list->count; run++)
        if (is_peer(run))
            *XAPPEND(run->group->needs, run->group->need_count) = run->need;
    for (size_t i = 0; i < list->programs.count; i++) {
        struct run_group *group = list->programs.items[i];

        group->spread = spread_of(group->needs, group->need_count);
        free(group->needs);
    }
    for (struct run_summary *run = list->runs; run < list->runs + list->count; run++) {
        if (spread_is_outlier(&run->group->spread, run->need))
            run->outlier = run->need > run->group->spread.median ? 1 : -is_peer(run);
        list->outlier_count += run->outlier != 0;
    }
}

static int compare_groups(const void *left, const void *right)
{
    const struct run_group *a = *(void *const *)left, *b = *(void *const *)right;
    int order = compare64(b->largest->need, a->largest->need);

    if (order == 0)
        order = compare_names(a->first->program, b->first->program);
    return order ? order : compare_names(a->first->user, b->first->user);
}

void run_list_total(struct run_list *list)
{
    SCOPED(keyed_list) names = {0};
    size_t count;
    const struct job_runs *jobs = run_list_jobs(list, &count);

    for (struct run_summary *run = list->runs; run < list->runs + list->count; run++) {
        const uintptr_t key[] = {(uintptr_t)run->program, (uintptr_t)run->user}; /* interned */

        keyed_item(&names, key, sizeof *key, 0);
        run->group = keyed_item(&list->programs, key, sizeof key, sizeof *run->group);
        add_run(run->group, run);
        add_run(&list->all, run);
        list->needing_more_rss += run->needs_more_rss;
    }
    list->name_count = names.count;
    find_outliers(list);
    SORT(list->programs.items, list->programs.count, compare_groups);
    for (const struct job_runs *job = jobs; job < jobs + count; job++) {
        list->shared_count += job->needs_added;
        if (job->needs_added && (!list->shared || job->need > list->shared->need))
            list->shared = job;
    }
}

void run_list_release(struct run_list *list)
{
    free(list->runs);
    words_release(&list->unread);
    words_release(&list->files);
    arena_release(&list->arena);
    keyed_list_release(&list->programs);
}
