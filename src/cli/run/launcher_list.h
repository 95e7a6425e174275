/* The launchers that the command has started, and whether the ranks of each were ever seen. */
#ifndef CLI_RUN_LAUNCHER_LIST_H
#define CLI_RUN_LAUNCHER_LIST_H

#include "collector/missing.h"
#include "launchers/launch.h"
#include "sampler/rank_list.h"

/* False if it was known already, has gone, or starts nothing. */
bool launcher_list_add(const struct launch *launch, pid_t pid, bool hooked);

/* Forget those that have ended. Look, now and then or `at_once`, for launchers that the hook is not
 * in among the processes of these ranks. */
void launcher_list_review(const struct rank_list *rank_list, bool at_once);

/* Whether a launch has no step yet, and is young enough for the time of its end to matter. */
bool launcher_list_await_step(void);

/* How many launchers hold a part of the job. */
size_t launcher_list_count(void);

/* Whether one has left its scheduler's queue. */
bool launcher_list_left_queue(void);

/* The collector has now heard of this many steps. */
void launcher_list_count_steps(size_t steps);

/* A launch whose ranks were not seen: one that runs, or with `ever` one that has ended too. */
struct unseen launcher_list_unseen(bool ever);

/* The launchers' part in ending a job. The ranks' part is in sampler/termination.h.
 *
 * A launcher that passes SIGTERM on to its ranks gets it at once. Any other might kill them for it,
 * as srun does, so the agents signal those ranks, and the launcher gets SIGTERM only if it outlasts
 * all that they know of. Each gets SIGKILL a little after the ranks do, at the time that is
 * returned. The order is completed for the agents. */
int64_t launcher_stop_begin(struct order *order);

/* Call it often from then on. Returns how many launchers are left. */
size_t launcher_stop_run(bool agents_have_ranks);

#endif
