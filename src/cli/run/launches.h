/* The launchers that the command has started, and whether the ranks of each were ever seen. */
#ifndef CLI_RUN_LAUNCHES_H
#define CLI_RUN_LAUNCHES_H

#include "collector/missing.h"
#include "launchers/launch.h"
#include "sampler/rank_list.h"

struct running_launch {
    struct identity process;
    const struct launcher *launcher;
    enum command_role role;
    bool hooked;    /* it told us of itself, so its ranks can too */
    bool owes_step; /* it is not inside another launch, and no step has been put down to it */
    int64_t started_ms;
};

/* Start it zeroed. */
struct launches {
    struct procfs fs;
    struct running_launch *running;
    size_t count;
    size_t steps;
    size_t silent_count; /* those that ended without the step that they owed */
    struct running_launch last_silent;
    struct running_launch last_shell; /* or batch job, however brief; zeroed if none */
    int64_t searched_ms;
};

void launches_release(struct launches *launches);

/* False if it was known already, has gone, or starts nothing. */
bool launches_add(struct launches *launches, const struct launch *launch, pid_t pid, bool hooked);

/* Forget those that have ended. Look, now and then, for launchers that the hook is not in among the
 * processes of these ranks. */
void launches_review(struct launches *launches, const struct rank_list *rank_list);

/* Whether a launch has no step yet, and is young enough for the time of its end to matter. */
bool launches_await_step(const struct launches *launches);

/* Whether `run` must signal and outwait this one, to end the job. */
bool launch_holds_job(const struct running_launch *launch);

/* Signal each such launcher, and return how many there are. Signal 0 only counts. */
size_t launches_signal(struct launches *launches, int number);

/* Whether one has left its scheduler's queue. */
bool launches_left_queue(struct launches *launches);

/* The collector has now heard of this many steps. */
void launches_count_steps(struct launches *launches, size_t steps);

/* A launch whose ranks were not seen: one that runs, or with `ever` one that has ended too. */
struct unseen launches_unseen(const struct launches *launches, bool ever);

#endif
