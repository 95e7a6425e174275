#include "sampler/snapshot/detail.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sampler/snapshot/mapping_names.h"

/* Further names share one row. */
enum {
    MAX_NAMES = 2000
};

struct splitter {
    struct detail *detail;
    struct split *split;
    char host[256];
    uint64_t own[2]; /* addresses on our thread's stack and heap, if we are in this process */
    int64_t total;
    int64_t regions;
    bool forks_are_passing;
    struct numa_use *numa;
    size_t numa_count;
};

void detail_release(struct detail *detail)
{
    for (size_t i = 0; i < detail->count; i++)
        free(detail->ranks[i].rows);
    free(detail->ranks);
    free(detail->merged.rows);
    free(detail->daemon.rows);
    node_stacks_release(&detail->stacks);
    node_stacks_release(&detail->daemon_stacks);
    arena_release(&detail->names);
    *detail = (struct detail){0};
}

/* `name` is interned. Mappings of one file are neighbours, so the search runs backwards. */
static void add_row(struct split *split, enum mapping_kind kind, const char *name, int64_t pss)
{
    struct mapping *row = NULL;

    for (size_t i = split->count; !row && i-- > 0;)
        if (split->rows[i].name == name && split->rows[i].kind == kind)
            row = &split->rows[i];
    if (!row && name && (row = APPEND(split->rows, split->count)))
        *row = (struct mapping){kind, name, 0};
    if (row)
        row->pss = sum_known(row->pss, pss);
}

static void visit_region(void *context, const struct region *region)
{
    struct splitter *splitter = context;
    struct arena *names = &splitter->detail->names;
    char name[MAPPING_NAME_SIZE];

    int64_t pss = max64(region->pss, splitter->forks_are_passing ? region->anon : 0);

    splitter->regions++;
    if (pss == 0)
        return;
    enum mapping_kind kind = name_region(region, splitter->host, name);
    const char *text = name;
    for (size_t i = 0; i < COUNT_OF(splitter->own); i++) {
        if (!*region->path && splitter->own[i] >= region->start && splitter->own[i] < region->end) {
            kind = MAPPING_PROFILER;
            text = "[memprofile's thread]";
        }
    }
    if (names->strings.count >= MAX_NAMES && !table_get(&names->strings, text, strlen(text)))
        text = "[other]";
    add_row(splitter->split, kind, arena_text(names, text), pss);
    splitter->total = sum_known(splitter->total, pss);
}

static void visit_numa(void *context, int32_t node, int64_t bytes)
{
    struct splitter *splitter = context;
    size_t at = 0;

    while (at < splitter->numa_count && splitter->numa[at].index != node)
        at++;
    if (at < splitter->numa_count || APPEND(splitter->numa, splitter->numa_count))
        splitter->numa[at] =
            (struct numa_use){node, sum_known(splitter->numa[at].resident_bytes, bytes)};
}

static struct split *split_at(struct detail *detail, int64_t position)
{
    if (position == UNKNOWN)
        return &detail->daemon;
    while (detail->count <= (size_t)position)
        if (!APPEND(detail->ranks, detail->count))
            return NULL;
    return &detail->ranks[position];
}

/* smaps rounds each mapping down to a KiB, and the rollup does not. A larger difference means that
 * the process changed between the two, and then the newer reading stands. */
static void reconcile(struct splitter *splitter, bool whole, struct memory *memory)
{
    int64_t rest = memory->pss - splitter->total;
    struct arena *names = &splitter->detail->names;

    if (!whole || splitter->regions == 0) {
        splitter->split->count = 0;
        add_row(splitter->split, MAPPING_ANONYMOUS, arena_text(names, "[not split]"), memory->pss);
    } else if (rest > 0 && rest <= splitter->regions * KIB) {
        add_row(splitter->split, MAPPING_FILE, arena_text(names, "[rounding]"), rest);
    } else if (rest != 0) {
        memory->pss = splitter->total;
        memory->rss = max64(memory->rss, memory->pss);
        memory->hwm = max64(memory->hwm, memory->rss);
        if (distance64(rest, 0) > memory->pss / 100)
            memory->pss_anon = memory->pss_file = memory->pss_shmem = UNKNOWN;
    }
}

void detail_read(struct detail *detail, struct local_node *local, int64_t position,
                 struct tree *tree, struct usage *usage, struct arena *arena)
{
    struct splitter splitter = {.detail = detail,
                                .split = split_at(detail, position),
                                .forks_are_passing = tree_forks_are_passing(tree)};
    bool whole = true;

    if (!splitter.split)
        return;
    splitter.split->count = 0;
    if (usage->state != PROCESS_READ)
        return;
    gethostname(splitter.host, sizeof splitter.host - 1);
    if (usage->pid == getpid()) {
        splitter.own[0] = (uintptr_t)&splitter;
        splitter.own[1] = (uintptr_t)local;
    }
    for (size_t i = 0; i < tree->count; i++) {
        tree->members[i].split_pss = 0;
        if (tree->members[i].borrows ||
            (splitter.forks_are_passing && tree->members[i].identity.forked))
            continue;
        int64_t before = splitter.total;
        whole &= maps_each(&local->fs, tree->members[i].task, visit_region, &splitter) == 0;
        tree->members[i].split_pss = splitter.total - before;
        /* smaps just stops, with no error, when its process exits half-way. */
        struct counters counters;
        pid_t task;
        whole &= process_count(&local->fs, tree->members[i].task, &counters, &task) == 0;
        maps_each_numa(&local->fs, tree->members[i].task, visit_numa, &splitter);
    }
    reconcile(&splitter, whole, &usage->memory);
    if (splitter.numa_count > 0 &&
        (usage->numa = arena_alloc(arena, splitter.numa_count, sizeof *usage->numa))) {
        usage->numa_count = splitter.numa_count;
        memcpy(usage->numa, splitter.numa, splitter.numa_count * sizeof *usage->numa);
    }
    free(splitter.numa);
}

void detail_attach(struct detail *detail, struct reading *reading)
{
    detail->merged.count = 0;
    for (size_t i = 0; i < detail->count; i++)
        for (size_t j = 0; j < detail->ranks[i].count; j++)
            add_row(&detail->merged, detail->ranks[i].rows[j].kind, detail->ranks[i].rows[j].name,
                    detail->ranks[i].rows[j].pss);
    reading->rank_mappings = detail->merged.rows;
    reading->rank_mapping_count = detail->merged.count;
    reading->daemon_mappings = detail->daemon.rows;
    reading->daemon_mapping_count = detail->daemon.count;
}
