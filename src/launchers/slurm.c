/* Slurm. All but its settings is read from /proc and the environment: asking Slurm loads its
 * controller, and can keep us waiting. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "launchers/environment.h"
#include "launchers/flags.h"
#include "launchers/launch.h"
#include "launchers/preload_flags.h"
#include "launchers/variables.h"

/* In MiB. An srun that makes its own allocation exports no request, so its flags are passed on. */
#define PER_NODE_VARIABLE "MEMPROFILE_MEM_PER_NODE"
#define PER_CPU_VARIABLE "MEMPROFILE_MEM_PER_CPU"

enum {
    MAX_COMPONENTS = 128,
    MAX_CPUS = 1 << 20
};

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
    .starts_nothing = "h help usage V version test-only",
    .interactive = "pty",
};

/* Under another launcher, which has set STEP_VARIABLE, Slurm's tasks are only its daemons. */
static bool identify(char *const *environment, struct rank_identity *identity)
{
    identity->hosts = environment_get(environment, "SLURM_STEP_NODELIST");
    return !environment_get(environment, STEP_VARIABLE) &&
           environment_get(environment, "SLURM_STEP_ID") &&
           environment_rank(environment, identity, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "",
                            "SLURM_JOB_ID SLURM_STEP_ID");
}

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
static bool in_side_script(void)
{
    const char *context = environment_get(environ, "SLURM_SCRIPT_CONTEXT");
    pid_t task = environment_number(environ, "SLURM_TASK_PID");

    if (text_equal(context, "prolog_task"))
        return task > 0 && task_awaits_exec(task);
    if (text_equal(context, "prolog_srun") || text_equal(context, "epilog_srun"))
        return !environment_get(environ, "SLURM_LAUNCH_NODE_IPADDR");
    return text_equal(context, "epilog_task");
}

/* To Slurm, a size without a unit is in MiB. */
static void pass_size(struct buffer *settings, const char *name, const char *suffix,
                      const char *text)
{
    int64_t size;

    if (text && parse_size(text, &size, NULL) == 0)
        launch_set(settings, "%s%s=%lld", name, suffix,
                   (long long)(text[strspn(text, "0123456789")] ? (size + MIB - 1) / MIB : size));
}

/* Inside an allocation the flags size the step, and not the reservation. A component of a
 * heterogeneous job takes over the flags of the one before. */
static void prepare(const struct launch *launch, struct buffer *settings)
{
    static const char *const names[][2] = {{"mem", PER_NODE_VARIABLE},
                                           {"mem-per-cpu", PER_CPU_VARIABLE}};
    char suffix[32] = "";

    for (size_t i = 0; i < COUNT_OF(names) && !environment_get(launch->environment, "SLURM_JOB_ID");
         i++) {
        char *const *words = launch->arguments;
        const char *size = NULL;

        for (int component = 0; words; words = flags_next_component(words), component++) {
            const char *own = flags_find(&flags, words, names[i][0]);

            if (flags_next_component(launch->arguments))
                snprintf(suffix, sizeof suffix, "_HET_GROUP_%d", component);
            size = own ? own : size;
            pass_size(settings, names[i][1], suffix, size);
        }
    }
    preload_flags_edit(launch, settings);
}

/* Once it has a step, srun forks a child that cleans up if srun is killed. */
static bool has_left_queue(struct procfs *fs, pid_t command)
{
    if (!text_equal(procfs_read(fs, "/proc/%d/comm", command), "srun\n"))
        return false;
    const char *children = procfs_read(fs, "/proc/%d/task/%d/children", command, command);
    return children && *children;
}

/* A job, or one component of a heterogeneous job, whose variables have a suffix. */
struct component {
    char *const *environment;
    int32_t index; /* UNKNOWN for a whole job */
    const char *host;
    int64_t position; /* of that host among its own */
    bool has_host;
};

static const char *text_of(const struct component *component, const char *name)
{
    char names[128];

    if (component->index == UNKNOWN)
        return environment_get(component->environment, name);
    /* An srun that makes its own allocation sets only the older names. */
    snprintf(names, sizeof names, "%s_HET_GROUP_%d %s_PACK_GROUP_%d", name, component->index, name,
             component->index);
    return environment_get(component->environment, names);
}

static int64_t number_of(const struct component *component, const char *name)
{
    const char *text = text_of(component, name);

    return text ? text_take_number(&text) : UNKNOWN;
}

static bool count_until_host(void *context, const char *host)
{
    struct component *component = context;

    component->has_host = strcmp(host, component->host) == 0;
    component->position += !component->has_host;
    return !component->has_host;
}

static void find_host(struct component *component)
{
    const char *hosts = text_of(component, "SLURM_JOB_NODELIST");

    component->host = environment_get(component->environment, "SLURMD_NODENAME");
    if (hosts && component->host)
        hostlist_each(hosts, count_until_host, component);
}

/* From a list like "8(x2),4". A step's own count may be smaller. */
static int64_t cpus_here(const struct component *component)
{
    const char *at = text_of(component, "SLURM_JOB_CPUS_PER_NODE");

    for (int64_t position = component->position; component->has_host && at;) {
        int64_t cpus = text_take_number(&at);

        position -= text_starts_with(at, "(x") ? procfs_number(at + 2) : 1;
        if (position < 0)
            return cpus;
        if ((at = strchr(at, ',')))
            at++;
    }
    return environment_number(component->environment, "SLURM_CPUS_ON_NODE");
}

/* UNKNOWN where memory is not scheduled, and for --mem=0. */
static int64_t reserved_by(const struct component *component)
{
    int64_t per_node = number_of(component, PER_NODE_VARIABLE);
    int64_t per_cpu = number_of(component, PER_CPU_VARIABLE);
    int64_t cpus = min64(cpus_here(component), MAX_CPUS);

    if (per_node == UNKNOWN && per_cpu == UNKNOWN) {
        per_node = number_of(component, "SLURM_MEM_PER_NODE");
        per_cpu = number_of(component, "SLURM_MEM_PER_CPU");
    }
    if (per_node > 0)
        return per_node * MIB;
    return per_cpu > 0 && cpus > 0 ? min64(per_cpu * cpus, INT32_MAX) * MIB : UNKNOWN;
}

/* In a heterogeneous job the plain request is that of its first component, on every host. */
static int64_t reserved_bytes(char *const *environment)
{
    int32_t count = environment_number(environment, "SLURM_HET_SIZE");
    int64_t total = 0;

    for (int32_t i = 0; i < clamp64(count, 1, MAX_COMPONENTS); i++) {
        struct component component = {environment, .index = count > 1 ? i : (int32_t)UNKNOWN};

        find_host(&component);
        if (component.has_host || count <= 1)
            total = sum_known(total, reserved_by(&component));
    }
    return total > 0 ? total : UNKNOWN;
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
    .batch_script = "slurm_script",
    .task_variable = "SLURM_STEP_LAUNCHER_PORT",
    .flags = OUTSIDE_HOOK(&flags),
    .queues = true,
    .names_steps = true,
    .root_daemons = true,
    .identify = identify,
    .in_side_script = in_side_script,
    .prepare = OUTSIDE_HOOK(prepare),
    .has_left_queue = OUTSIDE_HOOK(has_left_queue),
    .reserved_bytes = OUTSIDE_HOOK(reserved_bytes),
    .job_variable = "SLURM_JOB_ID",
    .array_variable = "SLURM_ARRAY_JOB_ID",
    .index_variable = "SLURM_ARRAY_TASK_ID",
    .start_variable = "SLURM_JOB_START_TIME",
    .cut_to_job_cgroup = OUTSIDE_HOOK(cut_to_job_cgroup),
    .name = "Slurm",
    .settings_command = OUTSIDE_HOOK(settings_command),
    .enforcement = OUTSIDE_HOOK(enforcement),
};
