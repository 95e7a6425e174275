#include "record/timelines.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/varint.h"
#include "record/reading.h"

enum {
    FEWEST_STRETCHES = 15, /* in which growth can still be told */
    POINT_BYTES = 11,      /* on average */
    LEAST_SHARE = 152,     /* room for the low of each of those stretches, however long */
    LEAST_FULL_SHARE = 512 /* and for its high and its last point */
};

/* A point is a number with its time, form and quality, then the change of each size since the point
 * before. The sizes tend to move together, so PSS's change is taken off the other two. */
enum form {
    FORM_WHOLE,
    FORM_THINNED,
    FORM_PSS_ONLY, /* and thinned */
    FORM_RESTART   /* no point: the next one counts from zero */
};

static const struct history_extras no_extras = {.earlier_hwm = UNKNOWN};

static uint64_t take_number(const unsigned char **in)
{
    const unsigned char *at = *in;
    uint64_t number = *at & 0x7f;

    for (unsigned shift = 7; *at++ >= 0x80; shift += 7)
        number |= (uint64_t)(*at & 0x7f) << shift;
    *in = at;
    return number;
}

/* The lowest bit says that it is not in KiB, and the next that it is negative. */
static void put_change(struct buffer *out, int64_t change)
{
    uint64_t bytes = (uint64_t)distance64(change, 0);

    varint_add(out, (bytes % KIB ? bytes << 2 | 1 : bytes / KIB << 2) | (change < 0 ? 2 : 0));
}

static int64_t take_change(const unsigned char **in)
{
    uint64_t number = take_number(in);
    int64_t bytes = (int64_t)(number >> 2) * (number & 1 ? 1 : KIB);

    return number & 2 ? -bytes : bytes;
}

static void put_point(struct buffer *out, struct point *last, struct point point, enum form form)
{
    int64_t change = point.pss - last->pss;

    point.time_ms = max64(point.time_ms, last->time_ms);
    varint_add(out, (uint64_t)(point.time_ms - last->time_ms) << 4 | point.quality << 2 | form);
    put_change(out, change);
    if (form != FORM_PSS_ONLY) {
        put_change(out, point.rss - last->rss - change);
        put_change(out, point.vsize - last->vsize - change);
    }
    *last = point;
}

bool point_reader_next(struct point_reader *reader)
{
    struct point *last = &reader->last;

    if (reader->at == reader->history->length)
        return false;
    const unsigned char *in = reader->history->points + reader->at;

    if (*in == FORM_RESTART) {
        *last = (struct point){0};
        in++;
    }
    uint64_t head = take_number(&in);
    int64_t change = take_change(&in);
    enum form form = (enum form)(head & 3);

    last->quality = (enum point_quality)(head >> 2 & 3);
    last->time_ms += (int64_t)(head >> 4);
    last->pss += change;
    last->rss = form == FORM_PSS_ONLY ? UNKNOWN : last->rss + change + take_change(&in);
    last->vsize = form == FORM_PSS_ONLY ? UNKNOWN : last->vsize + change + take_change(&in);
    /* A better reading of the node's clock can set a piece back a little. Its order stands. */
    reader->moment = (struct moment){.time_ms = max64(last->time_ms, reader->moment.time_ms),
                                     .pss = last->pss,
                                     .rss = last->rss,
                                     .vsize = last->vsize,
                                     .quality = last->quality,
                                     .brief = last->quality == POINT_SPIKE,
                                     .thinned = form != FORM_WHOLE};
    reader->at = (size_t)(in - reader->history->points);
    return true;
}

static bool is_full(const struct timelines *timelines)
{
    return timelines->thinned || (timelines->room && timelines->bytes > timelines->room);
}

/* The bytes that a history may keep. A node's total gets most, as the job's is made of them. */
static int64_t share_of(const struct timelines *timelines, const struct node_history *node,
                        const struct history *history)
{
    if (!is_full(timelines) || !timelines->room)
        return GIB;
    if (history >= node->series && history < node->series + SERIES_COUNT)
        return max64(timelines->room / (history == node->series ? 4 : 16) / timelines->active_nodes,
                     LEAST_FULL_SHARE);
    /* GPU memory has no statistics, so only its points can keep its peak. */
    return max64(timelines->room / 4 * 3 / max64(timelines->ranks, 1),
                 history->node ? LEAST_SHARE : LEAST_FULL_SHARE);
}

/* Replace `piece` with the history's points and its own, thinned to fit in `share`. */
static void thin(struct history *history, struct buffer *piece, int64_t share)
{
    struct history added = {.points = (unsigned char *)piece->data,
                            .length = (uint32_t)piece->length};
    struct point_reader reader = {.history = history};
    SCOPED(curve) curve = {0};
    struct point last = {0};

    while (point_reader_next(&reader))
        curve_add(&curve, &reader.moment);
    for (reader.history = &added, reader.at = 0; point_reader_next(&reader);)
        curve_add(&curve, &reader.moment);
    history->only_lows = share < LEAST_FULL_SHARE;
    curve_thin(&curve, max64(share / 4 / POINT_BYTES, FEWEST_STRETCHES), history->only_lows);
    buffer_clear(piece);
    for (size_t i = 0; i < curve.count; i++) {
        const struct moment *kept = &curve.moments[i];

        put_point(piece, &last,
                  (struct point){kept->time_ms, kept->pss, kept->rss, kept->vsize, kept->quality},
                  history->only_lows && i > 0 ? FORM_PSS_ONLY : FORM_THINNED);
    }
}

/* In steps, so that most additions move nothing. */
static size_t capacity_for(size_t length)
{
    size_t capacity = LEAST_SHARE;

    while (capacity < length)
        capacity += capacity / 8;
    return capacity;
}

static void add_points(struct timelines *timelines, struct node_history *node,
                       struct history *history, const struct point *points, size_t count,
                       bool thinned)
{
    int64_t share = share_of(timelines, node, history);
    SCOPED(buffer) piece = {0};
    struct point last = {0};
    size_t kept = history->length;

    if (count > 0)
        varint_add(&piece, FORM_RESTART);
    for (size_t i = 0; i < count; i++)
        put_point(&piece, &last, points[i], thinned ? FORM_THINNED : FORM_WHOLE);
    if (!piece.failed && (int64_t)(kept + piece.length) > share) {
        thin(history, &piece, share);
        timelines->thinned = node->changed = true;
        kept = 0;
    }
    if (piece.failed)
        out_of_memory();
    if (piece.length > 0) {
        size_t capacity = capacity_for(kept + piece.length);

        if (history->points)
            timelines->bytes -= (int64_t)capacity_for(history->length);
        timelines->bytes += (int64_t)capacity;
        history->points = must(realloc(history->points, capacity));
        memcpy(history->points + kept, piece.data, piece.length);
        history->length = (uint32_t)(kept + piece.length);
    }
}

static struct history empty_history(const struct node *node, const char *step, int32_t rank)
{
    static const struct extent none = {UNKNOWN, UNKNOWN, UNKNOWN};

    return (struct history){node,
                            step,
                            rank,
                            UNKNOWN,
                            {0, none, none, none, UNKNOWN, UNKNOWN, UNKNOWN, POINT_MEASURED},
                            &no_extras,
                            .ended_ms = UNKNOWN};
}

static void *allocate(struct timelines *timelines, size_t count, size_t size)
{
    return must(arena_alloc(&timelines->arena, count, size));
}

static struct history_extras *own_extras(struct timelines *timelines, struct history *history)
{
    if (history->extras == &no_extras)
        history->extras =
            memcpy(allocate(timelines, 1, sizeof no_extras), &no_extras, sizeof no_extras);
    return (struct history_extras *)history->extras;
}

static struct node_history *find_node(struct timelines *timelines, const struct node *node)
{
    while (timelines->node_count <= (size_t)node->id)
        XAPPEND(timelines->nodes, timelines->node_count);
    if (timelines->nodes[node->id])
        return timelines->nodes[node->id];
    struct node_history *added = allocate(timelines, 1, sizeof *added);

    *added = (struct node_history){
        .node = node, .cgroup = CGROUP_UNKNOWN, .need = NEED_UNKNOWN, .unseen_rss = UNKNOWN};
    for (enum series_name name = 0; name < SERIES_COUNT; name++) {
        added->series[name] = empty_history(node, NULL, UNKNOWN);
        added->reported_end_ms[name] = UNKNOWN;
    }
    timelines->active_nodes++;
    return timelines->nodes[node->id] = added;
}

static struct history *find_rank(struct timelines *timelines, struct node_history *node,
                                 const char *step, int32_t number)
{
    size_t at = 0;

    for (size_t end = node->rank_count; at < end;) {
        size_t middle = at + (end - at) / 2;
        struct history *rank = node->ranks[middle];
        int order =
            rank->step == step ? 0 : strverscmp(rank->step ? rank->step : "", step ? step : "");

        if (order == 0 && rank->rank == number)
            return rank;
        if (order ? order < 0 : rank->rank < number)
            at = middle + 1;
        else
            end = middle;
    }
    struct history *added = allocate(timelines, 1, sizeof *added);

    *added = empty_history(node->node, step, number);
    if (node->gpu)
        own_extras(timelines, added)->gpu = allocate(timelines, 1, sizeof *node->gpu);
    XAPPEND(node->ranks, node->rank_count);
    memmove(node->ranks + at + 1, node->ranks + at,
            (node->rank_count - 1 - at) * sizeof(struct history *));
    timelines->ranks++;
    return node->ranks[at] = added;
}

/* In place if they fit, and never freed, so that a pointer to earlier ones stays good. */
static void take_processes(struct timelines *timelines, struct processes *processes,
                           const struct track *track, int64_t time_ms)
{
    if (track->process_count > processes->count)
        processes->items = allocate(timelines, track->process_count, sizeof *track->processes);
    memcpy(processes->items, track->processes, track->process_count * sizeof *track->processes);
    processes->count = track->process_count;
    processes->time_ms = time_ms;
}

/* A track that does not say how much it had leaves the figure UNKNOWN. */
static int64_t most_of(int64_t before, int64_t now)
{
    return before == 0 ? now : max64(before, now);
}

static void add_track(struct timelines *timelines, struct node_history *node,
                      const struct track *track)
{
    enum series_name name = track->kind == TRACK_NODE ? SERIES_RANKS : SERIES_DAEMONS;
    struct history *history = track->kind == TRACK_RANK
                                  ? find_rank(timelines, node, track->step, track->rank)
                                  : &node->series[name];

    if (track->pid > 0)
        history->pid = track->pid;
    if (track->statistics.samples > 0)
        history->statistics = track->statistics;
    else
        history->statistics.hwm = max64(history->statistics.hwm, track->statistics.hwm);
    *(track->kind == TRACK_RANK ? &history->ended_ms : &node->reported_end_ms[name]) =
        track->ended_ms;
    if (track->problem)
        own_extras(timelines, history)->problem = track->problem;
    if (track->earlier_hwm > 0)
        own_extras(timelines, history)->earlier_hwm = track->earlier_hwm;
    if (track->swap != history->extras->swap || track->hugetlb != history->extras->hugetlb) {
        struct history_extras *extras = own_extras(timelines, history);

        extras->swap = most_of(extras->swap, track->swap);
        extras->hugetlb = most_of(extras->hugetlb, track->hugetlb);
    }
    if (track->process_count > 0)
        take_processes(timelines, &own_extras(timelines, history)->processes, track,
                       node->last.time_ms);
    add_points(timelines, node, history, track->points, track->point_count, track->thinned);
}

static void add_series(struct timelines *timelines, struct node_history *node,
                       const struct named_series *series)
{
    static const char *const names[SERIES_COUNT] = {[SERIES_CHARGE] = SERIES_CGROUP,
                                                    [SERIES_SWAP] = SERIES_SWAPPED,
                                                    [SERIES_HUGETLB] = SERIES_HUGE_PAGES};
    struct history *history = NULL;

    for (enum series_name name = SERIES_CHARGE; name < SERIES_COUNT; name++)
        if (text_equal(series->name, names[name]))
            history = &node->series[name];
    if (node->gpu && text_equal(series->name, SERIES_GPU))
        history =
            series->rank < 0
                ? &node->gpu->timeline
                : &find_rank(timelines, node, series->step, series->rank)->extras->gpu->timeline;
    if (history)
        add_points(timelines, node, history, series->points, series->point_count, false);
}

static void *replace(void *old, const void *items, size_t count, size_t size)
{
    free(old);
    return count ? memcpy(xcalloc(count, size), items, count * size) : NULL;
}

static void add_gpu_use(struct timelines *timelines, struct node_history *node,
                        const struct gpu_use *use)
{
    if (!node->gpu) {
        node->gpu = allocate(timelines, 1, sizeof *node->gpu);
        for (size_t i = 0; i < node->rank_count; i++)
            own_extras(timelines, node->ranks[i])->gpu = allocate(timelines, 1, sizeof *node->gpu);
    }
    struct gpu_use *kept = &node->gpu->use;

    if (use->problem)
        node->gpu->problem = use->problem;
    /* A driver that has failed may no longer list its devices. */
    if (use->device_count > 0 || !gpu_use_exists(kept))
        *kept = (struct gpu_use){
            replace(kept->devices, use->devices, use->device_count, sizeof *use->devices),
            use->device_count,
            replace(kept->shares, use->shares, use->share_count, sizeof *use->shares),
            use->share_count, use->problem};
}

/* Shares fall as ranks join, and a node that has finished adds no point that would thin its own. */
static void share_out(struct timelines *timelines)
{
    timelines->ranks_when_shared = timelines->ranks;
    for (size_t id = 0; id < timelines->node_count; id++) {
        struct node_history *node = timelines->nodes[id];

        for (size_t i = 0; node && i < SERIES_COUNT + node->rank_count; i++)
            add_points(timelines, node,
                       i < SERIES_COUNT ? &node->series[i] : node->ranks[i - SERIES_COUNT], NULL, 0,
                       false);
    }
}

void timelines_add(struct timelines *timelines, const struct node *from,
                   const struct update *update)
{
    struct node_history *node = find_node(timelines, from);
    int64_t charge = max64(node->need.charge, update->need.charge);

    node->last = (struct update){.time_ms = update->time_ms,
                                 .final = update->final,
                                 .cpu_us = update->cpu_us,
                                 .walks = update->walks};
    node->changed = true;
    node->unseen_rss = max64(node->unseen_rss, update->unseen_rss);
    if (update->cgroup.limit > 0 && update->cgroup.used >= node->cgroup.used)
        node->cgroup = update->cgroup;
    if (update->need.total >= node->need.total)
        node->need = update->need;
    node->need.charge = charge;
    if (gpu_use_exists(&update->gpu))
        add_gpu_use(timelines, node, &update->gpu);
    for (size_t i = 0; i < update->track_count; i++)
        add_track(timelines, node, &update->tracks[i]);
    for (size_t i = 0; i < update->series_count; i++)
        add_series(timelines, node, &update->series[i]);
    if (is_full(timelines) && timelines->ranks > timelines->ranks_when_shared / 4 * 5 + 4)
        share_out(timelines);
}

static void add_one_point(struct timelines *timelines, struct node_history *node,
                          struct history *history, int64_t bytes)
{
    add_points(timelines, node, history,
               &(struct point){node->last.time_ms, bytes, UNKNOWN, UNKNOWN, POINT_MEASURED}, 1,
               false);
}

void timelines_add_reading(struct timelines *timelines, const struct node *from,
                           const struct reading *reading, int64_t time_ms)
{
    struct node_history *node = find_node(timelines, from);
    int64_t total = UNKNOWN, gpu_total = UNKNOWN;

    if (node->last.time_ms > time_ms)
        return;
    timelines_add(timelines, from,
                  &(struct update){.time_ms = time_ms, .need = reading->need, .gpu = reading->gpu});
    for (const struct usage *usage = reading->ranks; usage < reading->ranks + reading->rank_count;
         usage++) {
        struct track track = {TRACK_RANK, usage->step, usage->rank, usage->pid,
                              .ended_ms = time_ms};
        int64_t pss = usage_memory(usage).pss;
        int64_t gpu = gpu_use_of_rank(&reading->gpu, usage->step, usage->rank);

        if (usage->state == PROCESS_EXITED)
            add_track(timelines, node, &track);
        if (usage->state == PROCESS_EXITED || usage->state == PROCESS_NOT_STARTED)
            continue;
        const struct member_use *members = reading_members(reading, usage, &track.process_count);
        struct history *rank = find_rank(timelines, node, usage->step, usage->rank);

        track.ended_ms = UNKNOWN;
        track.problem = usage->problem;
        track.processes = xcalloc(track.process_count, sizeof *track.processes);
        for (size_t i = 0; i < track.process_count; i++)
            track.processes[i] = (struct process_use){members[i].pid, UNKNOWN, members[i].command,
                                                      .pss = members[i].pss, .peak = UNKNOWN};
        add_track(timelines, node, &track);
        free(track.processes);
        add_one_point(timelines, node, rank, pss);
        if (rank->extras->gpu)
            add_one_point(timelines, node, &rank->extras->gpu->timeline, gpu);
        total = sum_available(total, pss);
        gpu_total = sum_available(gpu_total, gpu);
    }
    if (node->rank_count > 0)
        add_one_point(timelines, node, &node->series[SERIES_RANKS], total);
    if (node->gpu)
        add_one_point(timelines, node, &node->gpu->timeline, gpu_total);
}

static void release_gpu(struct gpu_history *gpu)
{
    if (!gpu)
        return;
    free(gpu->timeline.points);
    free(gpu->use.devices);
    free(gpu->use.shares);
    curve_release(&gpu->curve);
}

void timelines_release(struct timelines *timelines)
{
    for (size_t id = 0; id < timelines->node_count; id++) {
        struct node_history *node = timelines->nodes[id];

        if (!node)
            continue;
        for (size_t i = 0; i < node->rank_count; i++) {
            free(node->ranks[i]->points);
            release_gpu(node->ranks[i]->extras->gpu);
        }
        for (enum series_name name = 0; name < SERIES_COUNT; name++)
            free(node->series[name].points);
        release_gpu(node->gpu);
        free(node->ranks);
    }
    free(timelines->nodes);
    arena_release(&timelines->arena);
    *timelines = (struct timelines){0};
}
