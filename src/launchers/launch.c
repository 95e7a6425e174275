#include "launchers/launch.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/search_path.h"
#include "base/text.h"
#include "launchers/file_text.h"
#include "launchers/flags.h"
#include "launchers/variables.h"

enum {
    MAX_HOSTS_LENGTH = 1000
};

static bool recognise(struct launch *launch, char *const *words, bool is_script)
{
    const char *program = *launch->program ? text_basename(launch->program) : NULL;
    enum command_role role;

    launch->name = text_basename(words[0]);
    launch->launcher = launcher_of_command(launch->name, is_script, program,
                                           words[1] ? words[1] : "", &launch->role);
    bool has_subcommand = !launcher_of_command(launch->name, is_script, program, "", &role);
    launch->arguments = words + 1 + (has_subcommand && words[1]);
    return launch->launcher != NULL;
}

bool launch_of_command(struct launch *launch, char *const *command)
{
    char *path = find_command(command[0]);
    bool is_script = path && !file_is_compiled(path);

    *launch = (struct launch){.environment = environ};
    if (path && !is_script)
        snprintf(launch->program, sizeof launch->program, "%s", path);
    free(path);
    return recognise(launch, command, is_script);
}

bool launch_of_process(struct launch *launch, struct procfs *fs, pid_t pid, const char *name)
{
    char link[32];

    *launch = (struct launch){.pid = pid};
    char *const *first = process_words_read(&launch->own_words, fs, pid, "cmdline");
    char *const *words = first;
    while (words && *words && !text_starts_with(text_basename(*words), name))
        words++;
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (!words || !*words ||
        (words == first && readlink(link, launch->program, sizeof launch->program - 1) < 0) ||
        !recognise(launch, words, words != first)) {
        launch_release(launch);
        return false;
    }
    launch->environment = process_words_read(&launch->own_environment, fs, pid, "environ");
    return true;
}

void launch_release(struct launch *launch)
{
    process_words_release(&launch->own_words);
    process_words_release(&launch->own_environment);
}

bool launch_starts_anything(const struct launch *launch)
{
    const struct flag_table *flags = launch->launcher->flags;

    return !flags || !flags_find(flags, launch->arguments, flags->starts_nothing);
}

void launch_set(struct buffer *settings, const char *format, ...)
{
    va_list arguments;
    char *setting;

    va_start(arguments, format);
    int length = vasprintf(&setting, format, arguments);
    va_end(arguments);
    if (length >= 0) {
        buffer_add(settings, setting, (size_t)length + 1);
        free(setting);
    }
}

int64_t launch_size(const struct launch *launch)
{
    const struct flag_table *flags = launch->launcher->flags;
    int64_t total = 0;

    for (char *const *words = launch->arguments; words; words = flags_next_component(words)) {
        const char *count = flags_find(flags, words, flags->ranks);

        total = sum_known(total, count ? text_take_number(&count) : UNKNOWN);
    }
    return total > 0 ? total : UNKNOWN;
}

void launch_prepare(const struct launch *launch, unsigned serial, struct buffer *settings)
{
    const struct launcher *launcher = launch->launcher;
    const struct flag_table *flags = launcher->flags;

    if (launch->role != ROLE_LAUNCH)
        return;
    /* A script may be a wrapper for another launcher, which must then name the step. */
    if (!launcher->names_steps && *launch->program)
        launch_set(settings, STEP_VARIABLE "=%u", serial);
    if (flags && flags->ranks) {
        const char *hosts = flags_find(flags, launch->arguments, flags->hosts);

        /* Each is set even if it is not known, to hide that of an outer launch. */
        launch_set(settings, STEP_HOSTS_VARIABLE "=%s",
                   hosts && strlen(hosts) <= MAX_HOSTS_LENGTH ? hosts : "");
        launch_set(settings, STEP_SIZE_VARIABLE "=%lld", (long long)launch_size(launch));
    }
    if (launcher->prepare)
        launcher->prepare(launch, settings);
}
