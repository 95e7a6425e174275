#include "rank/stacks_preload.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "launchers/variables.h"
#include "rank/hook.h"

/* Rewrite LD_PRELOAD without `library`, or with it only in front. True if that changed it. */
static bool rewrite(const char *library, bool in_front)
{
    const char *old = hook_getenv("LD_PRELOAD");
    char *setting = old ? malloc(sizeof "LD_PRELOAD=:" + strlen(library) + strlen(old)) : NULL;

    if (!setting)
        return false;
    char *list = stpcpy(setting, "LD_PRELOAD=");
    char *end = stpcpy(list, in_front ? library : "");
    for (const char *at = old; *(at += strspn(at, ": "));) {
        size_t length = strcspn(at, ": ");

        if (!text_has_word(library, at, length))
            end = mempcpy(stpcpy(end, end > list ? ":" : ""), at, length);
        *end = '\0';
        at += length;
    }
    bool differs = strcmp(list, old) != 0;
    if (differs)
        hook_putenv(setting);
    free(setting);
    return differs && hook_getenv("LD_PRELOAD") != old;
}

void stacks_preload_leave(const char *program, char *const *words)
{
    const char *library = hook_getenv(STACKS_VARIABLE);
    const char *list = hook_getenv("LD_PRELOAD");

    if (library && list && strstr(list, library) && rewrite(library, false))
        execv(program, words);
}

void stacks_preload_pass_on(void)
{
    const char *library = hook_getenv(STACKS_VARIABLE);

    if (library && access(library, R_OK) == 0)
        rewrite(library, true);
}
