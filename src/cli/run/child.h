/* The user's command, run as `time` would run it: with our input, output, terminal and process
 * group, and each signal once, whether it is sent to us or to the group. */
#ifndef CLI_RUN_CHILD_H
#define CLI_RUN_CHILD_H

#include <signal.h>
#include <sys/types.h>

#include "base/common.h"

struct event_base;

extern struct child {
    pid_t pid;
    bool running;
    int status;       /* as a shell reports it */
    int fatal_signal; /* that killed it, or 0 */
} child;

struct child_handlers {
    void (*ended)(void);           /* it is not yet reaped then, and can be examined */
    void (*signalled)(int number); /* unless it is ignored, as under nohup */
};

/* Once. Returns 0, or the errno with which the command could not be started. */
int child_start(struct event_base *base, char *const *argv, struct child_handlers handlers);

/* End the process that helps to tell where signals went. */
void child_dismiss_witness(void);

/* For a handler: treat its signal as those that we keep blocked are. */
void child_take_signal(const siginfo_t *caught);

/* Give up all else: close our descriptors, wait for the command, and end as it did. It is for a
 * process that can no longer be trusted, and is safe in a signal handler. */
_Noreturn void child_only_wait(void);

/* If a signal killed the command, die by it too, but leave no core. A shell tells that from any
 * exit status: only so does Ctrl-C end a loop. */
void child_repeat_fatal_signal(void);

#endif
