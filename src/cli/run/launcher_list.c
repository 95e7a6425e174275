#include "cli/run/launcher_list.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "sampler/termination.h"

/* A launch can be over before its agents connect, and a remote shell may only make a folder. Either
 * is overlooked if it is this brief and other ranks were seen. */
enum {
    BRIEF_LAUNCH_MS = 2000,
    BRIEF_SHELL_MS = 5000,
    SEARCH_PERIOD_MS = 190
};

enum {
    LAST_OUTPUT_MS = 1000, /* for a launcher to notice by itself that its ranks have gone */
    LAUNCHER_MARGIN_MS = 4000
};

struct running_launch {
    struct identity process;
    const struct launcher *launcher;
    enum command_role role;
    bool hooked;      /* it told us of itself, so its ranks can too */
    bool awaits_step; /* no rank of it has reported, and it is not inside another launch */
    int64_t started_ms;
};

static struct {
    struct procfs fs;
    struct running_launch *running;
    size_t count;
    size_t steps;
    size_t silent_count; /* those that ended with no rank having reported */
    struct running_launch last_silent;
    struct running_launch last_shell; /* or batch job, however brief; zeroed if none */
    int64_t searched_ms;
    int64_t deadline_ms; /* the ranks', once the job is told to end */
    int64_t term_ms;     /* when the remaining ones get SIGTERM; NEVER once they have */
} list;

static struct running_launch *find(pid_t pid)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.running[i].process.pid == pid)
            return &list.running[i];
    return NULL;
}

static bool is_silent(const struct running_launch *launch)
{
    int64_t brief = launch->role == ROLE_REMOTE_SHELL ? BRIEF_SHELL_MS
                    : launch->hooked                  ? BRIEF_LAUNCH_MS
                                                      : 0;

    return launch->awaits_step && now_ms() - launch->started_ms >= brief;
}

static void forget_ended(bool only_awaiting)
{
    size_t kept = 0;

    for (size_t i = 0; i < list.count; i++) {
        const struct running_launch *launch = &list.running[i];
        struct identity now;

        if ((only_awaiting && !launch->awaits_step) ||
            (process_find_again(&list.fs, &launch->process, &now) && now.wait_status == UNKNOWN)) {
            list.running[kept++] = *launch;
        } else if (is_silent(launch)) {
            list.silent_count++;
            list.last_silent = *launch;
        }
    }
    list.count = kept;
}

/* Whether it only serves another command, as the ssh or srun that starts an mpirun's daemons, or
 * the ssh of an scp. */
static bool serves_another(const struct launcher *launcher, pid_t parent)
{
    struct identity ancestor = {.parent = parent};

    while (ancestor.parent > 1 && ancestor.parent != getpid() &&
           process_identify(&list.fs, ancestor.parent, &ancestor) == 0) {
        const struct running_launch *outer = find(ancestor.pid);

        if ((outer && outer->role != ROLE_ALLOCATE) ||
            text_has_word(launcher->callers, ancestor.name, strlen(ancestor.name)))
            return true;
    }
    return false;
}

bool launcher_list_add(const struct launch *launch, pid_t pid, bool hooked)
{
    struct running_launch added = {.launcher = launch->launcher,
                                   .role = launch->role,
                                   .hooked = hooked,
                                   .started_ms = now_ms()};

    forget_ended(false);
    struct running_launch *known = find(pid);
    if (known) {
        bool is_news = hooked && !known->hooked;

        /* It may have called exec, as a wrapper does. */
        known->launcher = launch->launcher;
        known->hooked |= hooked;
        return is_news;
    }
    if (!launch_starts_anything(launch) || process_identify(&list.fs, pid, &added.process) < 0)
        return false;
    snprintf(added.process.name, sizeof added.process.name, "%.15s", launch->name);
    added.awaits_step =
        launch->role != ROLE_ALLOCATE && !serves_another(launch->launcher, added.process.parent);
    if (added.awaits_step && !role_holds_job(added.role))
        list.last_shell = added;
    *XAPPEND(list.running, list.count) = added;
    return true;
}

static void search(pid_t pid)
{
    struct identity process;
    SCOPED(launch) launch = {0};
    enum command_role role;

    if (!find(pid) && process_identify(&list.fs, pid, &process) == 0 && !process.forked &&
        launcher_of_command(process.name, false, NULL, NULL, &role) &&
        launch_of_process(&launch, &list.fs, pid, process.name))
        launcher_list_add(&launch, pid, false);
}

void launcher_list_review(const struct rank_list *rank_list, bool at_once)
{
    if (!at_once && now_ms() - list.searched_ms < SEARCH_PERIOD_MS)
        return;
    list.searched_ms = now_ms();
    forget_ended(true);
    for (size_t i = 0; i < rank_list->count; i++)
        for (size_t j = 0; j < rank_list->ranks[i]->tree.count; j++)
            search(rank_list->ranks[i]->tree.members[j].identity.pid);
}

bool launcher_list_await_step(void)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.running[i].awaits_step && !is_silent(&list.running[i]))
            return true;
    return false;
}

enum which {
    PASSING_TERM = 1 << 0,
    NOT_PASSING_TERM = 1 << 1,
    ALL = PASSING_TERM | NOT_PASSING_TERM
};

/* `run` must signal these and wait for them, to end the job. The others stay in the command's own
 * tree, and end with it. */
static size_t signal_launchers(enum which which, int number)
{
    size_t count = 0;

    forget_ended(false);
    for (size_t i = 0; i < list.count; i++) {
        const struct running_launch *launch = &list.running[i];

        if (launch->hooked && role_holds_job(launch->role) &&
            which & (launch->launcher->passes_term ? PASSING_TERM : NOT_PASSING_TERM)) {
            kill(launch->process.pid, number);
            count++;
        }
    }
    return count;
}

size_t launcher_list_count(void)
{
    return signal_launchers(ALL, 0);
}

bool launcher_list_left_queue(void)
{
    for (size_t i = 0; i < list.count; i++) {
        const struct running_launch *launch = &list.running[i];

        if (launch->launcher->has_left_queue &&
            launch->launcher->has_left_queue(&list.fs, launch->process.pid))
            return true;
    }
    return false;
}

/* A step does not say which launch it is from, so it goes to the oldest that has none. */
static void credit_step(void)
{
    for (size_t i = 0; i < list.count; i++) {
        struct running_launch *launch = &list.running[i];

        if (launch->awaits_step && launch->role == ROLE_LAUNCH) {
            launch->awaits_step = false;
            return;
        }
    }
    list.silent_count -= list.silent_count > 0;
}

void launcher_list_count_steps(size_t steps)
{
    for (; list.steps < steps; list.steps++)
        credit_step();
}

static struct unseen describe(const struct running_launch *launch)
{
    struct unseen unseen = {launch->process.name, NULL};

    if (launch->role == ROLE_REMOTE_SHELL)
        unseen.cause = "it runs commands on other hosts, where memprofile cannot follow. Start "
                       "them with a launcher such as mpirun or srun, or put 'memprofile run --' "
                       "in the remote command";
    else if (launch->role == ROLE_SUBMIT)
        unseen.cause = "its job runs later, out of sight. Put 'memprofile run --' inside the batch "
                       "script";
    else if (!launch->hooked)
        unseen.cause = "it lacked memprofile's hook. If a script sets LD_PRELOAD, keep "
                       "what was there, as in LD_PRELOAD=yours.so:$LD_PRELOAD; or put 'memprofile "
                       "run --' right before the launcher";
    return unseen;
}

struct unseen launcher_list_unseen(bool ever)
{
    for (size_t i = 0; i < list.count; i++)
        if (is_silent(&list.running[i]) || (list.running[i].awaits_step && list.steps == 0))
            return describe(&list.running[i]);
    if (ever && list.silent_count > 0)
        return describe(&list.last_silent);
    if (ever && list.steps == 0 && list.last_shell.launcher)
        return describe(&list.last_shell);
    return (struct unseen){NULL, NULL};
}

int64_t launcher_stop_begin(struct order *order)
{
    order->launcher_signalled = signal_launchers(PASSING_TERM, SIGTERM) > 0;
    list.deadline_ms = now_ms() + termination_kill_after_ms(order);
    list.term_ms = now_ms() + (list.steps > 0 ? LAST_OUTPUT_MS : 0);
    return list.deadline_ms + LAUNCHER_MARGIN_MS;
}

size_t launcher_stop_run(bool agents_have_ranks)
{
    int64_t now = now_ms();

    if (agents_have_ranks && list.term_ms != NEVER)
        list.term_ms = min64(now, list.deadline_ms) + LAST_OUTPUT_MS;
    if (now >= list.term_ms) {
        list.term_ms = NEVER;
        signal_launchers(NOT_PASSING_TERM, SIGTERM);
    }
    return signal_launchers(ALL, now >= list.deadline_ms + LAUNCHER_MARGIN_MS ? SIGKILL : 0);
}
