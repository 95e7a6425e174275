#include "analysis/compare/pair.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/gpu_figures.h"
#include "analysis/stacks/moment.h"
#include "base/alloc.h"
#include "base/units.h"

const char *side_name(enum side side)
{
    return side == SIDE_OLD ? "old" : "new";
}

bool pair_has_figure(const struct pair *pair, enum figure figure)
{
    if (figure_is_of_gpus(figure))
        return pair->samples[SIDE_OLD].has_gpu || pair->samples[SIDE_NEW].has_gpu;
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

static int compare_rank_numbers(const void *left, const void *right)
{
    const struct rank_change *a = left;
    const struct rank_change *b = right;

    return a->step != b->step ? compare64(a->step, b->step) : compare64(a->rank, b->rank);
}

static int compare_rank_changes(const void *left, const void *right)
{
    int order = larger_change_first(((const struct rank_change *)left)->amounts,
                                    ((const struct rank_change *)right)->amounts);

    return order ? order : compare_rank_numbers(left, right);
}

/* One run's ranks, by step and number, each with nothing on the other side yet. */
static struct rank_change *list_ranks(const struct figures *figures, enum side side, bool bound)
{
    struct rank_change *ranks = xcalloc(figures->ranks.count, sizeof *ranks);
    struct rank_change *next = ranks;

    for (size_t i = 0; i < figures->node_count; i++) {
        for (size_t j = 0; j < figures->nodes[i].rank_count; j++, next++) {
            struct rank_amount rank = figures_rank(figures, &figures->nodes[i], j);
            const struct step_figures *step = figures_step(figures, rank.step);

            *next = (struct rank_change){step->number, step->label, rank.rank,
                                         .amounts = {AMOUNT_UNKNOWN, AMOUNT_UNKNOWN}};
            next->hosts[side] = rank.node->host;
            next->amounts[side] = rank.pss;
            next->amounts[side].partial |= bound;
        }
    }
    SORT(ranks, figures->ranks.count, compare_rank_numbers);
    return ranks;
}

static void pair_ranks(struct pair *pair, const struct rank_change *old,
                       const struct rank_change *new)
{
    size_t old_count = old ? pair->samples[SIDE_OLD].rank_count : 0;
    size_t new_count = new ? pair->samples[SIDE_NEW].rank_count : 0;

    for (size_t i = 0, j = 0; i < old_count || j < new_count;) {
        int order = i == old_count   ? 1
                    : j == new_count ? -1
                                     : compare_rank_numbers(&old[i], &new[j]);
        struct rank_change *change = XAPPEND(pair->ranks, pair->rank_count);

        *change = order >= 0 ? new[j++] : old[i];
        if (order <= 0) {
            change->hosts[SIDE_OLD] = old[i].hosts[SIDE_OLD];
            change->amounts[SIDE_OLD] = old[i++].amounts[SIDE_OLD];
        }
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

static char *name_mark(const struct round *round)
{
    return round->occurrence > 1 ? xasprintf("mark '%s' #%d", round->mark, round->occurrence)
                                 : xasprintf("mark '%s'", round->mark);
}

static void name_pair(struct pair *pair, const struct match *match)
{
    if (match->kind == MATCH_PEAK) {
        pair->name = xstrdup("the peak");
        return;
    }
    const struct snapshot *old = match->snapshots[SIDE_OLD];
    const struct snapshot *new = match->snapshots[SIDE_NEW];
    const struct round *round = old ? &old->round : &new->round;

    pair->mark = round->mark;
    pair->occurrence = round->occurrence;
    pair->name = round->mark ? name_mark(round) : xstrdup(format_duration(round->time_ms).text);
    if (round->mark && new &&new->round.mark &&
        (strcmp(round->mark, new->round.mark) != 0 || round->occurrence != new->round.occurrence)) {
        char *from = pair->name, *to = name_mark(&new->round);

        pair->other_mark = &new->round;
        pair->name = xasprintf("%s, then %s", from, to);
        free(from);
        free(to);
    }
}

static struct sample sample_of(const struct figures *figures, bool bound)
{
    const struct host_figures *host = figures->largest_daemon_host;
    struct gpu_figures gpu = gpu_figures_of(figures);
    struct sample sample = {
        .time_ms = figures->time_ms,
        .figures = {[FIGURE_JOB] = figures->ranks.total,
                    [FIGURE_MEAN_RANK] = figures->ranks.mean,
                    [FIGURE_LARGEST_RANK] = figures->ranks.max,
                    [FIGURE_DAEMONS] = figures->daemons.total,
                    [FIGURE_LARGEST_DAEMON] = host ? host->daemons.total : AMOUNT_UNKNOWN,
                    [FIGURE_GPU] = gpu.total,
                    [FIGURE_GPU_RANK] = gpu.max},
        .has_gpu = gpu_may_be_used(&gpu),
        .has_daemons = figures->daemons.count > 0,
        .outside_pss = sum_available(figures->ranks.swap.bytes, figures->ranks.hugetlb.bytes),
        .host_count = figures->host_count,
        .rank_count = figures->ranks.count};

    /* A rank that was never sampled, or a daemon that was not read, may have been the largest. */
    sample.figures[FIGURE_JOB].partial |= figures->ranks.max.partial;
    sample.figures[FIGURE_LARGEST_DAEMON].partial = figures->daemons.total.partial;
    for (enum figure figure = 0; figure < FIGURES; figure++)
        sample.figures[figure].partial |= bound;
    gpu_figures_release(&gpu);
    return sample;
}

/* Fill in one side's sample and mappings, and return its ranks. A NULL snapshot is the peak. */
static struct rank_change *take_side(struct pair *pair, enum side side, const struct job *job,
                                     const struct snapshot *snapshot, struct breakdown *breakdown)
{
    bool bound = !snapshot && job_may_peak_higher(job);
    struct figures figures;

    if (!snapshot && !job->watched && !(snapshot = job_largest_snapshot(job, false))) {
        pair->samples[side] = (struct sample){.time_ms = UNKNOWN, .outside_pss = UNKNOWN};
        for (enum figure figure = 0; figure < FIGURES; figure++)
            pair->samples[side].figures[figure] = AMOUNT_UNKNOWN;
        return NULL;
    }
    if (snapshot)
        figures_of_snapshot(&figures, job, snapshot);
    else
        figures_of_peak(&figures, job);
    pair->samples[side] = sample_of(&figures, bound);
    struct rank_change *ranks = list_ranks(&figures, side, bound);

    if (!snapshot && (snapshot = job_largest_snapshot(job, true))) {
        figures_release(&figures);
        figures_of_snapshot(&figures, job, snapshot);
    }
    pair->samples[side].snapshot = snapshot;
    if (snapshot)
        breakdown_of(breakdown, &figures);
    figures_release(&figures);
    return ranks;
}

static const struct stacks *stacks_at(const struct match *match, const struct job *job,
                                      enum side side)
{
    const struct snapshot *snapshot = match->snapshots[side];

    if (match->kind == MATCH_PEAK && job->watched)
        return stacks_untimed(job->record);
    if (match->kind == MATCH_PEAK)
        snapshot = job_largest_snapshot(job, false);
    return snapshot ? stacks_of_snapshot(job->record, snapshot) : NULL;
}

void pair_build(struct pair *pair, const struct match *match, const struct job jobs[SIDES],
                enum site_grouping by)
{
    struct rank_change *ranks[SIDES] = {0};
    struct breakdown splits[SIDES] = {0};

    *pair = (struct pair){.kind = match->kind};
    name_pair(pair, match);
    for (enum side side = 0; side < SIDES; side++) {
        pair->present[side] = match->kind == MATCH_PEAK || match->snapshots[side];
        if (pair->present[side])
            ranks[side] = take_side(pair, side, &jobs[side], match->snapshots[side], &splits[side]);
    }
    pair_ranks(pair, ranks[SIDE_OLD], ranks[SIDE_NEW]);
    pair->rank_mappings = pair_parts(&splits[SIDE_OLD].ranks, &splits[SIDE_NEW].ranks);
    pair->daemon_mappings = pair_parts(&splits[SIDE_OLD].daemons, &splits[SIDE_NEW].daemons);
    pair->sites = site_changes_between(stacks_at(match, &jobs[SIDE_OLD], SIDE_OLD),
                                       stacks_at(match, &jobs[SIDE_NEW], SIDE_NEW), by,
                                       jobs[SIDE_OLD].record != jobs[SIDE_NEW].record);
    for (enum side side = 0; side < SIDES; side++) {
        free(ranks[side]);
        breakdown_release(&splits[side]);
    }
}

void pair_release(struct pair *pair)
{
    free(pair->name);
    free(pair->ranks);
    site_changes_release(&pair->sites);
    free(pair->rank_mappings.items);
    free(pair->daemon_mappings.items);
}
