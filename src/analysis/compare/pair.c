#include "analysis/compare/pair.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/gpu_figures.h"
#include "analysis/stacks/moment.h"
#include "base/alloc.h"
#include "base/keyed_list.h"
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

bool change_bytes(const struct amount *amounts, int64_t *bytes)
{
    const struct amount *old = &amounts[SIDE_OLD];
    const struct amount *new = &amounts[SIDE_NEW];

    if (old->bytes < 0 || new->bytes < 0 || (old->partial && new->partial))
        return false;
    *bytes = new->bytes - old->bytes;
    return true;
}

double change_percent(const struct amount *amounts)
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

static int compare_mapping_changes(const void *left, const void *right)
{
    const struct mapping_change *a = left, *b = right;
    int order = larger_change_first(a->amounts, b->amounts);

    if (order == 0)
        order = compare64(a->kind, b->kind);
    return order ? order : compare_names(a->name, b->name);
}

static struct mapping_changes pair_parts(const struct breakdown_part *old,
                                         const struct breakdown_part *new)
{
    const struct breakdown_part *parts[SIDES] = {old, new};
    struct mapping_changes changes = {0};
    struct keyed_list all = {0};

    if (!old->row_count || !new->row_count)
        return changes;
    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < parts[side]->row_count; i++) {
            const struct mapping *row = &parts[side]->rows[i];
            char *key = xasprintf("%d %s", row->kind, row->name);
            struct mapping_change *change = keyed_item(&all, key, strlen(key), sizeof *change);

            if (!change->name)
                *change = (struct mapping_change){
                    row->kind, row->name, {{.partial = old->partial}, {.partial = new->partial}}};
            change->amounts[side].bytes = row->pss;
            free(key);
        }
    }
    for (size_t i = 0; i < all.count; i++)
        *XAPPEND(changes.items, changes.count) = *(struct mapping_change *)all.items[i];
    keyed_list_release(&all);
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

static void take_figures(struct pair *pair, enum side side, const struct figures *figures,
                         bool bound)
{
    const struct host_figures *host = figures->largest_daemon_host;
    struct gpu_figures gpu = gpu_figures_of(figures);
    struct amount amounts[FIGURES] = {[FIGURE_JOB] = figures->ranks.total,
                                      [FIGURE_MEAN_RANK] = figures->ranks.mean,
                                      [FIGURE_LARGEST_RANK] = figures->ranks.max,
                                      [FIGURE_DAEMONS] = figures->daemons.total,
                                      [FIGURE_LARGEST_DAEMON] =
                                          host ? host->daemons.total : AMOUNT_UNKNOWN,
                                      [FIGURE_GPU] = gpu.total,
                                      [FIGURE_GPU_RANK] = gpu.max};

    pair->samples[side] = (struct sample){
        .time_ms = figures->time_ms,
        .has_gpu = gpu_may_be_used(&gpu),
        .has_daemons = figures->daemons.count > 0,
        .outside_pss = sum_available(figures->ranks.swap.bytes, figures->ranks.hugetlb.bytes),
        .host_count = figures->host_count,
        .hosts_with_ranks = figures->hosts_with_ranks,
        .rank_count = figures->ranks.count};
    /* A rank that was never sampled, or a daemon that was not read, may have been the largest. */
    amounts[FIGURE_JOB].partial |= figures->ranks.max.partial;
    amounts[FIGURE_LARGEST_DAEMON].partial = figures->daemons.total.partial;
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        amounts[figure].partial |= bound;
        /* A mean of only some ranks bounds nothing. */
        if (amounts[figure].bytes >= 0 && !(figure == FIGURE_MEAN_RANK && amounts[figure].partial))
            pair->figures[figure][side] = amounts[figure];
    }
    gpu_figures_release(&gpu);
}

/* Fill in one side's sample and mappings, and return its ranks. A NULL snapshot is the peak. */
static struct rank_change *take_side(struct pair *pair, enum side side, const struct job *job,
                                     const struct snapshot *snapshot, struct breakdown *breakdown)
{
    bool bound = !snapshot && job_may_peak_higher(job);

    if (!snapshot && !job->watched && !(snapshot = job_largest_snapshot(job, false))) {
        pair->samples[side] = (struct sample){.time_ms = UNKNOWN, .outside_pss = UNKNOWN};
        return NULL;
    }
    struct figures figures = figures_at(job, snapshot);
    take_figures(pair, side, &figures, bound);
    struct rank_change *ranks = list_ranks(&figures, side, bound);

    if (!snapshot && (snapshot = job_largest_snapshot(job, true))) {
        figures_release(&figures);
        figures = figures_at(job, snapshot);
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
        for (enum figure figure = 0; figure < FIGURES; figure++)
            pair->figures[figure][side] = AMOUNT_UNKNOWN;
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

static bool grew(const struct amount *amounts)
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

static const struct {
    const char *key;
    const char *label;
    const char *peak_label;
} names[FIGURES] = {
    [FIGURE_JOB] = {"job", "Job total", "Job total"},
    [FIGURE_MEAN_RANK] = {"mean", "Mean rank", "Mean of ranks' peaks"},
    [FIGURE_LARGEST_RANK] = {"rank", "Largest rank", "Largest rank"},
    [FIGURE_DAEMONS] = {"daemons", "All daemons", "Sum of daemons' peaks"},
    [FIGURE_LARGEST_DAEMON] = {"daemon", "Largest daemon", "Largest daemon"},
    [FIGURE_GPU] = {"gpu", "GPU total", "GPU total"},
    [FIGURE_GPU_RANK] = {"gpu_rank", "Largest rank on GPUs", "Largest rank on GPUs"},
};

const char *figure_key(enum figure figure)
{
    return names[figure].key;
}

const char *figure_label(const struct pair *pair, enum figure figure)
{
    return pair->kind == MATCH_PEAK ? names[figure].peak_label : names[figure].label;
}

char *rank_name(const struct pair *pair, const struct rank_change *rank)
{
    if (rank->step == 0)
        return xstrdup(STEP_COMMAND);
    if (pair->several_steps && rank->step_label)
        return xasprintf("%d of %s", rank->rank, rank->step_label);
    return xasprintf("%d", rank->rank);
}

struct label format_amount(const struct amount *amount)
{
    struct label label = {"-"};

    if (amount->bytes >= 0)
        snprintf(label.text, sizeof label.text, "%s%s%.24s", amount->partial ? ">=" : "",
                 amount->estimated ? "~" : "", format_size(amount->bytes).text);
    return label;
}

static struct label qualify(const struct amount *amounts, int64_t bytes, const char *size)
{
    const struct amount *old = &amounts[SIDE_OLD];
    const struct amount *new = &amounts[SIDE_NEW];
    const char *bound = new->partial ? ">=" : old->partial ? "<=" : "";
    const char *sign = bytes > 0 ? "+" : bytes < 0 ? "-" : "";
    struct label label;

    snprintf(label.text, sizeof label.text, "%s%s%s%.26s", bound,
             old->estimated || new->estimated ? "~" : "", sign, size);
    return label;
}

struct label format_change(const struct amount *amounts)
{
    int64_t bytes;

    if (!change_bytes(amounts, &bytes))
        return (struct label){"-"};
    return qualify(amounts, bytes, format_size(llabs(bytes)).text);
}

struct label format_change_percent(const struct amount *amounts)
{
    double percent = change_percent(amounts);
    struct label size;

    if (isnan(percent))
        return (struct label){"-"};
    snprintf(size.text, sizeof size.text, "%.1f%%", fabs(percent));
    return qualify(amounts, (percent > 0) - (percent < 0), size.text);
}
