/* The GPU memory of a watching node's ranks, from each answer of the drivers. */
#include "sampler/watch/watched.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "sampler/gpu/reader.h"

enum {
    /* While a driver is starting, the job cannot use it either. */
    STARTING_MS = 15000,
};

/* Each is sent once. */
static void note(struct watch *watch, bool *is_sent, const char *what, const char *why)
{
    struct entry entry = local_node_incident(watch->local, INCIDENT_NOTE, NULL);
    char text[512];

    if (*is_sent)
        return;
    *is_sent = true;
    snprintf(text, sizeof text, "%s: %s", what, why);
    entry.incident.text = text;
    local_node_send(watch->local, &entry);
}

static void note_unkept_limit(struct watch *watch, const char *why)
{
    if (watch->sampling->limits.gpu)
        note(watch, &watch->gpu.has_noted_limit,
             "the gpu limit could not be checked for every rank", why);
}

/* Returns what the rank holds, or UNKNOWN. That does not matter while the driver `is_starting`. */
static int64_t take_rank(struct watch *watch, const struct rank *rank, const struct gpu_use *use,
                         bool is_starting, int64_t now)
{
    struct watched *watched = rank->watched;
    struct arena *arena = &watch->ranks->arena;
    const char *problem = use->problem;
    int64_t total = problem ? UNKNOWN : 0, least = 0;

    for (size_t i = 0; i < use->share_count; i++) {
        const struct gpu_share *share = &use->shares[i];

        if (share->rank != rank->number || !text_equal(share->step, rank->step))
            continue;
        if (!share->device) /* it has gone */
            return 0;
        total = sum_known(total, share->bytes);
        least += max64(share->bytes, 0);
        for (size_t j = 0; share->bytes == UNKNOWN && j < use->device_count; j++)
            if (text_equal(use->devices[j].id, share->device))
                problem = use->devices[j].problem;
    }
    if (!watched->gpu && total > 0 && (watched->gpu = arena_alloc(arena, 1, sizeof *watched->gpu)))
        *watched->gpu = series_start(false, watch->sampling->min_change_ppm);
    if (watched->gpu)
        series_add_value(watched->gpu, now, total);
    watched->gpu_least = least;
    if (problem && !is_starting) {
        watched->gpu_problem = arena_text(arena, problem);
        note_unkept_limit(watch, problem);
    }
    if (watched->gpu && watched->gpu_problem)
        note(watch, &watch->gpu.has_noted_gap,
             "GPU memory was not always known, so its peaks may be too low", watched->gpu_problem);
    return total;
}

void gpu_timelines_take(void *context, const struct gpu_use *use)
{
    struct watch *watch = context;
    const struct gpu_watch *gpu = &watch->gpu;
    int64_t now = now_ms(), total = 0;

    if (watch->running == 0)
        return;
    gpu_peaks_take(&watch->gpu, use, &watch->ranks->arena);
    if (!use->problem && use->device_count == 0) {
        note_unkept_limit(watch, "a host's drivers show no GPU");
        return;
    }
    bool is_starting = text_equal(use->problem, GPU_SILENT) && gpu->highest.device_count == 0 &&
                       now - gpu->first_ms < STARTING_MS;
    FOR_EACH_SAMPLED (rank, watch)
        total = sum_known(total, take_rank(watch, rank, use, is_starting, now));
    series_add_value(&watch->series[NODE_GPU], now, total);
}

static void end_series(struct series *series, int64_t now)
{
    if (series->statistics.samples > 0 && series->anchor.pss != 0)
        series_add_value(series, now, 0);
}

void gpu_timelines_settle(struct watch *watch)
{
    struct gpu_watch *gpu = &watch->gpu;
    int64_t now = watch->now;

    if (!watch->local->gpu) {
        if (watch->running > 0)
            note_unkept_limit(watch, "a host has no GPU driver");
        return;
    }
    if (!gpu->first_ms && watch->running > 0)
        gpu->first_ms = now;
    FOR_EACH_RANK (rank, watch->ranks)
        if (rank->watched && rank->watched->gpu && !rank_is_followed(rank))
            end_series(rank->watched->gpu, now);
    if (watch->running == 0)
        end_series(&watch->series[NODE_GPU], now);
    if (!gpu->has_heard && rank_list_all_finishing(watch->ranks))
        gpu_peaks_take(
            &watch->gpu,
            &(struct gpu_use){.problem = "the ranks ended before the GPU driver answered"},
            &watch->ranks->arena);
    if (gpu->outage && gpu->first_ms && now - gpu->first_ms >= STARTING_MS)
        note_unkept_limit(watch, gpu->outage);
}
