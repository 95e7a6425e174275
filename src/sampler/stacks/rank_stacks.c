#include "sampler/stacks/rank_stacks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "sampler/stacks/process_sites.h"

/* A wrapper, such as a shell, has less unknown memory than this, and need not be sampled. */
#define NOTABLE_BYTES (2 * MIB)

struct progress {
    struct site_set sites;
    size_t read_count;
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

/* Returns 0 or an errno. The table comes first: a block that is made between the two readings is
 * hardly touched yet, whereas one that is freed between them would leave its pages nameless. */
static int read_process(struct stacks_reader *reader, struct procfs *fs, pid_t task,
                        struct progress *progress)
{
    struct table_copy table;
    struct address_space space;
    struct module_list modules;
    int problem = table_copy_take(&table, fs, task) < 0 ? ENOMEM : 0;

    if (!problem && address_space_read(&space, fs, task) < 0) {
        problem = errno;
    } else if (!problem) {
        add_outside_pss(&space, progress->forks_are_passing);
        if (table.found && !still_maps(&space, &table)) {
            table_copy_release(&table);
            table.problem = "a process called exec while it was read";
        }
        if (modules_find(&reader->modules, fs, &space, &modules) < 0)
            problem = ENOMEM;
        else
            note_outcome(progress, &table,
                         process_sites_add(&progress->sites, &space, &modules, &table));
        free(modules.items);
        address_space_release(&space);
    }
    table_copy_release(&table);
    return problem;
}

int rank_stacks_read(struct stacks_reader *reader, struct local_node *local,
                     const struct rank *rank, int64_t *pss, struct arena *arena, struct stacks *out)
{
    const struct tree *tree = &rank->tree;
    struct progress progress = {.sites.arena = arena,
                                .forks_are_passing = tree_forks_are_passing(tree)};
    int failure = ESRCH;

    for (size_t i = 0; i < tree->count && !progress.sites.failed; i++) {
        const struct member *member = &tree->members[i];

        if (member->borrows || (progress.forks_are_passing && member->identity.forked))
            continue;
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
        site_set_add(&progress.sites, SITE_UNKNOWN, NULL, 0,
                     (struct site_amount){tree_refused_pss(tree), UNKNOWN, 0, NULL});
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
