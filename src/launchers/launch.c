#include "launchers/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/search_path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/words.h"
#include "launchers/flags.h"
#include "launchers/variables.h"

static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool file_holds(const char *path, const char *text)
{
    int file = open_to_read(path);
    struct stat status;
    bool found = false;

    if (file < 0)
        return false;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
        size_t size = (size_t)status.st_size;
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);

        if (bytes != MAP_FAILED) {
            found = memmem(bytes, size, text, strlen(text)) != NULL;
            munmap(bytes, size);
        }
    }
    close(file);
    return found;
}

bool file_is_compiled(const char *path)
{
    char magic[4];
    int file = open_to_read(path);

    if (file < 0)
        return true;
    bool is_elf = read(file, magic, sizeof magic) == sizeof magic && !memcmp(magic, "\177ELF", 4);
    close(file);
    return is_elf;
}

enum {
    MAX_HOSTS_LENGTH = 1000,
    VERSION_TIMEOUT_MS = 5000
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
    *launch = (struct launch){.environment = environ};
    bool found = find_command(command[0], launch->program);
    bool is_script = found && !file_is_compiled(launch->program);

    if (!found || is_script)
        *launch->program = '\0';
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

const char *launch_version(const char *command)
{
    SCOPED(buffer) output = {0};
    int status =
        capture((char *[]){(char *)command, "--version", NULL}, NULL, VERSION_TIMEOUT_MS, &output);
    const char *text = status == 0 && output.length ? output.data : "version unknown";
    const char *hydra = strstr(text, "HYDRA") ? strstr(text, "Version:") : NULL;

    if (hydra)
        text = hydra + strcspn(hydra, "0123456789");
    return lasting("%s%.*s", hydra ? "Hydra " : "", (int)strcspn(text, "\n"), text);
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

static void extend_value(const struct launch *launch, const struct flag *flag, char *const *words,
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
    launch_set(settings, REPLACE_ARGUMENT "%.*s%s%s%.*s:%s%s", (int)(last - launch->arguments) + 1,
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
    launch_set(settings, INSERT_ARGUMENT "--%s=" ASSIGNMENT "%s%s%s,%s,%s", 1,
               table->sets_variables, stacks ? stacks : "", stacks ? ":" : "", launch->preload,
               names, list);
}

void launch_keep_preload(const struct launch *launch, struct buffer *settings)
{
    if (!launch->preload || !*launch->program)
        return;
    add_to_inherited_list(launch, settings);
    for (char *const *words = launch->arguments; words; words = flags_next_component(words))
        for (struct flag flag; flag_read(launch->launcher->flags, words, &flag); words = flag.rest)
            extend_value(launch, &flag, words, settings);
}
