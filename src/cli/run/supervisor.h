/* `memprofile run` for a job that has agents or no launcher at all: it runs the command,
 * hosts the collector, and samples the command's own process tree as node 0. */
#ifndef CLI_RUN_SUPERVISOR_H
#define CLI_RUN_SUPERVISOR_H

#include "transport/tcp/listener.h"

struct supervisor_setup {
    const struct settings *settings;
    struct listen_options listen;
    char **command;
    bool local_only; /* no preload hook, and so no agents */
};

/* Run the command to its end, and return the status to exit with. Returns -1 if we cannot begin,
 * and the command has not run; later problems are only said. */
int supervisor_run(const struct supervisor_setup *setup, struct error *error);

#endif
