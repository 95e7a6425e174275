#include "launchers/preload_flags.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "launchers/edits.h"
#include "launchers/flags.h"
#include "launchers/variables.h"

#define ASSIGNMENT "LD_PRELOAD="

/* Where LD_PRELOAD's value starts in the flag's last word, or NULL. */
static const char *find_value(const struct flag_table *table, const struct flag *flag,
                              char *const *words)
{
    if (!flag->value)
        return NULL;
    if (flag_is(flag, table->sets_variable) && flag->words == 3)
        return strcmp(flag->value, "LD_PRELOAD") == 0 ? words[2] : NULL;
    if ((flag_is(flag, table->sets_variable) || flag_is(flag, table->sets_variables)) &&
        text_starts_with(flag->value, ASSIGNMENT))
        return flag->value + strlen(ASSIGNMENT);
    const char *later =
        flag_is(flag, table->sets_variables) ? strstr(flag->value, "," ASSIGNMENT) : NULL;
    return later ? later + strlen("," ASSIGNMENT) : NULL;
}

static bool lists_all(const char *list)
{
    for (; *list; list += strspn(list, ",")) {
        size_t length = strcspn(list, ",");

        if (length == strlen("ALL") && strncasecmp(list, "ALL", length) == 0)
            return true;
        list += length;
    }
    return false;
}

static void edit(const struct launch *launch, const struct flag *flag, char *const *words,
                 struct buffer *settings)
{
    const struct flag_table *table = launch->launcher->flags;
    const char *stacks = environment_get(launch->environment, STACKS_VARIABLE);
    const char *value = find_value(table, flag, words);

    /* Slurm takes a value in quotes too. */
    if (!value || strstr(value, launch->preload) || strpbrk(value, "'\""))
        return;
    char *const *last = words + flag->words - 1;
    int length = (int)strcspn(value, flag_is(flag, table->sets_variables) ? "," : "");
    /* With ALL, srun prefers its own variable. If that is only ours, the job alone had none. */
    if (flag_is(flag, table->sets_variables) && lists_all(flag->value)) {
        if (text_equal(environment_get(launch->environment, "LD_PRELOAD"), launch->preload))
            launch_set(settings, ASSIGNMENT "%.*s:%s", length, value, launch->preload);
        return;
    }
    launch_set(settings, EDIT_REPLACE "%.*s%s%s%.*s:%s%s", (int)(last - launch->arguments) + 1,
               (int)(value - *last), *last, stacks ? stacks : "", stacks ? ":" : "", length, value,
               launch->preload, value + length);
}

/* A job that was submitted with few variables, or none, launches with as few. Ours are added by a
 * flag, which nothing inherits, and by name, as one is secret. They go first: NONE ends a list. */
static void add_to_inherited_list(const struct launch *launch, struct buffer *settings)
{
    const struct flag_table *table = launch->launcher->flags;
    const char *list = environment_get(launch->environment, table->exports_variables);
    const char *stacks = environment_get(launch->environment, STACKS_VARIABLE);
    char names[] = RUN_VARIABLES;

    if (!list || lists_all(list) || flags_find(table, launch->arguments, table->sets_variables))
        return;
    for (char *space; (space = strchr(names, ' '));)
        *space = ',';
    launch_set(settings, EDIT_INSERT "--%s=" ASSIGNMENT "%s%s%s,%s,%s", 1, table->sets_variables,
               stacks ? stacks : "", stacks ? ":" : "", launch->preload, names, list);
}

void preload_flags_edit(const struct launch *launch, struct buffer *settings)
{
    if (!launch->preload || !*launch->preload || !*launch->program)
        return;
    add_to_inherited_list(launch, settings);
    for (char *const *words = launch->arguments; words; words = flags_next_component(words)) {
        for (struct flag flag; flag_read(launch->launcher->flags, words, &flag);) {
            edit(launch, &flag, words, settings);
            while (*words && flag.words-- > 0)
                words++;
        }
    }
}
