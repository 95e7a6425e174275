#include "analysis/compare/pair.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/gpu_figures.h"
#include "analysis/stacks/moment.h"
#include "base/alloc.h"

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

int64_t change_or_zero(const struct amount *amounts)
{
    int64_t bytes;

    return change_bytes(amounts, &bytes) ? bytes : 0;
}

double change_percent(const struct amount *amounts)
{
    int64_t bytes;

    if (!change_bytes(amounts, &bytes) || amounts[SIDE_OLD].bytes == 0)
        return NAN;
    return 100 * (double)bytes / (double)amounts[SIDE_OLD].bytes;
}

static int compare_identities(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    if (a->group != b->group)
        return compare64(a->group, b->group);
    return a->rank != b->rank ? compare64(a->rank, b->rank) : compare_names(a->name, b->name);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int64_t first, second;
    int order = compare64(change_bytes(b->amounts, &second) ? llabs(second) : UNKNOWN,
                          change_bytes(a->amounts, &first) ? llabs(first) : UNKNOWN);

    return order ? order : compare_identities(a, b);
}

/* Set the items of two runs side by side, and free them. */
static struct changes join(struct changes old, struct changes new)
{
    struct changes all = {0};

    SORT(old.items, old.count, compare_identities);
    SORT(new.items, new.count, compare_identities);
    for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
        int order = i == old.count   ? 1
                    : j == new.count ? -1
                                     : compare_identities(&old.items[i], &new.items[j]);
        struct change *change = XAPPEND(all.items, all.count);

        *change = order >= 0 ? new.items[j++] : old.items[i];
        if (order <= 0) {
            change->hosts[SIDE_OLD] = old.items[i].hosts[SIDE_OLD];
            change->amounts[SIDE_OLD] = old.items[i++].amounts[SIDE_OLD];
        }
        all.has_several_groups |= change->group != all.items[0].group;
    }
    SORT(all.items, all.count, compare_changes);
    for (size_t i = 0; i < all.count && !all.grown; i++)
        all.grown = change_or_zero(all.items[i].amounts) > 0 ? &all.items[i] : NULL;
    free(old.items);
    free(new.items);
    return all;
}

static struct changes list_ranks(const struct figures *figures, enum side side, bool bound)
{
    struct changes ranks = {0};

    for (size_t i = 0; i < figures->node_count; i++) {
        for (size_t j = 0; j < figures->nodes[i].rank_count; j++) {
            struct rank_amount rank = figures_rank(figures, &figures->nodes[i], j);
            const struct step_figures *step = figures_step(figures, rank.step);
            struct change *next = XAPPEND(ranks.items, ranks.count);

            *next = (struct change){step->number, rank.rank, .step_label = step->label,
                                    .amounts = {AMOUNT_UNKNOWN, AMOUNT_UNKNOWN}};
            next->hosts[side] = rank.node->host;
            next->amounts[side] = rank.pss;
            next->amounts[side].partial |= bound;
        }
    }
    return ranks;
}

static struct changes pair_mappings(const struct breakdown_part *old,
                                    const struct breakdown_part *new)
{
    struct changes lists[SIDES] = {0};

    for (enum side side = 0; side < SIDES && old->row_count && new->row_count; side++) {
        const struct breakdown_part *part = side == SIDE_OLD ? old : new;

        for (const struct mapping *row = part->rows; row < part->rows + part->row_count; row++) {
            struct change *next = XAPPEND(lists[side].items, lists[side].count);

            *next =
                (struct change){(int32_t)row->kind, .name = row->name,
                                .amounts = {{0, old->partial, false}, {0, new->partial, false}}};
            next->amounts[side].bytes = row->pss;
        }
    }
    return join(lists[SIDE_OLD], lists[SIDE_NEW]);
}

static char *name_mark(const struct round *round)
{
    return round->occurrence > 1 ? xasprintf("mark '%s' #%d", round->mark, round->occurrence)
                                 : xasprintf("mark '%s'", round->mark);
}

static char *name_pair(struct pair *pair)
{
    const struct snapshot *old = pair->snapshots[SIDE_OLD], *new = pair->snapshots[SIDE_NEW];
    const struct snapshot *first = old ? old : new;

    if (!first)
        return xstrdup("the peak");
    if (pair->kind == PAIR_TIMER)
        return xstrdup(format_duration(first->round.time_ms).text);
    pair->mark = &first->round;
    char *from = name_mark(pair->mark), *to = new ? name_mark(&new->round) : NULL;

    pair->other_mark = to && strcmp(from, to) != 0 ? &new->round : NULL;
    char *name = pair->other_mark ? xasprintf("%s, then %s", from, to) : xstrdup(from);

    free(from);
    free(to);
    return name;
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

/* What a run has at the point, until it is joined with that of the other. */
struct half {
    struct changes ranks;
    struct breakdown mappings;
    const struct stacks *stacks;
};

static struct half take_side(struct pair *pair, enum side side, const struct job *job)
{
    const struct snapshot *snapshot = pair->snapshots[side];
    bool bound = !snapshot && job_may_peak_higher(job);

    if (!pair_has_side(pair, side) ||
        (!snapshot && !job->watched && !(snapshot = job_largest_snapshot(job, false))))
        return (struct half){0};
    struct figures figures = figures_at(job, snapshot);
    struct half half = {list_ranks(&figures, side, bound),
                        .stacks = snapshot ? stacks_of_snapshot(job->record, snapshot)
                                           : stacks_untimed(job->record)};

    take_figures(pair, side, &figures, bound);
    if (!snapshot && (snapshot = job_largest_snapshot(job, true))) {
        figures_release(&figures);
        figures = figures_at(job, snapshot);
    }
    pair->samples[side].snapshot = snapshot;
    if (snapshot)
        breakdown_of(&half.mappings, &figures);
    figures_release(&figures);
    return half;
}

void pair_build(struct pair *pair, const struct job jobs[SIDES], enum site_grouping by)
{
    pair->name = name_pair(pair);
    for (enum side side = 0; side < SIDES; side++) {
        pair->samples[side] = (struct sample){.time_ms = UNKNOWN, .outside_pss = UNKNOWN};
        for (enum figure figure = 0; figure < FIGURES; figure++)
            pair->figures[figure][side] = AMOUNT_UNKNOWN;
    }
    struct half old = take_side(pair, SIDE_OLD, &jobs[SIDE_OLD]);
    struct half new = take_side(pair, SIDE_NEW, &jobs[SIDE_NEW]);

    pair->ranks = join(old.ranks, new.ranks);
    pair->rank_mappings = pair_mappings(&old.mappings.ranks, &new.mappings.ranks);
    pair->daemon_mappings = pair_mappings(&old.mappings.daemons, &new.mappings.daemons);
    pair->sites = site_changes_between(old.stacks, new.stacks, by,
                                       jobs[SIDE_OLD].record != jobs[SIDE_NEW].record);
    breakdown_release(&old.mappings);
    breakdown_release(&new.mappings);
}

void pair_release(struct pair *pair)
{
    free(pair->name);
    free(pair->ranks.items);
    free(pair->rank_mappings.items);
    free(pair->daemon_mappings.items);
    site_changes_release(&pair->sites);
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
    return pair->kind == PAIR_PEAK ? names[figure].peak_label : names[figure].label;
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
