/* The GPU memory of a watching node's ranks, from each answer of the drivers. */
#include "sampler/watch/watched.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "sampler/gpu/reader.h"

enum {
    RANK_POINTS = 64,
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
    if (watch->local->setup.sampling.limits.gpu)
        note(watch, &watch->gpu.has_noted_limit,
             "the gpu limit could not be checked for every rank", why);
}

static void add_point(struct series *series, int64_t now, int64_t bytes)
{
    series_add(series, &(struct point){now, bytes, UNKNOWN, UNKNOWN, POINT_MEASURED});
}

/* `counts` is false if it does not matter that the figure is unknown. */
static void take_rank(struct watch *watch, struct watched *watched, const struct holding *holding,
                      bool counts, int64_t now)
{
    if (!watched->gpu && holding->total > 0 && (watched->gpu = malloc(sizeof *watched->gpu)))
        series_init(watched->gpu, RANK_POINTS, watch->local->setup.sampling.min_change_ppm);
    if (watched->gpu)
        add_point(watched->gpu, now, holding->total);
    watched->gpu_least = holding->least;
    if (holding->problem && counts) {
        watched->gpu_problem = arena_text(&watch->gpu.peaks.names, holding->problem);
        note_unkept_limit(watch, holding->problem);
    }
    if (watched->gpu && watched->gpu_problem)
        note(watch, &watch->gpu.has_noted_gap,
             "GPU memory was not always known, so its peaks may be too low", watched->gpu_problem);
}

void gpu_timelines_take(struct watch *watch, const struct gpu_use *use, int64_t now)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    struct gpu_watch *gpu = &watch->gpu;
    int64_t total = 0;

    if (watch->running == 0)
        return;
    gpu->has_heard = true;
    gpu_peaks_take(&gpu->peaks, use);
    if (!use->problem && use->device_count == 0) {
        note_unkept_limit(watch, "a host's drivers show no GPU");
        return;
    }
    bool is_starting = text_equal(use->problem, GPU_SILENT) &&
                       gpu->peaks.highest.device_count == 0 && now - gpu->first_ms < STARTING_MS;
    for (size_t i = 0; i < rank_list->count; i++) {
        const struct rank *rank = rank_list->ranks[i];

        if (!rank_is_sampled(rank))
            continue;
        struct holding holding = holding_of(use, rank);
        if (holding.has_gone)
            continue;
        take_rank(watch, rank->watched, &holding, !is_starting, now);
        total = sum_known(total, holding.total);
    }
    add_point(&gpu->node, now, total);
}

static void end_series(struct series *series, int64_t now)
{
    if (series->statistics.samples > 0 && series->anchor.pss != 0)
        add_point(series, now, 0);
}

void gpu_timelines_settle(struct watch *watch, int64_t now)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    struct gpu_watch *gpu = &watch->gpu;

    if (!watch->local->gpu) {
        if (watch->running > 0)
            note_unkept_limit(watch, "a host has no GPU driver");
        return;
    }
    if (!gpu->first_ms && watch->running > 0)
        gpu->first_ms = now;
    for (size_t i = 0; i < rank_list->count; i++) {
        const struct watched *watched = rank_list->ranks[i]->watched;

        if (watched && watched->gpu && watched->ended_ms != UNKNOWN)
            end_series(watched->gpu, now);
    }
    if (watch->running == 0)
        end_series(&gpu->node, now);
    if (!gpu->has_heard && rank_list_all_finishing(rank_list)) {
        gpu->has_heard = true;
        gpu_peaks_take(
            &gpu->peaks,
            &(struct gpu_use){.problem = "the ranks ended before the GPU driver answered"});
    }
    if (gpu->peaks.outage && gpu->first_ms && now - gpu->first_ms >= STARTING_MS)
        note_unkept_limit(watch, gpu->peaks.outage);
}
