#include "analysis/compare/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/compare/warnings.h"
#include "analysis/summary.h"
#include "base/alloc.h"
#include "base/units.h"

const char *side_name(enum side side)
{
    return side == SIDE_OLD ? "old" : "new";
}

bool pair_has_figure(const struct pair *pair, enum figure figure)
{
    return !figure_is_of_daemons(figure) || pair->samples[SIDE_OLD].has_daemons ||
           pair->samples[SIDE_NEW].has_daemons;
}

struct change pair_figure(const struct pair *pair, enum figure figure)
{
    struct change change;

    for (int side = 0; side < SIDES; side++) {
        struct amount amount = pair->samples[side].figures[figure];

        if (!pair->present[side] || amount.bytes < 0 ||
            (figure == FIGURE_MEAN_RANK && amount.partial))
            amount = (struct amount){.bytes = UNKNOWN};
        change.amounts[side] = amount;
    }
    return change;
}

bool change_bytes(const struct amount amounts[SIDES], int64_t *bytes)
{
    const struct amount *old = &amounts[SIDE_OLD];
    const struct amount *new = &amounts[SIDE_NEW];

    if (old->bytes < 0 || new->bytes < 0 || (old->partial && new->partial))
        return false;
    *bytes = new->bytes - old->bytes;
    return true;
}

double change_percent(const struct amount amounts[SIDES])
{
    int64_t bytes;

    if (!change_bytes(amounts, &bytes) || amounts[SIDE_OLD].bytes == 0)
        return NAN;
    return 100 * (double)bytes / (double)amounts[SIDE_OLD].bytes;
}

static int larger_change_first(const struct amount a[SIDES], const struct amount b[SIDES])
{
    int64_t first;
    int64_t second;

    return compare64(change_bytes(b, &second) ? llabs(second) : UNKNOWN,
                     change_bytes(a, &first) ? llabs(first) : UNKNOWN);
}

static int compare_rank_changes(const void *left, const void *right)
{
    const struct rank_change *a = left;
    const struct rank_change *b = right;
    int order = larger_change_first(a->amounts, b->amounts);

    if (order == 0)
        order = compare64(a->step, b->step);
    return order ? order : compare64(a->rank, b->rank);
}

static void take_rank(struct rank_change *change, enum side side, const struct rank_sample *rank)
{
    change->step = rank->step;
    change->rank = rank->rank;
    change->hosts[side] = rank->host;
    change->amounts[side] = rank->amount;
}

static void pair_ranks(struct pair *pair)
{
    const struct sample *old = &pair->samples[SIDE_OLD];
    const struct sample *new = &pair->samples[SIDE_NEW];

    for (size_t i = 0, j = 0; i < old->rank_count || j < new->rank_count;) {
        int order = i == old->rank_count   ? 1
                    : j == new->rank_count ? -1
                                           : rank_sample_compare(&old->ranks[i], &new->ranks[j]);
        struct rank_change *change = XAPPEND(pair->ranks, pair->rank_count);

        change->amounts[SIDE_OLD].bytes = change->amounts[SIDE_NEW].bytes = UNKNOWN;
        if (order <= 0)
            take_rank(change, SIDE_OLD, &old->ranks[i++]);
        if (order >= 0)
            take_rank(change, SIDE_NEW, &new->ranks[j++]);
        pair->several_steps |= change->step != pair->ranks[0].step;
    }
    SORT(pair->ranks, pair->rank_count, compare_rank_changes);
}

static int compare_mapping_names(const void *left, const void *right)
{
    const struct mapping_change *a = left;
    const struct mapping_change *b = right;

    return a->kind != b->kind ? compare64(a->kind, b->kind) : compare_names(a->name, b->name);
}

static int compare_mapping_changes(const void *left, const void *right)
{
    int order = larger_change_first(((const struct mapping_change *)left)->amounts,
                                    ((const struct mapping_change *)right)->amounts);

    return order ? order : compare_mapping_names(left, right);
}

static struct mapping_changes pair_parts(const struct breakdown_part *old,
                                         const struct breakdown_part *new)
{
    const struct breakdown_part *parts[SIDES] = {old, new};
    struct mapping_changes changes = {0};
    size_t kept = 0;

    if (!old->row_count || !new->row_count)
        return changes;
    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < parts[side]->row_count; i++) {
            const struct mapping *row = &parts[side]->rows[i];
            struct mapping_change *change = XAPPEND(changes.items, changes.count);

            *change = (struct mapping_change){
                row->kind, row->name, {{.partial = old->partial}, {.partial = new->partial}}};
            change->amounts[side].bytes = row->pss;
        }
    }
    SORT(changes.items, changes.count, compare_mapping_names);
    for (size_t i = 0; i < changes.count; i++) {
        if (kept == 0 || compare_mapping_names(&changes.items[kept - 1], &changes.items[i]) != 0) {
            changes.items[kept++] = changes.items[i];
            continue;
        }
        for (int side = 0; side < SIDES; side++) {
            int64_t *bytes = &changes.items[kept - 1].amounts[side].bytes;

            *bytes = sum_known(*bytes, changes.items[i].amounts[side].bytes);
        }
    }
    changes.count = kept;
    SORT(changes.items, changes.count, compare_mapping_changes);
    return changes;
}

static void pair_mappings(struct pair *pair, const struct record *const records[SIDES])
{
    struct breakdown old;
    struct breakdown new;

    if (!pair->samples[SIDE_OLD].snapshot || !pair->samples[SIDE_NEW].snapshot)
        return;
    breakdown_build(&old, records[SIDE_OLD], pair->samples[SIDE_OLD].snapshot);
    breakdown_build(&new, records[SIDE_NEW], pair->samples[SIDE_NEW].snapshot);
    pair->rank_mappings = pair_parts(&old.ranks, &new.ranks);
    pair->daemon_mappings = pair_parts(&old.daemons, &new.daemons);
    breakdown_release(&old);
    breakdown_release(&new);
}

static void name_pair(struct pair *pair, const struct match *match)
{
    if (match->kind == MATCH_PEAK) {
        pair->name = xstrdup("the peak");
        return;
    }
    const struct snapshot *old = match->snapshots[SIDE_OLD];
    const struct round *round = old ? &old->round : &match->snapshots[SIDE_NEW]->round;

    pair->mark = round->mark;
    pair->occurrence = round->occurrence;
    if (!round->mark)
        pair->name = xstrdup(format_duration(round->time_ms).text);
    else if (round->occurrence > 1)
        pair->name = xasprintf("mark '%s' #%d", round->mark, round->occurrence);
    else
        pair->name = xasprintf("mark '%s'", round->mark);
}

static void build_pair(struct pair *pair, const struct match *match,
                       const struct record *const records[SIDES])
{
    pair->kind = match->kind;
    name_pair(pair, match);
    for (int side = 0; side < SIDES; side++) {
        pair->present[side] = match->kind == MATCH_PEAK || match->snapshots[side];
        if (match->kind == MATCH_PEAK)
            sample_of_peak(&pair->samples[side], records[side]);
        else if (match->snapshots[side])
            sample_of_snapshot(&pair->samples[side], records[side], match->snapshots[side]);
    }
    pair_ranks(pair);
    pair_mappings(pair, records);
    for (int side = 0; side < SIDES; side++)
        sample_release(&pair->samples[side]);
}

void comparison_build(struct comparison *comparison, const struct record *const records[SIDES],
                      const char *const paths[SIDES])
{
    size_t count;
    struct match *matches = match_runs(records, &count);

    *comparison = (struct comparison){.records = {records[SIDE_OLD], records[SIDE_NEW]},
                                      .paths = {paths[SIDE_OLD], paths[SIDE_NEW]},
                                      .pairs = xcalloc(count, sizeof(struct pair)),
                                      .pair_count = count};
    for (size_t i = 0; i < count; i++)
        build_pair(&comparison->pairs[i], &matches[i], records);
    free(matches);
    warnings_add(comparison);
}

void comparison_release(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->pair_count; i++) {
        free(comparison->pairs[i].name);
        free(comparison->pairs[i].ranks);
        free(comparison->pairs[i].rank_mappings.items);
        free(comparison->pairs[i].daemon_mappings.items);
    }
    for (size_t i = 0; i < comparison->warning_count; i++)
        free(comparison->warnings[i]);
    free(comparison->pairs);
    free(comparison->warnings);
    *comparison = (struct comparison){0};
}
