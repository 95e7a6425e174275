#include "cli/run/launcher_stop.h"

#include <signal.h>

#include "base/clock.h"
#include "sampler/termination.h"

enum {
    LAST_OUTPUT_MS = 1000, /* for a launcher to notice by itself that its ranks have gone */
    LAUNCHER_MARGIN_MS = 4000
};

/* Returns whether there was any such launcher. */
static bool terminate(struct launches *launches, bool passes_term)
{
    bool any = false;

    launches_signal(launches, 0);
    for (size_t i = 0; i < launches->count; i++) {
        const struct running_launch *launch = &launches->running[i];

        if (launch_holds_job(launch) && launch->launcher->passes_term == passes_term) {
            kill(launch->process.pid, SIGTERM);
            any = true;
        }
    }
    return any;
}

void launcher_stop_begin(struct launcher_stop *ending, struct launches *launches,
                         const struct order *order)
{
    ending->order = *order;
    ending->order.launcher_signalled = terminate(launches, true);
    ending->deadline_ms = now_ms() + termination_kill_after_ms(order);
    ending->kill_ms = ending->deadline_ms + LAUNCHER_MARGIN_MS;
    ending->term_ms = now_ms() + (launches->steps > 0 ? LAST_OUTPUT_MS : 0);
}

size_t launcher_stop_run(struct launcher_stop *ending, struct launches *launches,
                         bool agents_have_ranks)
{
    int64_t now = now_ms();

    if (agents_have_ranks && ending->term_ms != NEVER)
        ending->term_ms = min64(now, ending->deadline_ms) + LAST_OUTPUT_MS;
    if (now >= ending->term_ms) {
        ending->term_ms = NEVER;
        terminate(launches, false);
    }
    return launches_signal(launches, now >= ending->kill_ms ? SIGKILL : 0);
}
