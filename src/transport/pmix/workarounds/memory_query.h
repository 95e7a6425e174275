/* memory-query, for ORTE 4 and PRRTE 3 and 4: answer a rank's
 * PMIx_Query_info(PMIX_QUERY_MEMORY_USAGE) with true readings of its own node. This wraps an entry
 * in PMIx's private table of the daemon's handlers; every other query goes to the daemon. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_MEMORY_QUERY_H
#define TRANSPORT_PMIX_WORKAROUNDS_MEMORY_QUERY_H

#include "sampler/local_node.h"
#include "transport/pmix/host.h"

/* The bytes of a MAIL_QUERY. */
struct query {
    pmix_info_cbfunc_t reply;
    void *context;
};

/* Call before the server takes clients. */
void query_install(void);

/* With a NULL node the rank is told that there is no answer. */
void query_answer(const struct query *query, struct local_node *local);

#endif
