/* A command that brings us one or more probes, such as ssh or srun, and its standard streams. It
 * has no terminal, so it cannot prompt, and Ctrl-C does not reach it. */
#ifndef TRANSPORT_STDIO_LINK_H
#define TRANSPORT_STDIO_LINK_H

#include "base/subprocess.h"

/* The functions take a zeroed one too, and do nothing with it. */
struct link {
    struct subprocess process; /* the caller reads its output */
    int errors; /* a file, as ssh's master connection would keep a pipe from ending */
};

/* Unless it `dies_with_us`, only the end of its input tells it that we were killed. */
int link_open(struct link *link, char *const *command, bool dies_with_us, struct error *error);

/* A message for its probes, which may be empty. It is dropped if they have stopped reading. */
void link_send(const struct link *link, const void *message, size_t length);

/* End its input, which tells the probes to leave. */
void link_hang_up(struct link *link);

/* The line of its errors that best says why it failed, or NULL. */
const char *link_complaint(const struct link *link);

/* Hang up, and end the command if it has not ended by the deadline. */
void link_close(struct link *link, int64_t deadline_ms);

#endif
