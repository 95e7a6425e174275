#include "collector/daemon_stacks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "record/wire.h"

void daemon_stacks_take(struct peer *peer, const struct stacks *stacks, const void *message,
                        size_t length)
{
    buffer_clear(&peer->daemon_latest);
    buffer_add(&peer->daemon_latest, message, length);
    if (stacks_resident(stacks) < peer->daemon_largest_pss)
        return;
    peer->daemon_largest_pss = stacks_resident(stacks);
    peer->daemon_largest_ms = stacks->time_ms;
    buffer_clear(&peer->daemon_largest);
    buffer_add(&peer->daemon_largest, message, length);
}

static bool is_of_round(const struct stacks *stacks, const struct round *round)
{
    return round->mark
               ? text_equal(stacks->mark, round->mark) && stacks->occurrence == round->occurrence
               : !stacks->mark && stacks->round == round->index;
}

/* An agent does not know its node's id. */
static void set_number(struct stacks *stacks, int32_t node, struct arena *arena)
{
    char text[16];

    snprintf(text, sizeof text, "%d", (int)node);
    for (struct site *site = stacks->sites; site < stacks->sites + stacks->site_count; site++) {
        site->largest_rank = node;
        for (size_t i = 0; i < site->holder_count; i++)
            site->holders[i].ranks = arena_text(arena, text);
    }
    for (size_t i = 0; i < stacks->singled_count; i++)
        stacks->singled[i].rank = node;
}

void daemon_stacks_record(struct job_stacks *job_stacks, const struct peers *peers,
                          const struct round *round, struct stacks_bounds bounds)
{
    struct stacks sum = {.node = UNKNOWN,
                         .moment = round ? MOMENT_ROUND : MOMENT_PEAK,
                         .round = round ? round->index : (int32_t)UNKNOWN,
                         .occurrence = UNKNOWN,
                         .time_ms = round ? round->time_ms : 0,
                         .of_daemons = true};
    struct stacks_merge merge = {0};
    struct arena arena = {0}, scratch = {0};
    struct table added = {0}; /* `run` and an agent beside it both read the launcher */
    size_t unread = 0;

    for (size_t id = 0; id < peers->count; id++) {
        const struct peer *peer = &peers->all[id];
        const struct node *node = record_node(&job_stacks->output->record, (int64_t)id);
        const struct buffer *message = round ? &peer->daemon_latest : &peer->daemon_largest;
        struct entry entry;

        if (node && !node->daemon_name)
            continue;
        arena_clear(&scratch);
        if (!node || message->length == 0 ||
            wire_decode(message->data, message->length, &scratch, &entry, NULL) < 0 ||
            (round && !is_of_round(&entry.stacks, round))) {
            unread += round ? peer_is_missed(peer) : peer->state != PEER_ABSENT;
            continue;
        }
        char *text = xasprintf("%d %s", (int)node->daemon_pid, node->host);
        const char *name = must((void *)arena_text(&arena, text));

        if (!table_get(&added, name, strlen(name))) {
            xtable_put(&added, name, strlen(name), &sum);
            set_number(&entry.stacks, node->id, &scratch);
            stacks_merge_add(&merge, &entry.stacks);
            sum.time_ms = round ? sum.time_ms : max64(sum.time_ms, peer->daemon_largest_ms);
        }
        free(text);
    }
    if (merge.rank_count > 0 && stacks_merge_finish(&merge, bounds, &arena, &sum) == 0) {
        char *problem = xasprintf("the daemons of %zu nodes could not be read", unread);

        sum.problem = unread > 0 && !sum.problem ? problem : sum.problem;
        job_stacks_record(job_stacks, &sum, bounds);
        free(problem);
    }
    stacks_merge_release(&merge);
    table_release(&added);
    arena_release(&scratch);
    arena_release(&arena);
}
