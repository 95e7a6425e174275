#include "node/halt.h"

#include <signal.h>

#include "base/clock.h"

/* Open MPI starts with SIGCONT, so stopping has to be repeated. */
enum {
    FREEZE_PERIOD_MS = 10,
    LONGEST_FREEZE_MS = 3000,
    GRACE_MS = 2000,
    KILL_PERIOD_MS = 100
};

static void terminate(struct halt *halt, struct site *site)
{
    roster_signal(&site->roster, SIGTERM);
    roster_signal(&site->roster, SIGCONT);
    halt->stage = HALT_KILLING;
    halt->due_ms = now_ms() + GRACE_MS;
}

void halt_begin(struct halt *halt, struct site *site)
{
    if (halt->stage != HALT_NOT_ORDERED)
        return;
    roster_discover(&site->roster, true);
    if (site->setup.home == SITE_IN_AGENT || site->setup.home == SITE_IN_HEAD) {
        terminate(halt, site);
        return;
    }
    *halt = (struct halt){HALT_FREEZING, 0, now_ms() + LONGEST_FREEZE_MS};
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
    if (halt->stage == HALT_NOT_ORDERED)
        return NEVER;
    if (now_ms() < halt->due_ms)
        return halt->due_ms;
    roster_discover(&site->roster, halt->stage == HALT_KILLING);
    if (halt->stage == HALT_FREEZING && (now_ms() >= halt->thaw_ms || launcher_has_acted(site))) {
        terminate(halt, site);
    } else {
        roster_signal(&site->roster, halt->stage == HALT_FREEZING ? SIGSTOP : SIGKILL);
        halt->due_ms =
            now_ms() + (halt->stage == HALT_FREEZING ? FREEZE_PERIOD_MS : KILL_PERIOD_MS);
    }
    return halt->due_ms;
}

void halt_finish(struct halt *halt, struct site *site)
{
    if (halt->stage == HALT_FREEZING)
        terminate(halt, site);
}
