#include "collector/job_stacks.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/stacks/origin.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "record/wire.h"

enum {
    WHOLE_SITES = 128,
    SMALL_SITE = 64 << 10,
    FOLDED_DIVISOR = 100,
    FIRST_REFUSALS = 256,
    MS_PER_REFUSAL = 60000
};

struct waiting_stacks {
    struct arena arena;
    struct stacks stacks;
    struct stacks_bounds bounds;
};

static bool is_small(const struct site *site)
{
    return site->kind != SITE_DEVICE && site->resident < SMALL_SITE;
}

/* Stacks on the way have little room, and a line that many small ones lead to must not be lost
 * among the smaller sites. So those keep only the user's frame and its callee, and add up. */
static void shorten_small_sites(struct stacks *stacks)
{
    enum origin *origins = frame_origins(stacks);

    for (size_t i = 0; i < stacks->site_count; i++) {
        struct site *site = &stacks->sites[i];

        if (!site_is_call_stack(site) || site->frame_count == 0 ||
            (!is_small(site) && i < WHOLE_SITES))
            continue;
        size_t own = site_own_depth(stacks, site, origins);

        site->frames += own - (own > 0);
        site->frame_count = 1 + (own > 0);
    }
    free(origins);
}

/* Most sites are small ones, which together hold almost nothing. The largest come first. */
static size_t count_telling_sites(const struct stacks *stacks)
{
    int64_t spare = stacks_resident(stacks) / FOLDED_DIVISOR;
    size_t count = stacks->site_count;

    while (count > 0 && is_small(&stacks->sites[count - 1]) &&
           (spare -= stacks->sites[count - 1].resident) >= 0)
        count--;
    return count;
}

static void record_oldest(struct job_stacks *job_stacks)
{
    struct waiting_stacks oldest = job_stacks->waiting[0];
    struct entry entry = {.kind = ENTRY_STACKS};
    SCOPED(arena) arrays = {.string_home = &job_stacks->output->record.arena};
    struct stacks *stacks = &oldest.stacks;

    memmove(job_stacks->waiting, job_stacks->waiting + 1,
            --job_stacks->waiting_count * sizeof oldest);
    names_resolve(&job_stacks->names, stacks, &oldest.arena);
    if (oldest.bounds.sites < STACKS_MAX_SITES) { /* a reading on the way */
        shorten_small_sites(stacks);
        if (stacks_reduce(stacks, STACKS_BOUNDS_WIDEST, &oldest.arena, stacks) < 0)
            out_of_memory();
        oldest.bounds.sites =
            (size_t)min64((int64_t)oldest.bounds.sites, (int64_t)count_telling_sites(stacks));
    }
    if (stacks_reduce(stacks, oldest.bounds, &arrays, &entry.stacks) == 0)
        record_output_add(job_stacks->output, &entry);
    arena_release(&oldest.arena);
}

static void record_named(struct job_stacks *job_stacks)
{
    while (job_stacks->waiting_count > 0 &&
           names_request(&job_stacks->names, &job_stacks->waiting[0].stacks))
        record_oldest(job_stacks);
    record_output_flush(job_stacks->output);
}

static void on_names(void *context)
{
    struct job_stacks *job_stacks = context;

    record_named(job_stacks);
    job_stacks->recorded(job_stacks->context);
}

void job_stacks_start(struct job_stacks *job_stacks, struct event_base *base)
{
    job_stacks->names =
        (struct names){base, on_names, job_stacks, .since_us = clock_us(CLOCK_REALTIME)};
}

void job_stacks_release(struct job_stacks *job_stacks)
{
    for (size_t i = 0; i < job_stacks->waiting_count; i++)
        arena_release(&job_stacks->waiting[i].arena);
    free(job_stacks->waiting);
    names_release(&job_stacks->names);
}

bool job_stacks_sum(struct stacks_merge *merge, size_t ranks, size_t silent_nodes,
                    struct arena *arena, struct stacks *sum)
{
    SCOPED(buffer) problem = {0};

    *sum = (struct stacks){.node = UNKNOWN, .round = UNKNOWN, .occurrence = UNKNOWN};
    bool good = stacks_merge_finish(merge, STACKS_BOUNDS_WIDEST, arena, sum) == 0;
    if (silent_nodes > 0)
        buffer_printf(&problem, "%zu node%s did not answer", silent_nodes,
                      silent_nodes == 1 ? "" : "s");
    if (ranks > (size_t)sum->rank_count)
        buffer_printf(&problem, "%sthe sites of %zu of %zu ranks could not be read",
                      problem.length ? "; " : "", ranks - (size_t)sum->rank_count, ranks);
    if (problem.length > 0 && sum->problem)
        buffer_printf(&problem, "; %s", sum->problem);
    if (problem.length > 0)
        sum->problem = must((void *)arena_text(arena, buffer_text(&problem)));
    return good && (sum->rank_count > 0 || ranks > 0);
}

void job_stacks_record(struct job_stacks *job_stacks, const struct stacks *raw,
                       struct stacks_bounds bounds)
{
    struct waiting_stacks *waiting = XAPPEND(job_stacks->waiting, job_stacks->waiting_count);

    waiting->bounds = bounds;
    if (stacks_reduce(raw, STACKS_BOUNDS_WIDEST, &waiting->arena, &waiting->stacks) < 0)
        out_of_memory();
    names_request(&job_stacks->names, &waiting->stacks);
    record_named(job_stacks);
}

/* The room grows with time, so that those which a job survives do not hide the one that ends it. */
void job_stacks_take_refusal(struct job_stacks *job_stacks, const struct stacks *raw)
{
    size_t taken = job_stacks->output->record.refusal_count + job_stacks->waiting_count;
    int64_t room = FIRST_REFUSALS + record_output_now(job_stacks->output) / MS_PER_REFUSAL;
    struct stacks refusal = *raw;

    refusal.node = UNKNOWN;
    if (job_stacks->names.base && raw->site_count == 1 && stacks_are_sound(raw) &&
        (int64_t)taken < room)
        job_stacks_record(job_stacks, &refusal, STACKS_BOUNDS_WIDEST);
}

bool job_stacks_await(const struct job_stacks *job_stacks, int32_t round)
{
    for (size_t i = 0; i < job_stacks->waiting_count; i++)
        if (job_stacks->waiting[i].stacks.round == round)
            return true;
    return false;
}

void job_stacks_finish(struct job_stacks *job_stacks)
{
    names_wait(&job_stacks->names);
    while (job_stacks->waiting_count > 0)
        record_oldest(job_stacks);
}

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

void daemon_stacks_record(struct job_stacks *job_stacks, const struct peers *peers,
                          const struct round *round, struct stacks_bounds bounds)
{
    struct stacks_merge merge = {0};
    SCOPED(arena) arena = {0};
    SCOPED(table) added = {0}; /* `run` and an agent beside it both read the launcher */
    struct stacks sum;
    int64_t largest_ms = 0;
    size_t unread = 0;

    for (size_t id = 0; id < peers->count; id++) {
        const struct peer *peer = &peers->all[id];
        const struct node *node = record_node(&job_stacks->output->record, (int64_t)id);
        const struct buffer *message = round ? &peer->daemon_latest : &peer->daemon_largest;
        SCOPED(arena) scratch = {0};
        struct entry entry;

        if (node && !node->daemon_name)
            continue;
        if (!node || message->length == 0 ||
            wire_decode(message->data, message->length, &scratch, &entry, NULL) < 0 ||
            entry.stacks.singled_count != 1 || (round && !is_of_round(&entry.stacks, round))) {
            unread += round ? peer_is_missed(peer) : peer->state != PEER_ABSENT;
            continue;
        }
        char *text = xasprintf("%d %s", (int)node->daemon_pid, node->host);
        const char *name = must((void *)arena_text(&arena, text));

        free(text);
        if (table_get(&added, name, strlen(name)))
            continue;
        xtable_put(&added, name, strlen(name), &sum);
        /* An agent does not know its node's id. */
        if (stacks_give_to_rank(&entry.stacks, entry.stacks.singled->step, node->id, &scratch) == 0)
            stacks_merge_add(&merge, &entry.stacks);
        largest_ms = max64(largest_ms, peer->daemon_largest_ms);
    }
    if (job_stacks_sum(&merge, 0, unread, &arena, &sum)) {
        sum.of_daemons = true;
        sum.moment = round ? MOMENT_ROUND : MOMENT_PEAK;
        sum.round = round ? round->index : (int32_t)UNKNOWN;
        sum.time_ms = round ? round->time_ms : largest_ms;
        job_stacks_record(job_stacks, &sum, bounds);
    }
}
