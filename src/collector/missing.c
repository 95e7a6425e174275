#include "collector/missing.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/hostlist.h"
#include "base/keyed_list.h"

enum {
    MAX_STEP_SIZE = 1 << 26,
    MAX_LIST_LENGTH = 400,
    SHORTEST_TELLING_RUN_MS = 2000
};

/* Which ranks of one step were seen. */
struct seen_ranks {
    const struct step *step;
    bool current; /* some rank of it is in the snapshot, so it is not an earlier or later step */
    bool seen[];
};

struct search {
    struct missing *missing;
    int32_t round; /* UNKNOWN in the timelines */
    int64_t time_ms;
    struct keyed_list steps; /* their seen_ranks, by name */
    bool host_missing;
};

static void add_gap(struct search *search, struct gap gap)
{
    gap.round = search->round;
    gap.time_ms = max64(gap.time_ms, search->time_ms);
    search->host_missing |= gap.host != NULL;
    record_output_add(search->missing->output, &(struct entry){ENTRY_GAP, .gap = gap});
}

static void see_rank(struct search *search, const char *step, int32_t rank, bool current)
{
    struct seen_ranks *seen_ranks =
        step ? table_get(&search->steps.index, step, strlen(step)) : NULL;

    if (seen_ranks && rank >= 0 && rank < seen_ranks->step->size) {
        seen_ranks->seen[rank] = true;
        seen_ranks->current |= current;
    }
}

/* Start with the ranks that have finished, and those of the snapshot, which may be NULL. */
static struct search begin_search(struct missing *missing, const struct snapshot *snapshot)
{
    const struct record *record = &missing->output->record;
    struct search search = {missing, snapshot ? snapshot->round.index : (int32_t)UNKNOWN,
                            .time_ms = snapshot ? snapshot->round.time_ms : 0};

    for (size_t i = 0; i < record->step_count; i++) {
        const struct step *step = &record->steps[i];

        if (step->size <= 0 || step->size > MAX_STEP_SIZE)
            continue;
        struct seen_ranks *added = keyed_item(&search.steps, step->name, strlen(step->name),
                                              sizeof *added + (size_t)step->size);

        added->step = step;
    }
    for (size_t i = 0; i < missing->finished_count; i++)
        for (size_t j = 0; j < missing->finished[i].rank_count; j++)
            see_rank(&search, missing->finished[i].ranks[j].step,
                     missing->finished[i].ranks[j].rank, !snapshot);
    for (size_t i = 0; snapshot && i < snapshot->reading_count; i++)
        for (size_t j = 0; j < snapshot->readings[i]->rank_count; j++)
            see_rank(&search, snapshot->readings[i]->ranks[j].step,
                     snapshot->readings[i]->ranks[j].rank, true);
    return search;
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

bool missing_saw_no_launch(const struct missing *missing)
{
    return missing->expects_ranks && record_launched_steps(&missing->output->record) == 0;
}

static void name_unseen_launch(struct search *search)
{
    const struct missing *missing = search->missing;
    struct unseen unseen = {NULL, NULL};

    if (missing->find_unseen)
        unseen = missing->find_unseen(missing->context, search->round == UNKNOWN);
    if (!unseen.command && !missing_saw_no_launch(missing))
        return;
    bool is_only = record_launched_steps(&missing->output->record) == 0;
    char *cause = unseen.cause ? xasprintf("%s was started, and %s", unseen.command, unseen.cause)
                               : xstrdup(missing->causes.absent_ranks);

    add_gap(search, (struct gap){.ranks = RANKS_ALL,
                                 .cause = cause,
                                 .launch = is_only ? NULL : unseen.command});
    free(cause);
}

/* Where no launcher lists its daemons, the step's own list of hosts shows which never spoke. */
static void name_silent_hosts(struct search *search, const struct step *step)
{
    const struct peers *peers = search->missing->peers;
    SCOPED(table) heard = {0}; /* by name without the domain */
    SCOPED(words) hosts = {0};

    for (size_t id = 1; id < peers->count; id++)
        if (peers->all[id].host)
            xtable_put(&heard, peers->all[id].host, host_short_length(peers->all[id].host), search);
    hostlist_expand(step->hosts, &hosts);
    for (char **host = hosts.list; host && *host; host++)
        if (!table_get(&heard, *host, host_short_length(*host)) && strcmp(*host, "localhost") != 0)
            add_gap(search,
                    (struct gap){.host = *host, .cause = search->missing->causes.never_spoke});
}

static void end_search(struct search *search)
{
    name_unseen_launch(search);
    for (size_t i = 0; i < search->steps.count; i++) {
        const struct seen_ranks *seen_ranks = search->steps.items[i];
        SCOPED(buffer) list = {0};

        if (seen_ranks->current)
            list_unseen(seen_ranks, &list);
        if (list.length && seen_ranks->step->hosts)
            name_silent_hosts(search, seen_ranks->step);
        if (list.length)
            add_gap(search,
                    (struct gap){.ranks = list.data,
                                 .step = seen_ranks->step->name,
                                 .cause = search->host_missing
                                              ? "they probably run on the hosts that are missing"
                                              : search->missing->causes.absent_ranks});
    }
    keyed_list_release(&search->steps);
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
    struct search search = begin_search(missing, snapshot);

    for (size_t id = 0; id < missing->peers->count; id++) {
        const struct peer *peer = &missing->peers->all[id];

        if ((peer_is_awaited(peer) || peer->state == PEER_LOST) &&
            !snapshot_reading(snapshot, (int32_t)id))
            add_gap(&search,
                    (struct gap){.host = peer->host, .cause = cause_of_silence(missing, peer)});
    }
    end_search(&search);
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
        if (!record->snapshots[round].round.mark)
            continue;
        struct search search = begin_search(&then, &record->snapshots[round]);

        end_search(&search);
    }
}

void missing_timelines(struct missing *missing)
{
    const struct record *record = &missing->output->record;
    struct search search = begin_search(missing, NULL);
    bool too_short = record_output_now(missing->output) < SHORTEST_TELLING_RUN_MS;
    bool ranks_missed = record->timelines.node_count == 0;

    for (size_t i = 0; i < record->timelines.node_count; i++) {
        const struct node_history *node = record->timelines.nodes[i];

        for (size_t j = 0; node && j < node->rank_count; j++)
            see_rank(&search, node->ranks[j]->step, node->ranks[j]->rank, true);
    }
    for (size_t i = 0; i < search.steps.count; i++) {
        const struct seen_ranks *ranks = search.steps.items[i];

        ranks_missed |= memchr(ranks->seen, false, (size_t)ranks->step->size) != NULL;
    }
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
    end_search(&search);
}
