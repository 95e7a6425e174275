#include "sampler/stacks/rank_stacks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/wire.h"
#include "sampler/stacks/process_sites.h"

/* A wrapper, such as a shell, has less unknown memory than this, and need not be sampled. */
#define NOTABLE_BYTES (2 * MIB)

/* Each rank that is singled out takes about this much of the room in a message. */
#define ROOM_PER_SINGLED (32 * KIB)

struct progress {
    struct stacks_merge sites;
    struct module_files *files;
    struct period when;
    const struct member *member; /* the one that is being read; NULL for a refusal */
    size_t read_count;
    bool any_sampled;
    bool forks_are_passing;
    const char *unsampled;     /* why a process that matters was not sampled */
    const char *any_unsampled; /* why the last such process, however small, was not */
};

static pid_t task_of(const struct member *member)
{
    return member->task ? member->task : member->identity.pid;
}

/* A process takes levels only as it allocates and frees, and may be full long before it frees. */
static struct table_level highest_count(const struct member *member)
{
    if (!member)
        return (struct table_level){0};
    return (struct table_level){member->high_us, member->high_anon,
                                member->high_rss - member->high_anon};
}

static void note_outcome(struct progress *progress, const struct table_copy *table,
                         struct process_outcome outcome)
{
    progress->read_count++;
    progress->any_sampled |= !table->problem;
    if (table->problem)
        progress->any_unsampled = table->problem;
    if (table->problem && (table->found || outcome.unknown >= NOTABLE_BYTES))
        progress->unsampled = table->problem;
    if (*table->unknown_python) {
        char text[160];

        snprintf(text, sizeof text,
                 "memprofile does not know this build of Python %s, so stacks have its C functions "
                 "and not your lines",
                 table->unknown_python);
        progress->sites.problem = arena_text(&progress->sites.arena, text);
    }
    if (outcome.is_bypassed && !table->problem)
        progress->unsampled = "some calls of malloc went past memprofile, as they do under "
                              "RTLD_DEEPBIND or UCX_MEM_MMAP_HOOK_MODE=reloc";
    if (outcome.unmeasured)
        progress->sites.problem =
            "pagemap could not be read for some memory, which is counted as unknown";
}

/* Sites have what PSS leaves out, too. */
static void add_outside_pss(struct address_space *space, bool forks_are_passing)
{
    for (struct area *area = space->areas; area < space->areas + space->count; area++) {
        struct region *region = &area->region;

        region->rss = sum_known(region->rss, region->outside_pss);
        area->unclaimed = region->pss = sum_known(
            max64(region->pss, forks_are_passing ? region->anon : 0), region->outside_pss);
    }
}

/* Returns 0 or an errno. The table comes second, as it also knows the blocks that have just gone.
 */
static int read_process(struct procfs *fs, pid_t task, struct progress *progress)
{
    struct table_copy table;
    struct address_space space;

    if (address_space_read(&space, fs, task, progress->member != NULL) < 0)
        return errno;
    add_outside_pss(&space, progress->forks_are_passing);
    int problem =
        table_copy_take(&table, fs, &space, highest_count(progress->member)) < 0 ? ENOMEM : 0;
    /* A process that has exited since seems to have had no table. */
    if (!problem && !table.found && process_count(fs, task, &(struct counters){0}, &(pid_t){0}) < 0)
        problem = ESRCH;
    space.shared_with_others = progress->member ? progress->member->shared_with_others : 0;
    if (!problem && address_space_find_modules(&space, fs, progress->files) < 0)
        problem = ENOMEM;
    if (!problem && !progress->member)
        process_sites_add_refusal(&progress->sites, &space, &table);
    else if (!problem)
        note_outcome(progress, &table,
                     process_sites_add(&progress->sites, &space, &table, progress->when));
    address_space_release(&space);
    return problem;
}

enum {
    STEPS = 256
};

/* Adds about the bytes of each sample to the steps that it lived through, as changes. */
static void add_lives(int64_t changes[static STEPS + 1], const struct sample_array *samples,
                      int64_t from_us, int64_t step_us)
{
    for (const struct table_sample *at = samples->items; at < samples->items + samples->count;
         at++) {
        int64_t end_us = from_us + STEPS * step_us;
        int64_t kib = min64(at->resident_kib, at->died_us ? TABLE_UNMEASURED : at->swept_kib);
        int64_t bytes = max64(min64(min64((int64_t)at->size, kib * KIB), TIB), at->interval);
        int64_t born = clamp64(at->born_us, from_us, end_us);
        int64_t died = at->died_us ? clamp64(at->died_us, from_us, end_us) : end_us;

        if (at->kind != TABLE_HEAP && at->kind != TABLE_MMAP)
            continue;
        changes[(born - from_us + step_us - 1) / step_us] += bytes;
        changes[(died - from_us + step_us - 1) / step_us] -= bytes;
    }
}

struct period rank_stacks_highest(struct local_node *local, struct period period)
{
    int64_t sums[STEPS] = {0}, in_use[STEPS + 1] = {0}, now = clock_us(CLOCK_MONOTONIC);
    int64_t step = max64(min64(period.to_us, now) - period.from_us, 0) / STEPS + 1;

    for (size_t i = 0; i < local->rank_list.count; i++) {
        const struct tree *tree = &local->rank_list.ranks[i]->tree;

        for (const struct member *member = tree->members; member < tree->members + tree->count;
             member++) {
            struct table_level present = {now, member->now.anon,
                                          member->now.rss - member->now.anon};
            struct address_space space;
            struct table_copy table;

            if (address_space_read(&space, &local->fs, task_of(member), false) < 0)
                continue;
            table_copy_take(&table, &local->fs, &space, highest_count(member));
            for (int64_t at = 0; at < STEPS && table.found && !member->borrows; at++) {
                int64_t from = period.from_us + at * step;
                struct table_level level =
                    past_level(&table, (struct period){from, from + step}, present);

                sums[at] = sum_known(sums[at], level.anon + level.other);
            }
            add_lives(in_use, &table.blocks, period.from_us, step);
            add_lives(in_use, &table.mappings, period.from_us, step);
            add_lives(in_use, &table.others, period.from_us, step);
            address_space_release(&space);
        }
    }
    int64_t highest = 0, best = UNKNOWN;
    for (int64_t at = 0; at < STEPS; at++) {
        highest = max64(highest, sums[at]);
        in_use[at + 1] += in_use[at];
    }
    for (int64_t at = 0; at < STEPS; at++)
        if (sums[at] >= highest - highest / 200 && (best == UNKNOWN || in_use[at] > in_use[best]))
            best = at;
    /* The other nodes know the time only roughly, so it is the middle of a plateau. */
    int64_t last = best;
    while (last + 1 < STEPS && sums[last + 1] >= sums[best] && in_use[last + 1] == in_use[best])
        last++;
    best = sums[last] > sums[best] ? last : (best + last) / 2;
    return (struct period){period.from_us + best * step, period.from_us + (best + 1) * step};
}

/* False if none of its processes could be read. */
static bool read_tree(struct progress *progress, struct procfs *fs, const struct tree *tree)
{
    bool was_refused = false;

    progress->forks_are_passing = tree_forks_are_passing(tree);
    for (size_t i = 0; i < tree->count && !progress->sites.failed; i++) {
        const struct member *member = &tree->members[i];

        if (member->borrows || (progress->forks_are_passing && member->identity.forked))
            continue;
        progress->member = member;
        int problem = read_process(fs, task_of(member), progress);
        progress->sites.failed |= problem == ENOMEM;
        if (problem == 0 || problem == ESRCH)
            continue;
        was_refused = true;
        if (member->now.anon >= NOTABLE_BYTES)
            progress->unsampled = tree_problem(problem);
    }
    struct site refused = {SITE_UNKNOWN, .resident = tree_refused_pss(tree), .requested = UNKNOWN};
    if (was_refused && refused.resident > 0)
        stacks_merge_site(&progress->sites, &refused);
    if (!progress->unsampled && !progress->any_sampled)
        progress->unsampled = progress->any_unsampled;
    if (progress->unsampled) {
        progress->sites.unsampled_count = 1;
        progress->sites.problem = progress->unsampled;
    }
    return progress->read_count > 0;
}

static bool finish_rank(struct progress *progress, const struct rank *rank, struct arena *arena,
                        struct stacks *out)
{
    return stacks_merge_finish(&progress->sites, STACKS_BOUNDS_WIDEST, arena, out) == 0 &&
           stacks_give_to_rank(out, rank->step, rank->number, arena) == 0;
}

static void read_rank(struct node_stacks *stacks, struct local_node *local, size_t position,
                      const struct rank *rank, const struct usage *usage)
{
    struct progress progress = {.files = &stacks->files, .when = stacks->when};
    struct entry entry = {.kind = ENTRY_STACKS};
    SCOPED(arena) arena = {0};

    while (stacks->count <= position)
        if (!APPEND(stacks->ranks, stacks->count))
            return;
    buffer_release(&stacks->ranks[position]);
    if (usage->state == PROCESS_READ && read_tree(&progress, &local->fs, &rank->tree) &&
        finish_rank(&progress, rank, &arena, &entry.stacks)) {
        wire_encode(&entry, &stacks->ranks[position]);
        stacks->pss = sum_known(stacks->pss, stacks_resident(&entry.stacks));
        stacks->kept += stacks_kept(&entry.stacks);
    }
    stacks_merge_release(&progress.sites);
}

void node_stacks_read(struct node_stacks *stacks, struct local_node *local, size_t position,
                      const struct usage *usage)
{
    read_rank(stacks, local, position, local->rank_list.ranks[position], usage);
}

void node_stacks_read_daemon(struct node_stacks *stacks, struct local_node *local,
                             const struct tree *tree, const struct usage *usage)
{
    stacks->of_daemon = true;
    if (tree->count > 0)
        read_rank(stacks, local, 0,
                  &(struct rank){.step = tree->members[0].identity.name, .tree = *tree}, usage);
}

void node_stacks_send(struct node_stacks *stacks, struct local_node *local,
                      const struct reading *reading)
{
    struct stacks_bounds bounds = STACKS_BOUNDS_WIDEST;
    struct stacks_merge merge = {0};
    SCOPED(arena) arena = {0};
    struct entry entry = {ENTRY_STACKS, .stacks = {.node = reading->node,
                                                   .moment = MOMENT_ROUND,
                                                   .round = reading->round,
                                                   .mark = reading->mark,
                                                   .occurrence = reading->occurrence,
                                                   .time_ms = reading->time_ms,
                                                   .of_daemons = stacks->of_daemon}};

    module_files_release(&stacks->files);
    if (stacks->when.to_us) {
        entry.stacks.moment = MOMENT_PEAK;
        entry.stacks.time_ms = stacks->when.to_us / 1000;
    }
    if (local->stacks_room > 0) {
        bounds.bytes = (size_t)min64(local->stacks_room, (int64_t)bounds.bytes);
        bounds.singled = bounds.bytes / ROOM_PER_SINGLED + 1;
    }
    for (size_t i = 0; i < stacks->count; i++)
        stacks_merge_add_message(&merge, stacks->ranks[i].data, stacks->ranks[i].length);
    if (stacks_merge_finish(&merge, bounds, &arena, &entry.stacks) == 0 &&
        entry.stacks.rank_count > 0)
        local_node_send(local, &entry);
}

void node_stacks_release(struct node_stacks *stacks)
{
    for (size_t i = 0; i < stacks->count; i++)
        buffer_release(&stacks->ranks[i]);
    free(stacks->ranks);
    module_files_release(&stacks->files);
}

void rank_stacks_send_refusal(struct local_node *local, const struct rank *rank, pid_t pid)
{
    SCOPED(arena) arena = {0};
    SCOPED(module_files) files = {0};
    struct progress progress = {.files = &files};
    struct entry entry = {ENTRY_STACKS, .stacks = {.node = local->setup.node,
                                                   .moment = MOMENT_REFUSED,
                                                   .round = UNKNOWN,
                                                   .occurrence = UNKNOWN,
                                                   .time_ms = now_ms()}};

    read_process(&local->fs, pid, &progress);
    if (finish_rank(&progress, rank, &arena, &entry.stacks) && entry.stacks.site_count == 1)
        local_node_send(local, &entry);
}
