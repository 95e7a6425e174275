#include "analysis/compare/sample.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/advice.h"
#include "analysis/summary.h"
#include "analysis/timeline.h"
#include "base/alloc.h"
#include "base/text.h"

/* The names of steps hold process or job ids, so only their order carries over between runs. */
struct step_numbers {
    struct arena arena;
    struct table by_name;
};

static int32_t number_of(struct step_numbers *steps, const char *name)
{
    const char *key = name ? name : "";

    if (text_equal(name, STEP_COMMAND))
        return 0;
    int32_t *number = table_get(&steps->by_name, key, strlen(key));
    if (!number) {
        number = must(arena_alloc(&steps->arena, 1, sizeof *number));
        *number = (int32_t)steps->by_name.count + 1;
        xtable_put(&steps->by_name, key, strlen(key), number);
    }
    return *number;
}

static struct step_numbers number_steps(const struct record *record)
{
    struct step_numbers steps = {0};

    for (size_t i = 0; i < record->step_count; i++)
        number_of(&steps, record->steps[i].name);
    return steps;
}

int rank_sample_compare(const void *left, const void *right)
{
    const struct rank_sample *a = left;
    const struct rank_sample *b = right;

    return a->step != b->step ? compare64(a->step, b->step) : compare64(a->rank, b->rank);
}

bool run_was_cut_short(const struct record *record)
{
    return record->end.outcome == OUTCOME_FAILED || record->end.outcome == OUTCOME_LIMIT;
}

static void finish_ranks(struct sample *sample, struct step_numbers *steps)
{
    SORT(sample->ranks, sample->rank_count, rank_sample_compare);
    table_release(&steps->by_name);
    arena_release(&steps->arena);
}

static struct sample empty_sample(void)
{
    struct sample sample = {.time_ms = UNKNOWN, .outside_pss = UNKNOWN};

    for (int i = 0; i < FIGURES; i++)
        sample.figures[i].bytes = UNKNOWN;
    return sample;
}

static void take_larger(struct amount *largest, struct amount other)
{
    largest->partial |= other.partial || other.bytes < 0;
    if (other.bytes > largest->bytes) {
        largest->bytes = other.bytes;
        largest->estimated = other.estimated;
    }
}

static void add_daemons(struct sample *sample, struct amount host)
{
    struct amount *total = &sample->figures[FIGURE_DAEMONS];

    sample->has_daemons = true;
    total->bytes = sum_available(total->bytes, host.bytes);
    total->partial |= host.partial || host.bytes < 0 || total->bytes == INT64_MAX;
    total->estimated |= host.estimated;
    take_larger(&sample->figures[FIGURE_LARGEST_DAEMON], host);
}

static void mark_partial(struct sample *sample)
{
    for (int i = 0; i < FIGURES; i++)
        sample->figures[i].partial = true;
    for (size_t i = 0; i < sample->rank_count; i++)
        sample->ranks[i].amount.partial = true;
}

void sample_of_snapshot(struct sample *sample, const struct record *record,
                        const struct snapshot *snapshot)
{
    struct step_numbers steps = number_steps(record);
    struct summary summary;

    summary_build(&summary, record, snapshot);
    *sample = empty_sample();
    sample->time_ms = snapshot->round.time_ms;
    sample->snapshot = snapshot;
    sample->host_count = summary.host_count;
    sample->outside_pss = sum_available(summary.ranks.swap, summary.ranks.hugetlb);

    bool partial = summary.ranks.partial;
    sample->figures[FIGURE_JOB] = (struct amount){summary.ranks.total, partial, false};
    sample->figures[FIGURE_MEAN_RANK] = (struct amount){summary.ranks.mean, partial, false};
    sample->figures[FIGURE_LARGEST_RANK] = (struct amount){summary.ranks.max, partial, false};
    for (size_t i = 0; i < summary.host_count; i++)
        if (summary.hosts[i].daemons.count)
            add_daemons(sample, (struct amount){summary.hosts[i].daemons.total,
                                                summary_lacks_daemons(&summary), false});
    for (size_t i = 0; i < summary.answer_count; i++) {
        const struct answer *answer = &summary.answers[i];

        for (size_t j = 0; j < answer->reading->rank_count; j++) {
            const struct usage *rank = &answer->reading->ranks[j];

            *XAPPEND(sample->ranks, sample->rank_count) =
                (struct rank_sample){number_of(&steps, rank->step),
                                     rank->rank,
                                     answer->node->host,
                                     {.bytes = usage_memory(rank).pss}};
        }
    }
    finish_ranks(sample, &steps);
    summary_release(&summary);
}

/* The largest of the snapshots that were, or were not, taken near the peak; NULL if none was. */
static const struct snapshot *largest_snapshot(const struct record *record, bool near_peak)
{
    const struct snapshot *largest = NULL;
    int64_t most = UNKNOWN;

    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];
        struct summary summary;

        if (snapshot_is_near_peak(snapshot) != near_peak)
            continue;
        summary_build(&summary, record, snapshot);
        if (summary.ranks.total > most) {
            most = summary.ranks.total;
            largest = snapshot;
        }
        summary_release(&summary);
    }
    return largest;
}

static bool has_daemon(const struct host_history *host)
{
    for (size_t i = 0; i < host->node_count; i++)
        if (host->nodes[i].node->daemon_name)
            return true;
    return false;
}

static void add_rank_peaks(struct sample *sample, const struct timeline *timeline)
{
    struct step_numbers steps = number_steps(timeline->record);
    struct amount *mean = &sample->figures[FIGURE_MEAN_RANK];
    struct amount *largest = &sample->figures[FIGURE_LARGEST_RANK];

    for (size_t i = 0; i < timeline->rank_count; i++) {
        const struct history *rank = timeline->ranks[i];
        struct amount peak = amount_at(&rank->peak);

        *XAPPEND(sample->ranks, sample->rank_count) =
            (struct rank_sample){number_of(&steps, rank->step), rank->rank, rank->node->host, peak};
        if (timeline_compares(timeline, rank) || peak.bytes < 0) {
            take_larger(largest, peak);
            mean->estimated |= peak.estimated;
        }
    }
    mean->bytes = timeline->mean_rank_peak;
    mean->partial = largest->partial;
    finish_ranks(sample, &steps);
}

static void sample_of_timeline(struct sample *sample, const struct record *record)
{
    struct timeline timeline;

    timeline_build(&timeline, record);
    sample->time_ms = timeline.peak.time_ms;
    sample->host_count = timeline.host_count;
    sample->snapshot = largest_snapshot(record, true);
    add_rank_peaks(sample, &timeline);
    sample->figures[FIGURE_JOB] = amount_at(&timeline.peak);
    sample->figures[FIGURE_JOB].partial |= sample->figures[FIGURE_LARGEST_RANK].partial;
    for (size_t i = 0; i < timeline.host_count; i++)
        if (has_daemon(&timeline.hosts[i]))
            add_daemons(sample, amount_at(&timeline.hosts[i].daemon_peak));

    /* Any peak may lie in the part of the run that was not seen. */
    if (record->end.outcome == OUTCOME_UNKNOWN || record->damaged || record->gap_count > 0 ||
        run_was_cut_short(record) || timeline.open_nodes > 0 || timeline_is_too_short(&timeline))
        mark_partial(sample);
    timeline_release(&timeline);
}

void sample_of_peak(struct sample *sample, const struct record *record)
{
    *sample = empty_sample();
    if (timeline_is_watched(record)) {
        sample_of_timeline(sample, record);
        return;
    }
    const struct snapshot *largest = largest_snapshot(record, false);
    if (largest)
        sample_of_snapshot(sample, record, largest);
    mark_partial(sample);
}

void sample_release(struct sample *sample)
{
    free(sample->ranks);
    sample->ranks = NULL;
}
