#include "cli/run/signal_witness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/subprocess.h"
#include "base/timer.h"
#include "proc/procfs.h"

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
    struct procfs fs = {0};

    prctl(PR_SET_NAME, WITNESS_NAME);
    if (procfs_read(&fs, "/proc/self/cmdline") && fs.text.length > 1)
        strncpy(program_invocation_name, WITNESS_NAME, fs.text.length - 1);
    procfs_release(&fs);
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

static void forget(struct signal_witness *witness, size_t at)
{
    memmove(witness->unpaired + at, witness->unpaired + at + 1,
            (--witness->unpaired_count - at) * sizeof *witness->unpaired);
}

static void await_oldest(struct signal_witness *witness)
{
    if (witness->unpaired_count > 0 && !witness->asked_ms)
        timer_start(witness->timer, witness->unpaired[0].due_ms - now_ms());
}

static void pair(struct signal_witness *witness, const struct signalfd_siginfo *info, bool ours)
{
    for (size_t i = 0; i < witness->unpaired_count; i++) {
        if (witness->unpaired[i].ours != ours &&
            witness->unpaired[i].info.ssi_signo == info->ssi_signo) {
            forget(witness, i);
            return;
        }
    }
    *XAPPEND(witness->unpaired, witness->unpaired_count) =
        (struct unpaired){*info, ours, now_ms() + PAIRING_MS};
    await_oldest(witness);
}

/* The witness has reported all that it had by this time. */
static void settle(struct signal_witness *witness, int64_t time_ms)
{
    while (witness->unpaired_count > 0 && witness->unpaired[0].due_ms <= time_ms) {
        if (witness->unpaired[0].ours)
            witness->missed(witness->context, &witness->unpaired[0].info);
        forget(witness, 0);
    }
    witness->asked_ms = 0;
    await_oldest(witness);
}

/* On a busy host it may have had a signal for long, and no turn to say so. */
static void on_due(evutil_socket_t fd, short what, void *context)
{
    struct signal_witness *witness = context;
    siginfo_t state;

    (void)fd, (void)what;
    memset(&state, 0, sizeof state);
    if (waitid(P_PID, (id_t)witness->process.pid, &state, WSTOPPED | WNOHANG) == 0 && state.si_pid)
        kill(witness->process.pid, SIGCONT);
    witness->asked_ms = now_ms();
    if (sigqueue(witness->process.pid, CATCH_UP, (union sigval){0}) < 0)
        settle(witness, now_ms());
}

static void dismiss(struct signal_witness *witness)
{
    event_free(witness->reports);
    event_free(witness->timer);
    subprocess_stop(&witness->process, 0, 0);
}

static void on_report(evutil_socket_t fd, short what, void *context)
{
    struct signal_witness *witness = context;
    struct signalfd_siginfo info;
    ssize_t got;

    (void)what;
    while ((got = read(fd, &info, sizeof info)) == sizeof info) {
        pid_t sender = (pid_t)info.ssi_pid;

        if (sender == getpid() && (int)info.ssi_signo == CATCH_UP)
            settle(witness, witness->asked_ms);
        else if (sender != getpid() && sender != witness->command)
            pair(witness, &info, false);
    }
    if (got == 0) {
        settle(witness, NEVER);
        dismiss(witness);
    }
}

void signal_witness_start(struct signal_witness *witness, struct event_base *base, pid_t command)
{
    pid_t parent = getpid();
    const struct subprocess_setup setup = {.call = report_signals,
                                           .context = &parent,
                                           .fds = {FD_NONE, FD_PIPE},
                                           .blocks_signals = true};

    if (subprocess_start(&witness->process, &setup, NULL) < 0)
        return;
    int fd = witness->process.fds[STDOUT_FILENO];
    fcntl(fd, F_SETFL, O_NONBLOCK);
    witness->command = command;
    witness->timer = timer_new(base, on_due, witness);
    witness->reports = must(event_new(base, fd, EV_READ | EV_PERSIST, on_report, witness));
    event_add(witness->reports, NULL);
}

void signal_witness_release(struct signal_witness *witness)
{
    if (witness->process.pid)
        dismiss(witness);
    free(witness->unpaired);
}

void signal_witness_compare(struct signal_witness *witness, const struct signalfd_siginfo *info)
{
    /* Without a witness, only the terminal is known to signal the whole group. */
    if (witness->process.pid)
        pair(witness, info, true);
    else if (info->ssi_code != SI_KERNEL || info->ssi_signo == SIGHUP)
        witness->missed(witness->context, info);
}
