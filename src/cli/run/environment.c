#include "cli/run/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"
#include "base/search_path.h"
#include "base/words.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "rank/inheritance.h"
#include "rank/rank_protocol.h"

static void add_to_variable(const char *name, const char *item, bool first)
{
    char *list = list_with(getenv(name), item, first);

    if (list)
        setenv(name, list, 1);
    free(list);
}

void environment_clear(void)
{
    SCOPED(words) steps = {0};
    struct rank_identity outer;
    char key[STEP_KEY_SIZE];

    hook_unsetenv(RUN_VARIABLES " " SOCKET_VARIABLE " MEMPROFILE MEMPROFILE_OUTPUT");
    for (const struct launcher *const *row = launcher_table; *row; row++)
        if (launcher_identify(*row, environ, &outer, key))
            words_add(&steps, "%s", key);
    if (steps.count)
        setenv(OUTER_STEP_VARIABLE, words_join(&steps, " "), 1);
}

const char *environment_preload(const char *file, struct error *error)
{
    bool is_for_stacks = strcmp(file, STACKS_FILE) == 0;
    char path[PATH_MAX];

    if (install_find_library(file, path, error) < 0)
        return NULL;
    add_to_variable("LD_PRELOAD", path, is_for_stacks);
    add_to_variable("ASAN_OPTIONS", ASAN_ANY_ORDER, false);
    if (is_for_stacks)
        setenv(STACKS_VARIABLE, path, 1);
    return lasting("%s", path);
}
