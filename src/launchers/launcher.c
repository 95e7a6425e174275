#include "launchers/launcher.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "launchers/variables.h"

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

static void add_to_step(struct rank_identity *identity, const char *part)
{
    size_t used = strlen(identity->step);

    if (part)
        snprintf(identity->step + used, sizeof identity->step - used, "%s%.*s", used ? "." : "",
                 (int)strcspn(part, " "), part);
}

bool launcher_identify(const struct launcher *launcher, char *const *environment,
                       struct rank_identity *identity, char key[static STEP_KEY_SIZE])
{
    const struct rank_variables *names = &launcher->ranks;
    const char *parts = names->step;

    *identity = (struct rank_identity){environment_number(environment, names->rank),
                                       environment_number(environment, names->size),
                                       environment_get(environment, names->hosts), ""};
    if (identity->rank < 0 || environment_get(environment, names->excluded) ||
        (names->required && !environment_get(environment, names->required)))
        return false;
    add_to_step(identity, names->prefix);
    for (size_t length; (length = text_next_word(&parts)); parts += length)
        add_to_step(identity, find(environment, parts, length));
    /* An Open MPI without PMIx has no name for a job. */
    if (!*identity->step)
        add_to_step(identity, "mpirun");
    if (environment_number(environment, names->spawned) > 0)
        add_to_step(identity, "spawned");
    snprintf(key, STEP_KEY_SIZE, "%s/%d", identity->step,
             environment_number(environment, launcher->task_variable));
    return true;
}

static bool is_command(const char *list, const char *name, bool is_script, const char *argument)
{
    for (size_t length; (length = text_next_word(&list)); list += length) {
        size_t stem = strcspn(list, "*: ");

        if (strncmp(name, list, stem) != 0)
            continue;
        if (name[stem] ? list[stem] == '*' && !is_script && strchr(".-", name[stem])
                       : list[stem] != ':' || !argument ||
                             (strlen(argument) == length - stem - 1 &&
                              text_starts_with(list + stem + 1, argument)))
            return true;
    }
    return false;
}

static const struct launcher *find_by_command(const char *name, bool is_script,
                                              const char *argument, enum command_role *role)
{
    for (const struct launcher *const *row = launcher_table; *row; row++)
        for (*role = 0; *role < ROLE_COUNT; ++*role)
            if (is_command((*row)->commands[*role], name, is_script, argument))
                return *row;
    return NULL;
}

const struct launcher *launcher_of_command(const char *name, bool is_script, const char *program,
                                           const char *argument, enum command_role *role)
{
    const struct launcher *named = find_by_command(name, is_script, argument, role);

    for (const struct launcher *const *row = launcher_table; named && program && *row; row++)
        if (named == &mpiexec_launcher && text_has_word((*row)->programs, program, strlen(program)))
            return *row;
    return named;
}

bool launcher_has_stand_in(const char *name, const char *argument)
{
    for (const struct launcher *const *row = launcher_table; *row; row++)
        if (is_command((*row)->stand_ins, name, false, argument))
            return true;
    return false;
}

const struct launcher *launcher_of_daemon(const char *name)
{
    for (const struct launcher *const *row = launcher_table; *row; row++)
        if (text_has_word((*row)->daemons, name, strlen(name)))
            return *row;
    return NULL;
}

const struct launcher *launcher_of_rank(char *const *environment, struct rank_identity *identity)
{
    const char *outer = environment_get(environment, OUTER_STEP_VARIABLE);
    char key[STEP_KEY_SIZE];

    for (const struct launcher *const *row = launcher_table; *row; row++) {
        if (!launcher_identify(*row, environment, identity, key) ||
            text_has_word(outer, key, strlen(key)))
            continue;
        if (identity->size < 0)
            identity->size = environment_number(environment, STEP_SIZE_VARIABLE);
        if (!identity->hosts)
            identity->hosts = environment_get(environment, STEP_HOSTS_VARIABLE);
        return *row;
    }
    return NULL;
}

/* The last in the table, as the outermost is the one that was asked for memory. */
const struct launcher *launcher_of_job(char *const *environment)
{
    const struct launcher *found = NULL;

    for (const struct launcher *const *row = launcher_table; *row; row++)
        if (environment_get(environment, (*row)->job_marks))
            found = *row;
    return found;
}

const struct launcher *launcher_of_name(const char *name)
{
    for (const struct launcher *const *row = launcher_table; name && *row; row++)
        if (text_equal((*row)->name, name))
            return *row;
    return NULL;
}
