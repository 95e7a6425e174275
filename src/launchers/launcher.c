#include "launchers/launcher.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "launchers/variables.h"

extern const struct launcher aprun_launcher, flux_launcher, hydra_launcher, jsrun_launcher,
    lsf_launcher, mpiexec_launcher, openmpi_launcher, pals_launcher, pbs_launcher, pmix_launcher,
    prrte_launcher, prun_launcher, slurm_launcher, ssh_launcher, torchrun_launcher;

const struct launcher *const launcher_table[] = {
    &torchrun_launcher, &openmpi_launcher, &prrte_launcher, &hydra_launcher,
    &flux_launcher,     &pals_launcher,    &jsrun_launcher, &aprun_launcher,
    &lsf_launcher,      &pbs_launcher,     &slurm_launcher, &prun_launcher,
    &pmix_launcher,     &mpiexec_launcher, &ssh_launcher,   NULL,
};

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

void launcher_step_key(const struct launcher *launcher, char *const *environment,
                       const struct rank_identity *identity, char key[static STEP_KEY_SIZE])
{
    snprintf(key, STEP_KEY_SIZE, "%s/%d", identity->step,
             environment_number(environment, launcher->task_variable));
}

bool launcher_runs_batch_script(const char *file)
{
    for (const struct launcher *const *row = launcher_table; file && *row; row++)
        if (text_equal((*row)->batch_script, text_basename(file)))
            return true;
    return false;
}

const struct launcher *launcher_of_rank(char *const *environment, struct rank_identity *identity)
{
    const char *outer = environment_get(environment, OUTER_STEP_VARIABLE);
    char key[STEP_KEY_SIZE];

    for (const struct launcher *const *row = launcher_table; *row; row++) {
        *identity = (struct rank_identity){.size = UNKNOWN};
        if (!(*row)->identify || !(*row)->identify(environment, identity))
            continue;
        launcher_step_key(*row, environment, identity, key);
        if (text_has_word(outer, key, strlen(key)))
            continue;
        if (identity->size < 0)
            identity->size = environment_number(environment, STEP_SIZE_VARIABLE);
        if (!identity->hosts)
            identity->hosts = environment_get(environment, STEP_HOSTS_VARIABLE);
        return *row;
    }
    return NULL;
}

bool launcher_in_side_script(void)
{
    for (const struct launcher *const *row = launcher_table; *row; row++)
        if ((*row)->in_side_script && (*row)->in_side_script())
            return true;
    return false;
}

/* From the table's end, as the outermost is the one that was asked for memory. */
const struct launcher *launcher_of_job(char *const *environment)
{
    for (size_t i = COUNT_OF(launcher_table) - 1; i-- > 0;)
        if (environment_get(environment, launcher_table[i]->job_marks))
            return launcher_table[i];
    return NULL;
}

const struct launcher *launcher_of_name(const char *name)
{
    for (const struct launcher *const *row = launcher_table; name && *row; row++)
        if (text_equal((*row)->name, name))
            return *row;
    return NULL;
}

const struct launcher *launcher_scheduler(void)
{
    for (const struct launcher *const *row = launcher_table; *row; row++)
        if ((*row)->job_variable && (*row)->enforcement)
            return *row;
    return NULL;
}

const char *launcher_scheduler_job(char *const *environment)
{
    const char *job = NULL;

    for (const struct launcher *const *row = launcher_table; *row && !job; row++)
        job = environment_get(environment, (*row)->job_variable);
    return job;
}

const char *launcher_array_element(char *const *environment, char *out, size_t size)
{
    for (const struct launcher *const *row = launcher_table; *row; row++) {
        const char *array = environment_get(environment, (*row)->array_variable);
        const char *index = environment_get(environment, (*row)->index_variable);

        if (array && index) {
            snprintf(out, size, "%s_%s", array, index);
            return out;
        }
    }
    return NULL;
}
