/* The launchers' part in ending a job. The ranks' part is in sampler/termination.h.
 *
 * A launcher that passes SIGTERM on to its ranks gets it at once. Any other might kill them for it,
 * as srun does, so the agents signal those ranks, and the launcher gets SIGTERM only if it outlasts
 * all that they know of. Each gets SIGKILL a little after the ranks do. */
#ifndef CLI_RUN_LAUNCHER_STOP_H
#define CLI_RUN_LAUNCHER_STOP_H

#include "cli/run/launches.h"

/* Start it zeroed. */
struct launcher_stop {
    struct order order;  /* for the agents */
    int64_t deadline_ms; /* the ranks' */
    int64_t term_ms;     /* when the other launchers get SIGTERM; NEVER once they have */
    int64_t kill_ms;     /* 0 until the job is told to end */
};

void launcher_stop_begin(struct launcher_stop *ending, struct launches *launches,
                         const struct order *order);

/* Call it often from then on. Returns how many launchers are left. */
size_t launcher_stop_run(struct launcher_stop *ending, struct launches *launches,
                         bool agents_have_ranks);

#endif
