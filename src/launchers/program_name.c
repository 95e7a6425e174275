#include "launchers/program_name.h"

#include <string.h>

#include "base/text.h"

static const struct runner {
    const char *names;       /* without their versions */
    const char *plain_flags; /* letters that take no value, and leave the script to follow */
} runners[] = {
    {"sh bash dash ksh zsh csh tcsh", "eflnuvx"},
    {"python pypy", "bBdEiImOqsSuv"},
    {"perl ruby", "wW"},
    {"julia Rscript node lua tclsh", ""},
    {"env", "i"},
    {"memprofile", ""},
};

static const struct runner *find_runner(const char *path)
{
    const char *name = text_basename(path);
    size_t length = strlen(name);

    while (length > 0 && strchr("0123456789.", name[length - 1]))
        length--;
    for (size_t i = 0; i < COUNT_OF(runners); i++)
        if (text_has_word(runners[i].names, name, length))
            return &runners[i];
    return NULL;
}

bool program_runs_another(const char *path)
{
    return find_runner(path) != NULL;
}

bool program_may_launch(const char *name)
{
    return find_runner(name) ||
           text_has_word("time timeout nice nohup numactl taskset stdbuf xargs make", name,
                         strlen(name));
}

bool program_starts_container(const char *name)
{
    return text_has_word("apptainer singularity run-singularity bwrap ch-run enroot podman "
                         "podman-hpc proot sarus shifter",
                         name, strlen(name));
}

/* The words of what the command runs in its turn, or NULL. */
static char *const *inner_command(char *const *words)
{
    const struct runner *runner = find_runner(*words++);

    if (!runner)
        return NULL;
    bool is_ours = text_equal(runner->names, "memprofile");
    bool is_env = text_equal(runner->names, "env");
    if (is_ours && !text_equal(*words++, "exec"))
        return NULL;
    for (; *words && (**words == '-' || (is_env && strchr(*words, '='))); words++) {
        const char *flag = *words + 1;

        if (is_ours && text_equal(flag, "-contact") && words[1])
            words++;
        else if (!is_ours && **words == '-' && !text_equal(flag, "-") &&
                 (!*flag || flag[strspn(flag, runner->plain_flags)]))
            return NULL;
    }
    return *words ? words : NULL;
}

const char *program_name(char *const *words)
{
    if (!words || !*words)
        return NULL;
    for (char *const *inner; (inner = inner_command(words));)
        words = inner;
    return text_basename(*words);
}
