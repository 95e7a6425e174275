/* The user's command, run as `time` would run it: with our input, output, terminal and process
 * group, and each signal once, whether it is sent to us or to the group. */
#ifndef CLI_RUN_CHILD_H
#define CLI_RUN_CHILD_H

#include <signal.h>
#include <sys/types.h>

#include "base/common.h"

struct event_base;

/* Set `ended`, `signalled` and `context`; zero the rest. */
struct child {
    void (*ended)(void *context); /* it is not yet reaped then, and can be examined */
    void (*signalled)(void *context, int number); /* unless it is ignored, as under nohup */
    void *context;
    pid_t pid;
    bool running;
    int status;       /* as a shell reports it */
    int fatal_signal; /* that killed it, or 0 */
    bool suspending;  /* we have had a stop signal, and no SIGCONT since */
    struct event *signals;
    struct event *caught; /* those from child_take_signal, through this pipe */
    int caught_pipe[2];
    struct signal_witness *witness;
};

/* Returns 0, or the errno with which the command could not be started. */
int child_start(struct child *child, struct event_base *base, char *const *argv);
void child_release(struct child *child);

/* For a handler: treat its signal as those that we keep blocked are. */
void child_take_signal(const struct child *child, const siginfo_t *caught);

/* Give up all else: close our descriptors, wait for the command, and end as it did. It is for a
 * process that can no longer be trusted, and is safe in a signal handler. */
_Noreturn void child_only_wait(struct child *child);

/* If a signal killed the command, die by it too, but leave no core. A shell tells that from any
 * exit status: only so does Ctrl-C end a loop. */
void child_repeat_fatal_signal(const struct child *child);

/* Say why a command could not be started, and return 126 or 127. */
int child_report_failure(const char *command, int error_number);

#endif
