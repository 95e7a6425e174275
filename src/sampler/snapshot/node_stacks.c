#include "sampler/snapshot/node_stacks.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "record/stacks_merge.h"
#include "record/wire.h"
#include "sampler/stacks/rank_stacks.h"

/* Each rank that is singled out takes about this much of the room. */
#define ROOM_PER_SINGLED (32 * KIB)

void node_stacks_release(struct node_stacks *stacks)
{
    for (size_t i = 0; i < stacks->count; i++)
        buffer_release(&stacks->ranks[i]);
    free(stacks->ranks);
    *stacks = (struct node_stacks){0};
}

static int single_out(struct stacks *stacks, const struct rank *rank, struct arena *arena)
{
    struct site_share *shares = arena_alloc(arena, stacks->site_count, sizeof *shares);

    if (!shares || !(stacks->singled = arena_alloc(arena, 1, sizeof *stacks->singled)))
        return -1;
    for (size_t i = 0; i < stacks->site_count; i++)
        shares[i] =
            (struct site_share){(int32_t)i, stacks->sites[i].resident, stacks->sites[i].requested};
    *stacks->singled = (struct rank_sites){rank->step, rank->number, shares, stacks->site_count};
    stacks->singled_count = 1;
    return 0;
}

void node_stacks_read(struct node_stacks *stacks, struct local_node *local, size_t position,
                      const struct usage *usage)
{
    const struct rank *rank = local->rank_list.ranks[position];
    struct entry entry = {.kind = ENTRY_STACKS};
    struct arena arena = {0};
    int64_t pss;

    while (stacks->count <= position)
        if (!APPEND(stacks->ranks, stacks->count))
            return;
    buffer_release(&stacks->ranks[position]);
    if (usage->state == PROCESS_READ &&
        rank_stacks_read(local->stacks_reader, local, rank, &pss, &arena, &entry.stacks) == 0 &&
        single_out(&entry.stacks, rank, &arena) == 0 &&
        stacks_reduce(&entry.stacks, STACKS_BOUNDS_WIDEST, &arena, &entry.stacks) == 0)
        wire_encode(&entry, &stacks->ranks[position]);
    arena_release(&arena);
}

static void add_rank(struct stacks_merge *merge, const struct buffer *rank)
{
    struct arena arena = {0};
    struct entry entry;

    if (rank->length > 0 && wire_decode(rank->data, rank->length, &arena, &entry, NULL) == 0)
        stacks_merge_add(merge, &entry.stacks);
    arena_release(&arena);
}

void node_stacks_send(const struct node_stacks *stacks, struct local_node *local,
                      const struct reading *reading)
{
    struct stacks_bounds bounds = STACKS_BOUNDS_WIDEST;
    struct stacks_merge merge = {0};
    struct arena arena = {0};
    struct entry entry = {ENTRY_STACKS, .stacks = {.node = reading->node,
                                                   .moment = MOMENT_ROUND,
                                                   .round = reading->round,
                                                   .mark = reading->mark,
                                                   .occurrence = reading->occurrence,
                                                   .time_ms = reading->time_ms}};

    if (local->stacks_room > 0) {
        bounds.bytes = (size_t)min64(local->stacks_room, (int64_t)bounds.bytes);
        bounds.singled = bounds.bytes / ROOM_PER_SINGLED + 1;
    }
    for (size_t i = 0; i < stacks->count; i++)
        add_rank(&merge, &stacks->ranks[i]);
    if (merge.rank_count > 0 && stacks_merge_finish(&merge, bounds, &arena, &entry.stacks) == 0)
        local_node_send(local, &entry);
    stacks_merge_release(&merge);
    arena_release(&arena);
}
