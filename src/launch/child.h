/* The user's command, run as `time` would run it: with our input, output, terminal and process
 * group, and the signals that are sent to us. */
#ifndef LAUNCH_CHILD_H
#define LAUNCH_CHILD_H

#include <sys/types.h>

#include "base/common.h"

struct event_base;
struct event;

/* Set `ended` and `context`; zero the rest. */
struct child {
    void (*ended)(void *context); /* it is not yet reaped then, and can be examined */
    void *context;
    pid_t pid;
    bool running;
    int status; /* as a shell reports it */
    struct event *signals;
};

/* Returns 0, or the errno with which the command could not be started. */
int child_start(struct child *child, struct event_base *base, char *const *argv);
void child_release(struct child *child);

/* Say why a command could not be started, and return 126 or 127. */
int child_report_failure(const char *command, int error_number);

#endif
