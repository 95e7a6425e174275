#include "sampler/stacks/rank_stacks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "sampler/stacks/process_sites.h"

/* A wrapper, such as a shell, has less unknown memory than this, and need not be sampled. */
#define NOTABLE_BYTES (2 * MIB)

struct progress {
    struct site_set sites;
    struct period when;
    const struct member *member; /* the one that is being read; NULL for a refusal */
    size_t read_count;
    bool wants_refusal; /* and nothing else */
    bool any_sampled;
    bool forks_are_passing;
    const char *unsampled;     /* why a process that matters was not sampled */
    const char *any_unsampled; /* why the last such process, however small, was not */
    const char *lacking;
};

void stacks_reader_release(struct stacks_reader *reader)
{
    module_cache_destroy(reader->modules);
    reader->modules = NULL;
}

/* A process takes levels only as it allocates and frees, and may be full long before it frees. */
static struct table_level highest_count(const struct member *member)
{
    return (struct table_level){member->high_us, member->high_anon,
                                member->high_rss - member->high_anon};
}

/* After an exec, the samples would be of another program. */
static bool still_maps(const struct address_space *space, const struct table_copy *table)
{
    for (size_t i = 0; i < space->count; i++)
        if (space->areas[i].region.inode == table->segment &&
            text_starts_with(space->areas[i].region.path, TABLE_PATH_PREFIX))
            return true;
    return false;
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
        progress->lacking = arena_text(progress->sites.arena, text);
    }
    if (outcome.is_bypassed && !table->problem)
        progress->unsampled = "some calls of malloc went past memprofile, as they do under "
                              "RTLD_DEEPBIND or UCX_MEM_MMAP_HOOK_MODE=reloc";
    if (outcome.unmeasured)
        progress->lacking =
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
static int read_process(struct stacks_reader *reader, struct procfs *fs, pid_t task,
                        struct progress *progress)
{
    struct table_copy table;
    struct address_space space;
    struct module_list modules = {0};

    if (address_space_read(&space, fs, task, !progress->wants_refusal) < 0)
        return errno;
    add_outside_pss(&space, progress->forks_are_passing);
    int problem = table_copy_take(&table, fs, task) < 0 ? ENOMEM : 0;
    /* A process that has exited since seems to have had no table. */
    if (!problem && !table.found && process_count(fs, task, &(struct counters){0}, &(pid_t){0}) < 0)
        problem = ESRCH;
    if (table.found && !still_maps(&space, &table)) {
        table_copy_release(&table);
        table.problem = "a process called exec while it was read";
    }
    if (progress->member) {
        table_copy_add_level(&table, highest_count(progress->member));
        space.shared_with_others = progress->member->shared_with_others;
    }
    if (!problem && modules_find(&reader->modules, fs, &space, &modules) < 0)
        problem = ENOMEM;
    if (!problem && progress->wants_refusal)
        process_sites_add_refusal(&progress->sites, &space, &modules, &table);
    else if (!problem)
        note_outcome(progress, &table,
                     process_sites_add(&progress->sites, &space, &modules, &table, progress->when));
    free(modules.items);
    address_space_release(&space);
    table_copy_release(&table);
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
            struct table_copy table;

            table_copy_take(&table, &local->fs, member->task ? member->task : member->identity.pid);
            table_copy_add_level(&table, highest_count(member));
            for (int64_t at = 0; at < STEPS && table.found && !member->borrows; at++) {
                int64_t from = period.from_us + at * step;
                struct table_level level =
                    past_level(&table, (struct period){from, from + step}, present);

                sums[at] = sum_known(sums[at], level.anon + level.other);
            }
            add_lives(in_use, &table.blocks, period.from_us, step);
            add_lives(in_use, &table.mappings, period.from_us, step);
            add_lives(in_use, &table.dead, period.from_us, step);
            table_copy_release(&table);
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

int rank_stacks_read(struct stacks_reader *reader, struct local_node *local,
                     const struct rank *rank, struct period when, int64_t *pss, struct arena *arena,
                     struct stacks *out)
{
    const struct tree *tree = &rank->tree;
    struct progress progress = {
        .sites.arena = arena, .when = when, .forks_are_passing = tree_forks_are_passing(tree)};
    int failure = ESRCH;

    for (size_t i = 0; i < tree->count && !progress.sites.failed; i++) {
        const struct member *member = &tree->members[i];

        if (member->borrows || (progress.forks_are_passing && member->identity.forked))
            continue;
        progress.member = member;
        int problem = read_process(reader, &local->fs,
                                   member->task ? member->task : member->identity.pid, &progress);
        progress.sites.failed |= problem == ENOMEM;
        if (problem == 0 || problem == ESRCH)
            continue;
        failure = problem;
        if (member->now.anon >= NOTABLE_BYTES)
            progress.unsampled = tree_problem(problem);
    }
    if (failure != ESRCH)
        site_set_add(
            &progress.sites, SITE_UNKNOWN, NULL, 0,
            (struct site_amount){.resident = tree_refused_pss(tree), .requested = UNKNOWN});
    if (!progress.unsampled && !progress.any_sampled)
        progress.unsampled = progress.any_unsampled;
    *out = (struct stacks){.node = UNKNOWN,
                           .round = UNKNOWN,
                           .occurrence = UNKNOWN,
                           .rank_count = 1,
                           .unsampled_count = progress.unsampled != NULL,
                           .problem = progress.unsampled ? progress.unsampled : progress.lacking};
    *pss = site_set_finish(&progress.sites, rank->step, rank->number, out);
    site_set_release(&progress.sites);
    if (*pss == UNKNOWN || progress.read_count == 0) {
        errno = *pss == UNKNOWN ? ENOMEM : failure;
        return -1;
    }
    return 0;
}

void rank_stacks_send_refusal(struct local_node *local, const struct rank *rank, pid_t pid)
{
    struct arena arena = {0};
    struct progress progress = {.sites.arena = &arena, .wants_refusal = true};
    struct entry entry = {ENTRY_STACKS, .stacks = {.node = local->setup.node,
                                                   .moment = MOMENT_REFUSED,
                                                   .round = UNKNOWN,
                                                   .occurrence = UNKNOWN,
                                                   .time_ms = now_ms(),
                                                   .rank_count = 1}};

    read_process(local->stacks_reader, &local->fs, pid, &progress);
    if (site_set_finish(&progress.sites, rank->step, rank->number, &entry.stacks) != UNKNOWN &&
        entry.stacks.site_count == 1)
        local_node_send(local, &entry);
    site_set_release(&progress.sites);
    arena_release(&arena);
}
