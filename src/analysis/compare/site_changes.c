#include "analysis/compare/site_changes.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/stacks/site_keys.h"
#include "base/alloc.h"

enum {
    LEAST_CHANGE = 256 * KIB,
    DEVIATIONS = 3
};

struct candidate {
    uint64_t function_key;
    uint64_t line_key;
    enum side side;
    const struct stacks *stacks;
    const struct site *site;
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
    return order ? order : compare64(a->site - b->site, 0);
}

static int compare_lines(const void *left, const void *right)
{
    const struct candidate *a = ((const struct group *)left)->first;
    const struct candidate *b = ((const struct group *)right)->first;
    int order = 0;

    for (size_t i = 0; order == 0 && i < a->site->frame_count && i < b->site->frame_count; i++) {
        const struct frame *one = site_frame(a->stacks, a->site, i);
        const struct frame *other = site_frame(b->stacks, b->site, i);

        order = one->function ? compare64(one->line, other->line)
                              : compare64(one->offset, other->offset);
    }
    return order;
}

static void add_group(struct site_change *change, struct group group)
{
    for (const struct candidate *at = group.first; at < group.first + group.count; at++) {
        struct amount *amount = &change->amounts[at->side];
        int64_t error = max64(at->site->error, 0);

        amount->bytes = sum_known(amount->bytes, max64(at->site->resident, 0));
        amount->estimated |= site_size_is_rough(at->site->resident, error);
        change->error = (int64_t)fmin(hypot((double)change->error, (double)error), 0x1p60);
        if (!change->site || at->side == SIDE_NEW) {
            change->stacks = at->stacks;
            change->site = at->site;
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
                                         bool lines_may_move)
{
    struct site_changes changes = {.stacks = {old, new}};
    size_t count = 0;

    if (!old || !new || old->site_count == 0 || new->site_count == 0)
        return changes;
    struct candidate *all = xcalloc(old->site_count + new->site_count, sizeof *all);

    for (enum side side = 0; side < SIDES; side++) {
        const struct stacks *stacks = changes.stacks[side];
        const struct stacks *other = side == SIDE_OLD ? new : old;
        uint64_t *functions = site_keys(stacks, other, SITE_BY_FUNCTION);
        uint64_t *lines = site_keys(stacks, other, SITE_BY_LINE);

        for (size_t i = 0; i < stacks->site_count; i++)
            all[count++] =
                (struct candidate){functions[i], lines[i], side, stacks, &stacks->sites[i]};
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

bool site_change_is_notable(const struct site_change *change)
{
    return distance64(site_change_bytes(change), 0) >=
           max64(LEAST_CHANGE, DEVIATIONS * change->error);
}
