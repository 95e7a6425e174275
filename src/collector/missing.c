#include "collector/missing.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/hostlist.h"

enum {
    MAX_STEP_SIZE = 1 << 26,
    MAX_LIST_LENGTH = 400,
    SHORTEST_TELLING_RUN_MS = 2000
};

/* Which ranks of one step were seen. */
struct seen_ranks {
    const struct step *step;
    unsigned char *seen;
    bool current; /* some rank of it is in the snapshot, so it is not an earlier or later step */
};

struct search {
    struct missing *missing;
    int32_t round;
    struct seen_ranks *steps;
    size_t step_count;
    struct table by_name;
    int64_t time_ms;
    bool host_missing;
};

void missing_release(struct missing *missing)
{
    free(missing->finished);
}

static void add_gap(struct search *search, struct gap gap)
{
    struct record_output *output = search->missing->output;

    gap.round = search->round;
    gap.host = record_output_text(output, gap.host);
    gap.ranks = record_output_text(output, gap.ranks);
    gap.cause = record_output_text(output, gap.cause);
    gap.launch = record_output_text(output, gap.launch);
    search->host_missing |= gap.host != NULL;
    record_output_add(output, &(struct entry){ENTRY_GAP, .gap = gap});
}

static void see_rank(struct search *search, const char *step, int32_t rank, bool current)
{
    struct seen_ranks *seen_ranks = step ? table_get(&search->by_name, step, strlen(step)) : NULL;

    if (seen_ranks && rank >= 0 && rank < seen_ranks->step->size) {
        seen_ranks->seen[rank] = 1;
        seen_ranks->current |= current;
    }
}

static void see_snapshot(struct search *search, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->reading_count; i++)
        for (size_t j = 0; j < snapshot->readings[i]->rank_count; j++)
            see_rank(search, snapshot->readings[i]->ranks[j].step,
                     snapshot->readings[i]->ranks[j].rank, true);
}

static void begin_search(struct search *search)
{
    const struct missing *missing = search->missing;
    const struct record *record = &missing->output->record;

    search->steps = xcalloc(record->step_count, sizeof *search->steps);
    for (size_t i = 0; i < record->step_count; i++) {
        const struct step *step = &record->steps[i];

        if (step->size <= 0 || step->size > MAX_STEP_SIZE)
            continue;
        struct seen_ranks *seen_ranks = &search->steps[search->step_count++];
        *seen_ranks = (struct seen_ranks){step, xcalloc((size_t)step->size, 1), false};
        xtable_put(&search->by_name, step->name, strlen(step->name), seen_ranks);
    }
    for (size_t i = 0; i < missing->finished_count; i++)
        for (size_t j = 0; j < missing->finished[i].rank_count; j++) {
            const struct rank_id *id = &missing->finished[i].ranks[j];

            see_rank(search, id->step, id->rank, search->round == UNKNOWN);
        }
}

static void list_unseen(const struct seen_ranks *seen_ranks, struct buffer *list)
{
    for (int32_t first = 0; first < seen_ranks->step->size; first++) {
        int32_t last = first;

        if (seen_ranks->seen[first])
            continue;
        if (list->length > MAX_LIST_LENGTH) {
            buffer_add_text(list, ",...");
            return;
        }
        while (last + 1 < seen_ranks->step->size && !seen_ranks->seen[last + 1])
            last++;
        buffer_printf(list, "%s%d", list->length ? "," : "", first);
        if (last > first)
            buffer_printf(list, "-%d", last);
        first = last;
    }
}

size_t missing_launched_steps(const struct missing *missing)
{
    const struct record *record = &missing->output->record;

    return record->step_count -
           (table_get(&record->step_names, STEP_COMMAND, strlen(STEP_COMMAND)) != NULL);
}

bool missing_saw_no_launch(const struct missing *missing)
{
    return missing->expects_ranks && missing_launched_steps(missing) == 0;
}

static void name_unseen_launch(struct search *search)
{
    const struct missing *missing = search->missing;
    struct unseen unseen = {NULL, NULL};

    if (missing->find_unseen)
        unseen = missing->find_unseen(missing->context, search->round == UNKNOWN);
    if (!unseen.command && !missing_saw_no_launch(missing))
        return;
    bool is_only = missing_launched_steps(missing) == 0;
    char *cause = unseen.cause ? xasprintf("%s was started, and %s", unseen.command, unseen.cause)
                               : xstrdup(missing->causes.absent_ranks);

    add_gap(search, (struct gap){.time_ms = search->time_ms,
                                 .ranks = RANKS_ALL,
                                 .cause = cause,
                                 .launch = is_only ? NULL : unseen.command});
    free(cause);
}

struct host_check {
    struct search *search;
    struct table heard; /* by name without the domain */
    size_t count;
};

static bool check_host(void *context, const char *host)
{
    struct host_check *check = context;

    if (!table_get(&check->heard, host, host_short_length(host)) && strcmp(host, "localhost") != 0)
        add_gap(check->search, (struct gap){.time_ms = check->search->time_ms,
                                            .host = host,
                                            .cause = check->search->missing->causes.never_spoke});
    return ++check->count < MAX_NODES;
}

/* Where no launcher lists its daemons, the step's own list of hosts shows which never spoke. */
static void name_silent_hosts(struct search *search, const struct step *step)
{
    const struct peers *peers = search->missing->peers;
    struct host_check check = {.search = search};

    for (size_t id = 1; id < peers->count; id++) {
        const char *host = peers->all[id].host;

        if (host)
            xtable_put(&check.heard, host, host_short_length(host), search);
    }
    hostlist_each(step->hosts, check_host, &check);
    table_release(&check.heard);
}

static void end_search(struct search *search, int64_t time_ms)
{
    search->time_ms = time_ms;
    name_unseen_launch(search);
    for (size_t i = 0; i < search->step_count; i++) {
        const struct seen_ranks *seen_ranks = &search->steps[i];
        struct buffer list = {0};

        if (seen_ranks->current)
            list_unseen(seen_ranks, &list);
        if (list.length && seen_ranks->step->hosts)
            name_silent_hosts(search, seen_ranks->step);
        if (list.length)
            add_gap(search,
                    (struct gap){.time_ms = time_ms,
                                 .ranks = list.data,
                                 .step = seen_ranks->step->name,
                                 .cause = search->host_missing
                                              ? "they probably run on the hosts that are missing"
                                              : search->missing->causes.absent_ranks});
        buffer_release(&list);
        free(seen_ranks->seen);
    }
    free(search->steps);
    table_release(&search->by_name);
}

static const char *cause_of_silence(const struct missing *missing, const struct peer *peer)
{
    if (peer->state == PEER_LOST)
        return peer->cause;
    return peer->state == PEER_LIVE ? missing->causes.fell_silent : missing->causes.never_spoke;
}

void missing_snapshot(struct missing *missing, int32_t round)
{
    const struct snapshot *snapshot = &missing->output->record.snapshots[round];
    struct search search = {.missing = missing, .round = round};

    begin_search(&search);
    for (size_t id = 0; id < missing->peers->count; id++) {
        const struct peer *peer = &missing->peers->all[id];

        if ((peer_is_awaited(peer) || peer->state == PEER_LOST) &&
            !snapshot_reading(snapshot, (int32_t)id))
            add_gap(&search, (struct gap){.time_ms = snapshot->round.time_ms,
                                          .host = peer->host,
                                          .cause = cause_of_silence(missing, peer)});
    }
    see_snapshot(&search, snapshot);
    end_search(&search, snapshot->round.time_ms);
}

void missing_marks(struct missing *missing)
{
    const struct record *record = &missing->output->record;
    /* By now every node has said that it has finished, which tells nothing about the time of a
     * mark. */
    struct missing then = {
        missing->output, missing->peers,
        .causes = {NULL, NULL, "they had not started, had ended, or their node did not answer"}};

    then.causes.never_spoke = then.causes.absent_ranks;
    for (size_t round = 0; round < record->snapshot_count; round++) {
        const struct snapshot *snapshot = &record->snapshots[round];
        struct search search = {.missing = &then, .round = (int32_t)round};

        if (!snapshot->round.mark)
            continue;
        begin_search(&search);
        see_snapshot(&search, snapshot);
        end_search(&search, snapshot->round.time_ms);
    }
}

void missing_timelines(struct missing *missing)
{
    const struct record *record = &missing->output->record;
    struct search search = {.missing = missing, .round = UNKNOWN};
    bool too_short = record_output_now(missing->output) < SHORTEST_TELLING_RUN_MS;
    bool ranks_missed = record->timelines.node_count == 0;

    begin_search(&search);
    for (size_t i = 0; i < record->timelines.node_count; i++) {
        const struct node_history *node = record->timelines.nodes[i];

        for (size_t j = 0; node && j < node->rank_count; j++)
            see_rank(&search, node->ranks[j]->step, node->ranks[j]->rank, true);
    }
    for (size_t i = 0; i < search.step_count; i++)
        ranks_missed |= memchr(search.steps[i].seen, 0, (size_t)search.steps[i].step->size) != NULL;
    for (size_t id = 0; id < missing->peers->count; id++) {
        const struct peer *peer = &missing->peers->all[id];

        /* A daemon without ranks has no reason to speak, and then no rank is missed. The launcher,
         * node 0, has the component for sure. */
        if (peer->state == PEER_LOST || (peer->state == PEER_EXPECTED && ranks_missed && id > 0))
            add_gap(&search, (struct gap){.time_ms = peer->latest_ms,
                                          .host = peer->host,
                                          .cause = too_short && peer->state == PEER_EXPECTED
                                                       ? "the job ended before it could report"
                                                       : cause_of_silence(missing, peer)});
    }
    end_search(&search, 0);
}
