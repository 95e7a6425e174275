/* A job's GPU memory at one point: a timer, a mark or the peak. It is never added to PSS. At the
 * peak, the job, each rank and each device are at their own. These point into the job and its
 * record. Running out of memory is fatal. */
#ifndef ANALYSIS_GPU_FIGURES_H
#define ANALYSIS_GPU_FIGURES_H

#include "analysis/figures.h"

/* One device, as all the nodes of its host saw it. */
struct device_figures {
    const char *host;
    const char *id;
    const char *name;
    int64_t memory;
    int64_t used; /* by everybody */
    int64_t free;
    struct amount job;
    size_t ranks;        /* that hold some of it */
    size_t empty_beside; /* if several ranks do: the devices of its host that nobody uses */
    size_t strays;       /* if all its ranks do: those that hold little, and work on another */
    int64_t stray_bytes;
    const char *problem;
    int64_t from_ms; /* at the peak, the time in which the nodes that used it ran */
    int64_t until_ms;
};

struct gpu_figures {
    bool exists; /* some node found a driver; if not, every size is UNKNOWN */
    struct amount total;
    int64_t time_ms;
    struct curve curve; /* of the total; empty for a snapshot */

    /* Of the peers on nodes that found a driver, as in struct rank_totals. */
    size_t users; /* those that hold some */
    struct amount mean;
    struct amount max;
    struct rank_amount largest; /* its `node` is NULL if no rank holds any */

    struct device_figures *devices; /* by host, and then as its driver lists them */
    size_t device_count;
    const struct device_figures *fullest; /* with least free, of those that the job may use */
    const struct device_figures *crowded; /* with most ranks, of those with `empty_beside` */
    size_t crowded_hosts;
    const struct device_figures *strayed; /* with most `stray_bytes` */
};

struct gpu_figures gpu_figures_of(const struct figures *figures);
void gpu_figures_release(struct gpu_figures *gpu);

/* Whether the job holds GPU memory, or may. */
static inline bool gpu_may_be_used(const struct gpu_figures *gpu)
{
    return gpu->exists && gpu->total.bytes != 0;
}

/* On all devices; UNKNOWN also on a host without a GPU. */
struct amount gpu_of_rank(const struct figures *figures, const struct rank_amount *rank);

/* Of a host's ranks together, in a snapshot. */
struct amount gpu_of_host(const struct figures *figures, const struct host_figures *host);

/* For each device, whether it gets one of `room` places: the most crowded, and then the fullest.
 * The caller frees the array. */
bool *notable_devices(const struct gpu_figures *gpu, size_t room);

#endif
