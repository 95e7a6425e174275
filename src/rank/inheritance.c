#include "rank/inheritance.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "rank/rank_protocol.h"

static char **first_environment;

void inheritance_begin(char **first_list)
{
    first_environment = first_list;
}

const char *hook_getenv(const char *name)
{
    return environment_get(environ, name);
}

/* Replace a variable, or with a NULL `setting` remove it. Returns whether the list had it. */
static bool replace_in(char **list, const char *name, size_t length, char *setting)
{
    char **kept = list;
    bool found = false;

    for (; list && *list; list++) {
        bool matches = strncmp(*list, name, length) == 0 && (*list)[length] == '=';

        found |= matches;
        if (!matches || setting)
            *kept++ = matches ? setting : *list;
    }
    while (kept < list)
        *kept++ = NULL;
    return found;
}

static bool replace(const char *name, size_t length, char *setting)
{
    if (first_environment != environ)
        replace_in(first_environment, name, length, setting);
    return replace_in(environ, name, length, setting);
}

void hook_unsetenv(const char *names)
{
    for (size_t length; (length = text_next_word(&names)); names += length)
        replace(names, length, NULL);
}

void hook_putenv(const char *setting)
{
    char *copy = strdup(setting);
    size_t count = 0;

    if (!copy || replace(copy, strcspn(copy, "="), copy))
        return; /* NOLINT(clang-analyzer-unix.Malloc): the environment keeps the copy */
    while (environ && environ[count])
        count++;
    char **list = calloc(count + 2, sizeof *list);
    if (!list)
        return; /* NOLINT(clang-analyzer-unix.Malloc): the first list may have the copy */
    for (size_t i = 0; i < count; i++)
        list[i] = environ[i];
    list[count] = copy;
    environ = list;
}

void inheritance_drop_key(void)
{
    char *key = (char *)hook_getenv(CREDENTIALS_VARIABLE);

    if (key)
        memset(key, '-', strlen(key));
    hook_unsetenv(CREDENTIALS_VARIABLE);
}

/* Put `front` before the list in a variable, and take out the items with this base name. What else
 * the user wrote stays as it is. Returns whether any was taken out. */
static bool edit_list(const char *name, const char *front, const char *unwanted)
{
    const char *old = hook_getenv(name);
    char *setting = old ? malloc(strlen(name) + sizeof "=:" + strlen(front) + strlen(old)) : NULL;
    bool found = false;

    if (!setting)
        return false;
    char *list = stpcpy(stpcpy(setting, name), "=");
    char *end = stpcpy(list, front);
    for (const char *at = old; *at; at += *at != '\0') {
        size_t length = strcspn(at, ": ");
        const char *slash = memrchr(at, '/', length);
        const char *base = slash ? slash + 1 : at;
        bool is_unwanted = text_has_word(unwanted, base, (size_t)(at + length - base));

        if (!is_unwanted && end > list)
            *end++ = (char)(at > old ? at[-1] : ':');
        end = mempcpy(end, at, is_unwanted ? 0 : length);
        found |= is_unwanted;
        at += length;
    }
    *end = '\0';
    if (found && !*list)
        hook_unsetenv(name);
    else if ((found || *front) && strcmp(list, old) != 0)
        hook_putenv(setting);
    free(setting);
    return found;
}

bool inheritance_drop_library(const char *files)
{
    bool found = edit_list("LD_PRELOAD", "", files);

    if (found && !hook_getenv("LD_PRELOAD"))
        edit_list("ASAN_OPTIONS", "", ASAN_ANY_ORDER);
    return found;
}

void inheritance_add_stacks(void)
{
    const char *library = hook_getenv(STACKS_VARIABLE);

    if (library && access(library, R_OK) == 0)
        edit_list("LD_PRELOAD", library, STACKS_FILE);
}

void inheritance_drop_all(void)
{
    inheritance_drop_key();
    inheritance_drop_library(OUR_LIBRARIES);
    hook_unsetenv(RUN_VARIABLES " " SOCKET_VARIABLE);
}
