/* A node's GPU figures, each at its highest so far. */
#ifndef SAMPLER_WATCH_GPU_PEAKS_H
#define SAMPLER_WATCH_GPU_PEAKS_H

#include "base/arena.h"
#include "sampler/rank_list.h"

/* Start it zeroed. */
struct gpu_peaks {
    struct gpu_use highest; /* a device's `job` is its highest known, whatever its problem */
    const char *outage;     /* why the driver says nothing now */
    bool has_held;          /* some rank has had GPU memory */
    bool has_risen;         /* since they were last described */
    bool has_news;          /* the same, for a change other than a higher figure */
    struct arena names;
};

void gpu_peaks_release(struct gpu_peaks *peaks);

/* Take in an answer, or a problem. A share that was unknown stays so until its rank is seen to hold
 * something: a 0 before or after says nothing of its peak. */
void gpu_peaks_take(struct gpu_peaks *peaks, const struct gpu_use *use);

/* For an update: zeroed if nothing has changed since the last call. Its arrays go into the arena.
 */
struct gpu_use gpu_peaks_describe(struct gpu_peaks *peaks, const struct rank_list *rank_list,
                                  struct arena *arena);

#endif
