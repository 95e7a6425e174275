#include "analysis/reading_update.h"

#include "analysis/amount.h"
#include "base/alloc.h"
#include "record/gpu_use.h"
#include "record/record.h"

static struct track track_of(struct arena *arena, enum track_kind kind, int64_t time_ms,
                             struct memory memory)
{
    struct point *point = must(arena_alloc(arena, 1, sizeof *point));

    *point = (struct point){time_ms, memory.pss, memory.rss, memory.vsize, POINT_MEASURED};
    return (struct track){.kind = kind,
                          .ended_ms = UNKNOWN,
                          .statistics.hwm = UNKNOWN,
                          .earlier_hwm = UNKNOWN,
                          .points = point,
                          .point_count = 1};
}

static void add_members(struct arena *arena, struct track *track, const struct reading *reading)
{
    for (size_t i = 0; i < reading->member_count; i++) {
        const struct member_use *member = &reading->members[i];

        if (member->rank != track->rank || member->step != track->step)
            continue;
        if (!track->processes)
            track->processes =
                must(arena_alloc(arena, reading->member_count - i, sizeof *track->processes));
        track->processes[track->process_count++] = (struct process_use){
            member->pid, UNKNOWN, member->command, .pss = member->pss, .peak = UNKNOWN};
    }
}

static struct named_series gpu_series_of(struct arena *arena, const struct track *track,
                                         int64_t time_ms, int64_t bytes)
{
    struct point *point = must(arena_alloc(arena, 1, sizeof *point));

    *point = (struct point){time_ms, bytes, UNKNOWN, UNKNOWN, POINT_MEASURED};
    return (struct named_series){SERIES_GPU, point, 1, track ? track->step : NULL,
                                 track ? track->rank : (int32_t)UNKNOWN};
}

static void add_gpu(struct arena *arena, struct update *update, const struct gpu_use *use)
{
    int64_t total = UNKNOWN;

    update->gpu = *use;
    update->series = must(arena_alloc(arena, update->track_count, sizeof *update->series));
    for (size_t i = 0; i < update->track_count; i++) {
        const struct track *track = &update->tracks[i];

        if (track->kind != TRACK_RANK || track->point_count == 0)
            continue;
        int64_t bytes = gpu_use_of_rank(use, track->step, track->rank);

        update->series[update->series_count++] =
            gpu_series_of(arena, track, update->time_ms, bytes);
        total = sum_available(total, bytes);
    }
    update->series[update->series_count++] = gpu_series_of(arena, NULL, update->time_ms, total);
}

struct update *reading_as_update(struct arena *arena, const struct reading *reading,
                                 int64_t time_ms)
{
    struct update *update = must(arena_alloc(arena, 1, sizeof *update));
    struct track *tracks = must(arena_alloc(arena, reading->rank_count + 2, sizeof *tracks));
    struct memory total = MEMORY_UNKNOWN;
    size_t count = 0;

    for (size_t i = 0; i < reading->rank_count; i++) {
        struct usage usage = reading_rank(reading, i);
        struct memory memory = usage_memory(&usage);
        struct track *track = &tracks[count];

        if (usage.state == PROCESS_NOT_STARTED)
            continue;
        count++;
        *track = track_of(arena, TRACK_RANK, time_ms, memory);
        track->step = usage.step;
        track->rank = usage.rank;
        track->pid = usage.pid;
        if (usage.state == PROCESS_EXITED) {
            track->ended_ms = time_ms;
            track->point_count = 0;
            continue;
        }
        track->problem = usage.problem;
        add_members(arena, track, reading);
        total.pss = sum_available(total.pss, memory.pss);
        total.rss = sum_available(total.rss, memory.rss);
    }
    tracks[count++] = track_of(arena, TRACK_NODE, time_ms, total);
    tracks[count++] = track_of(arena, TRACK_DAEMON, time_ms, usage_memory(&reading->daemon));
    *update = (struct update){.node = reading->node,
                              .time_ms = time_ms,
                              .tracks = tracks,
                              .track_count = count,
                              .cgroup = CGROUP_UNKNOWN,
                              .need = reading->need};
    if (gpu_use_exists(&reading->gpu))
        add_gpu(arena, update, &reading->gpu);
    return update;
}
