#include "cli/run/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "rank/rank_protocol.h"

static void append_to_variable(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *joined = xasprintf("%s%s%s", old ? old : "", old && *old ? ":" : "", value);

    if (!old || !strstr(old, value))
        setenv(name, joined, 1);
    free(joined);
}

void environment_clear(void)
{
    const char *names = RUN_VARIABLES " " SOCKET_VARIABLE " MEMPROFILE MEMPROFILE_OUTPUT";
    struct buffer steps = {0};

    for (size_t length; (length = text_next_word(&names)); names += length) {
        char name[64];

        snprintf(name, sizeof name, "%.*s", (int)length, names);
        unsetenv(name);
    }
    for (const struct launcher *const *row = launcher_table; *row; row++) {
        struct rank_identity outer;
        char key[STEP_KEY_SIZE];

        if (!(*row)->identify || !(*row)->identify(environ, &outer))
            continue;
        launcher_step_key(*row, environ, &outer, key);
        buffer_printf(&steps, "%s%s", steps.length ? " " : "", key);
    }
    if (steps.length)
        setenv(OUTER_STEP_VARIABLE, buffer_text(&steps), 1);
    buffer_release(&steps);
}

static int find_library(const char *name, char path[static PATH_MAX], struct error *error)
{
    if (install_find_private(name, path, error) < 0)
        return -1;
    if (strpbrk(path, " :"))
        return fail(error, "LD_PRELOAD cannot name %s, because of the space or colon in it", path);
    return 0;
}

int environment_add_stacks(struct error *error)
{
    const char *old = getenv("LD_PRELOAD");
    char library[PATH_MAX];

    if (find_library(STACKS_FILE, library, error) < 0)
        return -1;
    char *joined = xasprintf("%s%s%s", library, old && *old ? ":" : "", old ? old : "");

    if (!old || !text_starts_with(old, library))
        setenv("LD_PRELOAD", joined, 1);
    free(joined);
    setenv(STACKS_VARIABLE, library, 1);
    append_to_variable("ASAN_OPTIONS", ASAN_ANY_ORDER);
    return 0;
}

int environment_add_preload(char preload[static PATH_MAX], struct error *error)
{
    if (find_library(PRELOAD_FILE, preload, error) < 0)
        return -1;
    append_to_variable("LD_PRELOAD", preload);
    append_to_variable("ASAN_OPTIONS", ASAN_ANY_ORDER);
    return 0;
}
