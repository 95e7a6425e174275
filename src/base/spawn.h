/* Starting a program that we talk to through a descriptor. It never forks, so a daemon's thread
 * may call it. */
#ifndef BASE_SPAWN_H
#define BASE_SPAWN_H

#include <sys/types.h>

#include "base/common.h"

struct spawn_setup {
    char *const *command; /* a first word without a slash is looked up on PATH */
    char *const *environment;
    int fd;
    int child_fd; /* the number that `fd` has there. Standard input is otherwise /dev/null. */
    /* It has a process group of its own, and /dev/null in place of our output and errors. */
    bool is_apart;
    /* All signals start blocked, so that none meant for the job ends it before it can call
     * signals_ignore_all. Otherwise they all start with their default actions. */
    bool blocks_signals;
    int second_fd; /* passed on too, unless second_child_fd is 0 */
    int second_child_fd;
};

/* Returns 0, or the number of the error. */
int spawn_program(const struct spawn_setup *setup, pid_t *pid);

#endif
