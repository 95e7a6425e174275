#include "sampler/snapshot/detail.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sampler/member_name.h"
#include "sampler/snapshot/mapping_names.h"

enum {
    MAX_NAMES = 2000,  /* further ones share a row */
    MAX_MEMBERS = 256, /* of one rank; smaller processes share a row */
};

struct splitter {
    struct arena *names;
    struct split *split;
    char host[256];
    uint64_t own[2]; /* addresses on our thread's stack and heap, if we are in this process */
    int64_t total;
    int64_t regions;
    bool forks_are_passing;
};

void detail_release(struct detail *detail)
{
    for (size_t i = 0; i < detail->count; i++)
        free(detail->ranks[i].rows);
    free(detail->merged.rows);
    free(detail->daemon.rows);
    node_stacks_release(&detail->stacks);
    node_stacks_release(&detail->daemon_stacks);
    arena_release(&detail->arena);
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
    struct arena *names = splitter->names;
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

/* smaps rounds each mapping down to a KiB, and the rollup does not. A larger difference means that
 * the process changed between the two, and then the newer reading stands. */
static void reconcile(struct splitter *splitter, bool whole, struct memory *memory)
{
    int64_t rest = memory->pss - splitter->total;
    struct arena *names = splitter->names;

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

static int compare_sizes(const void *left, const void *right)
{
    const struct member_use *a = left;
    const struct member_use *b = right;

    return a->pss != b->pss ? compare64(b->pss, a->pss) : a->pid - b->pid;
}

/* Add a rank's processes to the reading, so that they add up to its PSS. `sizes` has the sum of
 * each one's mappings, or is NULL if the walk's figures stand. */
static void list_members(struct procfs *fs, const struct tree *tree, const int64_t *sizes,
                         const struct usage *usage, struct arena *arena, struct reading *reading)
{
    struct member_use rest = {usage->step, usage->rank, UNKNOWN, NULL, usage->memory.pss};
    size_t first = reading->member_count;
    struct member_use *row;

    FOR_EACH_MEMBER (member, tree) {
        int64_t pss = sizes ? sizes[member - tree->members] : member->walk_pss;

        if (!member->borrows &&
            (row = ARENA_APPEND(arena, reading->members, reading->member_count)))
            *row = (struct member_use){usage->step, usage->rank, member->identity.pid, NULL,
                                       pss > 0 ? pss : UNKNOWN};
    }
    if (reading->member_count > first)
        SORT(reading->members + first, reading->member_count - first, compare_sizes);
    if (reading->member_count > first + MAX_MEMBERS)
        reading->member_count = first + MAX_MEMBERS;
    for (size_t i = first; i < reading->member_count; i++) {
        char name[MEMBER_NAME_SIZE] = "";

        row = &reading->members[i];
        member_name_read(fs, &tree_find(tree, row->pid)->identity, name);
        row->command = arena_text(arena, name);
        rest.pss -= max64(row->pss, 0);
    }
    if (rest.pss > 0 && (row = ARENA_APPEND(arena, reading->members, reading->member_count)))
        *row = rest;
}

void detail_read(struct detail *detail, struct local_node *local, const struct rank *rank,
                 struct usage *usage, struct arena *arena, struct reading *reading)
{
    const struct tree *tree = &rank->tree;
    bool is_daemon = rank == &local->rank_list.daemon;
    bool whole = true;

    while (!is_daemon && detail->count <= rank->position)
        if (!ARENA_APPEND(&detail->arena, detail->ranks, detail->count))
            return;
    struct splitter splitter = {&detail->arena,
                                is_daemon ? &detail->daemon : &detail->ranks[rank->position],
                                .forks_are_passing = tree_forks_are_passing(tree)};
    int64_t *sizes = arena_alloc(arena, tree->count, sizeof *sizes);
    splitter.split->count = 0;
    if (usage->state != PROCESS_READ || !sizes)
        return;
    gethostname(splitter.host, sizeof splitter.host - 1);
    if (usage->pid == getpid()) {
        splitter.own[0] = (uintptr_t)&splitter;
        splitter.own[1] = (uintptr_t)local;
    }
    FOR_EACH_MEMBER (member, tree) {
        int64_t before = splitter.total;

        if (member->borrows || (splitter.forks_are_passing && member->identity.forked))
            continue;
        /* smaps just stops, with no error, when its process exits half-way. */
        whole &= maps_each(&local->fs, member->task, visit_region, &splitter) == 0 &&
                 process_count(&local->fs, member->task, &(struct counters){0}, NULL) == 0;
        sizes[member - tree->members] = splitter.total - before;
        maps_add_numa(&local->fs, member->task, usage, arena);
    }
    reconcile(&splitter, whole, &usage->memory);
    if (!is_daemon)
        list_members(&local->fs, tree, splitter.total == usage->memory.pss ? sizes : NULL, usage,
                     arena, reading);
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
