#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/units.h"

enum {
    MAX_FLAGS = 40,
    FIRST_LONG_FLAG = 256,
    HELP_COLUMN = 28
};

void cli_usage_error(const struct command *command, const char *format, ...)
{
    struct error error;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    cli_die("%s; see 'memprofile %s --help'", error.text, command->name);
}

static void (*before_dying)(const char *message);

void cli_before_dying(void (*handler)(const char *message))
{
    before_dying = handler;
}

void cli_die(const char *format, ...)
{
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (before_dying)
        before_dying(text);
    say("%s", text);
    exit(STATUS_BAD_INPUT);
}

static void print_flag(const struct cli_flag *flag)
{
    int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

    width += printf("--%s%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
    if (width > HELP_COLUMN - 2) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", flag->help);
}

static _Noreturn void print_help(const struct command *command)
{
    static const struct cli_flag help = {"help", 'h', NULL, "show this help"};

    printf("Usage: memprofile %s %s\n\n%s.\n\n", command->name, command->arguments,
           command->summary ? command->summary : "For memprofile's own use");
    for (const struct cli_flag *flag = command->flags; flag && flag->name; flag++)
        print_flag(flag);
    print_flag(&help);
    if (command->details)
        printf("\n%s", command->details);
    cli_close_output(stdout, NULL);
    exit(STATUS_OK);
}

int cli_next_flag(const struct command *command, int argc, char **argv)
{
    struct option options[MAX_FLAGS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_FLAGS + 4] = "+:h";
    char *next_letter = letters + strlen(letters);
    int count = 0;

    for (; count < MAX_FLAGS && command->flags && command->flags[count].name; count++) {
        const struct cli_flag *flag = &command->flags[count];

        options[count + 1] =
            (struct option){flag->name, flag->value ? required_argument : no_argument, NULL,
                            flag->letter ? flag->letter : FIRST_LONG_FLAG + count};
        if (flag->letter)
            *next_letter++ = flag->letter;
        if (flag->letter && flag->value)
            *next_letter++ = ':';
    }
    opterr = 0;
    int found = getopt_long(argc, argv, letters + !command->wraps_command, options, NULL);
    if (found == -1)
        return -1;
    if (found == 'h')
        print_help(command);
    for (int i = 0; i < count; i++)
        if (options[i + 1].val == found)
            return i;
    if (found == ':')
        cli_usage_error(command, "%s needs a value", argv[optind - 1]);
    if (optopt > 0 && optopt < FIRST_LONG_FLAG && !strchr(letters, optopt))
        cli_usage_error(command, "unknown flag -%c", optopt);
    cli_usage_error(command, "unknown or malformed flag %s", argv[optind - 1]);
}

int cli_choice(const char *flag, const char *value, const char *const *choices)
{
    struct buffer list = {0};
    struct error error;

    for (int i = 0; choices[i]; i++)
        if (strcasecmp(value, choices[i]) == 0)
            return i;
    for (int i = 0; choices[i]; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " and ", choices[i]);
    error_set(&error, "%s: '%.60s' is not one of %s", flag, value, buffer_text(&list));
    buffer_release(&list);
    cli_die("%s", error.text);
}

enum cli_format cli_format(const char *value, enum cli_format last)
{
    const char *names[] = {[CLI_TABLE] = "table",
                           [CLI_MARKDOWN] = "markdown",
                           [CLI_HTML] = "html",
                           [CLI_JSON] = "json",
                           [CLI_CSV] = "csv",
                           [CLI_LEGACY] = "legacy",
                           [CLI_PROMETHEUS] = "prometheus",
                           [CLI_TRACE] = "trace",
                           [CLI_FOLDED] = "folded",
                           [CLI_PPROF] = "pprof",
                           NULL};

    names[last + 1] = NULL;
    return (enum cli_format)cli_choice("--format", value, names);
}

int64_t cli_count(const struct command *command, const char *what, const char *text, int64_t low,
                  int64_t high)
{
    struct error error;
    int64_t count;

    if (parse_count(text, low, high, &count, &error) < 0)
        cli_usage_error(command, "%s: %s", what, error.text);
    return count;
}

const char *cli_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

static void refuse_an_input(const char *path, char *const *inputs, size_t input_count)
{
    struct stat output;
    struct stat input;

    if (stat(path, &output) == 0 && S_ISREG(output.st_mode))
        for (size_t i = 0; i < input_count; i++)
            if (stat(strcmp(inputs[i], "-") == 0 ? "/dev/stdin" : inputs[i], &input) == 0 &&
                input.st_dev == output.st_dev && input.st_ino == output.st_ino)
                cli_die("will not write over the input %s; choose another output", path);
}

FILE *cli_open_output(const char *path, char *const *inputs, size_t input_count)
{
    if (is_standard_output(path))
        return stdout;
    refuse_an_input(path, inputs, input_count);
    FILE *out = fopen(path, "we");
    if (!out)
        cli_die("cannot write %s: %s", path, strerror(errno));
    return out;
}

void cli_close_output(FILE *out, const char *path)
{
    bool failed = fflush(out) != 0 || ferror(out);

    if (failed || (out != stdout && fclose(out) != 0))
        cli_die("cannot write %s: %s", out == stdout ? "standard output" : path, strerror(errno));
}

/* By way of a file beside it, whose name ends otherwise. Returns 0 or an errno. */
static int replace_file(const char *path, mode_t mode, const char *text)
{
    char *temporary = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    int problem = 0;

    if (fd < 0 || fchmod(fd, mode) < 0 || dprintf(fd, "%s", text) < 0)
        problem = errno;
    if (fd >= 0 && !(close(fd) == 0 && !problem && rename(temporary, path) == 0)) {
        problem = problem ? problem : errno;
        unlink(temporary);
    }
    free(temporary);
    return problem;
}

void cli_replace_output(const char *path, char *const *inputs, size_t input_count, const char *text)
{
    struct stat old;
    char real[PATH_MAX];
    bool exists = !is_standard_output(path) && stat(path, &old) == 0;

    if (is_standard_output(path) || (exists && !(S_ISREG(old.st_mode) && realpath(path, real)))) {
        FILE *out = cli_open_output(path, inputs, input_count);

        fputs(text, out);
        cli_close_output(out, path);
        return;
    }
    refuse_an_input(path, inputs, input_count);
    mode_t mask = umask(0);

    umask(mask);
    int problem = exists ? replace_file(real, old.st_mode & 0777, text)
                         : replace_file(path, 0666 & ~mask, text);
    if (problem)
        cli_die("cannot write %s: %s", path, strerror(problem));
}
