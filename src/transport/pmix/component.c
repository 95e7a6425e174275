/* pmix_mca_psensor_memprofile.so: the way in. Every PMIx server opens the components of the psensor
 * framework as it starts. This one looks at where it finds itself, and acts only in Open MPI's
 * launcher when MEMPROFILE is set, and in the daemons of such a launcher. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shell.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "launchers/openmpi_inside.h"
#include "launchers/variables.h"
#include "record/wire.h"
#include "transport/pmix/collector_process.h"
#include "transport/pmix/descriptor.h"
#include "transport/pmix/workarounds/environment.h"
#include "transport/pmix/workarounds/workaround.h"
#include "transport/pmix/worker.h"

/* Remote daemons get no environment, so this rides on the command that starts them. That names the
 * credentials' file, and does not hold the secret. A host without memprofile still starts its
 * daemon.
 */
static void give_daemons(void)
{
    static const char *const names[] = {COMPONENT_PATH_VARIABLE, INJECTED_VARIABLE,
                                        CREDENTIALS_FILE_VARIABLE, STACKS_VARIABLE};
    SCOPED(buffer) settings = {0};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        shell_assign(&settings, names[i], getenv(names[i]));
    if (getenv(DAEMON_STACKS_VARIABLE) && getenv(STACKS_VARIABLE)) {
        /* A scheduler's daemons would inherit all of our list, and their ranks need it. */
        const char *list = launcher_scheduler_job(environ) ? getenv("LD_PRELOAD") : NULL;

        shell_assign(&settings, DAEMON_STACKS_VARIABLE, "1");
        shell_assign(&settings, "LD_PRELOAD",
                     list && !strchr(list, ' ') ? list : getenv(STACKS_VARIABLE));
    }
    if (!settings.failed)
        launch_agent_prepend(buffer_text(&settings));
}

/* Where `memprofile run` has injected the component: in a launcher or daemon, before it starts
 * anything. Its own daemons will load the component too, and its ranks get the user's search path
 * back. Under the agent transport they get the hook. */
static void injection_pass_on(void)
{
    if (getenv(INJECTED_VARIABLE)) {
        workarounds_forward();
        give_daemons();
        if (getenv(CREDENTIALS_FILE_VARIABLE) && openmpi_own_role() == OPENMPI_DAEMON)
            launch_environment_add_hook();
        if (getenv(CREDENTIALS_FILE_VARIABLE) && getenv(STACKS_VARIABLE))
            rank_environment_add_stacks();
        launch_environment_set(INJECTED_VARIABLE, NULL);
    }
    const char *path = getenv(COMPONENT_PATH_VARIABLE);
    if (openmpi_path_without(path) != path)
        launch_environment_set(COMPONENT_PATH_VARIABLE, openmpi_path_without(path));
}

static pid_t launcher_pid;

static void forward_settings(const struct sampling *sampling)
{
    SCOPED(buffer) text = {0};

    sampling_format(sampling, &text);
    openmpi_forward(FORWARDED_SAMPLING, buffer_text(&text));
    if (launcher_scheduler_job(environ))
        openmpi_forward(FORWARDED_JOB, launcher_scheduler_job(environ));
    workarounds_forward();
}

static void start_in_daemon(const char *text)
{
    struct sampling sampling;

    /* A daemon has nobody to tell of a failure. The launcher will name it as missing. */
    if (sampling_parse(text, &sampling) == 0 && process_limit_check(NULL) == 0 &&
        worker_start(&sampling, -1, NULL) == 0 && sampling.stacks)
        rank_environment_add_stacks();
}

/* Only here is the job's status known, and only here can ours take its place. */
static void on_launcher_exit(int job_status, void *unused)
{
    (void)unused;
    if (getpid() != launcher_pid)
        return;
    worker_stop(false);
    fflush(NULL);
    int status = collector_process_finish(job_status & 0xff);
    if (status != (job_status & 0xff))
        _exit(status);
}

/* What this launcher starts, such as an srun for its daemons, must not try again. */
static void go_on_unprofiled(const char *reason)
{
    if (*reason)
        say("%s; the job goes on without a profile", reason);
    settings_restore(launch_environment_set);
    launch_environment_set("MEMPROFILE", NULL);
}

static void start_in_launcher(void)
{
    const char *when = getenv("MEMPROFILE");
    struct settings settings;
    struct error error;

    /* Open MPI 4 acts on this variable itself. */
    const char *legacy = settings_is_off(when) && !openmpi_is_orte() ? "OMPI_MEMPROFILE" : NULL;
    if (legacy)
        when = getenv(legacy);
    /* A launcher started by a rank has inherited the variable, and was not asked. */
    if (settings_is_off(when) || component_profiles_ancestor())
        return;
    if (settings_load(&settings, when, &error) < 0 || workarounds_load(&error) < 0) {
        if (legacy && text_starts_with(error.text, "MEMPROFILE:"))
            error_set(&error, "%s%s", legacy, error.text + strlen("MEMPROFILE"));
        if (settings_are_quiet()) {
            go_on_unprofiled(error.text);
            return;
        }
        say("%s", error.text);
        _exit(STATUS_BAD_INPUT);
    }
    if (settings.sampling.daemon_stacks)
        say("warning: daemons have call stacks only under 'memprofile run --daemon-stacks'");
    int collector = process_limit_check(&error) < 0
                        ? -1
                        : collector_process_start(when, legacy != NULL, &error);
    if (collector >= 0) {
        launcher_pid = getpid();
        on_exit(on_launcher_exit, NULL);
        forward_settings(&settings.sampling);
    }
    if (collector < 0 || worker_start(&settings.sampling, collector, &error) < 0)
        go_on_unprofiled(error.text);
    else if (settings.sampling.stacks)
        rank_environment_add_stacks();
    /* A job that a rank submits was not asked for either. */
    settings_restore(launch_environment_set);
    launch_environment_set(legacy ? legacy : "MEMPROFILE", NULL);
    launch_environment_set("MEMPROFILE_OUTPUT", NULL);
}

static int open_component(void)
{
    static bool opened;
    enum openmpi_role role = opened ? OPENMPI_NONE : openmpi_own_role();

    opened = true;
    if (role == OPENMPI_NONE || openmpi_pmix_age(PMIx_Get_version()) == PMIX_AGE_UNSUPPORTED)
        return PMIX_SUCCESS;
    if (role == OPENMPI_LAUNCHER && getenv(PROBE_VARIABLE)) {
        dprintf(STDOUT_FILENO, PROBE_ANSWER "%s\n", PMIx_Get_version());
        _exit(0);
    }
    /* A bad name is refused only where a profile is asked for. */
    workarounds_load(NULL);
    injection_pass_on();
    if (role == OPENMPI_LAUNCHER)
        start_in_launcher();
    else if (component_profiles_job())
        start_in_daemon(openmpi_forwarded(FORWARDED_SAMPLING));
    settings_restore(launch_environment_set);
    return PMIX_SUCCESS;
}

static int close_component(void)
{
    worker_stop(true);
    return PMIX_SUCCESS;
}

/* We offer the framework no sensor. */
static int decline(void **module, int *priority)
{
    *module = NULL;
    *priority = 0;
    return PMIX_ERR_NOT_AVAILABLE;
}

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

/* The name that an old PMIx looks for. */
extern struct descriptor mca_psensor_memprofile_component
    __attribute__((visibility("default"), alias("pmix_mca_psensor_memprofile_component")));
