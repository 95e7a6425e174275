#include "analysis/sums.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

/* Wide enough that a running total of any record's figures is exact. */
__extension__ typedef __int128 wide;

enum {
    SHORTEST_WINDOW_MS = 1000
};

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

static bool is_empty(const struct moment *moment)
{
    return moment->pss == 0 && moment->rss <= 0;
}

/* `sign` is 1 to put a part into the total, and -1 to take it out. */
static void count_in(struct total *total, const struct moment *part, int64_t sign)
{
    if (is_empty(part))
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
    const struct curve *parts;
    moment_source *next;
    void *context;
    struct change *heap;
    size_t count;
};

/* After its moments, a part goes stale, and then ends. False if it has no more changes. */
static bool advance(const struct agenda *agenda, struct change *change)
{
    const struct curve *part = &agenda->parts[change->part];
    int64_t stale_ms = max64(part->known_ms, change->time_ms) + 1;
    bool ends = part->ended_ms != UNKNOWN;

    if (change->kind == CHANGE_MOMENT &&
        agenda->next(agenda->context, change->part, &change->moment))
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

    if (is_empty(moment))
        return;
    extend(&statistics->pss, &so_far->pss, moment->pss, span_ms, moment->brief);
    extend(&statistics->rss, &so_far->rss, moment->rss, span_ms, moment->brief);
    extend(&statistics->vsize, &so_far->vsize, moment->vsize, span_ms, moment->brief);
}

static void add_moment(struct running_sum *so_far, const struct moment *moment)
{
    struct sum *sum = &so_far->sum;

    if (moment->pss > sum->peak.pss && !is_empty(moment))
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
    bool was_empty = is_empty(held);

    count_in(total, held, -1);
    if (change->kind == CHANGE_STALE)
        held->quality = POINT_ESTIMATED;
    else
        *held = change->kind == CHANGE_END ? nothing : change->moment;
    count_in(total, held, 1);
    return change->kind == CHANGE_MOMENT || (change->kind == CHANGE_END && !was_empty);
}

struct sum curve_sum_from(const struct curve *parts, size_t count, moment_source *next,
                          void *context, size_t most)
{
    const struct extent none = {UNKNOWN, UNKNOWN, UNKNOWN};
    struct running_sum so_far = {{{.ended_ms = UNKNOWN},
                                  MOMENT_UNKNOWN,
                                  {UNKNOWN, none, none, none, UNKNOWN, .vsize_peak = UNKNOWN}},
                                 .most = most};
    struct sum *sum = &so_far.sum;
    struct total total = {0};
    struct moment *held = xcalloc(count, sizeof *held);
    struct agenda agenda = {parts, next, context, xcalloc(count, sizeof *agenda.heap), 0};
    struct change *changes = NULL;
    size_t room = 0;

    for (size_t i = 0; i < count; i++) {
        struct moment first;

        sum->curve.known_ms = max64(sum->curve.known_ms, parts[i].known_ms);
        if (next(context, i, &first))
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
    free(agenda.heap);
    free(changes);
    free(held);
    return *sum;
}

static bool take_first(void *curves, size_t part, struct moment *moment)
{
    struct curve *rest = (struct curve *)curves + part;

    if (rest->count == 0)
        return false;
    *moment = *rest->moments++;
    rest->count--;
    return true;
}

struct curve curve_sum(struct curve *parts, size_t count)
{
    return curve_sum_from(parts, count, take_first, parts, 0).curve;
}

struct moment curve_peak(const struct curve *curve)
{
    struct moment peak = MOMENT_UNKNOWN;

    for (size_t i = 0; i < curve->count; i++)
        if (curve->moments[i].pss > peak.pss && !is_empty(&curve->moments[i]))
            peak = curve->moments[i];
    return peak;
}

/* The last moment that holds at `time_ms`; NULL before the first, and once the curve has ended. */
static const struct moment *moment_at(const struct curve *curve, int64_t time_ms)
{
    size_t count = curve->ended_ms != UNKNOWN && time_ms >= curve->ended_ms ? 0 : curve->count;

    while (count > 0 &&
           (curve->moments[count - 1].time_ms > time_ms || curve->moments[count - 1].brief))
        count--;
    return count ? &curve->moments[count - 1] : NULL;
}

struct amount curve_now(const struct curve *curve)
{
    const struct moment *last = moment_at(curve, INT64_MAX);
    struct amount now = last ? amount_at(last) : AMOUNT_UNKNOWN;

    /* A node sends no point for a small change, so one that is not its last sample is only near. */
    now.estimated |= last && last->time_ms < curve->known_ms;
    return now;
}

double curve_slope(const struct curve *curve, bool sparse)
{
    const struct moment *last = moment_at(curve, INT64_MAX);

    if (!last)
        return NAN;
    int64_t end_ms = max64(curve->known_ms, last->time_ms);
    int64_t start_ms = end_ms - max64((end_ms - curve->moments[0].time_ms) / 4, SHORTEST_WINDOW_MS);
    const struct moment *first = moment_at(curve, start_ms);

    if (!first || first->pss < 0 || last->pss < 0)
        return NAN;
    return 1000 * (double)(last->pss - first->pss) /
           (double)(end_ms - (sparse ? first->time_ms : start_ms));
}

/* When the moment at `index` stops holding. */
static int64_t held_until(const struct curve *curve, size_t index)
{
    int64_t time_ms = curve->moments[index].time_ms;

    if (curve->moments[index].brief)
        return time_ms;
    while (++index < curve->count)
        if (!curve->moments[index].brief)
            return curve->moments[index].time_ms;
    return max64(time_ms, curve->ended_ms != UNKNOWN ? curve->ended_ms : curve->known_ms);
}

static size_t cell_of(int64_t time_ms, int64_t end_ms, size_t count)
{
    return time_ms >= end_ms ? count - 1 : (size_t)((wide)time_ms * (wide)count / end_ms);
}

void curve_maxima(const struct curve *curve, int64_t end_ms, const struct moment **cells,
                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        cells[i] = NULL;
    for (size_t i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];
        size_t last = cell_of(max64(moment->time_ms, held_until(curve, i) - 1), end_ms, count);

        for (size_t cell = cell_of(moment->time_ms, end_ms, count); cell <= last; cell++)
            if (moment->pss > (cells[cell] ? cells[cell]->pss : UNKNOWN))
                cells[cell] = moment;
    }
}
