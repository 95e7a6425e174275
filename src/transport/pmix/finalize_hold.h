/* Our place in the daemon's dealings with its ranks. The daemon's own handlers always run. */
#ifndef TRANSPORT_PMIX_FINALIZE_HOLD_H
#define TRANSPORT_PMIX_FINALIZE_HOLD_H

#include "transport/pmix/host.h"

/* The bytes of a LETTER_FINALIZED. The rank waits in MPI_Finalize until it is released. */
struct finalized {
    pmix_proc_t rank;
    pmix_status_t status;
    pmix_op_cbfunc_t release;
    void *context;
};

/* Call before the server takes clients. */
void finalize_hold_install(void);
void finalized_release(const struct finalized *finalized);

#endif
