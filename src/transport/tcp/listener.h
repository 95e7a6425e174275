/* The collector's port: where it listens, and the addresses that agents are given for it. */
#ifndef TRANSPORT_TCP_LISTENER_H
#define TRANSPORT_TCP_LISTENER_H

#include "transport/tcp/credentials.h"

struct listen_options {
    const char *address; /* an address, host name or interface of this host; NULL for all */
    int64_t first_port;  /* both 0 for any port */
    int64_t last_port;
};

/* From the variables that --address and --ports set. It checks both, and opens nothing. */
int listener_load_options(struct listen_options *options, struct error *error);

/* Returns a listening socket and fills in the credentials' addresses; or -1. */
int listener_open(const struct listen_options *options, struct credentials *credentials,
                  struct error *error);

#endif
