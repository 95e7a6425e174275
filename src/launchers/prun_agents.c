#include "launchers/prun_agents.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "launchers/edits.h"
#include "launchers/file_text.h"
#include "launchers/launch.h"
#include "launchers/preload_flags.h"
#include "launchers/variables.h"
#include "proc/procfs.h"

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

/* The first program's flags hold for the whole job. A command line names the credentials' file, and
 * does not hold the secret. */
void prun_prepare_agents(const struct launch *launch, struct buffer *settings)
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
    launch_set(settings, EDIT_INSERT "--" APPEND_FLAG, 1);
    launch_set(settings, EDIT_INSERT "LD_PRELOAD[:]", 1);
    launch_set(settings, EDIT_INSERT "%s", 1, launch->preload);
    if (stacks) {
        launch_set(settings, EDIT_INSERT "--prepend-env", 1);
        launch_set(settings, EDIT_INSERT "LD_PRELOAD[:]", 1);
        launch_set(settings, EDIT_INSERT "%s", 1, stacks);
    }
    launch_set(settings, EDIT_INSERT "-x", 1);
    launch_set(settings, EDIT_INSERT STEP_SIZE_VARIABLE "=%lld", 1, (long long)launch_size(launch));
    /* Twice, as PRRTE 3.0.14 drops a job's last -x. */
    for (int i = 0; i < 2; i++) {
        launch_set(settings, EDIT_INSERT "-x", 1);
        launch_set(settings, EDIT_INSERT CREDENTIALS_FILE_VARIABLE "=%s", 1,
                   launch->credentials_file);
    }
    preload_flags_edit(launch, settings);
}
