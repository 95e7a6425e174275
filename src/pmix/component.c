/* pmix_mca_psensor_memprofile.so: the way in. Every PMIx server opens the components of the psensor
 * framework as it starts. This one looks at where it finds itself, and acts only in Open MPI's
 * launcher when MEMPROFILE is set, and in the daemons of such a launcher. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/probe.h"
#include "base/text.h"
#include "pmix/helper.h"
#include "pmix/host.h"

#include "pmix/worker.h"
#include "proc/process.h"
#include "record/wire.h"

enum host_kind {
    HOST_OTHER,
    HOST_ORTERUN,
    HOST_PRTERUN,
    HOST_DAEMON
};

struct search {
    struct procfs fs;
    bool found;
};

static pid_t launcher_pid;

static enum host_kind identify_host(char path[static PATH_MAX])
{
    if (readlink("/proc/self/exe", path, PATH_MAX - 1) < 0)
        return HOST_OTHER;
    const char *name = text_basename(path);
    if (strcmp(name, "orted") == 0 || strcmp(name, "prted") == 0)
        return HOST_DAEMON;
    if (strcmp(name, "orterun") == 0)
        return HOST_ORTERUN;
    /* Under its own name, prte is a standing virtual machine and has no job to time. */
    bool is_prte = strcmp(name, "prte") == 0 || strcmp(name, "prterun") == 0;
    return is_prte && strcmp(program_invocation_short_name, "prte") != 0 ? HOST_PRTERUN
                                                                         : HOST_OTHER;
}

static void signal_daemons(const char *variable, const struct sampling *sampling)
{
    struct buffer text = {0};

    sampling_format(sampling, &text);
    setenv(variable, buffer_text(&text), 1);
    buffer_release(&text);
}

static const char *find_signal(void)
{
    const char *text = getenv(SIGNAL_ORTE);
    return text ? text : getenv(SIGNAL_PRRTE);
}

static void start_in_daemon(const char *text)
{
    struct sampling sampling;

    /* A daemon has nobody to tell of a failure. The launcher will name it as missing. */
    if (sampling_parse(text + strspn(text, "\"'"), &sampling) == 0)
        worker_start(&sampling, -1, NULL);
}

/* Only here is the job's status known, and only here can ours take its place. */
static void on_launcher_exit(int job_status, void *unused)
{
    (void)unused;
    if (getpid() != launcher_pid)
        return;
    worker_stop();
    fflush(NULL);
    int status = helper_finish(job_status & 0xff);
    if (status != (job_status & 0xff))
        _exit(status);
}

static bool spot_our_thread(void *context, pid_t task)
{
    struct search *search = context;
    struct identity thread;

    search->found = process_identify(&search->fs, task, &thread) == 0 && thread.is_thread &&
                    strcmp(thread.name, WORKER_NAME) == 0;
    return !search->found;
}

/* By ancestry, as a rank must clear Open MPI's variables before it can start a launcher. */
static bool is_inside_profiled_job(void)
{
    struct search search = {0};
    struct identity ancestor = {.parent = getppid()};

    while (!search.found && ancestor.parent > 0 &&
           process_identify(&search.fs, ancestor.parent, &ancestor) == 0)
        procfs_each_pid(&search.fs, spot_our_thread, &search, "/proc/%d/task", ancestor.pid);
    procfs_release(&search.fs);
    return search.found;
}

static void start_in_launcher(enum host_kind host)
{
    const char *when = getenv("MEMPROFILE");
    struct settings settings;
    struct error error;

    /* Open MPI 4 still has code of its own for OMPI_MEMPROFILE. */
    bool legacy = settings_is_off(when) && host == HOST_PRTERUN;
    if (legacy)
        when = getenv("OMPI_MEMPROFILE");
    /* A launcher started by a rank has inherited the variable, and was not asked. */
    if (settings_is_off(when) || find_signal() || is_inside_profiled_job())
        return;
    if (settings_load(&settings, when, &error) < 0) {
        say("%s%s", legacy && text_starts_with(error.text, "MEMPROFILE:") ? "OMPI_" : "",
            error.text);
        _exit(STATUS_BAD_INPUT);
    }
    int collector = helper_start(when, legacy, &error);
    if (collector >= 0) {
        launcher_pid = getpid();
        on_exit(on_launcher_exit, NULL);

        signal_daemons(host == HOST_ORTERUN ? SIGNAL_ORTE : SIGNAL_PRRTE, &settings.sampling);
    }
    if (collector < 0 || worker_start(&settings.sampling, collector, &error) < 0)
        say("%s; the job goes on without a profile", error.text);
}

/* Only the launcher knows its launch agent, which may come from any of several files. */
static _Noreturn void answer_probe(enum host_kind host, const char *path)
{
    char *const *agent =
        dlsym(RTLD_DEFAULT, host == HOST_ORTERUN ? "orte_launch_agent" : "prte_launch_agent");

    dprintf(STDOUT_FILENO, PROBE_ANSWER "%s\n%s\n%s\n", path, PMIx_Get_version(),
            agent && *agent ? *agent : "");
    _exit(0);
}

static int open_component(void)
{
    static bool opened;
    char path[PATH_MAX] = "";
    enum host_kind host = opened ? HOST_OTHER : identify_host(path);

    opened = true;
    if (host == HOST_DAEMON && find_signal()) {
        start_in_daemon(find_signal());
    } else if (host == HOST_ORTERUN || host == HOST_PRTERUN) {
        if (getenv(PROBE_VARIABLE))
            answer_probe(host, path);
        start_in_launcher(host);
    }
    return PMIX_SUCCESS;
}

static int close_component(void)
{
    worker_stop();
    return PMIX_SUCCESS;
}

/* We offer the framework no sensor. */
static int decline(void **module, int *priority)
{
    *module = NULL;
    *priority = 0;
    return PMIX_ERR_NOT_AVAILABLE;
}

/* Version 2.1 of PMIx's component descriptor, whose header is private. */
struct descriptor {
    int mca_version[3];
    char project[16];
    int project_version[3];
    char framework[32];
    int framework_version[3];
    char name[64];
    int version[3];
    int (*open)(void);
    int (*close)(void);
    int (*query)(void **module, int *priority);
    int (*register_parameters)(void);
    char reserved[32];
    char framework_data[128]; /* PMIx 4.2 reads flags here */
};

__attribute__((visibility("default"))) struct descriptor pmix_mca_psensor_memprofile_component = {
    .mca_version = {2, 1, 0},
    .project = "pmix",
    .project_version = {4, 2, 0},
    .framework = "psensor",
    .framework_version = {1, 0, 0},
    .name = "memprofile",
    .version = {WIRE_VERSION, 0, 0},
    .open = open_component,
    .close = close_component,
    .query = decline,
};
