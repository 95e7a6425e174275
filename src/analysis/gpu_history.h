/* GPU memory over time. Only nodes that found a driver, and their ranks, have any of this. Running
 * out of memory is fatal. */
#ifndef ANALYSIS_GPU_HISTORY_H
#define ANALYSIS_GPU_HISTORY_H

#include "analysis/amount.h"
#include "record/timelines.h"

/* Of a rank, or of the ranks of some nodes together. */
struct gpu_history {
    struct curve curve; /* with GPU memory in place of PSS; empty if there never was any */
    struct amount last; /* 0 once it has ended */
    struct amount peak; /* partial if the driver was silent for some of the time */
    int64_t peak_ms;
    double growth;             /* of a rank, as coarse_growth_rate */
    const struct gpu_use *use; /* of a node: the last that it sent, or NULL */
    const char *problem;       /* of a node: the last that it had */
};

/* These make the history if it is NULL. */
struct gpu_history *gpu_history_at(struct gpu_history **history);
void gpu_history_add_use(struct gpu_history **history, const struct gpu_use *use);
void gpu_history_set_points(struct gpu_history **history, const struct timeline *timeline);

/* Work out `last` and the peak. It ends when `life` does, holds `otherwise` if it has no points,
 * and is a lower bound if `partial`. */
void gpu_history_finish(struct gpu_history *history, const struct curve *life, int64_t otherwise,
                        bool partial);

/* The caller releases its curve. */
struct gpu_history gpu_history_sum(const struct gpu_history *const *parts, size_t count);

/* NULL can be freed. */
void gpu_history_free(struct gpu_history *history);

#endif
