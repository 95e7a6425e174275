#include "launch/child.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/error.h"
#include "launch/capture.h"

int child_report_failure(const char *command, int error_number)
{
    say("cannot run %s: %s", command, strerror(error_number));
    return error_number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

static void reap(struct child *child)
{
    siginfo_t state;
    int status = 0;

    memset(&state, 0, sizeof state);
    if (waitid(P_PID, (id_t)child->pid, &state, WEXITED | WNOHANG | WNOWAIT) < 0 || !state.si_pid)
        return;
    child->running = false;
    child->ended(child->context);
    waitpid(child->pid, &status, 0);
    child->status = shell_status(status);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    struct child *child = context;
    struct signalfd_siginfo info;

    (void)what;
    while (read(fd, &info, sizeof info) == sizeof info && child->running) {
        /* The terminal signals the whole group, except that a hang-up goes to the session's leader.
         */
        bool has_it_already =
            info.ssi_code == SI_KERNEL && !(info.ssi_signo == SIGHUP && getsid(0) == getpid());

        if (info.ssi_signo == SIGCHLD)
            reap(child);
        else if (!has_it_already && (pid_t)info.ssi_pid != child->pid)
            kill(child->pid, (int)info.ssi_signo);
    }
}

int child_start(struct child *child, struct event_base *base, char *const *argv)
{
    static const int caught[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                 SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    struct sigaction inherited;
    sigset_t ours;
    sigset_t before;
    int report[2];
    int problem = 0;

    sigemptyset(&ours);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&ours, caught[i]);
    int fd = signalfd(-1, &ours, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0 || pipe2(report, O_CLOEXEC) < 0)
        return errno;
    child->signals = must(event_new(base, fd, EV_READ | EV_PERSIST, on_signal, child));
    event_add(child->signals, NULL);
    sigprocmask(SIG_BLOCK, &ours, &before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
    child->pid = fork();
    if (child->pid == 0) {
        sigaction(SIGCHLD, &inherited, NULL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(argv[0], argv);
        problem = errno;
        _exit(write(report[1], &problem, sizeof problem) < 0);
    }
    if (child->pid < 0)
        problem = errno;
    close(report[1]);
    if (child->pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &problem, sizeof problem)) > 0)
        waitpid(child->pid, NULL, 0);
    close(report[0]);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    child->running = problem == 0;
    return problem;
}

void child_release(struct child *child)
{
    if (!child->signals)
        return;
    int fd = event_get_fd(child->signals);
    event_free(child->signals);
    close(fd);
}
