#include "proc/exit.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* These are spelled out because the system's headers may be older than its kernel. */
enum {
    SYSCALL_PIDFD_OPEN = 434,
    INFO_HAS_EXIT = 1 << 3
};

struct pidfd_facts {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};
#define GET_PIDFD_FACTS _IOWR(0xff, 11, struct pidfd_facts)

int exit_watch(pid_t pid)
{
    return (int)syscall(SYSCALL_PIDFD_OPEN, pid, 0);
}

void exit_await(int watch)
{
    if (watch >= 0)
        poll(&(struct pollfd){watch, POLLIN, 0}, 1, 250);
}

bool exit_child_is_running(pid_t pid)
{
    siginfo_t child = {0};

    return waitid(P_PID, (id_t)pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid == 0;
}

struct exit_report exit_examine(pid_t pid, int watch)
{
    struct exit_report report = {UNKNOWN, UNKNOWN};
    struct pidfd_facts facts = {.mask = INFO_HAS_EXIT};
    struct rusage usage = {0};
    siginfo_t child = {0};

    /* Only the system call, not its wrapper, has the last argument. */
    if (syscall(SYS_waitid, P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT, &usage) == 0 &&
        child.si_pid == pid) {
        report.wait_status = child.si_code == CLD_EXITED ? child.si_status << 8 : child.si_status;
        report.max_rss = usage.ru_maxrss * KIB;
    } else if (watch >= 0 && ioctl(watch, GET_PIDFD_FACTS, &facts) == 0 &&
               facts.mask & INFO_HAS_EXIT) {
        report.wait_status = facts.exit_code;
    }
    return report;
}

int64_t exit_largest_reaped(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_CHILDREN, &usage);
    return usage.ru_maxrss * KIB;
}
