#include "analysis/compare/site_changes.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

enum {
    LEAST_CHANGE = 256 * KIB,
    DEVIATIONS = 3
};

struct candidate {
    uint64_t function_key;
    uint64_t line_key;
    enum side side;
    const struct site_list *list;
    const struct site_figures *row;
};

/* The candidates of one line key, from one side or from both. */
struct group {
    const struct candidate *first;
    size_t count;
};

static int compare_keys(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = compare_keys(a->function_key, b->function_key);

    if (order == 0)
        order = compare_keys(a->line_key, b->line_key);
    if (order == 0)
        order = compare64(a->side, b->side);
    return order ? order : compare64(a->row - b->row, 0);
}

static int compare_places(const struct frame *a, const struct frame *b)
{
    return a->function ? compare64(a->line, b->line) : compare64(a->offset, b->offset);
}

static int compare_lines(const void *left, const void *right)
{
    const struct candidate *a = ((const struct group *)left)->first;
    const struct candidate *b = ((const struct group *)right)->first;
    const struct site *one = a->row->site, *other = b->row->site;
    int order = compare_places(&a->row->own, &b->row->own);

    for (size_t i = 0; order == 0 && i < one->frame_count && i < other->frame_count; i++)
        order = compare_places(site_frame(a->list->stacks, one, i),
                               site_frame(b->list->stacks, other, i));
    return order;
}

static void add_group(struct site_change *change, struct group group)
{
    for (const struct candidate *at = group.first; at < group.first + group.count; at++) {
        struct amount *amount = &change->amounts[at->side];
        int64_t error = max64(at->row->error, 0);

        amount->bytes = sum_known(amount->bytes, at->row->resident);
        amount->estimated |= site_size_is_rough(at->row->resident, error);
        change->error = (int64_t)fmin(hypot((double)change->error, (double)error), 0x1p60);
        if (!change->row || at->side == SIDE_NEW) {
            change->side = at->side;
            change->row = at->row;
        }
    }
}

static struct site_change *add_change(struct site_changes *changes, struct group group)
{
    struct site_change *change = XAPPEND(changes->items, changes->count);

    add_group(change, group);
    return change;
}

static void match_left_over(struct site_changes *changes, struct group *const groups[SIDES],
                            const size_t counts[SIDES])
{
    struct site_change *joined = NULL;

    if (counts[SIDE_OLD] == counts[SIDE_NEW]) {
        for (enum side side = 0; side < SIDES; side++)
            SORT(groups[side], counts[side], compare_lines);
        for (size_t i = 0; i < counts[SIDE_OLD]; i++)
            add_group(add_change(changes, groups[SIDE_OLD][i]), groups[SIDE_NEW][i]);
        return;
    }
    if (counts[SIDE_OLD] > 0 && counts[SIDE_NEW] > 0) {
        joined = XAPPEND(changes->items, changes->count);
        joined->joined = true;
    }
    for (enum side side = 0; side < SIDES; side++)
        for (size_t i = 0; i < counts[side]; i++)
            add_group(joined ? joined : XAPPEND(changes->items, changes->count), groups[side][i]);
}

/* They all have one function key. */
static void match_function(struct site_changes *changes, const struct candidate *candidates,
                           size_t count, bool lines_may_move)
{
    struct group *left_over[SIDES] = {0};
    size_t counts[SIDES] = {0};

    for (size_t start = 0, end; start < count; start = end) {
        enum side side = candidates[start].side;

        for (end = start + 1;
             end < count && candidates[end].line_key == candidates[start].line_key;)
            end++;
        struct group group = {&candidates[start], end - start};
        if (!lines_may_move || candidates[end - 1].side != side)
            add_change(changes, group);
        else
            *XAPPEND(left_over[side], counts[side]) = group;
    }
    match_left_over(changes, left_over, counts);
    free(left_over[SIDE_OLD]);
    free(left_over[SIDE_NEW]);
}

static int compare_changes(const void *left, const void *right)
{
    const struct site_change *a = left, *b = right;
    int order = compare64(site_change_bytes(b), site_change_bytes(a));

    return order ? order : compare64(b->amounts[SIDE_NEW].bytes, a->amounts[SIDE_NEW].bytes);
}

struct site_changes site_changes_between(const struct stacks *old, const struct stacks *new,
                                         enum site_grouping by, bool lines_may_move)
{
    struct site_changes changes = {0};
    struct candidate *all = NULL;
    size_t count = 0;

    if (!old || !new || old->site_count == 0 || new->site_count == 0)
        return changes;
    for (enum side side = 0; side < SIDES; side++) {
        struct site_list *list = &changes.lists[side];

        site_list_build(list, side == SIDE_OLD ? old : new, NULL, by);
        uint64_t *functions = site_list_keys(list, SITE_BETWEEN_EDITS);
        uint64_t *lines = site_list_keys(list, SITE_BETWEEN_RUNS);

        for (size_t i = 0; i < list->count; i++)
            *XAPPEND(all, count) =
                (struct candidate){functions[i], lines[i], side, list, &list->sites[i]};
        free(functions);
        free(lines);
    }
    SORT(all, count, compare_candidates);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && all[end].function_key == all[start].function_key;)
            end++;
        match_function(&changes, &all[start], end - start, lines_may_move);
    }
    free(all);
    SORT(changes.items, changes.count, compare_changes);
    return changes;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct amount *a = ((const struct site_change *)left)->amounts;
    const struct amount *b = ((const struct site_change *)right)->amounts;

    return compare64(max64(b[SIDE_OLD].bytes, b[SIDE_NEW].bytes),
                     max64(a[SIDE_OLD].bytes, a[SIDE_NEW].bytes));
}

struct site_change *site_changes_per_rank(const struct site_changes *changes)
{
    struct site_change *items = xcalloc(changes->count, sizeof *items);

    for (size_t i = 0; i < changes->count; i++) {
        items[i] = changes->items[i];
        for (enum side side = 0; side < SIDES; side++)
            items[i].amounts[side].bytes = per_rank(changes, side, items[i].amounts[side].bytes);
    }
    SORT(items, changes->count, compare_sizes);
    return items;
}

void site_changes_release(struct site_changes *changes)
{
    for (enum side side = 0; side < SIDES; side++)
        site_list_release(&changes->lists[side]);
    free(changes->items);
}

bool site_change_is_notable(const struct site_change *change)
{
    return distance64(site_change_bytes(change), 0) >=
           max64(LEAST_CHANGE, DEVIATIONS * change->error);
}
