#include "transport/pmix/workarounds/hold.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "proc/exit.h"
#include "proc/pipe.h"
#include "transport/pmix/mailbox.h"

static pmix_server_client_finalized_fn_t daemons_finalized;

void finalized_release(const struct finalized *finalized)
{
    if (finalized->release)
        finalized->release(finalized->status, finalized->context);
}

static void on_daemon_done(pmix_status_t status, void *context)
{
    struct finalized *finalized = context;

    finalized->status = status;
    if (!mailbox_post(MAIL_FINALIZED, finalized, sizeof *finalized))
        finalized_release(finalized);
    free(finalized);
}

static pmix_status_t on_finalized(const pmix_proc_t *rank, void *object, pmix_op_cbfunc_t release,
                                  void *context)
{
    struct finalized *finalized = malloc(sizeof *finalized);

    if (!finalized)
        return daemons_finalized(rank, object, release, context);
    *finalized = (struct finalized){*rank, PMIX_SUCCESS, release, context};
    pmix_status_t status = daemons_finalized(rank, object, on_daemon_done, finalized);
    if (status == PMIX_SUCCESS)
        return status;
    if (status == PMIX_OPERATION_SUCCEEDED &&
        mailbox_post(MAIL_FINALIZED, finalized, sizeof *finalized))
        status = PMIX_SUCCESS;
    free(finalized);
    return status;
}

void hold_finalize_install(void)
{
    daemons_finalized = pmix_host_server.client_finalized;
    if (daemons_finalized)
        pmix_host_server.client_finalized = on_finalized;
}

enum {
    ASK_PERIOD_MS = 700,
    LONGEST_HOLD_MS = 1000
};

void hold_stderr_release(struct hold_stderr *stderr_hold)
{
    if (stderr_hold->rank)
        close(stderr_hold->pipe);
    *stderr_hold = (struct hold_stderr){.tried = stderr_hold->tried};
}

/* Each rank is tried once, after its exec: until then its descriptors are the daemon's. */
static bool move_on(struct hold_stderr *stderr_hold, struct rank_list *rank_list)
{
    while (stderr_hold->tried < rank_list->count) {
        const struct rank *rank = rank_list->ranks[stderr_hold->tried];

        if (!rank->started && !rank_has_ended(rank))
            return false;
        stderr_hold->tried++;
        int pipe = rank_is_running(rank) ? pipe_join(rank_list->fs, rank->pid, STDERR_FILENO) : -1;
        if (pipe >= 0) {
            hold_stderr_release(stderr_hold);
            stderr_hold->rank = rank;
            stderr_hold->pipe = pipe;
            return true;
        }
    }
    return false;
}

/* The kernel is asked too, so that a job's end never depends on our reading /proc. */
static bool has_exited(struct hold_stderr *stderr_hold)
{
    const struct rank *rank = stderr_hold->rank;

    if (!tree_find(&rank->tree, rank->pid))
        return true;
    if (now_ms() < stderr_hold->ask_ms)
        return false;
    stderr_hold->ask_ms = now_ms() + ASK_PERIOD_MS;
    return !exit_child_is_running(rank->pid);
}

int64_t hold_stderr_run(struct hold_stderr *stderr_hold, struct sampler *sampler, bool delivered)
{
    struct rank_list *rank_list = &sampler_node(sampler)->rank_list;

    if (stderr_hold->until_ms) {
        if (!delivered && now_ms() < stderr_hold->until_ms)
            return stderr_hold->until_ms;
        hold_stderr_release(stderr_hold);
    }
    if (stderr_hold->rank && !has_exited(stderr_hold))
        return NEVER;
    if (move_on(stderr_hold, rank_list))
        return 0;
    if (!stderr_hold->rank)
        return NEVER;
    /* Others may have exited since the last pass, so there is one more. */
    sampler_rank_finishing(sampler, stderr_hold->rank->step, stderr_hold->rank->number);
    stderr_hold->until_ms = now_ms() + LONGEST_HOLD_MS;
    return 0;
}
