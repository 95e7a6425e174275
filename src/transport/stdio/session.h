/* The collector of a job that is already running: it starts the probes, and reads their output. */
#ifndef TRANSPORT_STDIO_SESSION_H
#define TRANSPORT_STDIO_SESSION_H

#include "launchers/routes.h"

/* Take the one snapshot that the settings have a time for. Or, if they say to watch, do so until
 * the job ends, `watch_ms` have passed (which may be NEVER), a signal comes, or the record goes to
 * a pipe that is closed. Then print the report, and return the status to exit with; or -1 if
 * nothing could be started. Call it once. */
int session_run(const struct routes *routes, const struct settings *settings, int64_t watch_ms,
                struct error *error);

#endif
