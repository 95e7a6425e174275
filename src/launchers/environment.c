#include "launchers/environment.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

static const char *find(char *const *environment, const char *name, size_t length)
{
    for (; environment && *environment; environment++)
        if (**environment == *name && strncmp(*environment, name, length) == 0 &&
            (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

const char *environment_get(char *const *environment, const char *names)
{
    const char *value = NULL;

    for (size_t length; !value && (length = text_next_word(&names)); names += length)
        value = find(environment, names, length);
    return value;
}

int32_t environment_number(char *const *environment, const char *names)
{
    const char *text = environment_get(environment, names);

    return text ? text_take_number(&text) : (int32_t)UNKNOWN;
}

bool environment_rank(char *const *environment, struct rank_identity *identity, const char *rank,
                      const char *size, const char *prefix, const char *step)
{
    if ((identity->rank = environment_number(environment, rank)) < 0)
        return false;
    identity->size = environment_number(environment, size);
    snprintf(identity->step, sizeof identity->step, "%s", prefix);
    for (size_t length; (length = text_next_word(&step)); step += length) {
        const char *part = find(environment, step, length);
        size_t used = strlen(identity->step);

        if (part)
            snprintf(identity->step + used, sizeof identity->step - used, "%s%.*s", used ? "." : "",
                     (int)strcspn(part, " "), part);
    }
    return true;
}
