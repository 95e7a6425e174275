#include "view/report/caveats.h"

#include <inttypes.h>

#include "analysis/placement.h"
#include "base/units.h"
#include "view/prose.h"
#include "view/report/remarks.h"

enum {
    LEAST_LATE_MS = 50,
    SURELY_LATE_MS = 1000
};

static void remark_gap(struct remarks *remarks, const struct gap *gap, bool with_step)
{
    struct topic topic = {"Missing", gap->cause, with_step ? gap->step : NULL};

    if (gap->host)
        remarks_add_host(remarks, &topic, gap->host);
    else
        remarks_add_ranks(remarks, &topic, gap->ranks);
}

static void remark_gaps(struct remarks *remarks, const struct summary *summary)
{
    for (size_t i = 0; i < summary->snapshot->gap_count; i++) {
        const struct gap *gap = &summary->snapshot->gaps[i];
        bool unambiguous = summary->step_count == 1 && gap->step == summary->steps[0]->name;

        remark_gap(remarks, gap, !unambiguous);
    }
}

static bool finish_unseen(struct remarks *remarks, FILE *out, bool in_full)
{
    bool any = remarks->count > 0;

    remarks_finish(remarks, out, in_full);
    return any;
}

bool caveats_unseen_in_snapshot(FILE *out, const struct summary *summary, bool in_full)
{
    struct remarks remarks = {0};

    remark_gaps(&remarks, summary);
    for (size_t i = 0; i < summary->answer_count; i++) {
        const struct reading *reading = summary->answers[i].reading;

        for (size_t j = 0; j < reading->rank_count; j++) {
            const struct usage *rank = &reading->ranks[j];
            bool unreadable = usage_state(rank) == PROCESS_UNREADABLE;
            struct topic topic = {unreadable ? "Unreadable" : "Partly read", rank->problem,
                                  summary->step_count > 1 ? rank->step : NULL};

            if (unreadable || usage_is_lower_bound(rank))
                remarks_add_rank(&remarks, &topic, rank->rank);
        }
    }
    return finish_unseen(&remarks, out, in_full);
}

static void remark_answer(struct remarks *remarks, const struct summary *summary,
                          const struct answer *answer)
{
    const struct reading *reading = answer->reading;

    if (answer->node->daemon_name && usage_state(&reading->daemon) != PROCESS_READ)
        remarks_add_host(remarks, &(struct topic){"No daemon PSS", reading->daemon.problem, NULL},
                         answer->node->host);
    for (size_t i = 0; i < reading->rank_count; i++) {
        const struct usage *rank = &reading->ranks[i];
        struct topic topic = {rank->state == PROCESS_EXITED ? "Exited" : "Not started",
                              rank->problem, summary->step_count > 1 ? rank->step : NULL};

        if (rank->state == PROCESS_EXITED || rank->state == PROCESS_NOT_STARTED)
            remarks_add_rank(remarks, &topic, rank->rank);
    }
}

/* The title gives the timer's time, but a node reads only once it is up and is given a turn. */
static void remark_lateness(struct remarks *remarks, const struct summary *summary, char *cause,
                            size_t size)
{
    const struct round *round = &summary->snapshot->round;
    int64_t due_ms = round->time_ms + clamp64(round->time_ms / 4, LEAST_LATE_MS, SURELY_LATE_MS);
    int64_t latest_ms = 0;

    for (size_t i = 0; !round->mark && i < summary->answer_count; i++) {
        const struct answer *answer = &summary->answers[i];

        if (answer->reading->time_ms > due_ms)
            remarks_add_host(remarks, &(struct topic){"Read late", cause, NULL},
                             answer->node->host);
        latest_ms = max64(latest_ms, answer->reading->time_ms);
    }
    snprintf(cause, size, "not at %s, but as late as %s", format_duration(round->time_ms).text,
             format_duration(latest_ms).text);
}

static bool any_not_started(const struct summary *summary)
{
    for (size_t i = 0; i < summary->answer_count; i++)
        for (size_t j = 0; j < summary->answers[i].reading->rank_count; j++)
            if (summary->answers[i].reading->ranks[j].state == PROCESS_NOT_STARTED)
                return true;
    return false;
}

void caveats_of_snapshot(FILE *out, const struct summary *summary, bool in_full)
{
    struct remarks remarks = {0};
    char late[96];

    remark_lateness(&remarks, summary, late, sizeof late);
    for (size_t i = 0; i < summary->answer_count; i++)
        remark_answer(&remarks, summary, &summary->answers[i]);
    remarks_finish(&remarks, out, in_full);
    if (any_not_started(summary))
        prose_print(out, NULL, "The snapshot came before all ranks had started; try a later time.");
    else if (summary->ranks.count == 0 && summary->snapshot->gap_count == 0)
        prose_print(out, NULL, "No rank was running at this time; try a later one.");
}

void caveats_of_placement(FILE *out, const struct summary *summary, bool in_full)
{
    static const char cause[] = PLACEMENT_FAR_CAUSE;
    struct remarks remarks = {0};

    for (size_t i = 0; i < summary->answer_count; i++) {
        const struct answer *answer = &summary->answers[i];

        for (size_t j = 0; j < answer->reading->rank_count; j++) {
            const struct usage *rank = &answer->reading->ranks[j];
            struct topic topic = {"Far memory", cause, summary->step_count > 1 ? rank->step : NULL};

            if (placement_far_node(answer->node, rank) != UNKNOWN)
                remarks_add_rank(&remarks, &topic, rank->rank);
        }
    }
    remarks_finish(&remarks, out, in_full);
}

bool caveats_unseen_in_timeline(FILE *out, const struct timeline *timeline, bool in_full)
{
    const struct record *record = timeline->record;
    struct remarks remarks = {0};

    for (size_t i = 0; i < record->gap_count; i++)
        remark_gap(&remarks, &record->gaps[i], record->step_count > 1);
    for (size_t i = 0; i < timeline->rank_count; i++) {
        const struct history *rank = timeline->ranks[i];
        struct topic topic = {rank->peak.pss < 0 ? "Unreadable" : "Partly read", rank->problem,
                              timeline->several_steps ? rank->step : NULL};

        if (rank->problem || (rank->peak.pss < 0 && rank->statistics.samples > 0))
            remarks_add_rank(&remarks, &topic, rank->rank);
    }
    return finish_unseen(&remarks, out, in_full);
}

static void remark_unsampled(struct remarks *remarks, const struct timeline *timeline)
{
    if (timeline->unsampled_ranks == timeline->rank_count)
        return;
    for (size_t i = 0; i < timeline->rank_count; i++) {
        const struct history *rank = timeline->ranks[i];
        struct topic topic = {
            "Not sampled", rank->curve.ended_ms != UNKNOWN ? "ended before the first sample" : NULL,
            timeline->several_steps ? rank->step : NULL};

        if (rank->statistics.samples == 0 && !rank->problem)
            remarks_add_rank(remarks, &topic, rank->rank);
    }
}

void caveats_of_timeline(FILE *out, const struct timeline *timeline, bool in_full)
{
    const struct record *record = timeline->record;
    struct remarks remarks = {0};
    char cut_off[96];

    remark_unsampled(&remarks, timeline);
    snprintf(cut_off, sizeof cut_off, "known only up to %s%s",
             format_duration(timeline->known_ms).text,
             timeline->open_nodes > 1 ? " in the worst case" : "");
    for (size_t i = 0; i < timeline->node_count; i++) {
        const struct node_history *node = &timeline->nodes[i];

        if (node->daemon.problem)
            remarks_add_host(&remarks, &(struct topic){"No daemon PSS", node->daemon.problem, NULL},
                             node->node->host);
        if (!node->last->final && node->rank_count > 0 && record->end.outcome != OUTCOME_LIMIT)
            remarks_add_host(&remarks, &(struct topic){"Cut off", cut_off, NULL}, node->node->host);
    }
    remarks_finish(&remarks, out, in_full);
}

static bool ended_before_timer(const struct record *record)
{
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark)
            return false;
    return record->run.first_timer_ms != UNKNOWN &&
           (record->end.outcome == OUTCOME_FINISHED || record->end.outcome == OUTCOME_FAILED);
}

static void print_early_end(FILE *out, const struct record *record)
{
    const struct end *end = &record->end;
    char status[32] = "";
    char after[48] = "";

    if (end->outcome == OUTCOME_FAILED && end->exit_status > 0)
        snprintf(status, sizeof status, " with status %" PRId32, end->exit_status);
    if (end->time_ms != UNKNOWN)
        snprintf(after, sizeof after, " after %s", format_duration(end->time_ms).text);
    prose_print(out, NULL, "The job %s%s%s, before the snapshot at %s.", outcome_name(end->outcome),
                status, after, format_duration(record->run.first_timer_ms).text);
    prose_print(out, NULL,
                "Choose an earlier time, or follow the whole run with MEMPROFILE=watch.");
}

void caveats_of_run(FILE *out, const struct record *record, bool in_full)
{
    struct remarks remarks = {0};

    for (size_t i = 0; i < record->incident_count; i++) {
        const struct incident *incident = &record->incidents[i];
        const struct node *node = record_node(record, incident->node);

        if (incident->kind == INCIDENT_NOTE && incident->text)
            remarks_add_host(&remarks, &(struct topic){"Note", incident->text, NULL},
                             node ? node->host : NULL);
    }
    remarks_finish(&remarks, out, in_full);
    if (record->end.outcome == OUTCOME_UNKNOWN)
        prose_print(out, NULL, "The record stops short: the job is still running, or was cut off.");
    else if (ended_before_timer(record))
        print_early_end(out, record);
}
