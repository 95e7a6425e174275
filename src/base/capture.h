/* Running another program for what it prints. */
#ifndef BASE_CAPTURE_H
#define BASE_CAPTURE_H

#include "base/buffer.h"

/* Run `argv`, with the NAME=VALUE strings of `settings` (NULL-terminated, or NULL) added to its
 * environment. Its output and errors, up to 16 MiB, go to `out`. Past the timeout it is ended.
 * Returns its status as a shell would, or UNKNOWN if it timed out or could not be started. */
int capture(char *const *argv, char *const *settings, int64_t timeout_ms, struct buffer *out);

/* A wait status as a shell reports it. */
int shell_status(int wait_status);

#endif
