/* A command that the collector runs in the background for its output, with a deadline. It has its
 * own process group and none of our variables, so it is no part of the job. */
#ifndef COLLECTOR_QUERY_H
#define COLLECTOR_QUERY_H

#include "base/subprocess.h"

struct event_base;

/* Zero it, then set the fields down to `deadline_ms`. */
struct query {
    /* May be NULL. It can take from `output` and move the deadline. False ends the command. */
    bool (*more_output)(void *context);
    /* The command has ended, and the query can be started again or freed. */
    void (*ended)(void *context, struct buffer *output, bool timed_out);
    void *context;
    int64_t deadline_ms;
    struct event *readable; /* NULL unless the command runs */
    struct subprocess process;
    struct buffer output;
};

int query_start(struct query *query, struct event_base *base, char *const *command,
                enum subprocess_fd output);

/* Block until the command's next output or its end. False if `deadline_ms` comes first. */
bool query_wait(struct query *query, int64_t deadline_ms);

/* End the command, if it runs, without a call to `ended`. */
void query_cancel(struct query *query);

#endif
