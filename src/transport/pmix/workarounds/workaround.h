/* Each thing that we do to the insides of Open MPI or PMIx has a name, by which a user can turn it
 * off. memprofile(7) lists them. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_WORKAROUND_H
#define TRANSPORT_PMIX_WORKAROUNDS_WORKAROUND_H

#include "base/error.h"

enum workaround {
    WORKAROUND_FREEZE_RANKS,
    WORKAROUND_HOLD_FINALIZE,
    WORKAROUND_HOLD_STDERR,
    WORKAROUND_KILL_TIMEOUT,
    WORKAROUND_LATE_ORDERS,
    WORKAROUND_LAUNCH_AGENT,
    WORKAROUND_LAUNCH_ENVIRONMENT,
    WORKAROUND_MEMORY_QUERY,
    WORKAROUND_OLD_PMIX,
    WORKAROUND_PRRTE3_OVERFLOW,
    WORKAROUND_QUIET_TERMINATION,
    WORKAROUND_RANK_ENVIRONMENT,
    WORKAROUND_COUNT
};

/* Learn which are off, from the user's variable and from what a launcher has forwarded. Call it
 * before any thread asks. A name that is not known is an error; the others still count. */
int workarounds_load(struct error *error);

/* Have the daemons that this process starts turn off the same. */
void workarounds_forward(void);

bool workaround_is_on(enum workaround workaround);

#endif
