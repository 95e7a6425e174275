/* Telling a signal that was sent to us alone from one that the command has had too.
 *
 * The kernel does not say whether a signal went to a process, to its group, or to every process of
 * a job in turn. So an idle process, the witness, stands beside the command and reports what it
 * gets. A signal that it has not had within a tenth of a second was for us alone. */
#ifndef CLI_RUN_SIGNAL_WITNESS_H
#define CLI_RUN_SIGNAL_WITNESS_H

#include <sys/signalfd.h>
#include <sys/types.h>

#include "base/subprocess.h"

struct event_base;
struct event;

/* Set `missed` and `context`; zero the rest. */
struct signal_witness {
    void (*missed)(void *context, const struct signalfd_siginfo *info);
    void *context;
    struct subprocess process; /* its pid is 0 if there is none */
    pid_t command;
    struct event *reports;
    struct event *timer;
    struct unpaired *unpaired; /* signals that only one of us has had so far, oldest first */
    size_t unpaired_count;
    int64_t asked_ms; /* when it was asked to catch up; 0 once it has */
};

/* Call it with all signals blocked. What `command` itself sends is passed over. */
void signal_witness_start(struct signal_witness *witness, struct event_base *base, pid_t command);
void signal_witness_release(struct signal_witness *witness);

/* We have had this signal. `missed` is called, now or later, unless the witness has it too. */
void signal_witness_compare(struct signal_witness *witness, const struct signalfd_siginfo *info);

#endif
