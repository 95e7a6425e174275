#include "analysis/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static const struct rank_figures no_ranks = {.total = UNKNOWN,
                                             .swap = UNKNOWN,
                                             .hugetlb = UNKNOWN,
                                             .mean = UNKNOWN,
                                             .min = UNKNOWN,
                                             .max = UNKNOWN};
static const struct daemon_figures no_daemons = {
    .total = UNKNOWN, .rss = UNKNOWN, .swap = UNKNOWN, .hugetlb = UNKNOWN};

static int compare_ranks(const void *left, const void *right)
{
    const struct usage *a = *(const struct usage *const *)left;
    const struct usage *b = *(const struct usage *const *)right;
    int order = compare_names(a->step, b->step);

    return order ? order : compare64(a->rank, b->rank);
}

const struct usage **ranks_in_order(const struct reading *reading)
{
    const struct usage **ranks = xcalloc(reading->rank_count, sizeof(const struct usage *));

    for (size_t i = 0; i < reading->rank_count; i++)
        ranks[i] = &reading->ranks[i];
    array_sort(ranks, reading->rank_count, sizeof(const struct usage *), compare_ranks);
    return ranks;
}

static bool is_command(const char *step)
{
    return text_equal(step, STEP_COMMAND);
}

static void add_rank(struct rank_figures *figures, const struct usage *rank, const char *host,
                     bool compare)
{
    enum process_state state = usage_state(rank);
    struct memory memory = usage_memory(rank);

    figures->count++;
    figures->peers += compare;
    figures->partial |=
        state == PROCESS_UNREADABLE || state == PROCESS_NOT_STARTED || usage_is_lower_bound(rank);
    figures->swap = sum_available(figures->swap, memory.swap);
    figures->hugetlb = sum_available(figures->hugetlb, memory.hugetlb);
    if (state != PROCESS_READ)
        return;
    figures->read++;
    figures->total = sum_available(figures->total, memory.pss);
    if (!compare)
        return;
    figures->compared_total = sum_known(figures->compared_total, memory.pss);
    figures->min = figures->compared++ ? min64(figures->min, memory.pss) : memory.pss;
    if (memory.pss > figures->max) {
        figures->max = memory.pss;
        figures->largest = rank;
        figures->largest_host = host;
    }
}

/* A sum that has stopped at INT64_MAX is only a bound, and gives no mean. */
static void finish_ranks(struct rank_figures *figures)
{
    figures->partial |= figures->total == INT64_MAX;
    if (figures->compared && figures->compared_total < INT64_MAX)
        figures->mean = figures->compared_total / (int64_t)figures->compared;
}

static void add_daemon(struct daemon_figures *figures, const struct usage *daemon)
{
    struct memory memory = usage_memory(daemon);

    figures->rss = figures->count++ ? sum_known(figures->rss, memory.rss) : memory.rss;
    figures->read += memory.pss >= 0;
    figures->total = sum_available(figures->total, memory.pss);
    figures->swap = sum_available(figures->swap, memory.swap);
    figures->hugetlb = sum_available(figures->hugetlb, memory.hugetlb);
}

static bool is_compared(const struct summary *summary, const struct usage *rank)
{
    return !summary->has_launched_steps || !is_command(rank->step);
}

struct rank_figures summary_node_ranks(const struct summary *summary, const struct answer *answer)
{
    struct rank_figures figures = no_ranks;

    for (size_t i = 0; i < answer->reading->rank_count; i++) {
        const struct usage *rank = &answer->reading->ranks[i];

        add_rank(&figures, rank, answer->node->host, is_compared(summary, rank));
    }
    finish_ranks(&figures);
    return figures;
}

static bool has_launched_ranks(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->reading_count; i++)
        for (size_t j = 0; j < snapshot->readings[i]->rank_count; j++)
            if (!is_command(snapshot->readings[i]->ranks[j].step))
                return true;
    return false;
}

static struct step_summary *find_step(struct summary *summary, struct table *index,
                                      const char *name)
{
    const char *key = name ? name : "";
    struct step_summary *step = table_get(index, key, strlen(key));

    if (step)
        return step;
    step = xcalloc(1, sizeof *step);
    *step = (struct step_summary){name, no_ranks};
    *XAPPEND(summary->steps, summary->step_count) = step;
    xtable_put(index, key, strlen(key), step);
    return step;
}

bool summary_counts_daemon(const struct host_summary *host, const struct answer *answer)
{
    bool repeated = answer != host->answers && answer[-1].node->daemon_name &&
                    answer->node->daemon_pid != UNKNOWN &&
                    answer->node->daemon_pid == answer[-1].node->daemon_pid;

    return answer->node->daemon_name && !repeated;
}

static void add_answer(struct summary *summary, struct table *step_index, struct host_summary *host,
                       const struct answer *answer)
{
    struct step_summary *step = NULL;

    host->answer_count++;
    host->memory_bytes = max64(host->memory_bytes, answer->node->memory_bytes);
    host->reserved_bytes = max64(host->reserved_bytes, answer->node->reserved_bytes);
    if (summary_counts_daemon(host, answer)) {
        bool read = usage_state(&answer->reading->daemon) == PROCESS_READ;
        const char **name = read ? &host->read_daemon_name : &host->unread_daemon_name;

        if (!*name)
            *name = answer->node->daemon_name;
        if (!read)
            add_daemon(&host->unread_daemons, &answer->reading->daemon);
        if (!host->daemon_name)
            host->daemon_name = answer->node->daemon_name;
        add_daemon(&host->daemons, &answer->reading->daemon);
        add_daemon(&summary->daemons, &answer->reading->daemon);
    }
    for (size_t i = 0; i < answer->reading->rank_count; i++) {
        const struct usage *rank = &answer->reading->ranks[i];
        bool compare = is_compared(summary, rank);

        if (!step || step->name != rank->step)
            step = find_step(summary, step_index, rank->step);
        add_rank(&step->ranks, rank, host->name, true);
        add_rank(&host->ranks, rank, host->name, compare);
        add_rank(&summary->ranks, rank, host->name, compare);
    }
}

static int compare_answers(const void *a, const void *b)
{
    return compare_nodes(((const struct answer *)a)->node, ((const struct answer *)b)->node);
}

static int compare_steps(const void *a, const void *b)
{
    return compare_names((*(struct step_summary *const *)a)->name,
                         (*(struct step_summary *const *)b)->name);
}

/* A gap that names no step may have taken ranks from any. */
static void mark_gaps(struct summary *summary, const struct table *step_index)
{
    bool any_step = false;

    for (size_t i = 0; i < summary->snapshot->gap_count; i++) {
        const char *name = summary->snapshot->gaps[i].step;
        struct step_summary *step = name ? table_get(step_index, name, strlen(name)) : NULL;

        summary->ranks.partial = true;
        any_step |= !name;
        if (step)
            step->ranks.partial = true;
    }
    for (size_t i = 0; i < summary->step_count; i++)
        summary->steps[i]->ranks.partial |= any_step;
}

void summary_build(struct summary *summary, const struct record *record,
                   const struct snapshot *snapshot)
{
    struct table step_index = {0};
    struct host_summary *host = NULL;
    size_t count = snapshot->reading_count;

    *summary = (struct summary){.snapshot = snapshot,
                                .answers = xcalloc(count, sizeof *summary->answers),
                                .answer_count = count,
                                .hosts = xcalloc(count, sizeof *summary->hosts),
                                .has_launched_steps =
                                    has_launched_ranks(snapshot) ||
                                    gaps_hide_a_launch(snapshot->gaps, snapshot->gap_count),
                                .daemons = no_daemons,
                                .ranks = no_ranks};
    for (size_t i = 0; i < count; i++)
        summary->answers[i] = (struct answer){record_node(record, snapshot->readings[i]->node),
                                              snapshot->readings[i]};
    SORT(summary->answers, count, compare_answers);
    for (size_t i = 0; i < count; i++) {
        const struct answer *answer = &summary->answers[i];

        if (!host || !text_equal(host->name, answer->node->host)) {
            host = &summary->hosts[summary->host_count++];
            *host = (struct host_summary){.name = answer->node->host,
                                          .memory_bytes = UNKNOWN,
                                          .reserved_bytes = UNKNOWN,
                                          .unread_daemons = no_daemons,
                                          .answers = answer,
                                          .daemons = no_daemons,
                                          .ranks = no_ranks};
        }
        add_answer(summary, &step_index, host, answer);
    }
    mark_gaps(summary, &step_index);
    table_release(&step_index);
    array_sort(summary->steps, summary->step_count, sizeof(struct step_summary *), compare_steps);
    for (size_t i = 0; i < summary->host_count; i++)
        finish_ranks(&summary->hosts[i].ranks);
    for (size_t i = 0; i < summary->step_count; i++)
        finish_ranks(&summary->steps[i]->ranks);
    finish_ranks(&summary->ranks);
    /* The script alone is not the job. */
    if (summary->has_launched_steps && !has_launched_ranks(snapshot))
        summary->ranks.total = UNKNOWN;
}

void summary_release(struct summary *summary)
{
    for (size_t i = 0; i < summary->step_count; i++)
        free(summary->steps[i]);
    free(summary->steps);
    free(summary->hosts);
    free(summary->answers);
    *summary = (struct summary){0};
}

bool summary_lacks_daemons(const struct summary *summary)
{
    return summary->daemons.read < summary->daemons.count || summary->snapshot->gap_count > 0 ||
           summary->daemons.total == INT64_MAX;
}

double summary_daemon_share(const struct summary *summary)
{
    double daemons = (double)summary->daemons.total;
    double ranks = (double)summary->ranks.total;

    if (daemons < 0 || ranks <= 0 || summary->ranks.partial || summary_lacks_daemons(summary))
        return NAN;
    return daemons / (daemons + ranks);
}

double rank_imbalance(const struct rank_figures *ranks)
{
    return ranks->mean > 0 ? (double)ranks->max / (double)ranks->mean : NAN;
}
