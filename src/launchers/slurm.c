/* Slurm. What its controller says of a job is read in slurm_job.c. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "launchers/flags.h"
#include "launchers/launch.h"
#include "launchers/launcher.h"
#include "launchers/slurm_job.h"
#include "launchers/variables.h"
#include "proc/process.h"

static const struct flag_table flags = {
    .joins_short = true,
    .no_value = "l label O overcommit s oversubscribe overlap exclusive exact u unbuffered v "
                "verbose Q quiet pty E H K k X Z",
    .one_value = "A account C constraint c cpus-per-task D chdir G gpus gres J job-name jobid M "
                 "clusters m distribution mem mem-per-cpu mpi N nodes n ntasks ntasks-per-node p "
                 "partition q qos reservation t time w nodelist x exclude export cpu-bind mem-bind "
                 "hint prolog epilog task-prolog task-epilog het-group",
    .redirects = "o ou out outp outpu output e er err erro error",
    .names_programs = "multi-prog",
    .sets_variables = "export",
    .exports_variables = "SRUN_EXPORT_ENV SLURM_EXPORT_ENV",
    .starts_nothing = "h help usage V version test-only",
    .interactive = "pty",
};

/* A task waits for its prolog. Until then it has the daemon's name, and /proc may hide it. */
static bool task_awaits_exec(pid_t task)
{
    char text[32];

    snprintf(text, sizeof text, "/proc/%d/comm", task);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return kill(task, 0) == 0;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return strcmp(text, "slurmstepd\n") == 0;
}

/* The variable that marks a prolog, srun's or a task's, stays set in the tasks. */
bool launcher_in_side_script(void)
{
    const char *context = environment_get(environ, "SLURM_SCRIPT_CONTEXT");
    pid_t task = environment_number(environ, "SLURM_TASK_PID");

    if (text_equal(context, "prolog_task"))
        return task > 0 && task_awaits_exec(task);
    if (text_equal(context, "prolog_srun") || text_equal(context, "epilog_srun"))
        return !environment_get(environ, "SLURM_LAUNCH_NODE_IPADDR");
    return text_equal(context, "epilog_task");
}

bool launcher_runs_batch_script(const char *file)
{
    return file && text_equal(text_basename(file), "slurm_script");
}

const struct launcher *launcher_scheduler(void)
{
    return &slurm_launcher;
}

const char *launcher_scheduler_job(char *const *environment)
{
    return environment_get(environment, slurm_launcher.job_variable);
}

const char *launcher_array_element(char *const *environment, char *out, size_t size)
{
    const char *array = environment_get(environment, "SLURM_ARRAY_JOB_ID");
    const char *index = environment_get(environment, "SLURM_ARRAY_TASK_ID");

    return array && index && snprintf(out, size, "%s_%s", array, index) > 0 ? out : NULL;
}

/* Slurm names a step in its daemon's title, which everybody can read: "slurmstepd: [12.batch]". */
#define TITLE "slurmstepd: ["

/* What follows the job's name in the title, valid until the next read; or NULL. */
static const char *step_of_daemon(struct procfs *fs, const char *job, pid_t pid)
{
    const char *title = procfs_read(fs, "/proc/%d/cmdline", pid);

    if (!title || !text_starts_with(title, TITLE) || !text_starts_with(title + strlen(TITLE), job))
        return NULL;
    title += strlen(TITLE) + strlen(job);
    return *title == '.' ? title + 1 : NULL;
}

static bool runs_step(struct procfs *fs, const char *job, pid_t pid)
{
    return step_of_daemon(fs, job, pid) != NULL;
}

static bool is_in_job_cgroup(struct procfs *fs, const char *job, pid_t pid)
{
    const char *cgroups = procfs_read(fs, "/proc/%d/cgroup", pid);
    char folder[64];

    snprintf(folder, sizeof folder, "/job_%s/step_", job);
    return cgroups && strstr(cgroups, folder);
}

/* /proc may hide the daemon. A script may have the variables of the step that submitted it. */
static enum task_kind task_kind(struct procfs *fs, const char *job, const struct identity *process,
                                char *const *environment)
{
    const char *step = step_of_daemon(fs, job, process->parent);
    pid_t task = environment_number(environment, "SLURM_TASK_PID");

    if (step && text_starts_with(step, "extern"))
        return TASK_HELPER;
    if (task == process->pid && text_equal(launcher_scheduler_job(environment), job))
        return (step ? text_starts_with(step, "batch")
                     : !environment_get(environment, "SLURM_STEP_ID"))
                   ? TASK_SCRIPT
                   : TASK_OF_STEP;
    if (!step)
        return TASK_NONE;
    return task == UNKNOWN ? TASK_HIDDEN : TASK_HELPER;
}

/* Once it has a step, srun forks a child that cleans up if srun is killed. */
static bool has_left_queue(struct procfs *fs, pid_t command)
{
    if (!text_equal(procfs_read(fs, "/proc/%d/comm", command), "srun\n"))
        return false;
    const char *children = procfs_read(fs, "/proc/%d/task/%d/children", command, command);
    return children && *children;
}

static const char *const settings_command[] = {"scontrol", "show", "config", NULL};

/* Whether a line "NAME = A,B" has this item, or any if that is NULL. */
static bool has_setting(const char *settings, const char *name, const char *item)
{
    for (const char *at = settings; *at; at += strcspn(at, "\n"), at += *at == '\n') {
        if (strcspn(at, " =\n") != strlen(name) || !text_starts_with(at, name))
            continue;
        for (size_t length; at += strspn(at, " =,"), (length = strcspn(at, " =,\n")); at += length)
            if (!item || (length == strlen(item) && strncasecmp(at, item, length) == 0))
                return true;
    }
    return false;
}

/* NoShared leaves out files and shared memory, but counts a fork's pages in each process. So PSS is
 * no bound on it, and RSS is. Where cgroups are also used, the poll is the stricter. */
static const char *enforcement(const char *settings)
{
    bool kills = has_setting(settings, "JobAcctGatherParams", "OverMemoryKill");

    if (!has_setting(settings, "JobAcctGatherType", NULL))
        return NULL;
    if (kills && has_setting(settings, "JobAcctGatherType", "jobacct_gather/linux"))
        return has_setting(settings, "JobAcctGatherParams", "UsePss") ? "pss" : "rss";
    if (kills && has_setting(settings, "JobAcctGatherType", "jobacct_gather/cgroup"))
        return "cgroup";
    return (has_setting(settings, "TaskPlugin", "task/cgroup") ||
            has_setting(settings, "TaskPlugin", "cgroup")) &&
                   !has_setting(settings, "ConstrainRAMSpace", "no")
               ? "cgroup"
               : "none";
}

/* Slurm holds the job to its request in the cgroup above the step's, whatever is in it. */
static bool cut_to_job_cgroup(char *folder)
{
    char *step = strstr(folder, "/step_");
    bool is_slurm = step && (strstr(folder, "/slurm") || strstr(folder, "slurmstepd"));

    if (is_slurm)
        *step = '\0';
    return is_slurm;
}

const struct launcher slurm_launcher = {
    .commands = {[ROLE_LAUNCH] = "srun", [ROLE_ALLOCATE] = "salloc", [ROLE_SUBMIT] = "sbatch"},
    .stand_ins = "srun",
    .daemons = "slurmstepd",
    .task_variable = "SLURM_STEP_LAUNCHER_PORT",
    .flags = OUTSIDE_HOOK(&flags),
    .queues = true,
    .names_steps = true,
    .root_daemons = true,
    /* Under another launcher, which has set STEP_VARIABLE, Slurm's tasks are only its daemons. */
    .ranks = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", "SLURM_JOB_ID SLURM_STEP_ID",
              "SLURM_STEP_NODELIST", .required = "SLURM_STEP_ID", .excluded = STEP_VARIABLE},
    .prepare = OUTSIDE_HOOK(launch_keep_preload),
    .has_left_queue = OUTSIDE_HOOK(has_left_queue),
    .task_kind = OUTSIDE_HOOK(task_kind),
    .runs_step = OUTSIDE_HOOK(runs_step),
    .is_in_job_cgroup = OUTSIDE_HOOK(is_in_job_cgroup),
    .job_variable = "SLURM_JOB_ID",
    .host_variable = "SLURMD_NODENAME",
    .start_variable = "SLURM_JOB_START_TIME",
    .user_variable = "SLURM_JOB_UID",
    .group_variable = "SLURM_JOB_GID",
    .hosts_variable = "SLURM_NODELIST",
    .restart_variable = "SLURM_JOB_RESTART_COUNT",
    .cut_to_job_cgroup = OUTSIDE_HOOK(cut_to_job_cgroup),
    .name = "Slurm",
    .job_marks = "SLURM_JOB_ID",
    .request_words = {"--mem=", "M", "G"},
    .layout_words = {"--nodes=", "--ntasks-per-node=", "--ntasks="},
    .settings_command = OUTSIDE_HOOK(settings_command),
    .enforcement = OUTSIDE_HOOK(enforcement),
    .job_command = SLURM_JOB_COMMAND,
    .read_job = OUTSIDE_HOOK(slurm_read_job),
};
