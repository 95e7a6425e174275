/* Running another program, or a call that may hang, for what it gives and for a bounded time. */
#ifndef BASE_CAPTURE_H
#define BASE_CAPTURE_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Run `argv`, with the NAME=VALUE strings of `settings` (NULL-terminated, or NULL) added to its
 * environment. Its output and errors, up to 16 MiB, go to `out`. Past the timeout it is ended.
 * Returns its status as a shell would, or UNKNOWN if it timed out or could not be started. It does
 * not inherit LD_PRELOAD, which may name a file that only other hosts have. */
int capture(char *const *argv, char *const *settings, int64_t timeout_ms, struct buffer *out);

/* Make a call that a file system may never answer, in a process of its own. It gives a text, to be
 * freed; or NULL and an error. If it takes too long, errno is ETIMEDOUT. */
char *capture_call(char *(*call)(const void *context, struct error *error), const void *context,
                   int64_t timeout_ms, struct error *error);

/* Kill a child and reap it, unless it is stuck in the kernel, where it may outlast even SIGKILL. */
void kill_and_reap(pid_t child);

/* A wait status as a shell reports it. */
int shell_status(int wait_status);

#endif
