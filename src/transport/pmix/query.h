/* Answers a rank's PMIx_Query_info(PMIX_QUERY_MEMORY_USAGE) with true readings of its own node.
 * Every other query goes to the daemon. */
#ifndef TRANSPORT_PMIX_QUERY_H
#define TRANSPORT_PMIX_QUERY_H

#include "sampler/local_node.h"
#include "transport/pmix/host.h"

/* The bytes of a LETTER_QUERY. */
struct query {
    pmix_info_cbfunc_t reply;
    void *context;
};

/* Call before the server takes clients. */
void query_install(void);

/* With a NULL node the rank is told that there is no answer. */
void query_answer(const struct query *query, struct local_node *local);

#endif
