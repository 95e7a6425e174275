#include "launchers/routes.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hostlist.h"
#include "base/shell.h"
#include "base/table.h"
#include "base/text.h"
#include "launchers/launch_key.h"
#include "launchers/mpiexec.h"
#include "launchers/slurm_job.h"
#include "launchers/variables.h"
#include "proc/process.h"
#include "record/wire.h"

enum {
    MAX_DEPTH = 64
};

/* The user's processes, in one look at /proc. */
struct processes {
    struct procfs fs;
    struct identity *all;
    size_t count;
};

bool host_is_same(const char *a, const char *b)
{
    size_t length = host_short_length(a);

    if (strchr(a, '.') && strchr(b, '.'))
        return strcmp(a, b) == 0;
    return length == host_short_length(b) && strncmp(a, b, length) == 0;
}

static const char *own_host(void)
{
    static char name[HOST_NAME_MAX + 1];

    gethostname(name, sizeof name - 1);
    return name;
}

static bool is_own_host(const char *host)
{
    return host_is_same(host, own_host()) || text_equal(host, "localhost") ||
           text_equal(host, "127.0.0.1");
}

static struct route *add_route(struct routes *routes, enum route_kind kind, const char *prefix,
                               const char *name)
{
    struct route *route = XAPPEND(routes->all, routes->count);

    route->kind = kind;
    snprintf(route->target, sizeof route->target, "%s%s", prefix, name);
    return route;
}

static void add_local_route(struct routes *routes, pid_t pid)
{
    char number[16];

    snprintf(number, sizeof number, "%d", pid);
    words_add(&add_route(routes, ROUTE_LOCAL, TARGET_PID, number)->hosts, "%s", own_host());
}

/* A step has the same number of GPUs on all its hosts. */
static void add_slurm_host(struct routes *routes, const struct slurm_job *job, const char *host,
                           const char *prefix, const char *name)
{
    int32_t gpus = slurm_job_gpus(job, host);
    struct route *route = NULL;

    for (size_t i = 0; i < routes->count; i++)
        if (routes->all[i].kind == ROUTE_STEP && routes->all[i].gpus == gpus)
            route = &routes->all[i];
    if (!route)
        route = add_route(routes, ROUTE_STEP, prefix, name);
    route->gpus = gpus;
    words_add(&route->hosts, "%s", host);
}

int routes_to_job(struct routes *routes, const char *id, int64_t timeout_ms, struct error *error)
{
    struct slurm_job job;

    slurm_forget_environment();
    int result = slurm_job_find(&job, id, false, timeout_ms, error);

    if (result == 0) {
        for (size_t i = 0; i < job.hosts.count; i++)
            add_slurm_host(routes, &job, job.hosts.list[i], TARGET_JOB, job.id);
        routes->slurm_job = xstrdup(job.id);
        words_add(&routes->command, "%s", job.name);
    }
    slurm_job_release(&job);
    return result;
}

static void list_processes(struct processes *processes)
{
    struct identity identity;

    FOR_EACH_PID (entry, &processes->fs, "/proc")
        if (process_identify(&processes->fs, entry.pid, &identity) == 0 && !identity.is_zombie)
            *XAPPEND(processes->all, processes->count) = identity;
}

/* The outermost launchers in a tree. */
struct launchers {
    struct launch first; /* of Open MPI or Hydra, if `count` is above 0 */
    size_t count;
    struct buffer pids;
    char *other; /* the name of one of another kind */
};

/* Open MPI 5's mpirun becomes prterun and keeps its arguments. A script named mpirun is looked
 * through, as it is of no known kind. */
static void find_launchers(struct processes *processes, const struct identity *process, int depth,
                           struct launchers *found)
{
    struct launch launch;

    if (launch_of_process(&launch, &processes->fs, process->pid, process->name) ||
        launch_of_process(&launch, &processes->fs, process->pid, "")) {
        if (mpiexec_is_known(&launch) && launch.environment) {
            buffer_printf(&found->pids, "%s%d", found->count ? ", " : "", process->pid);
            if (found->count++ == 0)
                found->first = launch;
            else
                launch_release(&launch);
            return;
        }
        if (role_holds_job(launch.role) && !found->other)
            found->other = xstrdup(launch.name);
        launch_release(&launch);
    }
    for (size_t i = 0; i < processes->count && depth < MAX_DEPTH; i++)
        if (processes->all[i].parent == process->pid && processes->all[i].pid != getpid())
            find_launchers(processes, &processes->all[i], depth + 1, found);
}

static bool has_child(const struct processes *processes, pid_t parent, const char *name)
{
    for (size_t i = 0; i < processes->count; i++)
        if (processes->all[i].parent == parent && text_equal(processes->all[i].name, name))
            return true;
    return false;
}

static bool add_host(void *context, const char *host)
{
    words_add(context, "%s", host);
    return true;
}

static void add_shell_routes(struct routes *routes, const struct words *hosts, const char *key)
{
    struct table seen = {0};

    for (size_t i = 0; i < hosts->count; i++) {
        const char *host = hosts->list[i];

        if (is_own_host(host) || table_get(&seen, host, strlen(host)))
            continue;
        xtable_put(&seen, host, strlen(host), routes);
        struct route *route = add_route(routes, ROUTE_SHELL, TARGET_LAUNCH, key);
        words_add(&route->hosts, "%s", host);
        if (*host == '-')
            route->obstacle = "that is not a host's name";
        else if (!*key)
            route->obstacle =
                "cannot tell this launcher's ranks from other jobs': it has no child on this host";
    }
    table_release(&seen);
}

/* Open MPI is its own daemon on its host, where Hydra has Slurm start one as on any other. */
static int add_slurm_route(struct routes *routes, const struct launch *launch,
                           const struct words *named, const char *key, int64_t timeout_ms,
                           struct error *error)
{
    bool is_daemon = mpiexec_is_own_daemon(launch);
    struct slurm_job job;
    int result =
        slurm_job_find(&job, launcher_scheduler_job(launch->environment), true, timeout_ms, error);

    named = named->count ? named : &job.hosts;
    if (is_daemon)
        add_local_route(routes, launch->pid);
    for (size_t i = 0; i < named->count; i++)
        if (!is_daemon || !is_own_host(named->list[i]))
            add_slurm_host(routes, &job, named->list[i], TARGET_LAUNCH, key);
    if (result == 0)
        routes->slurm_job = xstrdup(job.id);
    slurm_job_release(&job);
    return result;
}

static int routes_to_launcher(struct routes *routes, struct processes *processes,
                              const struct launch *launch, const char *list, int64_t timeout_ms,
                              struct error *error)
{
    struct launch_key key = launch_key_find(&processes->fs, launch->pid);
    const char *agent = environment_get(launch->environment, "SSH_AUTH_SOCK");
    struct words hosts = {0};
    int result = 0;

    routes->launcher = xstrdup(launch->name);
    routes->expects_ranks = true;
    if (list && (hostlist_each(list, add_host, &hosts) < 0 || hosts.count == 0)) {
        result = fail(error, "--hosts: '%.60s' is not a list such as n1,n2 or n[1-4]", list);
    } else if (launcher_scheduler_job(launch->environment) &&
               has_child(processes, launch->pid, "srun")) {
        result = add_slurm_route(routes, launch, &hosts, key.text, timeout_ms, error);
    } else {
        if (!list)
            mpiexec_hosts(launch, &processes->fs, &hosts);
        if (agent)
            setenv("SSH_AUTH_SOCK", agent, 0);
        mpiexec_remote_shell(launch, &processes->fs, &routes->shell);
        add_local_route(routes, launch->pid);
        add_shell_routes(routes, &hosts, key.text);
    }
    words_release(&hosts);
    return result;
}

static int check_process(struct procfs *fs, pid_t pid, struct identity *identity,
                         struct error *error)
{
    if (process_identify(fs, pid, identity) < 0)
        return fail(error, "there is no process %d on %s", pid, own_host());
    if (identity->is_thread)
        return fail(error, "%d is a thread; give the id of its process", pid);
    const char *status = procfs_read(fs, "/proc/%d/status", pid);
    if (!status || (identity->is_zombie && procfs_value(status, "Threads:") <= 1))
        return fail(error, "process %d has ended", pid);
    uid_t owner = (uid_t)procfs_value(status, "Uid:");
    if (owner == getuid())
        return 0;
    const struct passwd *account = getpwuid(owner);
    return fail(error, "process %d belongs to %s; only its owner can attach to it", pid,
                account ? account->pw_name : "another user");
}

static void note_command(struct routes *routes, struct procfs *fs, pid_t pid)
{
    struct process_words words = {0};

    words_extend(&routes->command, process_words_read(&words, fs, pid, "cmdline"));
    if (routes->command.count == 0)
        words_add(&routes->command, "%d", pid);
    process_words_release(&words);
}

int routes_to_process(struct routes *routes, pid_t pid, const char *hosts, int64_t timeout_ms,
                      struct error *error)
{
    struct processes processes = {0};
    struct launchers found = {0};
    struct identity process;
    int result = check_process(&processes.fs, pid, &process, error);

    slurm_forget_environment();
    if (result == 0) {
        list_processes(&processes);
        find_launchers(&processes, &process, 0, &found);
        note_command(routes, &processes.fs, found.count ? found.first.pid : pid);
    }
    if (found.count > 1) {
        result = fail(error, "process %d has started several launchers; name one of %s", pid,
                      buffer_text(&found.pids));
    } else if (found.count == 1) {
        result = routes_to_launcher(routes, &processes, &found.first, hosts, timeout_ms, error);
    } else if (result == 0 && hosts) {
        result = fail(error, "--hosts is for a launcher of Open MPI or Hydra, and %d is none", pid);
    } else if (result == 0) {
        add_local_route(routes, pid);
        routes->unfollowed = found.other ? xstrdup(found.other) : NULL;
    }
    launch_release(&found.first);
    buffer_release(&found.pids);
    free(found.other);
    free(processes.all);
    procfs_release(&processes.fs);
    return result;
}

void routes_release(struct routes *routes)
{
    for (size_t i = 0; i < routes->count; i++)
        words_release(&routes->all[i].hosts);
    free(routes->all);
    words_release(&routes->shell);
    words_release(&routes->command);
    free(routes->slurm_job);
    free(routes->launcher);
    free(routes->unfollowed);
}

void route_command(const struct routes *routes, const struct route *route,
                   const struct words *hosts, const char *probe, const struct sampling *sampling,
                   struct words *command)
{
    struct buffer settings = {0};
    struct buffer line = {0};

    sampling_format(sampling, &settings);
    char *const words[] = {(char *)probe, PROBE_WORD, (char *)route->target, settings.data, NULL};
    if (route->kind == ROUTE_SHELL) {
        words_extend(command, routes->shell.list);
        shell_join(&line, words);
        words_add(command, "%s", hosts->list[0]);
        words_add(command, "exec %s", buffer_text(&line));
    } else {
        if (route->kind == ROUTE_STEP)
            slurm_step_command(command, routes->slurm_job, hosts, route->gpus,
                               sampling->timeout_ms);
        words_extend(command, words);
    }
    buffer_release(&settings);
    buffer_release(&line);
}
