/* Bringing the hook to a job that prun starts in a standing PRRTE. */
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "launchers/mpiexec.h"
#include "launchers/variables.h"

#define APPEND_FLAG "append-env"

/* PRRTE has the flag from 3.0.10, and refuses to launch with one that it does not know. */
static bool can_append(const struct launch *launch)
{
    SCOPED(procfs) fs = {0};

    FOR_EACH_LINE (line, &fs, "/proc/%d/maps", launch->pid)
        if (strstr(line.text, "prrte.so"))
            return file_holds(line.text + strcspn(line.text, "/"), APPEND_FLAG);
    return file_holds(launch->program, APPEND_FLAG);
}

/* prun's ranks get the environment of daemons that are older than the run. So add the flags that
 * give the hook and the credentials to this job's ranks alone. The first program's flags hold for
 * the whole job. A command line names the credentials' file, and does not hold the secret. */
void prun_prepare_agents(const struct launch *launch, struct buffer *settings)
{
    char *const *words = launch->arguments;
    const char *stacks = environment_get(launch->environment, STACKS_VARIABLE);

    if (!launch->credentials_file || !launch->preload || !*launch->program || !words[0])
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
