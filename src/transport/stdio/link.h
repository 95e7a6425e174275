/* A command that brings us one or more probes, such as ssh or srun, and its standard streams. It
 * has no terminal, so it cannot prompt, and Ctrl-C does not reach it. */
#ifndef TRANSPORT_STDIO_LINK_H
#define TRANSPORT_STDIO_LINK_H

#include "base/error.h"
#include "transport/stdio/lines.h"

struct event_base;
struct link;

struct link_setup {
    struct event_base *base;
    char *const *command;
    bool dies_with_us; /* else only the end of its input tells it that we were killed */
    const struct line_handlers *handlers;
    void (*closed)(void *context); /* it will say no more; this may destroy the link */
    void *context;
};

struct link *link_create(const struct link_setup *setup, struct error *error);

/* A message for its probes, which may be empty. */
void link_send(struct link *link, const void *message, size_t length);

/* End its input, which tells the probes to leave. */
void link_hang_up(struct link *link);

/* The first line of its errors that is no mere warning, or NULL. */
const char *link_complaint(const struct link *link);

/* Hang up, and end the command if it has not ended by the deadline. NULL is allowed. */
void link_destroy(struct link *link, int64_t deadline_ms);

#endif
