#include "cli/run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/subprocess.h"
#include "base/timer.h"
#include "proc/procfs.h"

struct child child;

static struct child_handlers tell;
static bool suspending;    /* we have had a stop signal, and no SIGCONT since */
static int caught_pipe[2]; /* for signals from child_take_signal */

/* What the command has done, of the changes in `states`, as a CLD_ code and a signal; or zeros. */
static siginfo_t look_at(int states)
{
    siginfo_t state;

    memset(&state, 0, sizeof state);
    waitid(P_PID, (id_t)child.pid, &state, states | WNOHANG | WNOWAIT);
    return state;
}

static void take_status(int wait_status)
{
    child.status = shell_status(wait_status);
    child.fatal_signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
}

static void reap(void)
{
    int status = 0;

    if (!look_at(WEXITED).si_pid)
        return;
    child.running = false;
    tell.ended();
    waitpid(child.pid, &status, 0);
    take_status(status);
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
static void follow_stop(void)
{
    int number = look_at(WSTOPPED).si_status;
    sigset_t pending;

    sigpending(&pending);
    if (!suspending || !number || sigismember(&pending, SIGCONT))
        return;
    number = is_stop_signal(number) ? number : SIGTSTP;
    /* A SIGCONT cancels it from here on, and one that has just come shows in the command. */
    raise(number);
    if (!look_at(WSTOPPED).si_pid)
        raise(SIGCONT);
    take_default_action(number);
}

static void pass_on(const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    union sigval value;

    /* As in the kernel, stopping and continuing cancel each other until they are delivered. */
    if (!child.running || (suspending ? number == SIGCONT : is_stop_signal(number)))
        return;
    memcpy(&value, &info->ssi_ptr, sizeof value);
    if (info->ssi_code != SI_QUEUE || sigqueue(child.pid, number, value) < 0)
        kill(child.pid, number);
}

/* The kernel does not say whether a signal went to a process, to its group, or to every process of
 * a job in turn. So an idle process, the witness, stands beside the command and reports what it
 * gets. A signal that it has not had within a tenth of a second was for us alone. */
static struct {
    struct subprocess process; /* its pid is 0 if there is none */
    struct event *reports;
    struct event *timer;
    struct unpaired *unpaired; /* signals that only one of us has had so far, oldest first */
    size_t unpaired_count;
    int64_t asked_ms; /* when it was asked to catch up; 0 once it has */
} witness;

#define WITNESS_NAME "signal-witness"
/* We send it this, and its report ends all earlier ones: the kernel hands out the highest last. */
#define CATCH_UP SIGRTMAX

enum {
    PAIRING_MS = 100
};

struct unpaired {
    struct signalfd_siginfo info;
    bool ours;
    int64_t due_ms;
};

/* `pkill memprofile` does not reach the command, and so must not reach the witness. */
static void change_name(void)
{
    SCOPED(procfs) fs = {0};

    prctl(PR_SET_NAME, WITNESS_NAME);
    if (procfs_read(&fs, "/proc/self/cmdline") && fs.text.length > 1)
        strncpy(program_invocation_name, WITNESS_NAME, fs.text.length - 1);
}

static void report_signals(const void *context)
{
    const pid_t *parent = context;
    struct signalfd_siginfo info;
    sigset_t all;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    change_name();
    sigfillset(&all);
    int signals = signalfd(-1, &all, 0);
    while (getppid() == *parent && TEMP_FAILURE_RETRY(read(signals, &info, sizeof info)) > 0 &&
           TEMP_FAILURE_RETRY(write(STDOUT_FILENO, &info, sizeof info)) > 0)
        continue;
}

static void forget(size_t at)
{
    memmove(witness.unpaired + at, witness.unpaired + at + 1,
            (--witness.unpaired_count - at) * sizeof *witness.unpaired);
}

static void await_oldest(void)
{
    if (witness.unpaired_count > 0 && !witness.asked_ms)
        timer_start(witness.timer, witness.unpaired[0].due_ms - now_ms());
}

static void pair(const struct signalfd_siginfo *info, bool ours)
{
    for (size_t i = 0; i < witness.unpaired_count; i++) {
        if (witness.unpaired[i].ours != ours &&
            witness.unpaired[i].info.ssi_signo == info->ssi_signo) {
            forget(i);
            return;
        }
    }
    *XAPPEND(witness.unpaired, witness.unpaired_count) =
        (struct unpaired){*info, ours, now_ms() + PAIRING_MS};
    await_oldest();
}

/* The witness has reported all that it had by this time. */
static void settle(int64_t time_ms)
{
    while (witness.unpaired_count > 0 && witness.unpaired[0].due_ms <= time_ms) {
        if (witness.unpaired[0].ours)
            pass_on(&witness.unpaired[0].info);
        forget(0);
    }
    witness.asked_ms = 0;
    await_oldest();
}

/* On a busy host it may have had a signal for long, and no turn to say so. */
static void on_due(evutil_socket_t fd, short what, void *context)
{
    siginfo_t state;

    (void)fd, (void)what, (void)context;
    memset(&state, 0, sizeof state);
    if (waitid(P_PID, (id_t)witness.process.pid, &state, WSTOPPED | WNOHANG) == 0 && state.si_pid)
        kill(witness.process.pid, SIGCONT);
    witness.asked_ms = now_ms();
    if (sigqueue(witness.process.pid, CATCH_UP, (union sigval){0}) < 0)
        settle(now_ms());
}

void child_dismiss_witness(void)
{
    if (!witness.process.pid)
        return;
    event_del(witness.reports);
    event_del(witness.timer);
    subprocess_stop(&witness.process, 0, 0);
}

static void on_report(evutil_socket_t fd, short what, void *context)
{
    struct signalfd_siginfo info;
    ssize_t got;

    (void)what, (void)context;
    while ((got = read(fd, &info, sizeof info)) == sizeof info) {
        pid_t sender = (pid_t)info.ssi_pid;

        if (sender == getpid() && (int)info.ssi_signo == CATCH_UP)
            settle(witness.asked_ms);
        else if (sender != getpid() && sender != child.pid)
            pair(&info, false);
    }
    if (got == 0) {
        settle(NEVER);
        child_dismiss_witness();
    }
}

/* Call it with all signals blocked. What the command itself sends is passed over. */
static void signal_witness_start(struct event_base *base)
{
    pid_t parent = getpid();
    const struct subprocess_setup setup = {.call = report_signals,
                                           .context = &parent,
                                           .fds = {FD_NONE, FD_PIPE},
                                           .blocks_signals = true};

    if (subprocess_start(&witness.process, &setup, NULL) < 0)
        return;
    int fd = witness.process.fds[STDOUT_FILENO];
    fcntl(fd, F_SETFL, O_NONBLOCK);
    witness.timer = timer_new(base, on_due, NULL);
    witness.reports = event_watch(base, fd, EV_READ, on_report, NULL);
}

/* Our own writes and CPU time raise signals too, and so do our children. */
static bool is_for_the_job(const struct signalfd_siginfo *info)
{
    bool from_kernel = info->ssi_code > 0;

    if (from_kernel)
        return info->ssi_signo != SIGCHLD && info->ssi_signo != SIGXCPU;
    return (pid_t)info->ssi_pid != getpid() && (pid_t)info->ssi_pid != child.pid;
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    struct signalfd_siginfo info;
    struct sigaction action;

    (void)what, (void)context;
    while (read(fd, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;

        if (number == SIGCONT || is_stop_signal(number))
            suspending = number != SIGCONT;
        if (!child.running || !is_for_the_job(&info))
            continue;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            tell.signalled(number);
        /* A command that has left the group, as timeout does, misses what the witness gets. Without
         * a witness, only the terminal is known to signal the whole group. */
        bool is_in_group = getpgid(child.pid) == getpgrp();
        if (is_in_group && witness.process.pid)
            pair(&info, true);
        else if (!is_in_group || info.ssi_code != SI_KERNEL || number == SIGHUP)
            pass_on(&info);
    }
    if (child.running)
        reap();
    if (child.running)
        follow_stop();
}

int child_start(struct event_base *base, char *const *argv, struct child_handlers handlers)
{
    struct sigaction inherited;
    sigset_t ours;
    sigset_t before;
    int report[2];
    int problem = 0;
    pid_t parent = getpid();

    sigfillset(&ours);
    int fd = signalfd(-1, &ours, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0 || pipe2(report, O_CLOEXEC) < 0 || pipe2(caught_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return errno;
    tell = handlers;
    event_watch(base, caught_pipe[0], EV_READ, on_signal, NULL);
    event_watch(base, fd, EV_READ, on_signal, NULL);
    sigprocmask(SIG_BLOCK, &ours, &before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
    child.pid = fork();
    if (child.pid == 0) {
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
    if (child.pid < 0) {
        problem = errno;
        sigaction(SIGCHLD, &inherited, NULL);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    close(report[1]);
    if (child.pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &problem, sizeof problem)) > 0)
        waitpid(child.pid, NULL, 0);
    close(report[0]);
    child.running = problem == 0;
    if (child.running)
        signal_witness_start(base);
    return problem;
}

void child_take_signal(const siginfo_t *caught)
{
    struct signalfd_siginfo info = {.ssi_signo = (uint32_t)caught->si_signo,
                                    .ssi_code = caught->si_code,
                                    .ssi_pid = (uint32_t)caught->si_pid,
                                    .ssi_ptr = (uintptr_t)caught->si_value.sival_ptr};
    int saved = errno;

    if (write(caught_pipe[1], &info, sizeof info) < 0)
        errno = saved;
}

static void die_by(int number)
{
    /* A limit of zero would not keep the core from a handler such as systemd's. */
    prctl(PR_SET_DUMPABLE, 0);
    raise(number);
    take_default_action(number);
}

void child_repeat_fatal_signal(void)
{
    if (!child.fatal_signal)
        return;
    fflush(NULL);
    die_by(child.fatal_signal);
}

/* Without the witness, only what a terminal sends is known to have reached the command too. */
void child_only_wait(void)
{
    sigset_t awaited;
    siginfo_t info;
    int status;
    pid_t ended;

    sigfillset(&awaited);
    sigdelset(&awaited, SIGTSTP);
    sigprocmask(SIG_SETMASK, &awaited, NULL);
    descriptors_close_from(STDERR_FILENO + 1);
    while ((ended = waitpid(child.pid, &status, WNOHANG)) == 0)
        if (sigwaitinfo(&awaited, &info) > 0 && info.si_code <= 0 && info.si_pid != child.pid &&
            info.si_pid != getpid())
            kill(child.pid, info.si_signo);
    if (ended > 0)
        take_status(status);
    if (child.fatal_signal)
        die_by(child.fatal_signal);
    _exit(child.status);
}
