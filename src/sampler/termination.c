#include "sampler/termination.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sampler/watch/watched.h"

/* Open MPI starts with SIGCONT, so stopping has to be repeated. */
enum {
    FREEZE_PERIOD_MS = 10,
    WAIT_PERIOD_MS = 50
};

/* What a rank may add while it cleans up after a limit: enough for a shell's trap, at least. */
enum {
    GROWTH_PERCENT = 5,
    LEAST_GROWTH = 16 * MIB
};

struct ending_rank {
    pid_t pid;
    struct point size; /* its first sample since; zero until then */
};

static bool is_in_daemon(const struct site *site)
{
    return site->setup.home == SITE_IN_DAEMON || site->setup.home == SITE_IN_LAUNCHER;
}

/* Signal a rank's processes, but for those in the group `spared`, which may be 0. */
static void signal_rank(struct site *site, const struct rank *rank, int number, pid_t spared)
{
    /* By start time, as a pid that was not looked at for long may be another's by now. */
    for (size_t i = 0; i < rank->tree.count; i++) {
        const struct identity *known = &rank->tree.members[i].identity;
        struct identity now;

        if (process_identify(&site->fs, known->pid, &now) == 0 &&
            now.start_ticks == known->start_ticks &&
            (!spared || (known->pid != spared && getpgid(known->pid) != spared)))
            kill(known->pid, number);
    }
}

/* Ranks can still be starting, so each is terminated when it is first seen here. */
static struct ending_rank *tell_once(struct halt *halt, struct site *site, const struct rank *rank)
{
    for (size_t i = 0; i < halt->rank_count; i++)
        if (halt->ranks[i].pid == rank->pid)
            return &halt->ranks[i];
    struct ending_rank *ending = APPEND(halt->ranks, halt->rank_count);
    if (ending) {
        *ending = (struct ending_rank){.pid = rank->pid};
        /* A launcher signals the rank's process group, which some of its processes may have left.
         */
        signal_rank(site, rank, SIGTERM, halt->by_launcher ? rank->pid : 0);
        signal_rank(site, rank, SIGCONT, 0);
    }
    return ending;
}

static bool is_far_above(int64_t size, int64_t before)
{
    return size > before + max64(before / 100 * GROWTH_PERCENT, LEAST_GROWTH);
}

/* Either figure can rise with no new memory: RSS at a fork, and PSS as other ranks leave. */
static bool has_grown(struct ending_rank *ending, const struct rank *rank)
{
    if (!rank_is_sampled(rank))
        return false;
    const struct point *now = &rank->watched->sample;
    if (ending->size.rss <= 0)
        ending->size = *now;
    return is_far_above(now->rss, ending->size.rss) &&
           (now->pss == UNKNOWN || is_far_above(now->pss, ending->size.pss));
}

static void await_ranks(struct halt *halt, struct site *site)
{
    for (size_t i = 0; i < site->roster.count; i++) {
        const struct rank *rank = site->roster.ranks[i];
        struct ending_rank *ending = rank->tree.count ? tell_once(halt, site, rank) : NULL;

        if (ending && halt->over_limit && has_grown(ending, rank))
            signal_rank(site, rank, SIGKILL, 0);
    }
}

/* Open MPI sleeps between its signals, and takes any SIGCHLD for the end of the ranks' time. */
static void hide_stops_from_daemon(void)
{
    struct sigaction action;

    if (sigaction(SIGCHLD, NULL, &action) == 0) {
        action.sa_flags |= SA_NOCLDSTOP;
        sigaction(SIGCHLD, &action, NULL);
    }
}

void halt_begin(struct halt *halt, struct site *site, const struct order *order)
{
    if (halt->stage != HALT_NOT_ORDERED)
        return;
    halt->over_limit = order->status == STATUS_LIMIT;
    halt->by_launcher =
        is_in_daemon(site) || (order->launcher_signalled && site->setup.launcher_passes_term);
    halt->stage = halt->over_limit && is_in_daemon(site) ? HALT_FREEZING : HALT_WAITING;
    halt->kill_ms = now_ms() + halt_kill_after_ms(order);
    if (halt->stage == HALT_FREEZING)
        hide_stops_from_daemon();
    roster_discover(&site->roster, true);
    halt_run(halt, site);
}

static bool launcher_has_acted(struct site *site)
{
    for (size_t i = 0; i < site->roster.count; i++) {
        const struct rank *rank = site->roster.ranks[i];

        if (rank->tree.count > 0 &&
            process_has_pending(&site->fs, rank->tree.members[0].identity.pid, SIGTERM))
            return true;
    }
    return false;
}

int64_t halt_run(struct halt *halt, struct site *site)
{
    int64_t now = now_ms();

    if (halt->stage == HALT_NOT_ORDERED)
        return NEVER;
    if (now < halt->due_ms)
        return halt->due_ms;
    roster_discover(&site->roster, now >= halt->kill_ms);
    if (now >= halt->kill_ms || (halt->stage == HALT_FREEZING && launcher_has_acted(site)))
        halt->stage = HALT_WAITING;
    if (now >= halt->kill_ms)
        roster_signal(&site->roster, SIGKILL);
    else if (halt->stage == HALT_FREEZING)
        roster_signal(&site->roster, SIGSTOP);
    else
        await_ranks(halt, site);
    halt->due_ms = now_ms() + (halt->stage == HALT_FREEZING ? FREEZE_PERIOD_MS : WAIT_PERIOD_MS);
    return halt->due_ms;
}

void halt_finish(struct halt *halt, struct site *site)
{
    if (halt->stage == HALT_FREEZING) {
        roster_signal(&site->roster, SIGTERM);
        roster_signal(&site->roster, SIGCONT);
    }
    free(halt->ranks);
}
