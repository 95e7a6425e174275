/* For our helper processes, which share a process group or a Slurm step with the job. */
#ifndef BASE_SIGNALS_H
#define BASE_SIGNALS_H

#include <signal.h>

/* Take no notice of any signal that is meant for the job. A fault of our own still ends us. */
static inline void signals_ignore_all(void)
{
    sigset_t none;

    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGCHLD)
            signal(number, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

#endif
