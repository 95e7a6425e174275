#include "analysis/history.h"

#include <stdlib.h>

#include "analysis/order.h"
#include "base/alloc.h"
#include "base/text.h"
#include "record/reading.h"

/* A history's moments, one at a time: its points, and among them any stand-in for its peak. */
struct moment_reader {
    struct point_reader points; /* at the next to be given, if `has_point` */
    bool has_point;
    bool owes_stand_in;
};

static struct moment_reader read_moments(const struct history *history)
{
    struct moment_reader reader = {{.history = history}, .owes_stand_in = history->has_stand_in};

    reader.has_point = point_reader_next(&reader.points);
    return reader;
}

static bool next_moment(struct moment_reader *reader, struct moment *moment)
{
    const struct moment *peak = &reader->points.history->peak;

    if (reader->owes_stand_in &&
        (!reader->has_point || reader->points.moment.time_ms > peak->time_ms)) {
        *moment = *peak;
        moment->rss = UNKNOWN;
        reader->owes_stand_in = false;
        return true;
    }
    if (!reader->has_point)
        return false;
    *moment = reader->points.moment;
    moment->partial = peak->partial;
    reader->has_point = point_reader_next(&reader->points);
    return true;
}

struct curve history_curve(const struct history *history)
{
    struct curve curve = {.known_ms = history->known_ms, .ended_ms = history->ended_ms};
    struct moment_reader reader = read_moments(history);

    for (struct moment moment; next_moment(&reader, &moment);)
        curve_add(&curve, &moment);
    return curve;
}

struct moment history_first(const struct history *history)
{
    struct moment_reader reader = read_moments(history);
    struct moment first = MOMENT_UNKNOWN;

    next_moment(&reader, &first);
    return first;
}

static void find_peak(struct history *history, int64_t known_ms)
{
    const struct statistics *statistics = &history->statistics;

    history->known_ms = known_ms;
    history->has_stand_in = history->peak.partial = false;
    SCOPED(curve) curve = history_curve(history);

    history->peak = curve_peak(&curve);
    /* Statistics see every sample, so they can be ahead of the points that have come. */
    if (statistics->pss.high > max64(history->peak.pss, 0)) {
        history->peak = MOMENT_UNKNOWN;
        history->peak.time_ms =
            statistics->peak_time_ms != UNKNOWN ? statistics->peak_time_ms : known_ms;
        history->peak.pss = statistics->pss.high;
        history->peak.quality = statistics->peak_quality;
        history->peak.brief = history->has_stand_in = true;
    }
    history->peak.thinned = false;
    history->peak.rss = max64(history->peak.rss, statistics->rss.high);
    if (statistics->hwm > history->extras->earlier_hwm)
        history->peak.rss = max64(history->peak.rss, statistics->hwm);
}

static void update_rank(struct history *rank, int64_t known_ms)
{
    find_peak(rank, known_ms);
    SCOPED(curve) curve = history_curve(rank);

    rank->peak.partial = rank->extras->problem && rank->peak.pss >= 0;
    rank->growth = growth_rate(&curve, rank->only_lows);
    rank->lacks_pss = rank->extras->problem || (rank->peak.pss < 0 && rank->statistics.samples > 0);
    for (size_t i = 0; i < curve.count; i++)
        rank->lacks_pss |= curve.moments[i].pss < 0 && !curve.moments[i].brief;
}

/* Work out `last` and the peak. `otherwise` stands in for a curve without points. */
static void find_gpu_peak(struct gpu_history *gpu, struct amount otherwise)
{
    const struct curve *curve = &gpu->curve;

    gpu->peak = gpu->last = curve->count ? AMOUNT_UNKNOWN : otherwise;
    gpu->peak_ms = UNKNOWN;
    for (size_t i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];

        gpu->last = (struct amount){moment->pss, moment->partial, false};
        gpu->peak.partial |= moment->pss < 0 || moment->partial;
        if (moment->pss > gpu->peak.bytes) {
            gpu->peak.bytes = moment->pss;
            gpu->peak_ms = moment->time_ms;
        }
    }
    if (curve->ended_ms != UNKNOWN)
        gpu->last = (struct amount){0};
}

/* It ends when `life` does, holds `otherwise` if it has no points, and is a lower bound if
 * `partial`. */
static void update_gpu(struct gpu_history *gpu, const struct history *life, int64_t otherwise,
                       bool partial)
{
    gpu->timeline.known_ms = life->known_ms;
    gpu->timeline.ended_ms = life->ended_ms;
    gpu->timeline.peak.partial = partial;
    curve_release(&gpu->curve);
    gpu->curve = history_curve(&gpu->timeline);
    find_gpu_peak(gpu, (struct amount){.bytes = otherwise});
    if (partial && gpu->curve.count == 0 && life->ended_ms == UNKNOWN)
        gpu->last = AMOUNT_UNKNOWN;
    gpu->peak = amount_bounded(gpu->peak, partial);
}

static void update_gpus(struct node_history *node)
{
    struct gpu_history *total = node->gpu;
    bool lacks_a_rank = total->problem != NULL;
    int64_t largest = 0;

    for (size_t i = 0; i < node->rank_count; i++) {
        const struct history *rank = node->ranks[i];
        struct gpu_history *gpu = rank->extras->gpu;

        /* A rank with points says by itself when the driver was silent. */
        update_gpu(gpu, rank, gpu_use_of_rank(&total->use, rank->step, rank->rank),
                   total->problem && gpu->timeline.length == 0);
        gpu->growth = growth_rate(&gpu->curve, true);
        lacks_a_rank |= !amount_is_whole(gpu->peak);
        largest = max64(largest, gpu->peak.bytes);
    }
    update_gpu(total, &node->series[SERIES_RANKS], lacks_a_rank && !largest ? UNKNOWN : largest,
               lacks_a_rank || (largest > 0 && total->timeline.length == 0));
}

void history_update(struct node_history *node, const struct gap *loss)
{
    int64_t known_ms = max64(node->last.time_ms, 0);
    int64_t ended_ms = node->series[SERIES_RANKS].ended_ms;

    /* A node that went silent is taken to hold its memory, unless its host was then given up. */
    for (enum series_name name = 0; name < SERIES_COUNT; name++) {
        struct history *series = &node->series[name];

        series->ended_ms = node->reported_end_ms[name];
        if (series->ended_ms == UNKNOWN && node->last.final)
            series->ended_ms = known_ms;
        else if (series->ended_ms == UNKNOWN && loss && name == SERIES_RANKS)
            series->ended_ms = max64(known_ms + 1, loss->time_ms);
        if (node->changed)
            find_peak(series, known_ms);
    }
    /* A node's total leaves out a rank for as long as its PSS is unknown. */
    for (size_t i = 0; node->changed && i < node->rank_count; i++) {
        update_rank(node->ranks[i], known_ms);
        node->series[SERIES_RANKS].peak.partial |= node->ranks[i]->lacks_pss;
    }
    if (node->gpu && (node->changed || ended_ms != node->series[SERIES_RANKS].ended_ms))
        update_gpus(node);
    node->changed = false;
}

/* Wide enough that a running total of any record's figures is exact. */
__extension__ typedef __int128 wide;

enum change_kind {
    CHANGE_MOMENT,
    CHANGE_STALE,
    CHANGE_END
};

struct change {
    int64_t time_ms;
    size_t part;
    enum change_kind kind;
    struct moment moment; /* with CHANGE_MOMENT */
};

/* What the parts hold at one time. All but the sizes count parts. */
struct total {
    wide pss, rss, vsize;
    int64_t present, with_pss, without_rss, without_vsize;
    int64_t estimated, thinned, partial;
};

static const struct moment nothing;

/* `sign` is 1 to put a part into the total, and -1 to take it out. */
static void count_in(struct total *total, const struct moment *part, int64_t sign)
{
    if (moment_is_empty(part))
        return;
    total->pss += (wide)sign * max64(part->pss, 0);
    total->rss += (wide)sign * max64(part->rss, 0);
    total->vsize += (wide)sign * max64(part->vsize, 0);
    total->present += sign;
    total->with_pss += sign * (part->pss >= 0);
    total->without_rss += sign * (part->rss < 0);
    total->without_vsize += sign * (part->vsize < 0);
    total->estimated += sign * (part->pss >= 0 && part->quality != POINT_MEASURED);
    total->thinned += sign * part->thinned;
    total->partial += sign * (part->partial || part->pss < 0);
}

static int64_t narrow(wide value, bool known)
{
    if (!known)
        return UNKNOWN;
    return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

static struct moment moment_of(const struct total *total, int64_t time_ms)
{
    return (struct moment){.time_ms = time_ms,
                           .pss = narrow(total->pss, total->with_pss || !total->present),
                           .rss = narrow(total->rss, !total->without_rss),
                           .vsize = narrow(total->vsize, !total->without_vsize),
                           .quality = total->estimated ? POINT_ESTIMATED : POINT_MEASURED,
                           /* Thinning keeps a part's own highs, but blurs how parts line up. */
                           .thinned = total->thinned && total->present > 1,
                           .partial = total->partial || total->pss > INT64_MAX};
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return a->time_ms != b->time_ms ? compare64(a->time_ms, b->time_ms)
                                    : compare64((int64_t)a->part, (int64_t)b->part);
}

/* Each part's next change, as a heap. */
struct agenda {
    struct moment_reader *readers; /* by part */
    struct change *heap;
    size_t count;
};

/* After its moments, a part goes stale, and then ends. False if it has no more changes. */
static bool advance(const struct agenda *agenda, struct change *change)
{
    struct moment_reader *reader = &agenda->readers[change->part];
    const struct history *part = reader->points.history;
    int64_t stale_ms = max64(part->known_ms, change->time_ms) + 1;
    bool ends = part->ended_ms != UNKNOWN;

    if (change->kind == CHANGE_MOMENT && next_moment(reader, &change->moment))
        change->time_ms = change->moment.time_ms;
    else if (change->kind == CHANGE_MOMENT && (!ends || stale_ms <= part->ended_ms))
        *change = (struct change){stale_ms, change->part, .kind = CHANGE_STALE};
    else if (change->kind != CHANGE_END && ends)
        *change = (struct change){max64(part->ended_ms, change->time_ms), change->part,
                                  .kind = CHANGE_END};
    else
        return false;
    return true;
}

static struct change agenda_take(struct agenda *agenda)
{
    struct change *heap = agenda->heap, first = heap[0], next = first;
    size_t at = 0;

    if (!advance(agenda, &next))
        next = heap[--agenda->count];
    for (size_t child; (child = 2 * at + 1) < agenda->count; at = child) {
        child += child + 1 < agenda->count && compare_changes(&heap[child + 1], &heap[child]) < 0;
        if (compare_changes(&heap[child], &next) >= 0)
            break;
        heap[at] = heap[child];
    }
    heap[at] = next;
    return first;
}

struct average {
    wide area;
    int64_t span_ms;
};

static void extend(struct extent *extent, struct average *average, int64_t value, int64_t span_ms,
                   bool brief)
{
    extent->high = max64(extent->high, value);
    if (value < 0 || brief)
        return;
    extent->low = extent->low < 0 ? value : min64(extent->low, value);
    average->area += (wide)value * span_ms;
    average->span_ms += span_ms;
    extent->mean = average->span_ms ? (int64_t)(average->area / average->span_ms) : value;
}

/* A sum in the making. */
struct running_sum {
    struct sum sum;
    size_t most;
    struct moment held; /* the last that was not brief; it is counted once its end is known */
    struct average pss, rss, vsize;
};

static void count_moment(struct running_sum *so_far, const struct moment *moment, int64_t span_ms)
{
    struct statistics *statistics = &so_far->sum.statistics;

    if (moment_is_empty(moment))
        return;
    extend(&statistics->pss, &so_far->pss, moment->pss, span_ms, moment->brief);
    extend(&statistics->rss, &so_far->rss, moment->rss, span_ms, moment->brief);
    extend(&statistics->vsize, &so_far->vsize, moment->vsize, span_ms, moment->brief);
}

static void add_moment(struct running_sum *so_far, const struct moment *moment)
{
    struct sum *sum = &so_far->sum;

    if (moment->pss > sum->peak.pss && !moment_is_empty(moment))
        sum->peak = *moment;
    count_moment(so_far, moment->brief ? moment : &so_far->held,
                 moment->time_ms - so_far->held.time_ms);
    if (!moment->brief)
        so_far->held = *moment;
    if (so_far->most && sum->curve.count >= so_far->most)
        curve_thin(&sum->curve, (int64_t)so_far->most / 4, false);
    curve_add(&sum->curve, moment);
}

/* Of the changes at one time, the highest total that did not last: a spike, or a value that was
 * replaced at once. */
static void add_brief(struct running_sum *so_far, struct moment best, const struct change *changes,
                      size_t count, const struct moment *held, const struct total *total)
{
    for (size_t i = 0; i < count; i++) {
        const struct moment *moment = &changes[i].moment;

        /* One change that lasts is in the total already. */
        if (changes[i].kind != CHANGE_MOMENT || (count == 1 && !moment->brief))
            continue;
        struct total with = *total;

        count_in(&with, &held[changes[i].part], -1);
        count_in(&with, moment, 1);
        struct moment candidate = moment_of(&with, best.time_ms);
        if (candidate.pss > best.pss || (candidate.pss == best.pss && candidate.rss > best.rss)) {
            best = candidate;
            best.brief = true;
            if (moment->quality == POINT_SPIKE)
                best.quality = POINT_SPIKE;
        }
    }
    if (best.brief)
        add_moment(so_far, &best);
}

/* Returns whether the total has a new point. */
static bool apply_change(struct total *total, struct moment *held, const struct change *change)
{
    if (change->kind == CHANGE_MOMENT && change->moment.brief)
        return false;
    bool was_empty = moment_is_empty(held);

    count_in(total, held, -1);
    if (change->kind == CHANGE_STALE)
        held->quality = POINT_ESTIMATED;
    else
        *held = change->kind == CHANGE_END ? nothing : change->moment;
    count_in(total, held, 1);
    return change->kind == CHANGE_MOMENT || (change->kind == CHANGE_END && !was_empty);
}

/* In O(n log n), and without ever holding the moments of the parts. */
static struct sum sum_of(const struct history *const *parts, size_t count, size_t most)
{
    const struct extent none = {UNKNOWN, UNKNOWN, UNKNOWN};
    struct running_sum so_far = {{{.ended_ms = UNKNOWN},
                                  MOMENT_UNKNOWN,
                                  {UNKNOWN, none, none, none, UNKNOWN, .vsize_peak = UNKNOWN}},
                                 .most = most};
    struct sum *sum = &so_far.sum;
    struct total total = {0};
    struct moment *held = xcalloc(count, sizeof *held);
    struct agenda agenda = {xcalloc(count, sizeof *agenda.readers),
                            xcalloc(count, sizeof *agenda.heap), 0};
    struct change *changes = NULL;
    size_t room = 0;

    for (size_t i = 0; i < count; i++) {
        struct moment first;

        sum->curve.known_ms = max64(sum->curve.known_ms, parts[i]->known_ms);
        agenda.readers[i] = read_moments(parts[i]);
        if (next_moment(&agenda.readers[i], &first))
            agenda.heap[agenda.count++] = (struct change){first.time_ms, i, CHANGE_MOMENT, first};
    }
    SORT(agenda.heap, agenda.count, compare_changes);
    while (agenda.count > 0) {
        int64_t time_ms = agenda.heap[0].time_ms;
        size_t taken = 0;
        bool changed = false;

        for (; agenda.count > 0 && agenda.heap[0].time_ms == time_ms; taken++) {
            if (taken == room)
                XAPPEND(changes, room);
            changes[taken] = agenda_take(&agenda);
            changed |= apply_change(&total, &held[changes[taken].part], &changes[taken]);
        }
        struct moment moment = moment_of(&total, time_ms);

        add_brief(&so_far, moment, changes, taken, held, &total);
        if (changed)
            add_moment(&so_far, &moment);
    }
    count_moment(&so_far, &so_far.held, max64(sum->curve.known_ms - so_far.held.time_ms, 0));
    sum->statistics.peak_time_ms = sum->peak.time_ms;
    sum->statistics.peak_quality = sum->peak.quality;
    free(agenda.readers);
    free(agenda.heap);
    free(changes);
    free(held);
    return *sum;
}

/* The agents of two steps can watch one daemon or one cgroup, which counts once, at its highest. */
static bool is_seen_twice(enum series_name name, const struct node *a, const struct node *b)
{
    return name == SERIES_CHARGE ? text_equal(a->host, b->host)
                                 : name == SERIES_DAEMONS && nodes_share_daemon(a, b);
}

struct sum history_sum(struct node_history *const *nodes, size_t count, enum series_name name,
                       size_t most)
{
    const struct history **parts = xcalloc(count, sizeof(struct history *));
    size_t taken = 0;
    int64_t samples = 0;
    bool partial = false;

    for (size_t i = 0; i < count; i++) {
        const struct history *part = &nodes[i]->series[name];

        if (taken == 0 || !is_seen_twice(name, parts[taken - 1]->node, part->node))
            taken++;
        else if (part->peak.pss <= parts[taken - 1]->peak.pss)
            continue;
        parts[taken - 1] = part;
        samples = sum_known(samples, part->statistics.samples);
        partial |= part->peak.partial;
    }
    struct sum sum = sum_of(parts, taken, most);

    sum.statistics.samples = samples;
    sum.peak.partial |= partial;
    free(parts);
    return sum;
}

struct moment history_held_peak(struct node_history *const *nodes, size_t count)
{
    static const enum series_name names[] = {SERIES_RANKS, SERIES_SWAP, SERIES_HUGETLB};
    const struct history **parts = NULL;
    size_t taken = 0;

    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < COUNT_OF(names); j++)
            *XAPPEND(parts, taken) = &nodes[i]->series[names[j]];
    struct sum sum = sum_of(parts, taken, 1024);

    curve_release(&sum.curve);
    free(parts);
    return sum.peak;
}

struct gpu_history history_gpu_sum(struct node_history *const *nodes, size_t count)
{
    const struct history **parts = xcalloc(count, sizeof(struct history *));
    struct amount largest = AMOUNT_UNKNOWN, last = AMOUNT_UNKNOWN;
    struct gpu_history sum = {0};
    size_t part_count = 0;

    for (size_t i = 0; i < count; i++) {
        const struct gpu_history *part = nodes[i]->gpu;

        if (!part || nodes[i]->rank_count == 0)
            continue;
        parts[part_count++] = &part->timeline;
        largest.bytes = max64(largest.bytes, part->peak.bytes);
        largest.partial |= !amount_is_whole(part->peak);
        amount_add(&last, part->last);
        last.partial |= part->last.bytes < 0;
    }
    sum.curve = sum_of(parts, part_count, 0).curve;
    for (size_t i = 0; i < sum.curve.count; i++)
        sum.curve.moments[i].quality = POINT_MEASURED;
    find_gpu_peak(&sum, largest);
    sum.peak.bytes = max64(sum.peak.bytes, largest.bytes);
    sum.peak = amount_bounded(sum.peak, largest.partial);
    sum.last = amount_bounded(last, false);
    free(parts);
    return sum;
}

/* It must have most of the rank's rate, and most of what all the processes have together: workers
 * that take turns can each grow as fast as their rank does. One that is far faster than the rank
 * has only just begun, or grows as another shrinks. */
const struct process_use *history_grower(const struct history *rank)
{
    const double most = 0.75;
    const struct processes *processes = &rank->extras->processes;
    const struct process_use *fastest = NULL;
    double total = 0;

    for (size_t i = 0; i < processes->count; i++) {
        const struct process_use *process = &processes->items[i];

        total += (double)max64(process->growth, 0);
        if (!fastest || process->growth > fastest->growth)
            fastest = process;
    }
    if (!fastest || fastest->pid == UNKNOWN || rank->growth <= 0)
        return NULL;
    double rate = (double)fastest->growth;

    return rate >= most * total && rate >= most * rank->growth && rate <= 2 * rank->growth ? fastest
                                                                                           : NULL;
}
