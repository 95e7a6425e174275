#include "agent/target.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "launchers/launch_key.h"
#include "launchers/program_name.h"
#include "launchers/routes.h"
#include "launchers/variables.h"
#include "sampler/rank_list.h"

enum {
    MOST_GENERATIONS = 64,
    LONGEST_EXEC_MS = 2000,
    KEY_DIGITS_IN_STEP = 6
};

static bool is_launcher(const struct identity *process)
{
    enum command_role role;

    return launcher_of_daemon(process->name) ||
           (launcher_of_command(process->name, false, NULL, NULL, &role) && role == ROLE_LAUNCH);
}

static bool holds_job(const char *name, char *const *arguments)
{
    enum command_role role;

    return launcher_of_command(name, false, NULL, arguments && *arguments ? arguments[1] : NULL,
                               &role) &&
           role_holds_job(role);
}

int target_open(struct target *target, const char *word, struct procfs *fs, const char *host,
                struct error *error)
{
    const char *colon = strchr(word, ':');
    int64_t pid;

    *target = (struct target){.name = colon ? colon + 1 : "", .fs = fs, .host = host};
    if (*target->name && text_starts_with(word, TARGET_JOB)) {
        target->kind = TARGET_IS_JOB;
    } else if (*target->name && text_starts_with(word, TARGET_LAUNCH)) {
        target->kind = TARGET_IS_LAUNCH;
    } else if (!text_starts_with(word, TARGET_PID) ||
               parse_count(target->name, 1, INT_MAX, &pid, NULL) < 0) {
        return fail(error, "'%s' names no job, launch or process", word);
    } else if (process_identify(fs, (pid_t)pid, &target->root) < 0 || target->root.is_thread) {
        return fail(error, "there is no process %s", target->name);
    } else {
        target->kind = is_launcher(&target->root) ? TARGET_IS_LAUNCHER : TARGET_IS_TREE;
    }
    return 0;
}

void target_name_by_pid(const struct target *target, pid_t pid, struct rank_identity *rank)
{
    *rank = (struct rank_identity){.size = 1};
    snprintf(rank->step, sizeof rank->step, "%.*s.pid%d", (int)host_short_length(target->host),
             target->host, pid);
}

static bool is_root(const struct target *target, const struct identity *process)
{
    return process->pid == target->root.pid && process->start_ticks == target->root.start_ticks;
}

/* Whether all that descends from this process is the job's. */
static bool heads_job(struct target *target, const struct identity *process)
{
    SCOPED(process_words) words = {0};

    if (target->kind == TARGET_IS_LAUNCH)
        return launcher_of_daemon(process->name) &&
               text_equal(launch_key_in(target->fs, process->pid).text, target->name);
    if (target->kind != TARGET_IS_JOB)
        return is_root(target, process);
    return launcher_scheduler()->runs_step(target->fs, target->name, process->pid) ||
           (target->is_from_outside &&
            launcher_scheduler()->is_in_job_cgroup(target->fs, target->name, process->pid)) ||
           text_equal(launcher_scheduler_job(
                          process_words_read(&words, target->fs, process->pid, "environ")),
                      target->name);
}

static bool is_in_job(struct target *target, pid_t pid)
{
    struct identity process = {.parent = pid};

    for (int generation = 0; generation < MOST_GENERATIONS && process.parent > 0 &&
                             process_identify(target->fs, process.parent, &process) == 0;
         generation++)
        if (heads_job(target, &process))
            return true;
    return false;
}

/* 0 if it cannot be read. */
static ino_t host_namespace(pid_t pid)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof path, "/proc/%d/ns/uts", pid);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Hosts that are containers on the launcher's machine show in its /proc, and have their own probes.
 * They are known by their daemons, as a rank may have a container to itself. */
static bool is_of_inner_host(struct target *target, struct identity process)
{
    for (int generation = 0; generation < MOST_GENERATIONS && !is_root(target, &process);
         generation++) {
        if (launcher_of_daemon(process.name)) {
            ino_t theirs = host_namespace(process.pid);
            ino_t ours = host_namespace(target->root.pid);

            return theirs && ours && theirs != ours;
        }
        if (process_identify(target->fs, process.parent, &process) < 0)
            break;
    }
    return false;
}

/* A probe is also known in the shell or launcher that is starting it. */
static bool is_visitor(const struct identity *process, char *const *arguments)
{
    if (strncmp(process->name, AGENT_FILE, sizeof process->name - 1) == 0)
        return true;
    if (text_equal(process->name, "memprofile") && arguments && arguments[0] &&
        (text_equal(arguments[1], "attach") || text_equal(arguments[1], "top")))
        return true;
    for (; arguments && *arguments; arguments++)
        if (strstr(*arguments, "/" AGENT_FILE))
            return true;
    return false;
}

static bool inherits_rank(struct target *target, const struct identity *process,
                          const struct rank_identity *rank)
{
    SCOPED(process_words) words = {0};
    struct rank_identity theirs;

    return launcher_of_rank(process_words_read(&words, target->fs, process->parent, "environ"),
                            &theirs) &&
           theirs.rank == rank->rank && text_equal(theirs.step, rank->step);
}

/* Some launchers give every launch one name, and a job may hold several. */
static void tell_launches_apart(struct target *target, const struct identity *process,
                                struct finding *finding)
{
    struct rank_identity *rank = &finding->rank;
    size_t used = strlen(rank->step);

    if (target->kind == TARGET_IS_LAUNCHER || target->kind == TARGET_IS_LAUNCH ||
        strpbrk(rank->step, "0123456789"))
        return;
    struct launch_key key = launch_key_in(target->fs, process->parent);
    if (*key.text)
        snprintf(rank->step + used, sizeof rank->step - used, ".%.*s", KEY_DIGITS_IN_STEP,
                 key.text);
}

/* A daemon's other children start more daemons. */
static bool is_nameless_rank(struct target *target, const struct identity *process)
{
    return !process_serves_others(process) && !text_equal(process->name, "memprofile") &&
           !*launch_key_in(target->fs, process->pid).text;
}

/* For a process of the job that is neither a daemon nor ours. */
static bool name_rank(struct target *target, const struct identity *process, enum task_kind task,
                      struct finding *finding)
{
    struct rank_identity *rank = &finding->rank;

    if (task == TASK_SCRIPT || is_root(target, process)) {
        *rank = (struct rank_identity){.size = 1, .step = STEP_COMMAND};
        return true;
    }
    const struct launcher *launcher = launcher_of_rank(finding->environment, rank);
    if (launcher && task == TASK_OF_STEP)
        return true;
    if (launcher && launcher != launcher_scheduler() && !inherits_rank(target, process, rank)) {
        tell_launches_apart(target, process, finding);
        return true;
    }
    target_name_by_pid(target, process->pid, rank);
    return task != TASK_NONE || (finding->under_daemon && is_nameless_rank(target, process));
}

/* By the real uid, which no other user's process can feign. */
static bool is_own(struct procfs *fs, pid_t pid)
{
    return procfs_value(procfs_read(fs, "/proc/%d/status", pid), "Uid:") == getuid();
}

/* For a process of the job's user. A worker that never calls exec must be seen too: at once if its
 * parent has ended, and else when it is too old to be a daemon's new task. */
static enum part part_from_outside(struct target *target, const struct identity *process,
                                   enum task_kind task, bool is_young, bool may_exec,
                                   struct finding *finding)
{
    bool is_orphan = process->parent == 1 || !is_own(target->fs, process->parent);

    if (may_exec && is_young && (task != TASK_NONE || !is_orphan))
        return PART_UNSETTLED;
    if (task != TASK_HELPER && (task != TASK_NONE || !process_serves_others(process)) &&
        name_rank(target, process, task, finding))
        return PART_RANK;
    if (!is_orphan && task != TASK_HELPER)
        return PART_NONE;
    target_name_by_pid(target, process->pid, &finding->rank);
    return task != TASK_NONE && is_young ? PART_UNSETTLED : PART_STRAY;
}

struct finding target_examine(struct target *target, const struct identity *process)
{
    struct procfs *fs = target->fs;
    struct finding finding = {PART_NONE};
    struct identity parent = {0};

    if (process->is_thread || process->wait_status != UNKNOWN)
        return finding;
    finding.environment = process_words_read(&target->environment, fs, process->pid, "environ");
    enum task_kind task =
        target->kind == TARGET_IS_JOB
            ? launcher_scheduler()->task_kind(fs, target->name, process, finding.environment)
            : TASK_NONE;
    bool descends = task != TASK_NONE || is_in_job(target, process->parent);
    if (!descends && !heads_job(target, process))
        return finding;
    if (target->kind == TARGET_IS_LAUNCHER && is_of_inner_host(target, *process))
        return finding;
    char *const *arguments = process_words_read(&target->arguments, fs, process->pid, "cmdline");
    const char *program = arguments ? program_name(arguments) : NULL;
    bool is_young = process_age_ms(process) < LONGEST_EXEC_MS;
    bool is_daemon = launcher_of_daemon(process->name) || (program && launcher_of_daemon(program));
    bool is_top = is_root(target, process);
    bool may_exec = !is_top && (process->forked || (is_young && arguments && !*arguments));

    finding.program = program && *program ? program : NULL;
    finding.launches = !process->forked && holds_job(process->name, arguments);
    finding.under_daemon =
        task != TASK_NONE || (process_identify(fs, process->parent, &parent) == 0 &&
                              (launcher_of_daemon(parent.name) ||
                               (target->kind == TARGET_IS_LAUNCHER && is_root(target, &parent))));
    finding.serves_others = target->is_from_outside && task != TASK_SCRIPT && task != TASK_HIDDEN &&
                            (is_daemon || process_serves_others(process));
    if (is_top && target->kind == TARGET_IS_LAUNCHER)
        finding.part = PART_DAEMON;
    else if (target->is_from_outside && is_own(fs, process->pid))
        finding.part = part_from_outside(target, process, task, is_young, may_exec, &finding);
    else if (may_exec && (is_young || finding.under_daemon))
        finding.part = PART_UNSETTLED;
    else if (target->is_from_outside)
        finding.part = PART_NONE;
    else if (!is_top && is_visitor(process, arguments))
        finding.part = PART_VISITOR;
    else if (is_daemon)
        finding.part = process->forked ? PART_NONE : PART_DAEMON;
    else if ((descends || is_top) && task != TASK_HELPER &&
             name_rank(target, process, task, &finding))
        finding.part = PART_RANK;
    return finding;
}
