/* hold-finalize, for ORTE 4 and PRRTE 3 and 4: a daemon can exit just after its last rank, so ranks
 * wait in MPI_Finalize until the launcher has the node's last figures. This wraps an entry in
 * PMIx's private table of the daemon's handlers; the daemon's own still runs. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_HOLD_FINALIZE_H
#define TRANSPORT_PMIX_WORKAROUNDS_HOLD_FINALIZE_H

#include "transport/pmix/host.h"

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

#endif
