#include "analysis/compare/site_changes.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/keyed_list.h"

enum {
    LEAST_CHANGE = 256 * KIB,
    DEVIATIONS = 3
};

/* Those of the old side come first. */
static void merge(struct site_change *into, const struct site_change *more)
{
    for (enum side side = 0; side < SIDES; side++)
        amount_add(&into->amounts[side], more->amounts[side]);
    into->error = (int64_t)fmin(hypot((double)into->error, (double)more->error), 0x1p60);
    into->function = more->function;
    into->is_matched |= into->row && into->side != more->side;
    if (!into->row || into->side != more->side) {
        into->side = more->side;
        into->row = more->row;
    }
}

static void match_lines(struct keyed_list *matched, const struct site_list *list, enum side side)
{
    uint64_t *functions = site_list_keys(list, SITE_BETWEEN_EDITS);
    uint64_t *lines = site_list_keys(list, SITE_BETWEEN_RUNS);

    for (size_t i = 0; i < list->count; i++) {
        const struct site_figures *row = &list->sites[i];
        const uint64_t key[] = {functions[i], lines[i]};
        struct site_change one = {side, row, .error = max64(row->error, 0),
                                  .function = functions[i]};

        one.amounts[side] =
            (struct amount){row->resident, false, site_size_is_rough(row->resident, row->error)};
        merge(keyed_item(matched, key, sizeof key, sizeof one), &one);
    }
    free(functions);
    free(lines);
}

static int compare_places(const struct frame *a, const struct frame *b)
{
    return a->function ? compare64(a->line, b->line) : compare64(a->offset, b->offset);
}

/* By function. Within one, what only the old side has, then only the new, each by its lines. */
static int compare_unmatched(const void *left, const void *right, void *lists)
{
    const struct site_change *a = *(void *const *)left, *b = *(void *const *)right;
    const struct stacks *stacks = ((const struct site_list *)lists)[a->side].stacks;
    const struct site *one = a->row->site, *other = b->row->site;

    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    if (a->is_matched != b->is_matched || a->side != b->side)
        return compare64(a->side + a->is_matched, b->side + b->is_matched);
    int order = compare_places(&a->row->own, &b->row->own);

    for (size_t i = 0; order == 0 && i < one->frame_count && i < other->frame_count; i++)
        order = compare_places(site_frame(stacks, one, i), site_frame(stacks, other, i));
    return order;
}

/* Add the sites of one function, of which so many on each side are to be matched: in order if the
 * sides have equally many, and else all in one. */
static void add_function(struct site_changes *changes, void *const *sites, size_t count,
                         const size_t unmatched[SIDES])
{
    size_t first = changes->count, old = unmatched[SIDE_OLD], new = unmatched[SIDE_NEW];

    for (size_t i = 0; i < count; i++) {
        if (old == new &&i >= old && i < old + new) {
            merge(&changes->items[first + i - old], sites[i]);
        } else if (old != new &&old > 0 && new > 0 && i > 0 && i < old + new) {
            merge(&changes->items[first], sites[i]);
            changes->items[first].joined = true;
        } else {
            *XAPPEND(changes->items, changes->count) = *(struct site_change *)sites[i];
        }
    }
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
    SCOPED(keyed_list) all = {0};

    if (!old || !new || old->site_count == 0 || new->site_count == 0)
        return changes;
    for (enum side side = 0; side < SIDES; side++) {
        site_list_build(&changes.lists[side], side == SIDE_OLD ? old : new, NULL, by);
        match_lines(&all, &changes.lists[side], side);
    }
    if (all.count > 0)
        qsort_r(all.items, all.count, sizeof *all.items, compare_unmatched, changes.lists);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        const struct site_change *first = all.items[start], *site;
        size_t unmatched[SIDES] = {0};

        for (; end < all.count && (site = all.items[end])->function == first->function; end++)
            unmatched[site->side] += lines_may_move && !site->is_matched;
        add_function(&changes, &all.items[start], end - start, unmatched);
    }
    SORT(changes.items, changes.count, compare_changes);
    return changes;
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
