#include "launchers/openmpi_probe.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/search_path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "launchers/environment.h"
#include "launchers/file_text.h"
#include "launchers/openmpi_inside.h"

enum {
    PROBE_TIMEOUT_MS = 20000,
    RUNNING_PROBE_TIMEOUT_MS = 8000 /* the hook waits for ten seconds */
};

/* `file` is its real path. Each is known by its name and by a text that its own code holds. */
static bool is_runtime_launcher(const char *file, const char *called)
{
    return openmpi_role(file, called) == OPENMPI_LAUNCHER && file_is_compiled(file) &&
           (file_holds(file, "orte_submit_init") || file_holds(file, "prrte"));
}

/* From version 5, mpirun only replaces itself with prterun, or with what a variable names. */
static bool is_front_end(const char *file)
{
    const char *replacement = getenv("OMPI_PRTERUN");
    char *real = replacement ? realpath(replacement, NULL) : NULL;
    bool is = text_starts_with(text_basename(file), "mpirun") && file_is_compiled(file) &&
              file_holds(file, "PRTE_MCA_schizo_proxy") &&
              (!replacement || (real && is_runtime_launcher(real, "prterun")));

    free(real);
    return is;
}

bool openmpi_is_launcher(const char *command)
{
    char *file = find_command(command);
    bool is = file && (is_runtime_launcher(file, command) || is_front_end(file));

    free(file);
    return is;
}

int openmpi_inject(enum pmix_age age, char *const *environment, struct buffer *settings,
                   struct error *error)
{
    const char *users = openmpi_path_without(environment_get(environment, COMPONENT_PATH_VARIABLE));
    char folder[PATH_MAX];

    if (install_find_private(age == PMIX_AGE_OLD ? OLD_COMPONENT_FOLDER : COMPONENT_FOLDER, folder,
                             error) < 0)
        return -1;
    if (strpbrk(folder, ":;@"))
        return fail(error, "PMIx cannot search %s, because of the ':', ';' or '@' in it", folder);
    char *path = must(openmpi_path_with(folder, age, users));
    launch_set(settings, COMPONENT_PATH_VARIABLE "=%s", path);
    launch_set(settings, INJECTED_VARIABLE "=1");
    free(path);
    return 0;
}

int openmpi_inject_component(const struct openmpi *found, struct error *error)
{
    static struct buffer settings; /* it becomes part of the environment */

    if (openmpi_inject(found->injected_as, environ, &settings, error) < 0)
        return -1;
    for (size_t at = 0; at < settings.length; at += strlen(settings.data + at) + 1)
        putenv(settings.data + at);
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    remove(path);
    return 0;
}

enum answer {
    LOADS,
    DOES_NOT_LOAD,
    TOO_SLOW
};

/* `injected` holds settings as openmpi_inject makes them. */
static enum answer ask(const char *launcher, char *const *environment,
                       const struct buffer *injected, int64_t timeout_ms, struct openmpi *found)
{
    static const char *const fixed[] = {(PROBE_VARIABLE "=1"),
                                        "MEMPROFILE=",
                                        "LD_PRELOAD=",
                                        "OMPI_ALLOW_RUN_AS_ROOT=1",
                                        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                                        "PRTE_ALLOW_RUN_AS_ROOT=1",
                                        "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1"};
    const char *temporary = environment_get(environment, "TMPDIR");
    /* The launcher is cut short before it can tidy its session folder, so it gets one of ours. */
    char *scratch =
        xasprintf("TMPDIR=%s/memprofile.XXXXXX", temporary && *temporary ? temporary : "/tmp");
    char *folder = mkdtemp(strchr(scratch, '=') + 1);
    char *argv[] = {(char *)launcher, "--host", "localhost", "true", NULL};
    struct buffer output = {0};
    char **settings = NULL;
    size_t count = 0;

    for (; environment && *environment; environment++)
        *XAPPEND(settings, count) = *environment;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        *XAPPEND(settings, count) = (char *)fixed[i];
    for (size_t at = 0; at < injected->length; at += strlen(injected->data + at) + 1)
        *XAPPEND(settings, count) = injected->data + at;
    *XAPPEND(settings, count) = folder ? scratch : NULL;
    XAPPEND(settings, count);
    int status = capture(argv, settings, timeout_ms, &output);
    const char *answer = strstr(buffer_text(&output), PROBE_ANSWER);
    if (answer) {
        answer += strlen(PROBE_ANSWER);
        snprintf(found->pmix_version, sizeof found->pmix_version, "%.*s",
                 (int)strcspn(answer, "\n"), answer);
    }
    if (folder)
        nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    buffer_release(&output);
    free(settings);
    free(scratch);
    return answer ? LOADS : status == UNKNOWN ? TOO_SLOW : DOES_NOT_LOAD;
}

/* Nothing but a try tells which PMIx a launcher has. */
static int probe(const char *launcher, char *const *environment, bool inject, int64_t timeout_ms,
                 struct openmpi *found, struct error *error)
{
    static const enum pmix_age ages[] = {PMIX_AGE_CURRENT, PMIX_AGE_OLD};
    enum answer answer = DOES_NOT_LOAD;

    if (!openmpi_is_launcher(launcher))
        return fail(error, "it is not Open MPI's launcher");
    for (size_t i = 0; answer == DOES_NOT_LOAD && i < (inject ? COUNT_OF(ages) : 1); i++) {
        struct buffer injected = {0};

        if (inject && openmpi_inject(ages[i], environment, &injected, error) < 0)
            return -1;
        found->injected_as = ages[i];
        answer = ask(launcher, environment, &injected, timeout_ms, found);
        buffer_release(&injected);
    }
    if (answer == TOO_SLOW)
        return fail(error, "it did not start within %d seconds", (int)(timeout_ms / 1000));
    if (answer == DOES_NOT_LOAD)
        return fail(error, "it does not load PMIx components from outside; that takes Open MPI "
                           "with PMIx 3.2 or later");
    return 0;
}

int openmpi_probe(const char *launcher, bool inject, struct openmpi *found, struct error *error)
{
    return probe(launcher, environ, inject, PROBE_TIMEOUT_MS, found, error);
}

int openmpi_probe_running(const struct launch *launch, struct openmpi *found)
{
    /* A script may launch a thousand times. */
    static char *known_launcher;
    static struct openmpi known;

    /* Called by its file's name, prte would start a standing virtual machine. */
    bool is_prte = openmpi_role(launch->program, launch->program) != OPENMPI_LAUNCHER;
    char *launcher = xasprintf("%s%s", launch->program, is_prte ? "run" : "");
    if (!text_equal(launcher, known_launcher) &&
        probe(launcher, launch->environment, true, RUNNING_PROBE_TIMEOUT_MS, &known, NULL) < 0) {
        free(launcher);
        launcher = NULL;
    }
    free(known_launcher);
    known_launcher = launcher;
    *found = known;
    return launcher ? 0 : -1;
}
