#include "sampler/termination.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "sampler/watch/watched.h"

/* A launcher may start with SIGCONT, so stopping has to be repeated. */
enum {
    FREEZE_PERIOD_MS = 10,
    WAIT_PERIOD_MS = 50,
    ORDER_MARGIN_MS = 5000
};

/* What a rank may add while it cleans up after a limit: enough for a shell's trap, at least. */
enum {
    GROWTH_PERCENT = 5,
    LEAST_GROWTH = 16 * MIB
};

/* Signal a rank's processes, but for those in the group `spared`, which may be 0. */
static void signal_rank(struct local_node *local, const struct rank *rank, int number, pid_t spared)
{
    struct identity now;

    FOR_EACH_MEMBER (member, &rank->tree)
        if (process_find_again(&local->fs, &member->identity, &now) &&
            (!spared || (now.pid != spared && getpgid(now.pid) != spared)))
            kill(now.pid, number);
}

static void signal_all(struct local_node *local, int number)
{
    FOR_EACH_RANK (rank, &local->rank_list)
        signal_rank(local, rank, number, 0);
}

static bool is_far_above(int64_t size, int64_t before)
{
    return size > before + max64(before / 100 * GROWTH_PERCENT, LEAST_GROWTH);
}

/* Either figure can rise with no new memory: RSS at a fork, and PSS as other ranks leave. */
static bool has_grown(struct watched *watched)
{
    const struct point *now = &watched->sample;

    if (watched->when_told.rss <= 0)
        watched->when_told = *now;
    return is_far_above(now->rss, watched->when_told.rss) &&
           (now->pss == UNKNOWN || is_far_above(now->pss, watched->when_told.pss));
}

/* Ranks can still be starting, so each is terminated when it is first seen here. */
static void await_ranks(const struct termination *termination, struct local_node *local)
{
    FOR_EACH_RANK (rank, &local->rank_list) {
        if (rank->tree.count > 0 && !rank->is_told_to_end) {
            rank->is_told_to_end = true;
            /* A launcher signals the rank's process group, which some processes may have left. */
            signal_rank(local, rank, SIGTERM, termination->by_launcher ? rank->pid : 0);
            signal_rank(local, rank, SIGCONT, 0);
        }
        if (termination->over_limit && rank_is_sampled(rank) && has_grown(rank->watched))
            signal_rank(local, rank, SIGKILL, 0);
    }
}

void termination_freeze(struct termination *termination, struct local_node *local,
                        const struct order *order)
{
    if (termination->stage != TERMINATION_NOT_ORDERED)
        return;
    termination->stage = TERMINATION_EXPECTED;
    termination->due_ms = now_ms() + termination_kill_after_ms(order) + ORDER_MARGIN_MS;
    rank_list_discover(&local->rank_list, true);
    signal_all(local, SIGSTOP);
}

void termination_begin(struct termination *termination, struct local_node *local,
                       const struct order *order)
{
    const struct sampler_policy *policy = &local->setup.policy;

    if (termination->stage != TERMINATION_NOT_ORDERED && termination->stage != TERMINATION_EXPECTED)
        return;
    termination->due_ms = 0;
    termination->over_limit = order->status == STATUS_LIMIT;
    termination->by_launcher =
        policy->term_sender == TERM_BY_LAUNCHER ||
        (policy->term_sender == TERM_BY_SIGNALLED_LAUNCHER && order->launcher_signalled);
    termination->stage = termination->over_limit && policy->freezes_over_limit
                             ? TERMINATION_FREEZING
                             : TERMINATION_WAITING;
    termination->kill_ms = now_ms() + termination_kill_after_ms(order);
    rank_list_discover(&local->rank_list, true);
    termination_run(termination, local);
}

static bool launcher_has_acted(struct local_node *local)
{
    FOR_EACH_RANK (rank, &local->rank_list)
        if (rank->tree.count > 0 &&
            process_has_pending(&local->fs, rank->tree.members[0].identity.pid, SIGTERM))
            return true;
    return false;
}

int64_t termination_run(struct termination *termination, struct local_node *local)
{
    int64_t now = now_ms();

    if (termination->stage == TERMINATION_NOT_ORDERED)
        return NEVER;
    if (now < termination->due_ms)
        return termination->due_ms;
    if (termination->stage == TERMINATION_EXPECTED) {
        signal_all(local, SIGCONT);
        termination->stage = TERMINATION_NOT_ORDERED;
        return NEVER;
    }
    rank_list_discover(&local->rank_list, now >= termination->kill_ms);
    if (now >= termination->kill_ms ||
        (termination->stage == TERMINATION_FREEZING && launcher_has_acted(local)))
        termination->stage = TERMINATION_WAITING;
    if (now >= termination->kill_ms)
        signal_all(local, SIGKILL);
    else if (termination->stage == TERMINATION_FREEZING)
        signal_all(local, SIGSTOP);
    else
        await_ranks(termination, local);
    termination->due_ms =
        now_ms() + (termination->stage == TERMINATION_FREEZING ? FREEZE_PERIOD_MS : WAIT_PERIOD_MS);
    return termination->due_ms;
}

void termination_finish(struct termination *termination, struct local_node *local)
{
    if (termination->stage == TERMINATION_FREEZING)
        signal_all(local, SIGTERM);
    if (termination->stage == TERMINATION_FREEZING || termination->stage == TERMINATION_EXPECTED)
        signal_all(local, SIGCONT);
}
