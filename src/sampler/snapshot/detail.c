#include "sampler/snapshot/detail.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "record/stacks_merge.h"
#include "record/wire.h"
#include "sampler/snapshot/mapping_names.h"
#include "sampler/stacks/rank_stacks.h"

/* Each rank that is singled out takes about this much of the room. */
#define ROOM_PER_SINGLED (32 * KIB)

static void node_stacks_release(struct node_stacks *stacks)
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

static void read_sites(struct node_stacks *stacks, struct local_node *local, size_t position,
                       const struct rank *rank, const struct usage *usage)
{
    struct entry entry = {.kind = ENTRY_STACKS};
    struct arena arena = {0};
    int64_t pss;

    while (stacks->count <= position)
        if (!APPEND(stacks->ranks, stacks->count))
            return;
    buffer_release(&stacks->ranks[position]);
    if (usage->state == PROCESS_READ &&
        rank_stacks_read(local->stacks_reader, local, rank, stacks->when, &pss, &arena,
                         &entry.stacks) == 0 &&
        single_out(&entry.stacks, rank, &arena) == 0 &&
        stacks_reduce(&entry.stacks, STACKS_BOUNDS_WIDEST, &arena, &entry.stacks) == 0) {
        wire_encode(&entry, &stacks->ranks[position]);
        stacks->pss = sum_known(stacks->pss, pss);
        stacks->kept += stacks_kept(&entry.stacks);
    }
    arena_release(&arena);
}

void node_stacks_read(struct node_stacks *stacks, struct local_node *local, size_t position,
                      const struct usage *usage)
{
    read_sites(stacks, local, position, local->rank_list.ranks[position], usage);
}

void node_stacks_read_daemon(struct node_stacks *stacks, struct local_node *local,
                             const struct tree *tree, const struct usage *usage)
{
    stacks->of_daemon = true;
    if (tree->count > 0)
        read_sites(stacks, local, 0,
                   &(struct rank){.step = tree->members[0].identity.name, .tree = *tree}, usage);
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
                                                   .time_ms = reading->time_ms,
                                                   .of_daemons = stacks->of_daemon}};

    if (stacks->when.to_us) {
        entry.stacks.moment = MOMENT_PEAK;
        entry.stacks.time_ms = stacks->when.to_us / 1000;
    }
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
