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

struct holding {
    int64_t total;
    int64_t least; /* on the devices where it is known */
    bool has_gone;
    const char *problem;
};

static struct holding holding_of(const struct gpu_use *use, const struct rank *rank)
{
    struct holding holding = {use->problem ? UNKNOWN : 0, 0, false, use->problem};

    for (size_t i = 0; i < use->share_count; i++) {
        const struct gpu_share *share = &use->shares[i];

        if (share->rank != rank->number || !text_equal(share->step, rank->step))
            continue;
        holding.has_gone |= !share->device;
        holding.total = sum_known(holding.total, share->bytes);
        holding.least += max64(share->bytes, 0);
        for (size_t j = 0; share->bytes == UNKNOWN && j < use->device_count; j++)
            if (text_equal(use->devices[j].id, share->device))
                holding.problem = use->devices[j].problem;
    }
    return holding;
}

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

/* `counts` is false if it does not matter that the figure is unknown. */
static void take_rank(struct watch *watch, struct watched *watched, const struct holding *holding,
                      bool counts, int64_t now)
{
    struct arena *arena = &watch->ranks->arena;

    if (!watched->gpu && holding->total > 0 &&
        (watched->gpu = arena_alloc(arena, 1, sizeof *watched->gpu)))
        *watched->gpu = series_start(false, watch->sampling->min_change_ppm);
    if (watched->gpu)
        series_add_value(watched->gpu, now, holding->total);
    watched->gpu_least = holding->least;
    if (holding->problem && counts) {
        watched->gpu_problem = arena_text(arena, holding->problem);
        note_unkept_limit(watch, holding->problem);
    }
    if (watched->gpu && watched->gpu_problem)
        note(watch, &watch->gpu.has_noted_gap,
             "GPU memory was not always known, so its peaks may be too low", watched->gpu_problem);
}

static void take_peaks(struct watch *watch, const struct gpu_use *use)
{
    watch->gpu.has_heard = true;
    gpu_peaks_take(&watch->gpu, use, &watch->ranks->arena);
}

void gpu_timelines_take(void *context, const struct gpu_use *use)
{
    struct watch *watch = context;
    const struct gpu_watch *gpu = &watch->gpu;
    int64_t now = now_ms(), total = 0;

    if (watch->running == 0)
        return;
    take_peaks(watch, use);
    if (!use->problem && use->device_count == 0) {
        note_unkept_limit(watch, "a host's drivers show no GPU");
        return;
    }
    bool is_starting = text_equal(use->problem, GPU_SILENT) && gpu->highest.device_count == 0 &&
                       now - gpu->first_ms < STARTING_MS;
    FOR_EACH_SAMPLED (rank, watch) {
        struct holding holding = holding_of(use, rank);

        if (holding.has_gone)
            continue;
        take_rank(watch, rank->watched, &holding, !is_starting, now);
        total = sum_known(total, holding.total);
    }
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
        take_peaks(watch,
                   &(struct gpu_use){.problem = "the ranks ended before the GPU driver answered"});
    if (gpu->outage && gpu->first_ms && now - gpu->first_ms >= STARTING_MS)
        note_unkept_limit(watch, gpu->outage);
}
