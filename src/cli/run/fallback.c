#include "cli/run/fallback.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/cli.h"

static struct {
    pid_t owner; /* 0 while it is off */
    char **command;
    char **environment;
    struct child *child;
} fallback;

/* `reason` is NULL if it has been said. */
static void fall_back(const char *reason)
{
    if (fallback.owner != getpid())
        return;
    if (reason)
        say("%s; the job goes on without a profile", reason);
    if (fallback.child)
        child_only_wait(fallback.child);
    environ = fallback.environment;
    execvp(fallback.command[0], fallback.command);
    _exit(child_report_failure(fallback.command[0], errno));
}

static void on_early_exit(void)
{
    fall_back(NULL);
}

static void on_fault(int number)
{
    fall_back("the collector has crashed");
    raise(number);
}

void fallback_enable(char **command)
{
    size_t count = 0;

    say_only_once(-1);
    for (char **setting = environ; *setting; setting++)
        if (!text_starts_with(*setting, "MEMPROFILE="))
            *XAPPEND(fallback.environment, count) = *setting;
    XAPPEND(fallback.environment, count);
    fallback.command = command;
    fallback.owner = getpid();
    cli_before_dying(fall_back);
    atexit(on_early_exit);
}

void fallback_follow(struct child *child)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    const struct sigaction action = {.sa_handler = on_fault, .sa_flags = (int)SA_RESETHAND};
    sigset_t unblocked;

    if (!fallback.owner)
        return;
    fallback.child = child;
    sigemptyset(&unblocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sigaction(faults[i], &action, NULL);
        sigaddset(&unblocked, faults[i]);
    }
    /* Users send this one to jobs, and abort() unblocks it by itself. */
    sigdelset(&unblocked, SIGABRT);
    sigprocmask(SIG_UNBLOCK, &unblocked, NULL);
}

void fallback_disable(void)
{
    fallback.owner = 0;
}
