/* signals FILE: catch every signal that can be caught, and add a line with its number to FILE, and
 * its value if it was queued with one. The first line is "ready PID". It exits once the file stop
 * exists. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int out = argc == 2 ? open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0666) : -1;
    siginfo_t info;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (dprintf(out, "ready %d\n", getpid()) < 0)
        return 2;
    while (access("stop", F_OK) < 0) {
        if (sigtimedwait(&all, &info, &(struct timespec){0, 50000000}) < 0)
            continue;
        if (info.si_code == SI_QUEUE)
            dprintf(out, "%d with %d\n", info.si_signo, info.si_value.sival_int);
        else
            dprintf(out, "%d\n", info.si_signo);
    }
    return 0;
}
