/* The launchers that the command has started, and whether the ranks of each were ever seen. */
#ifndef CLI_RUN_LAUNCHER_LIST_H
#define CLI_RUN_LAUNCHER_LIST_H

#include "collector/missing.h"
#include "launchers/launch.h"
#include "sampler/rank_list.h"

struct running_launch {
    struct identity process;
    const struct launcher *launcher;
    enum command_role role;
    bool hooked;      /* it told us of itself, so its ranks can too */
    bool awaits_step; /* no rank of it has reported, and it is not inside another launch */
    int64_t started_ms;
};

/* Start it zeroed. */
struct launcher_list {
    struct procfs fs;
    struct running_launch *running;
    size_t count;
    size_t steps;
    size_t silent_count; /* those that ended with no rank having reported */
    struct running_launch last_silent;
    struct running_launch last_shell; /* or batch job, however brief; zeroed if none */
    int64_t searched_ms;
    int64_t deadline_ms; /* the ranks', once the job is told to end */
    int64_t term_ms;     /* when the remaining ones get SIGTERM; NEVER once they have */
    int64_t kill_ms;     /* 0 until then */
};

void launcher_list_release(struct launcher_list *list);

/* False if it was known already, has gone, or starts nothing. */
bool launcher_list_add(struct launcher_list *list, const struct launch *launch, pid_t pid,
                       bool hooked);

/* Forget those that have ended. Look, now and then, for launchers that the hook is not in among the
 * processes of these ranks. */
void launcher_list_review(struct launcher_list *list, const struct rank_list *rank_list);

/* Whether a launch has no step yet, and is young enough for the time of its end to matter. */
bool launcher_list_await_step(const struct launcher_list *list);

/* Signal each launcher that holds a part of the job, and count them. Signal 0 only counts. */
size_t launcher_list_signal(struct launcher_list *list, int number);

/* Whether one has left its scheduler's queue. */
bool launcher_list_left_queue(struct launcher_list *list);

/* The collector has now heard of this many steps. */
void launcher_list_count_steps(struct launcher_list *list, size_t steps);

/* A launch whose ranks were not seen: one that runs, or with `ever` one that has ended too. */
struct unseen launcher_list_unseen(const struct launcher_list *list, bool ever);

/* The launchers' part in ending a job. The ranks' part is in sampler/termination.h.
 *
 * A launcher that passes SIGTERM on to its ranks gets it at once. Any other might kill them for it,
 * as srun does, so the agents signal those ranks, and the launcher gets SIGTERM only if it outlasts
 * all that they know of. Each gets SIGKILL a little after the ranks do. The order is completed for
 * the agents. */
void launcher_stop_begin(struct launcher_list *list, struct order *order);

/* Call it often from then on. Returns how many launchers are left. */
size_t launcher_stop_run(struct launcher_list *list, bool agents_have_ranks);

#endif
