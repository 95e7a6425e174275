#include "record/timelines.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/varint.h"
#include "record/gpu_use.h"
#include "record/packing.h"

enum {
    MOST_POINT_BYTES = 4 * VARINT_MAX_BYTES
};

static struct timeline *find_timeline(struct timelines *timelines, int32_t node,
                                      enum timeline_kind kind, const char *step, int32_t rank)
{
    static const struct extent none = {UNKNOWN, UNKNOWN, UNKNOWN};
    struct timeline_key key = {step, rank, (uint32_t)node, kind};
    struct timeline *timeline = table_get(&timelines->by_key, &key, sizeof key);

    if (timeline)
        return timeline;
    timeline = must(arena_alloc(&timelines->arena, 1, sizeof *timeline));
    *timeline = (struct timeline){
        key,
        .pid = UNKNOWN,
        .ended_ms = UNKNOWN,
        .earlier_hwm = UNKNOWN,
        .swap = UNKNOWN,
        .hugetlb = UNKNOWN,
        .statistics = {0, none, none, none, UNKNOWN, UNKNOWN, UNKNOWN, POINT_MEASURED}};
    *XAPPEND(timelines->nodes[node].all, timelines->nodes[node].count) = timeline;
    xtable_put(&timelines->by_key, &timeline->key, sizeof key, timeline);
    return timeline;
}

static inline uint64_t take_number(const unsigned char **in)
{
    const unsigned char *at = *in;
    uint64_t number = *at & 0x7f;

    for (unsigned shift = 7; *at++ >= 0x80; shift += 7)
        number |= (uint64_t)(*at & 0x7f) << shift;
    *in = at;
    return number;
}

/* The lowest bit says that it is not in KiB, and the next that it is negative. */
static unsigned char *put_change(unsigned char *at, int64_t change)
{
    uint64_t bytes = (uint64_t)distance64(change, 0);

    return varint_put(at, (bytes % KIB ? bytes << 2 | 1 : bytes / KIB << 2) | (change < 0 ? 2 : 0));
}

static inline int64_t take_change(const unsigned char **in)
{
    uint64_t number = take_number(in);
    int64_t bytes = (int64_t)(number >> 2) * (number & 1 ? 1 : KIB);

    return number & 2 ? -bytes : bytes;
}

/* A point is its time and quality, then the change of each size. They tend to move together, so
 * that of RSS and of the virtual size has that of PSS taken off. */
static void add_point(struct timeline *timeline, struct point point, bool thinned)
{
    const struct point *last = &timeline->last;
    int64_t change = point.pss - last->pss;

    if (timeline->room - timeline->length < MOST_POINT_BYTES) {
        timeline->room += timeline->room / 4 + MOST_POINT_BYTES;
        timeline->points = must(realloc(timeline->points, timeline->room));
    }
    unsigned char *at = timeline->points + timeline->length;

    /* A better reading of the node's clock can set a piece back a little. Its order stands. */
    point.time_ms = max64(point.time_ms, last->time_ms);
    at = varint_put(at,
                    (uint64_t)(point.time_ms - last->time_ms) << 3 | point.quality << 1 | thinned);
    at = put_change(at, change);
    at = put_change(at, point.rss - last->rss - change);
    at = put_change(at, point.vsize - last->vsize - change);
    timeline->length = (size_t)(at - timeline->points);
    timeline->last = point;
    timeline->point_count++;
}

bool point_reader_next(struct point_reader *reader)
{
    struct point *point = &reader->point;

    if (!reader->timeline || reader->at == reader->timeline->length)
        return false;
    const unsigned char *in = reader->timeline->points + reader->at;
    uint64_t head = take_number(&in);
    int64_t change = take_change(&in);

    reader->thinned = head & 1;
    point->quality = (enum point_quality)(head >> 1 & 3);
    point->time_ms += (int64_t)(head >> 3);
    point->pss += change;
    point->rss += change + take_change(&in);
    point->vsize += change + take_change(&in);
    reader->at = (size_t)(in - reader->timeline->points);
    return true;
}

/* In place if they fit, and never freed, so that a pointer to earlier ones stays good. */
static void take_processes(struct arena *arena, struct timeline *timeline,
                           const struct track *track, int64_t time_ms)
{
    if (track->process_count > timeline->process_count)
        timeline->processes =
            must(arena_alloc(arena, track->process_count, sizeof *track->processes));
    memcpy(timeline->processes, track->processes, track->process_count * sizeof *track->processes);
    timeline->process_count = track->process_count;
    timeline->processes_ms = time_ms;
}

static void add_track(struct timelines *timelines, const struct update *update,
                      const struct track *track)
{
    struct timeline *timeline =
        track->kind == TRACK_RANK
            ? find_timeline(timelines, update->node, TIMELINE_RANK, track->step, track->rank)
            : find_timeline(timelines, update->node,
                            track->kind == TRACK_NODE ? TIMELINE_NODE : TIMELINE_DAEMON, NULL,
                            UNKNOWN);

    if (track->pid > 0)
        timeline->pid = track->pid;
    if (track->problem)
        timeline->problem = track->problem;
    if (track->statistics.samples > 0)
        timeline->statistics = track->statistics;
    else
        timeline->statistics.hwm = max64(timeline->statistics.hwm, track->statistics.hwm);
    if (track->earlier_hwm > 0)
        timeline->earlier_hwm = track->earlier_hwm;
    timeline->swap = max64(timeline->swap, track->swap);
    timeline->hugetlb = max64(timeline->hugetlb, track->hugetlb);
    timeline->ended_ms = track->ended_ms;
    for (size_t i = 0; i < track->point_count; i++)
        add_point(timeline, track->points[i], track->thinned);
    if (track->process_count > 0)
        take_processes(&timelines->arena, timeline, track, update->time_ms);
}

static void add_series(struct timelines *timelines, int32_t node, const struct named_series *series)
{
    static const char *const names[] = {[TIMELINE_CGROUP] = SERIES_CGROUP,
                                        [TIMELINE_SWAP] = SERIES_SWAPPED,
                                        [TIMELINE_HUGETLB] = SERIES_HUGE_PAGES,
                                        [TIMELINE_GPU] = SERIES_GPU};
    enum timeline_kind kind = TIMELINE_CGROUP;

    while (kind < COUNT_OF(names) && !text_equal(series->name, names[kind]))
        kind++;
    if (kind == COUNT_OF(names) || (kind == TIMELINE_GPU && !timelines->nodes[node].has_gpu))
        return;
    bool of_rank = kind == TIMELINE_GPU && series->rank >= 0;
    struct timeline *timeline = find_timeline(timelines, node, kind, of_rank ? series->step : NULL,
                                              of_rank ? series->rank : (int32_t)UNKNOWN);

    for (size_t i = 0; i < series->point_count; i++)
        add_point(timeline, series->points[i], false);
}

struct update *timelines_add(struct timelines *timelines, const struct update *update)
{
    struct entry rest = {ENTRY_UPDATE, .update = *update};
    struct update *kept = must(arena_alloc(&timelines->arena, 1, sizeof *kept));

    while (timelines->node_count <= (size_t)update->node)
        XAPPEND(timelines->nodes, timelines->node_count);
    timelines->nodes[update->node].has_gpu |= gpu_use_exists(&update->gpu);
    for (size_t i = 0; i < update->track_count; i++)
        add_track(timelines, update, &update->tracks[i]);
    for (size_t i = 0; i < update->series_count; i++)
        add_series(timelines, update->node, &update->series[i]);
    rest.update.track_count = rest.update.series_count = 0;
    entry_copy_arrays(&rest, &timelines->arena);
    *kept = rest.update;
    return kept;
}

void timelines_release(struct timelines *timelines)
{
    for (size_t i = 0; i < timelines->node_count; i++) {
        for (size_t j = 0; j < timelines->nodes[i].count; j++)
            free(timelines->nodes[i].all[j]->points);
        free(timelines->nodes[i].all);
    }
    free(timelines->nodes);
    table_release(&timelines->by_key);
    arena_release(&timelines->arena);
    *timelines = (struct timelines){0};
}
