/* Memory over time: what follows from the nodes' histories, each alone and added up. Running out of
 * memory is fatal. */
#ifndef ANALYSIS_HISTORY_H
#define ANALYSIS_HISTORY_H

#include "record/record.h"

/* Work out the figures of a node's histories, if it has changed. `loss` is the gap that gave up its
 * host, or NULL. */
void history_update(struct node_history *node, const struct gap *loss);

/* The curve of a rank or of a node's series. The caller releases it. */
struct curve history_curve(const struct history *history);

/* MOMENT_UNKNOWN if it has none. */
struct moment history_first(const struct history *history);

/* The total of several curves at each time. Spikes of different parts are not known to coincide, so
 * only one at a time is added to what is held. */
struct sum {
    struct curve curve;
    struct moment peak;
    /* Over the time in which something was resident. What moments do not carry is UNKNOWN. */
    struct statistics statistics;
};

/* The total of one series over some nodes, which are in the order of compare_nodes. Its curve is
 * thinned to at most `most` moments, unless that is 0; the figures are of them all. The caller
 * releases the curve. */
struct sum history_sum(struct node_history *const *nodes, size_t count, enum series_name name,
                       size_t most);

/* The same for the GPU memory of those that have ranks and a driver. */
struct gpu_history history_gpu_sum(struct node_history *const *nodes, size_t count);

/* The peak of their ranks' PSS, swap and hugetlb together. */
struct moment history_held_peak(struct node_history *const *nodes, size_t count);

/* Whether a node has ranks, and has not said that they are done. */
static inline bool node_is_open(const struct node_history *node)
{
    return !node->last.final && node->rank_count > 0;
}

/* The one process that accounts for a rank's growth; or NULL. */
const struct process_use *history_grower(const struct history *rank);

#endif
