#include "analysis/gpu_figures.h"

#include <stdlib.h>

#include "analysis/extremes.h"
#include "base/alloc.h"

enum {
    EMPTY_DIVISOR = 20 /* a driver keeps less than this share of an idle device for itself */
};

/* More than a context takes. */
#define CONTEXT_BYTES GIB

struct amount gpu_of_rank(const struct figures *figures, const struct rank_amount *rank)
{
    if (!figures->job->record->has_gpu)
        return AMOUNT_UNKNOWN;
    if (rank->history)
        return rank->history->extras->gpu ? rank->history->extras->gpu->peak : AMOUNT_UNKNOWN;
    if (rank->usage->state == PROCESS_EXITED || rank->usage->state == PROCESS_NOT_STARTED)
        return AMOUNT_UNKNOWN;

    return (struct amount){.bytes = gpu_use_of_rank(&rank->reading->gpu, rank->step, rank->rank)};
}

/* As part of a total, which lacks a rank that is unknown, unless that has exited. */
static struct amount part_of_rank(const struct figures *figures, const struct rank_amount *rank)
{
    struct amount held = gpu_of_rank(figures, rank);

    held.partial = !amount_is_whole(held) && !(rank->usage && rank->usage->state == PROCESS_EXITED);
    return held;
}

struct amount gpu_of_host(const struct figures *figures, const struct host_figures *host)
{
    struct amount total = AMOUNT_UNKNOWN;

    for (const struct node_figures *node = host->nodes; node < host->nodes + host->node_count;
         node++) {
        for (size_t i = 0; gpu_use_exists(node->gpu) && i < node->rank_count; i++) {
            struct rank_amount rank = figures_rank(figures, node, i);

            amount_add(&total, part_of_rank(figures, &rank));
        }
    }
    return amount_bounded(total, false);
}

static void take_ranks(struct gpu_figures *gpu, const struct figures *figures)
{
    struct amount peers = AMOUNT_UNKNOWN;
    bool unseen = figures->gap_count > 0;
    int64_t count = 0;

    for (size_t i = 0; i < figures->node_count; i++) {
        const struct node_figures *node = &figures->nodes[i];

        for (size_t j = 0; gpu_use_exists(node->gpu) && j < node->rank_count; j++) {
            struct rank_amount rank = figures_rank(figures, node, j);
            struct amount held = part_of_rank(figures, &rank);

            gpu->exists = true;
            amount_add(&gpu->total, held);
            if (!rank.is_peer)
                continue;
            amount_add(&peers, held);
            count += held.bytes >= 0;
            gpu->users += held.bytes > 0;
            if (held.bytes > max64(gpu->max.bytes, 0))
                gpu->largest = rank;
            gpu->max.bytes = max64(gpu->max.bytes, held.bytes);
        }
    }
    gpu->max = amount_bounded(gpu->max, peers.partial || unseen);
    gpu->mean = (struct amount){count ? peers.bytes / count : UNKNOWN, gpu->max.partial, false};
}

/* Ids are told apart by their pointers, as a record's strings are interned. */
static size_t count_holders(const struct gpu_use *use, const char *id)
{
    size_t count = 0;

    for (size_t i = 0; i < use->share_count; i++)
        count += use->shares[i].device == id && use->shares[i].bytes > 0;
    return count;
}

/* A rank that calls the GPU's runtime before it chooses its own leaves a context on the first. */
static void find_strays(struct device_figures *device, const struct gpu_use *use)
{
    size_t strays = 0;
    int64_t bytes = 0;

    for (const struct gpu_share *own = use->shares; own < use->shares + use->share_count; own++) {
        int64_t here = 0, most = 0;

        for (size_t i = 0; own->bytes > 0 && i < use->share_count; i++) {
            const struct gpu_share *share = &use->shares[i];

            if (share->rank == own->rank && share->step == own->step) {
                here = share->device == device->id ? share->bytes : here;
                most = max64(most, share->bytes);
            }
        }
        if (own->bytes > 0 && here <= 0)
            return;
        if (own->device == device->id && here > 0 && here <= CONTEXT_BYTES && here < most) {
            strays++;
            bytes += here;
        }
    }
    if (count_holders(use, device->id) > 1 && bytes > device->stray_bytes) {
        device->strays = strays;
        device->stray_bytes = bytes;
    }
}

/* The peaks of steps that ran one after another do not add up, and those of steps that ran together
 * may not have coincided: the higher is then a lower bound. */
static void add_peak(struct device_figures *device, const struct node_history *node, int64_t bytes,
                     size_t ranks)
{
    const struct history *life = &node->series[SERIES_RANKS];
    int64_t from_ms = max64(history_first(life).time_ms, 0);
    int64_t until_ms = life->ended_ms == UNKNOWN ? INT64_MAX : life->ended_ms;
    bool together = from_ms < device->until_ms && until_ms > device->from_ms;

    device->job.bytes = max64(device->job.bytes, bytes);
    if (bytes <= 0)
        return;
    device->job.partial |= together;
    if (ranks > device->ranks)
        device->ranks = ranks;
    device->from_ms = min64(device->from_ms, from_ms);
    device->until_ms = max64(device->until_ms, until_ms);
}

static void add_device(struct device_figures *device, const struct node_figures *node,
                       const struct gpu_device *seen)
{
    size_t ranks = count_holders(node->gpu, seen->id);

    device->memory = max64(device->memory, seen->memory);
    device->used = max64(device->used, seen->used);
    if (node->rank_count == 0)
        return;
    find_strays(device, node->gpu);
    if (seen->problem)
        device->problem = seen->problem;
    device->job.partial |= seen->job < 0 || seen->problem || node->gpu_problem;
    if (node->history) {
        add_peak(device, node->history, seen->job, ranks);
    } else {
        device->job.bytes = sum_available(device->job.bytes, seen->job);
        device->ranks += ranks;
    }
}

static bool is_empty(const struct device_figures *device)
{
    return device->job.bytes == 0 && device->used >= 0 &&
           device->used <= device->memory / EMPTY_DIVISOR;
}

static void take_host(struct gpu_figures *gpu, const struct host_figures *host)
{
    size_t first = gpu->device_count, empty = 0;
    bool crowded = false;

    for (const struct node_figures *node = host->nodes; node < host->nodes + host->node_count;
         node++) {
        const struct gpu_use *use = node->gpu;

        for (size_t i = 0; i < use->device_count; i++) {
            const struct gpu_device *seen = &use->devices[i];
            size_t at = first;

            while (at < gpu->device_count && gpu->devices[at].id != seen->id)
                at++;
            if (at - first >= MAX_GPUS)
                continue;
            if (at == gpu->device_count)
                *XAPPEND(gpu->devices, gpu->device_count) = (struct device_figures){
                    host->name,          seen->id,        seen->name,
                    .memory = UNKNOWN,   .used = UNKNOWN, .job.bytes = UNKNOWN,
                    .from_ms = INT64_MAX};
            add_device(&gpu->devices[at], node, seen);
        }
    }
    for (size_t i = first; i < gpu->device_count; i++) {
        struct device_figures *device = &gpu->devices[i];

        device->job = amount_bounded(device->job, false);
        /* The two are not read at the same instant. */
        if (device->used >= 0)
            device->used = max64(device->used, device->job.bytes);
        device->free = device->memory > 0 && device->used >= 0
                           ? max64(device->memory - device->used, 0)
                           : UNKNOWN;
        empty += is_empty(device);
    }
    for (size_t i = first; i < gpu->device_count; i++) {
        gpu->devices[i].empty_beside = gpu->devices[i].ranks > 1 ? empty : 0;
        crowded |= gpu->devices[i].empty_beside > 0;
    }
    gpu->crowded_hosts += crowded;
}

static void take_devices(struct gpu_figures *gpu, const struct figures *figures)
{
    /* The launcher's host may have GPUs that are none of the job's business. */
    for (size_t i = 0; i < figures->host_count; i++)
        if (figures->hosts[i].ranks.peers > 0 || gpu_of_host(figures, &figures->hosts[i]).bytes > 0)
            take_host(gpu, &figures->hosts[i]);
    for (size_t i = 0; i < gpu->device_count; i++) {
        const struct device_figures *device = &gpu->devices[i];

        if (device->free >= 0 && device->job.bytes != 0 &&
            (!gpu->fullest || device->free < gpu->fullest->free))
            gpu->fullest = device;
        if (device->empty_beside && (!gpu->crowded || device->ranks > gpu->crowded->ranks))
            gpu->crowded = device;
        if (device->stray_bytes > (gpu->strayed ? gpu->strayed->stray_bytes : 0))
            gpu->strayed = device;
    }
}

struct gpu_figures gpu_figures_of(const struct figures *figures)
{
    const struct job *job = figures->job;
    struct gpu_figures gpu = {.total.bytes = UNKNOWN,
                              .time_ms = figures->time_ms,
                              .mean.bytes = UNKNOWN,
                              .max.bytes = UNKNOWN};

    if (!figures->job->record->has_gpu)
        return gpu;
    take_ranks(&gpu, figures);
    take_devices(&gpu, figures);
    if (!figures->snapshot) {
        struct gpu_history sum = history_gpu_sum(job->nodes, job->node_count);

        gpu.total = sum.peak;
        gpu.time_ms = sum.peak_ms;
        gpu.curve = sum.curve;
    }
    gpu.total = amount_bounded(gpu.total, figures->gap_count > 0);
    return gpu;
}

void gpu_figures_release(struct gpu_figures *gpu)
{
    curve_release(&gpu->curve);
    free(gpu->devices);
}

bool *notable_devices(const struct gpu_figures *gpu, size_t room)
{
    bool *chosen = xcalloc(gpu->device_count, sizeof *chosen);
    struct placing *order = xcalloc(gpu->device_count, sizeof *order);

    for (size_t i = 0; i < gpu->device_count; i++) {
        const struct device_figures *device = &gpu->devices[i];
        bool ranked = device->free >= 0 && device->job.bytes != 0;

        order[i] = (struct placing){device == gpu->crowded ? 1
                                    : ranked               ? -device->free
                                                           : INT64_MIN,
                                    i};
    }
    SORT(order, gpu->device_count, compare_placings);
    for (size_t i = 0; i < gpu->device_count && i < room; i++)
        chosen[order[i].index] = true;
    free(order);
    return chosen;
}
