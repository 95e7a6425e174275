#include "collector/job_stacks.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/stacks/origin.h"
#include "base/alloc.h"
#include "base/buffer.h"

enum {
    WHOLE_SITES = 128,
    SMALL_SITE = 64 << 10,
    FOLDED_DIVISOR = 100,
    FIRST_REFUSALS = 256,
    MS_PER_REFUSAL = 60000
};

struct waiting_stacks {
    struct arena arena;
    struct stacks raw;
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
    struct arena arrays = {.string_home = &job_stacks->output->record.arena};
    struct stacks named;

    memmove(job_stacks->waiting, job_stacks->waiting + 1,
            --job_stacks->waiting_count * sizeof oldest);
    bool is_named = names_resolve(job_stacks->names, &oldest.raw, &oldest.arena, &named) == 0;

    if (is_named && oldest.bounds.sites < STACKS_MAX_SITES) { /* a reading on the way */
        shorten_small_sites(&named);
        is_named = stacks_reduce(&named, STACKS_BOUNDS_WIDEST, &oldest.arena, &named) == 0;
        oldest.bounds.sites =
            (size_t)min64((int64_t)oldest.bounds.sites, (int64_t)count_telling_sites(&named));
    }
    if (is_named && stacks_reduce(&named, oldest.bounds, &arrays, &entry.stacks) == 0)
        record_output_add(job_stacks->output, &entry);
    arena_release(&arrays);
    arena_release(&oldest.arena);
}

static void record_named(struct job_stacks *job_stacks)
{
    while (job_stacks->waiting_count > 0 &&
           names_request(job_stacks->names, &job_stacks->waiting[0].raw))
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
    job_stacks->names = names_create(base, on_names, job_stacks);
}

void job_stacks_release(struct job_stacks *job_stacks)
{
    for (size_t i = 0; i < job_stacks->waiting_count; i++)
        arena_release(&job_stacks->waiting[i].arena);
    free(job_stacks->waiting);
    if (job_stacks->names)
        names_destroy(job_stacks->names);
}

bool job_stacks_sum(struct stacks_merge *merge, size_t ranks, size_t silent_nodes,
                    struct arena *arena, struct stacks *sum)
{
    struct buffer problem = {0};

    *sum = (struct stacks){.node = UNKNOWN, .round = UNKNOWN, .occurrence = UNKNOWN};
    bool good = stacks_merge_finish(merge, STACKS_BOUNDS_WIDEST, arena, sum) == 0;
    stacks_merge_release(merge);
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
    buffer_release(&problem);
    return good && (sum->rank_count > 0 || ranks > 0);
}

void job_stacks_record(struct job_stacks *job_stacks, const struct stacks *raw,
                       struct stacks_bounds bounds)
{
    struct waiting_stacks *waiting = XAPPEND(job_stacks->waiting, job_stacks->waiting_count);

    waiting->bounds = bounds;
    if (stacks_reduce(raw, STACKS_BOUNDS_WIDEST, &waiting->arena, &waiting->raw) < 0)
        out_of_memory();
    record_named(job_stacks);
}

/* The room grows with time, so that those which a job survives do not hide the one that ends it. */
void job_stacks_take_refusal(struct job_stacks *job_stacks, const struct stacks *raw)
{
    size_t taken = job_stacks->output->record.refusal_count + job_stacks->waiting_count;
    int64_t room = FIRST_REFUSALS + record_output_now(job_stacks->output) / MS_PER_REFUSAL;
    struct stacks refusal = *raw;

    refusal.node = UNKNOWN;
    if (job_stacks->names && raw->site_count == 1 && stacks_are_sound(raw) && (int64_t)taken < room)
        job_stacks_record(job_stacks, &refusal, STACKS_BOUNDS_WIDEST);
}

bool job_stacks_await(const struct job_stacks *job_stacks, int32_t round)
{
    for (size_t i = 0; i < job_stacks->waiting_count; i++)
        if (job_stacks->waiting[i].raw.round == round)
            return true;
    return false;
}

void job_stacks_finish(struct job_stacks *job_stacks)
{
    while (job_stacks->waiting_count > 0)
        record_oldest(job_stacks);
}
