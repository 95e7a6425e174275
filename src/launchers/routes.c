#include "launchers/routes.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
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

static struct procfs fs;
static struct slurm_job job;

/* The user's processes, in one look at /proc. */
static struct {
    struct identity *all;
    size_t count;
} processes;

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

static struct route *add_route(struct routes *routes, enum route_kind kind, const char *target)
{
    struct route *route = XAPPEND(routes->all, routes->count);

    *route = (struct route){kind, .target = target};
    return route;
}

static void add_local_route(struct routes *routes, pid_t pid)
{
    words_add(&add_route(routes, ROUTE_LOCAL, lasting(TARGET_PID "%d", pid))->hosts, "%s",
              own_host());
}

/* A step has the same number of GPUs on all its hosts. */
static void add_slurm_host(struct routes *routes, const char *host, const char *target)
{
    const struct reservation *reserved = table_get(&job.reservations, host, strlen(host));
    int32_t gpus = reserved ? reserved->gpus : 0;
    struct route *route = NULL;

    for (size_t i = 0; i < routes->count; i++)
        if (routes->all[i].kind == ROUTE_STEP && routes->all[i].gpus == gpus)
            route = &routes->all[i];
    if (!route)
        route = add_route(routes, ROUTE_STEP, target);
    route->gpus = gpus;
    words_add(&route->hosts, "%s", host);
}

int routes_to_job(struct routes *routes, const char *id, int64_t timeout_ms, struct error *error)
{
    slurm_forget_environment();
    if (slurm_job_find(&job, id, false, timeout_ms, error) < 0)
        return -1;
    const char *target = lasting(TARGET_JOB "%s", job.id);
    for (size_t i = 0; i < job.hosts.count; i++)
        add_slurm_host(routes, job.hosts.list[i], target);
    words_add(&routes->command, "%s", job.name);
    return 0;
}

/* The outermost launchers in a tree. */
static struct {
    struct launch last; /* of those of Open MPI or Hydra */
    struct words pids;  /* of all those */
    const char *other;  /* the name of one of another kind */
} found;

/* Open MPI 5's mpirun becomes prterun and keeps its arguments. A script named mpirun is looked
 * through, as it is of no known kind. */
static void find_launchers(const struct identity *process, int depth)
{
    struct launch launch;

    if (launch_of_process(&launch, &fs, process->pid, process->name) ||
        launch_of_process(&launch, &fs, process->pid, "")) {
        /* Only those kinds are told apart by their programs. */
        if (launch.launcher->programs && launch.environment) {
            words_add(&found.pids, "%d", process->pid);
            launch_release(&found.last);
            found.last = launch;
            return;
        }
        if (role_holds_job(launch.role) && !found.other)
            found.other = lasting("%s", launch.name);
        launch_release(&launch);
    }
    for (size_t i = 0; i < processes.count && depth < MAX_DEPTH; i++)
        if (processes.all[i].parent == process->pid && processes.all[i].pid != getpid())
            find_launchers(&processes.all[i], depth + 1);
}

static bool has_child(pid_t parent, const char *name)
{
    for (size_t i = 0; i < processes.count; i++)
        if (processes.all[i].parent == parent && text_equal(processes.all[i].name, name))
            return true;
    return false;
}

static void add_shell_routes(struct routes *routes, const struct words *hosts, const char *target)
{
    SCOPED(table) seen = {0};

    for (size_t i = 0; i < hosts->count; i++) {
        const char *host = hosts->list[i];

        if (is_own_host(host) || table_get(&seen, host, strlen(host)))
            continue;
        xtable_put(&seen, host, strlen(host), routes);
        struct route *route = add_route(routes, ROUTE_SHELL, target);
        words_add(&route->hosts, "%s", host);
        if (*host == '-')
            route->obstacle = "that is not a host's name";
        else if (text_equal(target, TARGET_LAUNCH))
            route->obstacle =
                "cannot tell this launcher's ranks from other jobs': it has no child on this host";
    }
}

/* Open MPI is its own daemon on its host, where Hydra has Slurm start one as on any other. */
static void add_slurm_routes(struct routes *routes, const struct launch *launch,
                             const struct words *hosts, const char *target)
{
    bool is_daemon = launch->launcher != &hydra_launcher;

    if (is_daemon)
        add_local_route(routes, launch->pid);
    for (size_t i = 0; i < hosts->count; i++)
        if (!is_daemon || !is_own_host(hosts->list[i]))
            add_slurm_host(routes, hosts->list[i], target);
}

static int routes_to_launcher(struct routes *routes, const struct launch *launch, const char *list,
                              int64_t timeout_ms, struct error *error)
{
    const char *target = lasting(TARGET_LAUNCH "%s", launch_key_find(&fs, launch->pid).text);
    const char *agent = environment_get(launch->environment, "SSH_AUTH_SOCK");
    const char *id = launcher_scheduler_job(launch->environment);
    SCOPED(words) hosts = {0};

    routes->launcher = launch->name;
    if (list && (hostlist_expand(list, &hosts) < 0 || hosts.count == 0))
        return fail(error, "--hosts: '%.60s' is not a list such as n1,n2 or n[1-4]", list);
    if (id && has_child(launch->pid, "srun")) {
        if (slurm_job_find(&job, id, true, timeout_ms, error) < 0)
            return -1;
        add_slurm_routes(routes, launch, list ? &hosts : &job.hosts, target);
        return 0;
    }
    if (!list)
        mpiexec_hosts(launch, &fs, &hosts);
    if (agent)
        setenv("SSH_AUTH_SOCK", agent, 0);
    mpiexec_remote_shell(launch, &fs, &routes->shell);
    add_local_route(routes, launch->pid);
    add_shell_routes(routes, &hosts, target);
    return 0;
}

static int check_process(pid_t pid, struct identity *identity, struct error *error)
{
    if (process_identify(&fs, pid, identity) < 0)
        return fail(error, "there is no process %d on %s", pid, own_host());
    if (identity->is_thread)
        return fail(error, "%d is a thread; give the id of its process", pid);
    const char *status = procfs_read(&fs, "/proc/%d/status", pid);
    if (!status || (identity->is_zombie && procfs_value(status, "Threads:") <= 1))
        return fail(error, "process %d has ended", pid);
    uid_t owner = (uid_t)procfs_value(status, "Uid:");
    if (owner == getuid())
        return 0;
    const struct passwd *account = getpwuid(owner);
    return fail(error, "process %d belongs to %s; only its owner can attach to it", pid,
                account ? account->pw_name : "another user");
}

int routes_to_process(struct routes *routes, pid_t pid, const char *hosts, int64_t timeout_ms,
                      struct error *error)
{
    SCOPED(process_words) words = {0};
    struct identity process, other;

    if (check_process(pid, &process, error) < 0)
        return -1;
    slurm_forget_environment();
    FOR_EACH_PID (entry, &fs, "/proc")
        if (process_identify(&fs, entry.pid, &other) == 0 && !other.is_zombie)
            *XAPPEND(processes.all, processes.count) = other;
    find_launchers(&process, 0);
    if (found.pids.count > 1)
        return fail(error, "process %d has started several launchers; name one of %s", pid,
                    words_join(&found.pids, ", "));
    pid_t top = found.pids.count ? found.last.pid : pid;
    words_extend(&routes->command, process_words_read(&words, &fs, top, "cmdline"));
    if (routes->command.count == 0)
        words_add(&routes->command, "%d", top);
    if (found.pids.count)
        return routes_to_launcher(routes, &found.last, hosts, timeout_ms, error);
    if (hosts)
        return fail(error, "--hosts is for a launcher of Open MPI or Hydra, and %d is none", pid);
    add_local_route(routes, pid);
    routes->unfollowed = found.other;
    return 0;
}

void route_command(const struct routes *routes, const struct route *route,
                   const struct words *hosts, const char *probe, const struct sampling *sampling,
                   struct words *command)
{
    SCOPED(buffer) settings = {0};
    SCOPED(buffer) line = {0};

    sampling_format(sampling, &settings);
    char *const words[] = {(char *)probe, PROBE_WORD, (char *)route->target, settings.data, NULL};
    if (route->kind == ROUTE_SHELL) {
        words_extend(command, routes->shell.list);
        shell_join(&line, words);
        words_add(command, "%s", hosts->list[0]);
        words_add(command, "exec %s", buffer_text(&line));
    } else {
        if (route->kind == ROUTE_STEP)
            slurm_step_command(command, job.id, hosts, route->gpus, sampling->timeout_ms);
        words_extend(command, words);
    }
}
