/* Makes the head reachable by agents, once there is a launcher to start any. Until then no network
 * port is open and no file is written. */
#ifndef CLI_RUN_AGENT_PORT_H
#define CLI_RUN_AGENT_PORT_H

#include <limits.h>

#include "launchers/launch.h"
#include "transport/tcp/listener.h"
#include "transport/tcp/server.h"

/* Zero it, then set the fields down to `preload`. */
struct reception {
    struct event_base *base;
    const struct sampling *sampling;
    struct listen_options listen;
    const struct hub_handlers *handlers;
    void *context;
    char preload[PATH_MAX]; /* empty if the hook is not in use */

    struct contact contact;
    struct hub *hub;    /* NULL until it is open */
    char *contact_file; /* NULL if it could not be written */
    unsigned launches;
};

/* Open the port, unless it is open. */
int reception_open(struct reception *reception, struct error *error);
void reception_release(struct reception *reception);

/* Put the contact in our own environment, for the command to inherit. */
void reception_export(const struct reception *reception);

/* Answer a KNOCK_LAUNCHER with what that launcher must pass on to its ranks. `launch` is NULL if
 * the caller is itself a rank. */
void reception_greet(struct reception *reception, struct launch *launch, int socket);

#endif
