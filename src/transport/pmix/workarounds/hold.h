/* Workarounds that keep a daemon up until the launcher has the node's last figures. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_HOLD_H
#define TRANSPORT_PMIX_WORKAROUNDS_HOLD_H

#include "sampler/sampler.h"
#include "transport/pmix/host.h"

/* hold-finalize, for ORTE 4 and PRRTE 3 and 4: a daemon can exit just after its last rank, so ranks
 * wait in MPI_Finalize until the launcher has the node's last figures. This wraps an entry in
 * PMIx's private table of the daemon's handlers; the daemon's own still runs. */

/* The bytes of a MAIL_FINALIZED. The rank waits in MPI_Finalize until it is released. */
struct finalized {
    pmix_proc_t rank;
    pmix_status_t status;
    pmix_op_cbfunc_t release;
    void *context;
};

/* Call before the server takes clients. */
void hold_finalize_install(void);
void finalized_release(const struct finalized *finalized);

/* hold-stderr, for PRRTE 3 and 4, and used under ORTE 4 too: keep a daemon up until the launcher
 * has the node's last figures.
 *
 * Open MPI 5's daemon can exit two milliseconds after its last rank, and a rank that is killed or
 * never uses MPI does not wait in MPI_Finalize. But a daemon counts a rank as alive until its
 * standard error ends. So we hold that pipe open for one running rank, as a child of the rank
 * might, and move on to another when it exits. After the last, the daemon waits for us without
 * blocking. If a rank has failed it does not wait, but pauses for half a second between its
 * signals. */

/* Start it zeroed. */
struct hold_stderr {
    const struct rank *rank; /* whose pipe is held; or NULL */
    int pipe;
    size_t tried;     /* how many ranks of the list */
    int64_t ask_ms;   /* when next to ask the kernel whether it has exited */
    int64_t until_ms; /* once the last has exited; else 0 */
};

/* Call it after each sampler_run, and at least once a second. `delivered` says that the launcher
 * has all that the sampler has sent. Returns when to call again. */
int64_t hold_stderr_run(struct hold_stderr *stderr_hold, struct sampler *sampler, bool delivered);

void hold_stderr_release(struct hold_stderr *stderr_hold);

#endif
