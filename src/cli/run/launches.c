#include "cli/run/launches.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

/* A launch can be over before its agents connect, and a remote shell may only make a folder. Either
 * is overlooked if it is this brief and other ranks were seen. */
enum {
    BRIEF_LAUNCH_MS = 2000,
    BRIEF_SHELL_MS = 5000,
    SEARCH_PERIOD_MS = 190
};

void launches_release(struct launches *launches)
{
    procfs_release(&launches->fs);
    free(launches->running);
}

static struct running_launch *find(const struct launches *launches, pid_t pid)
{
    for (size_t i = 0; i < launches->count; i++)
        if (launches->running[i].process.pid == pid)
            return &launches->running[i];
    return NULL;
}

static bool is_silent(const struct running_launch *launch)
{
    int64_t brief = launch->role == ROLE_REMOTE_SHELL ? BRIEF_SHELL_MS
                    : launch->hooked                  ? BRIEF_LAUNCH_MS
                                                      : 0;

    return launch->owes_step && now_ms() - launch->started_ms >= brief;
}

static void forget_ended(struct launches *launches, bool only_owing)
{
    size_t kept = 0;

    for (size_t i = 0; i < launches->count; i++) {
        const struct running_launch *launch = &launches->running[i];
        struct identity now;

        if ((only_owing && !launch->owes_step) ||
            (process_identify(&launches->fs, launch->process.pid, &now) == 0 &&
             now.start_ticks == launch->process.start_ticks && now.wait_status == UNKNOWN)) {
            launches->running[kept++] = *launch;
        } else if (is_silent(launch)) {
            launches->silent_count++;
            launches->last_silent = *launch;
        }
    }
    launches->count = kept;
}

/* As the ssh or srun that starts an mpirun's daemons, or the ssh of an scp. */
static bool serves_another(struct launches *launches, const struct launcher *launcher, pid_t parent)
{
    struct identity ancestor = {.parent = parent};

    while (ancestor.parent > 1 && ancestor.parent != getpid() &&
           process_identify(&launches->fs, ancestor.parent, &ancestor) == 0) {
        const struct running_launch *outer = find(launches, ancestor.pid);

        if ((outer && outer->role != ROLE_ALLOCATE) ||
            text_has_word(launcher->callers, ancestor.name, strlen(ancestor.name)))
            return true;
    }
    return false;
}

bool launches_add(struct launches *launches, const struct launch *launch, pid_t pid, bool hooked)
{
    struct running_launch added = {.launcher = launch->launcher,
                                   .role = launch->role,
                                   .hooked = hooked,
                                   .started_ms = now_ms()};

    forget_ended(launches, false);
    struct running_launch *known = find(launches, pid);
    if (known) {
        bool is_news = hooked && !known->hooked;

        /* It may have called exec, as a wrapper does. */
        known->launcher = launch->launcher;
        known->hooked |= hooked;
        return is_news;
    }
    if (!launch_starts_anything(launch) || process_identify(&launches->fs, pid, &added.process) < 0)
        return false;
    memset(added.process.name, 0, sizeof added.process.name);
    memcpy(added.process.name, launch->name, strnlen(launch->name, sizeof added.process.name - 1));
    added.owes_step = launch->role != ROLE_ALLOCATE &&
                      !serves_another(launches, launch->launcher, added.process.parent);
    if (added.owes_step && !role_holds_job(added.role))
        launches->last_shell = added;
    *XAPPEND(launches->running, launches->count) = added;
    return true;
}

static void search(struct launches *launches, pid_t pid)
{
    struct identity process;
    struct launch launch;
    enum command_role role;

    if (!find(launches, pid) && process_identify(&launches->fs, pid, &process) == 0 &&
        !process.forked && launcher_of_command(process.name, false, NULL, NULL, &role) &&
        launch_of_process(&launch, &launches->fs, pid, process.name)) {
        launches_add(launches, &launch, pid, false);
        launch_release(&launch);
    }
}

void launches_review(struct launches *launches, const struct rank_list *rank_list)
{
    if (now_ms() - launches->searched_ms < SEARCH_PERIOD_MS)
        return;
    launches->searched_ms = now_ms();
    forget_ended(launches, true);
    for (size_t i = 0; i < rank_list->count; i++)
        for (size_t j = 0; j < rank_list->ranks[i]->tree.count; j++)
            search(launches, rank_list->ranks[i]->tree.members[j].identity.pid);
}

bool launches_await_step(const struct launches *launches)
{
    for (size_t i = 0; i < launches->count; i++)
        if (launches->running[i].owes_step && !is_silent(&launches->running[i]))
            return true;
    return false;
}

/* The others stay in the command's own tree, and end with it. */
bool launch_holds_job(const struct running_launch *launch)
{
    return launch->hooked && role_holds_job(launch->role);
}

size_t launches_signal(struct launches *launches, int number)
{
    size_t count = 0;

    forget_ended(launches, false);
    for (size_t i = 0; i < launches->count; i++) {
        if (launch_holds_job(&launches->running[i])) {
            kill(launches->running[i].process.pid, number);
            count++;
        }
    }
    return count;
}

bool launches_left_queue(struct launches *launches)
{
    for (size_t i = 0; i < launches->count; i++) {
        const struct running_launch *launch = &launches->running[i];

        if (launch->launcher->has_left_queue &&
            launch->launcher->has_left_queue(&launches->fs, launch->process.pid))
            return true;
    }
    return false;
}

/* A step does not say which launch it is from, so it goes to the oldest that owes one. */
static void credit_step(struct launches *launches)
{
    for (size_t i = 0; i < launches->count; i++) {
        struct running_launch *launch = &launches->running[i];

        if (launch->owes_step && launch->role == ROLE_LAUNCH) {
            launch->owes_step = false;
            return;
        }
    }
    launches->silent_count -= launches->silent_count > 0;
}

void launches_count_steps(struct launches *launches, size_t steps)
{
    for (; launches->steps < steps; launches->steps++)
        credit_step(launches);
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

struct unseen launches_unseen(const struct launches *launches, bool ever)
{
    for (size_t i = 0; i < launches->count; i++)
        if (is_silent(&launches->running[i]) ||
            (launches->running[i].owes_step && launches->steps == 0))
            return describe(&launches->running[i]);
    if (ever && launches->silent_count > 0)
        return describe(&launches->last_silent);
    if (ever && launches->steps == 0 && launches->last_shell.launcher)
        return describe(&launches->last_shell);
    return (struct unseen){NULL, NULL};
}
