/* Makes the head reachable by agents, once there is a launcher to start any. Until then no network
 * port is open and no file is written. */
#ifndef CLI_RUN_AGENT_PORT_H
#define CLI_RUN_AGENT_PORT_H

#include <limits.h>

#include "launchers/launch.h"
#include "transport/tcp/listener.h"
#include "transport/tcp/server.h"

/* Zero it, then set the fields down to `preload`. */
struct agent_port {
    struct event_base *base;
    const struct sampling *sampling;
    struct listen_options listen;
    const struct server_handlers *handlers;
    void *context;
    char preload[PATH_MAX]; /* empty if the hook is not in use */

    struct credentials credentials;
    struct server *server;  /* NULL until it is open */
    char *credentials_file; /* NULL if it could not be written */
    unsigned launches;
};

/* Open the port, unless it is open. */
int agent_port_open(struct agent_port *port, struct error *error);
void agent_port_release(struct agent_port *port);

/* Put the credentials in our own environment, for the command to inherit. */
void agent_port_export(const struct agent_port *port);

/* Answer a REQUEST_LAUNCHER with what that launcher must pass on to its ranks. `launch` is NULL if
 * the caller is itself a rank. */
void agent_port_answer(struct agent_port *port, struct launch *launch, int socket);

#endif
