/* stall THREAD PID MS: keep one thread of another process from running, as a busy machine might,
 * until MS milliseconds after process PID has been reaped. Prints a line once it has stopped. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    pid_t thread = (pid_t)strtol(argv[1], NULL, 10);
    pid_t pid = (pid_t)strtol(argv[2], NULL, 10);

    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) < 0 ||
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) < 0 || waitpid(thread, NULL, __WALL) < 0) {
        perror("stall");
        return 1;
    }
    puts("stalled");
    fflush(stdout);
    while (kill(pid, 0) == 0)
        poll(NULL, 0, 1);
    poll(NULL, 0, (int)strtol(argv[3], NULL, 10));
    return 0;
}
