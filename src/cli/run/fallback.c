#include "cli/run/fallback.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/run/child.h"

static struct {
    pid_t owner; /* 0 while it is off */
    char **command;
    char **environment;
    bool follows; /* the command has started */
} fallback;

void fallback_take(const char *reason)
{
    if (fallback.owner != getpid())
        return;
    if (reason)
        say("%s; the job goes on without a profile", reason);
    if (fallback.follows)
        child_only_wait();
    environ = fallback.environment;
    execvp(fallback.command[0], fallback.command);
    _exit(say_cannot_run(fallback.command[0], errno));
}

static void on_early_exit(void)
{
    fallback_take(NULL);
}

static void on_fault(int number, siginfo_t *info, void *unused)
{
    (void)unused;
    /* One that another process has sent is no fault, and is for the job. */
    if (info->si_code <= 0 && info->si_pid != getpid()) {
        if (fallback.owner == getpid())
            child_take_signal(info);
        return;
    }
    fallback_take("the collector has crashed");
    signal(number, SIG_DFL);
    raise(number);
}

static void on_bad_input(const char *reason)
{
    (void)reason;
    fallback_disable();
}

void fallback_enable(char **command, bool is_quiet)
{
    size_t count = 0;

    for (char **setting = environ; *setting; setting++)
        if (!text_starts_with(*setting, "MEMPROFILE="))
            *XAPPEND(fallback.environment, count) = *setting;
    XAPPEND(fallback.environment, count);
    fallback.command = command;
    fallback.owner = getpid();
    cli_before_dying(is_quiet ? fallback_take : on_bad_input);
    atexit(on_early_exit);
}

void fallback_follow(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    const struct sigaction action = {.sa_sigaction = on_fault,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    static char spare_stack[128 * KIB]; /* for when the usual one has overflowed */
    sigset_t unblocked;

    fallback.follows = true;
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    sigemptyset(&unblocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sigaction(faults[i], &action, NULL);
        sigaddset(&unblocked, faults[i]);
    }
    sigprocmask(SIG_UNBLOCK, &unblocked, NULL);
}

void fallback_disable(void)
{
    fallback.owner = 0;
}
