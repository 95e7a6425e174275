#include "analysis/scale/observation.h"

#include <stdlib.h>

#include "analysis/summary.h"
#include "analysis/timeline.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* What snapshots and timelines both know of a host. */
struct host {
    size_t ranks;
    int64_t memory_bytes;
    bool has_launcher;
    bool launcher_is_daemon; /* as mpirun is, on its own host */
    const char *daemon_name;
    int64_t daemon_pss;
};

struct census {
    struct observation *observation;
    size_t ranks_on_last;
    size_t daemons;
    int64_t daemon_total;
};

static void note_node(struct host *host, const struct node *node)
{
    if (node->id == 0) {
        host->has_launcher = true;
        host->launcher_is_daemon = node->daemon_name != NULL;
    } else if (node->daemon_name) {
        host->daemon_name = node->daemon_name;
    }
}

static void count_host(struct census *census, const struct host *host)
{
    struct observation *observation = census->observation;

    if (host->ranks == 0)
        return;
    observation->shape.hosts++;
    observation->shape.ranks += (double)host->ranks;
    observation->uneven |= census->ranks_on_last && census->ranks_on_last != host->ranks;
    observation->launcher_has_ranks |= host->has_launcher;
    census->ranks_on_last = host->ranks;
    if (host->memory_bytes > 0 &&
        (observation->host_memory == UNKNOWN || host->memory_bytes < observation->host_memory))
        observation->host_memory = host->memory_bytes;
    if (host->launcher_is_daemon || !host->daemon_name)
        return;
    if (!observation->daemon)
        observation->daemon = xstrdup(host->daemon_name);
    census->daemons++;
    census->daemon_total = sum_known(census->daemon_total, host->daemon_pss);
}

/* With agents, node 0 has no daemon: the launcher is the command that it follows. */
static int64_t launcher_in_snapshot(const struct summary *summary, const struct record *record)
{
    const struct reading *reading = snapshot_reading(summary->snapshot, 0);

    if (!reading)
        return UNKNOWN;
    if (record_node(record, 0)->daemon_name)
        return usage_memory(&reading->daemon).pss;
    for (size_t i = 0; summary->has_launched_steps && i < reading->rank_count; i++)
        if (text_equal(reading->ranks[i].step, STEP_COMMAND))
            return usage_memory(&reading->ranks[i]).pss;
    return UNKNOWN;
}

static const struct snapshot *choose_snapshot(const struct record *record, const char *mark)
{
    for (size_t i = record->snapshot_count; i-- > 0;)
        if (text_equal(record->snapshots[i].round.mark, mark))
            return &record->snapshots[i];
    return NULL;
}

static int take_snapshot(struct census *census, const struct record *record, const char *mark,
                         struct error *error)
{
    struct observation *observation = census->observation;
    const struct snapshot *snapshot = choose_snapshot(record, mark);
    struct summary summary;

    if (!snapshot && mark)
        return fail(error, "it has no mark '%s'", mark);
    if (!snapshot)
        return fail(error, "it has no timed snapshot and was not watched%s",
                    record->snapshot_count ? "; choose one of its marks with --mark" : "");
    summary_build(&summary, record, snapshot);
    for (size_t i = 0; i < summary.host_count; i++) {
        const struct host_summary *from = &summary.hosts[i];
        bool whole = from->daemons.read == from->daemons.count;
        struct host host = {.ranks = from->ranks.compared,
                            .memory_bytes = from->memory_bytes,
                            .daemon_pss = whole ? from->daemons.total : UNKNOWN};

        for (size_t j = 0; j < from->answer_count; j++)
            note_node(&host, from->answers[j].node);
        count_host(census, &host);
    }
    observation->pss[SUBJECT_RANK] = summary.ranks.mean;
    observation->pss[SUBJECT_LAUNCHER] = launcher_in_snapshot(&summary, record);

    /* Timers fire a little late, and runs that asked for the same time should say the same. */
    int64_t time_ms = snapshot->round.time_ms;
    observation->basis =
        mark ? xasprintf("mark %s", mark) : xstrdup(format_duration(time_ms - time_ms % 100).text);
    size_t absent = summary.ranks.count - summary.ranks.read;
    summary_release(&summary);
    if (absent)
        return fail(error, "%zu of its ranks had ended before the snapshot", absent);
    return 0;
}

static bool has_several_launches(const struct timeline *timeline)
{
    const struct history *first = NULL;

    for (size_t i = 0; i < timeline->rank_count; i++) {
        const struct history *rank = timeline->ranks[i];

        if (!timeline_compares(timeline, rank))
            continue;
        if (first && !text_equal(first->step, rank->step))
            return true;
        first = rank;
    }
    return false;
}

static void count_watched_host(struct census *census, const struct timeline *timeline,
                               const struct host_history *from)
{
    int64_t *launcher = &census->observation->pss[SUBJECT_LAUNCHER];
    struct host host = {.memory_bytes = from->memory_bytes,
                        .daemon_pss = from->daemon_peak.partial ? UNKNOWN : from->daemon_peak.pss};

    for (size_t i = 0; i < from->node_count; i++) {
        const struct node_history *node = &from->nodes[i];

        note_node(&host, node->node);
        if (node->node->id == 0 && node->node->daemon_name)
            *launcher = node->daemon.peak.pss;
        for (size_t j = 0; j < node->rank_count; j++) {
            const struct history *rank = node->ranks[j];

            if (timeline_compares(timeline, rank))
                host.ranks++;
            else if (node->node->id == 0 && text_equal(rank->step, STEP_COMMAND))
                *launcher = rank->peak.pss;
        }
    }
    count_host(census, &host);
}

static int take_peaks(struct census *census, const struct record *record, struct error *error)
{
    struct timeline timeline;
    int result = 0;

    if (record->end.outcome == OUTCOME_FAILED || record->end.outcome == OUTCOME_LIMIT)
        return fail(error, "the job %s, perhaps before its peak",
                    record->end.outcome == OUTCOME_FAILED ? "failed" : "was ended at a limit");
    timeline_build(&timeline, record);
    for (size_t i = 0; i < timeline.host_count; i++)
        count_watched_host(census, &timeline, &timeline.hosts[i]);
    census->observation->pss[SUBJECT_RANK] = timeline.mean_rank_peak;
    census->observation->basis = xstrdup("peak");
    if (timeline.unsampled_ranks || timeline.peak.partial)
        result = fail(error, "the PSS of some of its ranks is not known");
    else if (has_several_launches(&timeline))
        result = fail(error, "it has several launches, so no one size; use --mark, or a snapshot");
    timeline_release(&timeline);
    return result;
}

int observation_take(struct observation *observation, const struct record *record, const char *file,
                     const char *mark, struct error *error)
{
    struct census census = {.observation = observation};

    if (!record_is_complete(record))
        return fail(error, "it is incomplete; 'memprofile report' says what is missing");
    *observation = (struct observation){.started_unix_s = record->run.started_unix_s,
                                        .host_memory = UNKNOWN,
                                        .pss = {UNKNOWN, UNKNOWN, UNKNOWN}};
    int result = !mark && timeline_is_watched(record) ? take_peaks(&census, record, error)
                                                      : take_snapshot(&census, record, mark, error);
    if (result == 0 && observation->shape.ranks == 0)
        result = fail(error, "no rank was measured");
    if (result < 0) {
        observation_release(observation);
        return -1;
    }
    if (census.daemons && census.daemon_total != UNKNOWN)
        observation->pss[SUBJECT_DAEMON] = census.daemon_total / (int64_t)census.daemons;
    observation->file = xstrdup(file);
    observation->launcher = record->run.launcher ? xstrdup(record->run.launcher) : NULL;
    return 0;
}

void observation_release(struct observation *observation)
{
    free(observation->file);
    free(observation->launcher);
    free(observation->daemon);
    free(observation->basis);
    *observation = (struct observation){0};
}
