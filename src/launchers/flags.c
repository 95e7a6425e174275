#include "launchers/flags.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/search_path.h"
#include "base/text.h"

bool flag_is(const struct flag *flag, const char *names)
{
    return text_has_word(names, flag->name, flag->length);
}

/* Which flags take a value varies with versions and plugins. A program may exist on the hosts and
 * not here. */
static void guess_value(const char *next, struct flag *flag)
{
    if (!next || next[0] == '-' || command_is_runnable(next))
        return;
    flag->words = 2;
    flag->doubtful =
        (!isdigit((unsigned char)next[0]) || strchr(next, '/')) && access(next, F_OK) != 0;
}

bool flag_read(const struct flag_table *table, char *const *words, struct flag *flag)
{
    if (!*words || **words != '-' || strcmp(*words, "--") == 0)
        return false;
    const char *name = *words + strspn(*words, "-");
    bool is_short = table->joins_short && name == *words + 1 && *name;

    while (is_short && name[1] && text_has_word(table->no_value, name, 1))
        name++;
    *flag = (struct flag){name, is_short ? 1 : strcspn(name, "="), .words = 1};
    if (name[flag->length]) {
        flag->value = name + flag->length + (name[flag->length] == '=');
    } else if (flag_is(flag, table->two_values)) {
        flag->words = words[1] && strchr(words[1], '=') ? 2 : 3;
    } else if (flag_is(flag, table->one_value) || flag_is(flag, table->redirects) ||
               flag_is(flag, table->hosts) || flag_is(flag, table->ranks)) {
        flag->words = 2;
    } else if (!flag_is(flag, table->no_value) && !flag_is(flag, table->starts_nothing)) {
        guess_value(words[1], flag);
    }
    if (flag->words > 1)
        flag->value = words[1];
    for (flag->rest = words; *flag->rest && flag->rest < words + flag->words;)
        flag->rest++;
    return true;
}

const char *flags_find(const struct flag_table *table, char *const *words, const char *names)
{
    const char *value = NULL;

    for (struct flag flag; flag_read(table, words, &flag); words = flag.rest)
        if (flag_is(&flag, names))
            value = flag.value ? flag.value : "";
    return value;
}

char *const *flags_next_component(char *const *words)
{
    for (; *words; words++)
        if (strcmp(*words, ":") == 0)
            return words + 1;
    return NULL;
}
