#include "transport/pmix/workarounds/hold_stderr.h"

#include <unistd.h>

#include "base/clock.h"
#include "proc/exit.h"
#include "proc/pipe.h"

enum {
    ASK_PERIOD_MS = 700,
    LONGEST_HOLD_MS = 1000
};

void tether_release(struct tether *tether)
{
    if (tether->rank)
        close(tether->pipe);
    *tether = (struct tether){.tried = tether->tried};
}

/* Each rank is tried once, after its exec: until then its descriptors are the daemon's. */
static bool move_on(struct tether *tether, struct roster *roster)
{
    while (tether->tried < roster->count) {
        const struct rank *rank = roster->ranks[tether->tried];

        if (!rank->started && !rank_has_ended(rank))
            return false;
        tether->tried++;
        int pipe = rank_is_running(rank) ? pipe_join(roster->fs, rank->pid, STDERR_FILENO) : -1;
        if (pipe >= 0) {
            tether_release(tether);
            tether->rank = rank;
            tether->pipe = pipe;
            return true;
        }
    }
    return false;
}

/* The kernel is asked too, so that a job's end never depends on our reading /proc. */
static bool has_exited(struct tether *tether)
{
    const struct rank *rank = tether->rank;

    if (!tree_find(&rank->tree, rank->pid))
        return true;
    if (now_ms() < tether->ask_ms)
        return false;
    tether->ask_ms = now_ms() + ASK_PERIOD_MS;
    return !exit_child_is_running(rank->pid);
}

int64_t tether_run(struct tether *tether, struct sampler *sampler, bool delivered)
{
    struct roster *roster = &sampler_site(sampler)->roster;

    if (tether->until_ms) {
        if (!delivered && now_ms() < tether->until_ms)
            return tether->until_ms;
        tether_release(tether);
    }
    if (tether->rank && !has_exited(tether))
        return NEVER;
    if (move_on(tether, roster))
        return 0;
    if (!tether->rank)
        return NEVER;
    /* Others may have exited since the last pass, so there is one more. */
    sampler_rank_finishing(sampler, tether->rank->step, tether->rank->number);
    tether->until_ms = now_ms() + LONGEST_HOLD_MS;
    return 0;
}
