/* prun, which starts a job in a standing PRRTE; and any rank that speaks only PMIx. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "launchers/launch.h"
#include "launchers/launcher.h"
#include "launchers/mpiexec.h"
#include "launchers/variables.h"
#include "proc/procfs.h"

static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_get(environment, "PMIX_NAMESPACE") &&
           environment_rank(environment, identity, "PMIX_RANK", NULL, "", "PMIX_NAMESPACE");
}

#define APPEND_FLAG "append-env"

/* PRRTE has the flag from 3.0.10, and refuses to launch with one that it does not know. */
static bool can_append(const struct launch *launch)
{
    struct procfs fs = {0};
    const char *maps = procfs_read(&fs, "/proc/%d/maps", launch->pid);
    const char *name = maps ? strstr(maps, "prrte.so") : NULL;
    char library[PATH_MAX] = "";

    if (name) {
        while (name > maps && name[-1] != '\n')
            name--;
        name += strcspn(name, "/");
        snprintf(library, sizeof library, "%.*s", (int)strcspn(name, "\n"), name);
    }
    procfs_release(&fs);
    return file_holds(*library ? library : launch->program, APPEND_FLAG);
}

/* prun's ranks get the environment of daemons that are older than the run. So add the flags that
 * give the hook and the credentials to this job's ranks alone. The first program's flags hold for
 * the whole job. A command line names the credentials' file, and does not hold the secret. */
static void prepare(const struct launch *launch, struct buffer *settings)
{
    char *const *words = launch->arguments;
    const char *stacks = environment_get(launch->environment, STACKS_VARIABLE);

    if (!launch->credentials_file || !launch->preload || !*launch->preload || !*launch->program ||
        !words[0])
        return;
    /* It has started anew with our flags. */
    if (words[1] && text_equal(words[2], launch->preload))
        return;
    if (!can_append(launch)) {
        say("warning: this %s cannot add to its ranks' environment, which takes PRRTE 3.0.10; put "
            "'memprofile exec' before the program",
            launch->name);
        return;
    }
    launch_set(settings, INSERT_ARGUMENT "--" APPEND_FLAG, 1);
    launch_set(settings, INSERT_ARGUMENT "LD_PRELOAD[:]", 1);
    launch_set(settings, INSERT_ARGUMENT "%s", 1, launch->preload);
    if (stacks) {
        launch_set(settings, INSERT_ARGUMENT "--prepend-env", 1);
        launch_set(settings, INSERT_ARGUMENT "LD_PRELOAD[:]", 1);
        launch_set(settings, INSERT_ARGUMENT "%s", 1, stacks);
    }
    launch_set(settings, INSERT_ARGUMENT "-x", 1);
    launch_set(settings, INSERT_ARGUMENT STEP_SIZE_VARIABLE "=%lld", 1,
               (long long)launch_size(launch));
    /* Twice, as PRRTE 3.0.14 drops a job's last -x. */
    for (int i = 0; i < 2; i++) {
        launch_set(settings, INSERT_ARGUMENT "-x", 1);
        launch_set(settings, INSERT_ARGUMENT CREDENTIALS_FILE_VARIABLE "=%s", 1,
                   launch->credentials_file);
    }
    launch_keep_preload(launch, settings);
}

/* SIGTERM would leave its ranks running, and a file that keeps the next prun from finding prte. */
const struct launcher prun_launcher = {
    .commands = {[ROLE_LAUNCH] = "prun ompi-prun"},
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .names_steps = true,
    .prepare = OUTSIDE_HOOK(prepare),
};

/* Such a rank cannot tell prun from prterun, which does pass SIGTERM on when it is sent one. */
const struct launcher pmix_launcher = {
    .passes_term = true,
    .identify = identify,
};
