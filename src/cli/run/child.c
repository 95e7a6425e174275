#include "cli/run/child.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/subprocess.h"

int child_report_failure(const char *command, int error_number)
{
    /* This is the job's own failure, and not one of ours. */
    say_freely();
    say("cannot run %s: %s", command, strerror(error_number));
    return error_number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

/* What the command has done, of the changes in `states`, as a CLD_ code and a signal; or zeros. */
static siginfo_t look_at(const struct child *child, int states)
{
    siginfo_t state;

    memset(&state, 0, sizeof state);
    waitid(P_PID, (id_t)child->pid, &state, states | WNOHANG | WNOWAIT);
    return state;
}

static void take_status(struct child *child, int wait_status)
{
    child->status = shell_status(wait_status);
    child->fatal_signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
}

static void reap(struct child *child)
{
    int status = 0;

    if (!look_at(child, WEXITED).si_pid)
        return;
    child->running = false;
    child->ended(child->context);
    waitpid(child->pid, &status, 0);
    take_status(child, status);
}

static bool is_stop_signal(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Let a pending signal take its default action on us. */
static void take_default_action(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

/* The shell waits for us to stop, which we do only once the command has: a launcher may catch the
 * signal and go on. A command that is stopped behind our back may be continued so too. */
static void follow_stop(struct child *child)
{
    int number = look_at(child, WSTOPPED).si_status;
    sigset_t pending;

    sigpending(&pending);
    if (!child->suspending || !number || sigismember(&pending, SIGCONT))
        return;
    number = is_stop_signal(number) ? number : SIGTSTP;
    /* A SIGCONT cancels it from here on, and one that has just come shows in the command. */
    raise(number);
    if (!look_at(child, WSTOPPED).si_pid)
        raise(SIGCONT);
    take_default_action(number);
}

static void pass_on(void *context, const struct signalfd_siginfo *info)
{
    const struct child *child = context;
    int number = (int)info->ssi_signo;
    union sigval value;

    /* As in the kernel, stopping and continuing cancel each other until they are delivered. */
    if (!child->running || (child->suspending ? number == SIGCONT : is_stop_signal(number)))
        return;
    memcpy(&value, &info->ssi_ptr, sizeof value);
    if (info->ssi_code != SI_QUEUE || sigqueue(child->pid, number, value) < 0)
        kill(child->pid, number);
}

/* Our own writes and CPU time raise signals too, and so do our children. */
static bool is_for_the_job(const struct child *child, const struct signalfd_siginfo *info)
{
    bool from_kernel = info->ssi_code > 0;

    if (from_kernel)
        return info->ssi_signo != SIGCHLD && info->ssi_signo != SIGXCPU;
    return (pid_t)info->ssi_pid != getpid() && (pid_t)info->ssi_pid != child->pid;
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    struct child *child = context;
    struct signalfd_siginfo info;
    struct sigaction action;

    (void)what;
    while (read(fd, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;

        if (number == SIGCONT || is_stop_signal(number))
            child->suspending = number != SIGCONT;
        if (!child->running || !is_for_the_job(child, &info))
            continue;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            child->signalled(child->context, number);
        /* A command that has left the group, as timeout does, misses what the witness gets. */
        if (getpgid(child->pid) == getpgrp())
            signal_witness_compare(&child->witness, &info);
        else
            pass_on(child, &info);
    }
    if (child->running)
        reap(child);
    if (child->running)
        follow_stop(child);
}

int child_start(struct child *child, struct event_base *base, char *const *argv)
{
    struct sigaction inherited;
    sigset_t ours;
    sigset_t before;
    int report[2];
    int problem = 0;
    pid_t parent = getpid();

    sigfillset(&ours);
    int fd = signalfd(-1, &ours, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0 || pipe2(report, O_CLOEXEC) < 0 ||
        pipe2(child->caught_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return errno;
    child->caught =
        must(event_new(base, child->caught_pipe[0], EV_READ | EV_PERSIST, on_signal, child));
    event_add(child->caught, NULL);
    child->signals = must(event_new(base, fd, EV_READ | EV_PERSIST, on_signal, child));
    event_add(child->signals, NULL);
    sigprocmask(SIG_BLOCK, &ours, &before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
    child->pid = fork();
    if (child->pid == 0) {
        /* SIGKILL is the one signal that we cannot pass on ourselves. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            raise(SIGKILL);
        sigaction(SIGCHLD, &inherited, NULL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(argv[0], argv);
        problem = errno;
        _exit(write(report[1], &problem, sizeof problem) < 0);
    }
    if (child->pid < 0) {
        problem = errno;
        sigaction(SIGCHLD, &inherited, NULL);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    close(report[1]);
    if (child->pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &problem, sizeof problem)) > 0)
        waitpid(child->pid, NULL, 0);
    close(report[0]);
    child->running = problem == 0;
    child->witness = (struct signal_witness){.missed = pass_on, .context = child};
    if (child->running)
        signal_witness_start(&child->witness, base, child->pid);
    return problem;
}

void child_take_signal(const struct child *child, const siginfo_t *caught)
{
    struct signalfd_siginfo info = {.ssi_signo = (uint32_t)caught->si_signo,
                                    .ssi_code = caught->si_code,
                                    .ssi_pid = (uint32_t)caught->si_pid,
                                    .ssi_ptr = (uintptr_t)caught->si_value.sival_ptr};
    int saved = errno;

    if (write(child->caught_pipe[1], &info, sizeof info) < 0)
        errno = saved;
}

void child_release(struct child *child)
{
    if (!child->signals)
        return;
    int fd = event_get_fd(child->signals);
    event_free(child->signals);
    close(fd);
    event_free(child->caught);
    close(child->caught_pipe[0]);
    close(child->caught_pipe[1]);
    child->caught_pipe[1] = -1;
    signal_witness_release(&child->witness);
}

static void die_by(int number)
{
    /* A limit of zero would not keep the core from a handler such as systemd's. */
    prctl(PR_SET_DUMPABLE, 0);
    raise(number);
    take_default_action(number);
}

void child_repeat_fatal_signal(const struct child *child)
{
    if (!child->fatal_signal)
        return;
    fflush(NULL);
    die_by(child->fatal_signal);
}

/* Without the witness, only what a terminal sends is known to have reached the command too. */
void child_only_wait(struct child *child)
{
    sigset_t awaited;
    siginfo_t info;
    int status;
    pid_t ended;

    sigfillset(&awaited);
    sigdelset(&awaited, SIGTSTP);
    sigprocmask(SIG_SETMASK, &awaited, NULL);
    descriptors_close_from(STDERR_FILENO + 1);
    while ((ended = waitpid(child->pid, &status, WNOHANG)) == 0)
        if (sigwaitinfo(&awaited, &info) > 0 && info.si_code <= 0 && info.si_pid != child->pid &&
            info.si_pid != getpid())
            kill(child->pid, info.si_signo);
    if (ended > 0)
        take_status(child, status);
    if (child->fatal_signal)
        die_by(child->fatal_signal);
    _exit(child->status);
}
