#include "analysis/compare/highlights.h"

#include <stdlib.h>

#include "base/alloc.h"

static bool grew(const struct amount amounts[SIDES])
{
    int64_t bytes;

    return change_bytes(amounts, &bytes) && bytes > 0;
}

const struct rank_change *rank_that_grew_most(const struct pair *pair)
{
    for (size_t i = 0; i < pair->rank_count; i++)
        if (grew(pair->ranks[i].amounts))
            return &pair->ranks[i];
    return NULL;
}

struct mapping_changes highlight_mappings(const struct mapping_changes *changes, size_t most)
{
    struct mapping_changes shown = {0};
    struct mapping_change rest = {0};
    bool has_growth = false;

    for (size_t i = 0; i < changes->count; i++) {
        const struct amount *amounts = changes->items[i].amounts;

        if (i < most ? amounts[SIDE_OLD].bytes != amounts[SIDE_NEW].bytes
                     : !has_growth && grew(amounts)) {
            *XAPPEND(shown.items, shown.count) = changes->items[i];
            has_growth |= grew(amounts);
            continue;
        }
        for (int side = 0; side < SIDES; side++) {
            rest.amounts[side].bytes = sum_known(rest.amounts[side].bytes, amounts[side].bytes);
            rest.amounts[side].partial |= amounts[side].partial;
        }
    }
    if (shown.count > 0 && shown.count < changes->count)
        *XAPPEND(shown.items, shown.count) = rest;
    return shown;
}

struct candidate {
    size_t index;
    enum ruling ruling;
    int64_t change;
};

static int compare_interest(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    if (a->ruling != b->ruling)
        return compare64(b->ruling, a->ruling);
    return a->change != b->change ? compare64(b->change, a->change)
                                  : compare64((int64_t)a->index, (int64_t)b->index);
}

bool *highlight_pairs(const struct comparison *comparison, const struct gate *gate, size_t most)
{
    bool *shown = xcalloc(comparison->pair_count + 1, sizeof *shown);
    const struct pair *grown = job_changed_most(comparison, true);
    struct candidate *candidates = NULL;
    size_t count = 0;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        int64_t bytes = 0;

        change_bytes(pair_figure(pair, FIGURE_JOB).amounts, &bytes);
        if (pair_is_matched(pair))
            *XAPPEND(candidates, count) =
                (struct candidate){i, gate_rule_pair(gate, pair), llabs(bytes)};
        shown[i] = pair == grown;
    }
    SORT(candidates, count, compare_interest);
    for (size_t i = 0; i < count && i < most; i++)
        shown[candidates[i].index] = true;
    free(candidates);
    return shown;
}
