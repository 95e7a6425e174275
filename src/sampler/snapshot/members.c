#include "sampler/snapshot/members.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "sampler/member_name.h"

/* Of one rank. Smaller processes share a row. */
enum {
    MAX_MEMBERS = 256
};

static int compare_sizes(const void *left, const void *right)
{
    const struct member_use *a = left;
    const struct member_use *b = right;

    return a->pss != b->pss ? (a->pss < b->pss ? 1 : -1) : a->pid - b->pid;
}

/* Whether the split has taken the walk's place, as it does if the rank changed between them. */
static bool split_stands(const struct tree *tree, const struct usage *usage)
{
    int64_t total = 0;

    for (size_t i = 0; i < tree->count; i++)
        total += tree->members[i].borrows ? 0 : tree->members[i].split_pss;
    return total == usage->memory.pss;
}

void member_list_add(struct member_list *list, struct procfs *fs, const struct tree *tree,
                     const struct usage *usage, struct arena *arena)
{
    const struct member_use rest = {usage->step, usage->rank, UNKNOWN, NULL, usage->memory.pss};
    bool by_split = split_stands(tree, usage);
    size_t first = list->count;
    int64_t listed = 0;
    struct member_use *row;

    if (usage->state != PROCESS_READ)
        return;
    for (size_t i = 0; i < tree->count; i++) {
        const struct member *member = &tree->members[i];
        int64_t pss = by_split ? member->split_pss : member->walk_pss;

        if (member->borrows || !(row = APPEND(list->rows, list->count)))
            continue;
        *row = rest;
        row->pid = member->identity.pid;
        row->pss = pss > 0 ? pss : UNKNOWN;
    }
    if (list->count > first)
        SORT(list->rows + first, list->count - first, compare_sizes);
    if (list->count > first + MAX_MEMBERS)
        list->count = first + MAX_MEMBERS;
    for (size_t i = first; i < list->count; i++) {
        char name[MEMBER_NAME_SIZE] = "";

        member_name_read(fs, &tree_find(tree, list->rows[i].pid)->identity, name);
        list->rows[i].command = arena_text(arena, name);
        listed += max64(list->rows[i].pss, 0);
    }
    if (listed < rest.pss && (row = APPEND(list->rows, list->count))) {
        *row = rest;
        row->pss -= listed;
    }
}

void member_list_finish(struct member_list *list, struct arena *arena, struct reading *reading)
{
    if (list->count > 0 &&
        (reading->members = arena_alloc(arena, list->count, sizeof *list->rows))) {
        memcpy(reading->members, list->rows, list->count * sizeof *list->rows);
        reading->member_count = list->count;
    }
    free(list->rows);
    *list = (struct member_list){0};
}
