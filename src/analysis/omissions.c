#include "analysis/omissions.h"

#include "base/alloc.h"

enum {
    LEAST_LATE_MS = 50,
    SURELY_LATE_MS = 1000
};

struct list {
    const struct figures *figures;
    struct omission *items;
    size_t count;
};

static void add_rank(struct list *list, enum omission_kind kind, const char *step, int32_t rank,
                     const char *cause)
{
    *XAPPEND(list->items, list->count) =
        (struct omission){kind,  rank,    NULL, NULL, list->figures->step_count > 1 ? step : NULL,
                          cause, UNKNOWN, NULL, NULL};
}

static void add_host(struct list *list, enum omission_kind kind, const struct node *node,
                     const char *cause, int64_t time_ms)
{
    *XAPPEND(list->items, list->count) = (struct omission){
        kind, UNKNOWN, NULL, node->host, NULL, cause, time_ms, NULL, node->daemon_name};
}

static void add_gaps(struct list *list)
{
    const struct figures *figures = list->figures;

    for (size_t i = 0; i < figures->gap_count; i++) {
        const struct gap *gap = &figures->gaps[i];
        bool plain = figures->snapshot
                         ? figures->step_count == 1 && gap->step == figures->steps[0]->name
                         : figures->job->record->step_count <= 1;

        *XAPPEND(list->items, list->count) = (struct omission){OMISSION_MISSING,
                                                               UNKNOWN,
                                                               gap->host ? NULL : gap->ranks,
                                                               gap->host,
                                                               plain ? NULL : gap->step,
                                                               gap->cause,
                                                               UNKNOWN,
                                                               gap->launch,
                                                               NULL};
    }
}

/* A node reads only once it is up and is given a turn. */
static void add_late_hosts(struct list *list)
{
    const struct figures *figures = list->figures;
    int64_t due_ms =
        figures->time_ms + clamp64(figures->time_ms / 4, LEAST_LATE_MS, SURELY_LATE_MS);
    int64_t latest_ms = 0;

    for (size_t i = 0; i < figures->node_count; i++)
        latest_ms = max64(latest_ms, figures->nodes[i].reading->time_ms);
    for (size_t i = 0; i < figures->node_count; i++)
        if (figures->nodes[i].reading->time_ms > due_ms)
            add_host(list, OMISSION_READ_LATE, figures->nodes[i].node, NULL, latest_ms);
}

static void list_snapshot(struct list *list)
{
    const struct node_figures *nodes = list->figures->nodes;
    size_t count = list->figures->node_count;

    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < nodes[i].rank_count; j++) {
            const struct usage *rank = &nodes[i].reading->ranks[j];
            bool unreadable = usage_state(rank) == PROCESS_UNREADABLE;

            if (unreadable || usage_is_lower_bound(rank))
                add_rank(list, unreadable ? OMISSION_UNREADABLE : OMISSION_PARTLY_READ, rank->step,
                         rank->rank, rank->problem);
        }
    }
    if (!list->figures->snapshot->round.mark && !list->figures->job->record->run.attached)
        add_late_hosts(list);
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].node->daemon_name && nodes[i].daemon.bytes < 0)
            add_host(list, OMISSION_DAEMON, nodes[i].node, nodes[i].reading->daemon.problem,
                     UNKNOWN);
        for (size_t j = 0; j < nodes[i].rank_count; j++) {
            const struct usage *rank = &nodes[i].reading->ranks[j];

            if (rank->state == PROCESS_EXITED || rank->state == PROCESS_NOT_STARTED)
                add_rank(list,
                         rank->state == PROCESS_EXITED ? OMISSION_EXITED : OMISSION_NOT_STARTED,
                         rank->step, rank->rank, rank->problem);
        }
    }
}

static void list_timelines(struct list *list)
{
    const struct job *job = list->figures->job;

    for (size_t i = 0; i < job->rank_count; i++) {
        const struct history *rank = job->ranks[i];

        if (rank->lacks_pss)
            add_rank(list, rank->peak.pss < 0 ? OMISSION_UNREADABLE : OMISSION_PARTLY_READ,
                     rank->step, rank->rank, rank->extras->problem);
    }
    /* If none was sampled, the lack of a peak says so. */
    for (size_t i = 0; job->unsampled_ranks < job->rank_count && i < job->rank_count; i++) {
        const struct history *rank = job->ranks[i];

        if (rank->statistics.samples == 0 && !rank->extras->problem)
            add_rank(list, OMISSION_NOT_SAMPLED, rank->step, rank->rank,
                     rank->ended_ms != UNKNOWN ? "ended before the first sample" : NULL);
    }
    for (size_t i = 0; i < job->node_count; i++) {
        const struct node_history *node = job->nodes[i];
        const char *problem = node->series[SERIES_DAEMONS].extras->problem;

        if (problem)
            add_host(list, OMISSION_DAEMON, node->node, problem, UNKNOWN);
        if (node_is_open(node) && job_is_cut_off(job) && !job->record->running)
            add_host(list, OMISSION_CUT_OFF, node->node, NULL, job->known_ms);
    }
}

struct omission *omissions_of(const struct figures *figures, size_t *count)
{
    struct list list = {.figures = figures};

    add_gaps(&list);
    if (figures->snapshot)
        list_snapshot(&list);
    else
        list_timelines(&list);
    *count = list.count;
    return list.items;
}
