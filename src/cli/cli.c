#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/install.h"
#include "base/units.h"
#include "base/words.h"

enum {
    MAX_FLAGS = 40,
    FIRST_LONG_FLAG = 256,
    HELP_COLUMN = 28
};

static const struct command *current; /* whose flags were read */
static const char *values[MAX_FLAGS];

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
    cli_finish_stdout();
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
    current = command;
    opterr = 0;
    int found = getopt_long(argc, argv, letters + !command->wraps_command, options, NULL);
    if (found == -1)
        return -1;
    if (found == 'h')
        print_help(command);
    for (int i = 0; i < count; i++) {
        if (options[i + 1].val == found) {
            values[i] = optarg ? optarg : "";
            return i;
        }
    }
    if (found == ':')
        cli_usage_error(command, "%s needs a value", argv[optind - 1]);
    if (optopt > 0 && optopt < FIRST_LONG_FLAG && !strchr(letters, optopt))
        cli_usage_error(command, "unknown flag -%c", optopt);
    cli_usage_error(command, "unknown or malformed flag %s", argv[optind - 1]);
}

void cli_read_flags(const struct command *command, int argc, char **argv)
{
    while (cli_next_flag(command, argc, argv) >= 0)
        continue;
}

const char *cli_value(const char *flag)
{
    for (size_t i = 0; current->flags[i].name; i++)
        if (strcmp(current->flags[i].name, flag + strlen("--")) == 0)
            return values[i];
    abort();
}

int64_t cli_number(const char *flag, int64_t low, int64_t high, int64_t otherwise)
{
    return cli_value(flag) ? cli_count(current, flag, cli_value(flag), low, high) : otherwise;
}

int64_t cli_time(const char *what, const char *text, int64_t otherwise)
{
    struct error error;

    if (text && parse_duration(text, &otherwise, &error) < 0)
        cli_usage_error(current, "%s: %s", what, error.text);
    return otherwise;
}

int cli_choice(const char *flag, const char *value, const char *const *choices)
{
    const char *list = choices[0];

    for (int i = 0; choices[i]; i++)
        if (strcasecmp(value, choices[i]) == 0)
            return i;
    for (int i = 1; choices[i]; i++)
        list = lasting("%s%s%s", list, choices[i + 1] ? ", " : " and ", choices[i]);
    cli_die("%s: '%.60s' is not one of %s", flag, value, list);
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

const char *cli_private_file(const char *name)
{
    char path[PATH_MAX];
    struct error error;

    if (install_find_private(name, path, &error) < 0)
        cli_die("%s", error.text);
    return lasting("%s", path);
}

const char *cli_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void cli_finish_stdout(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        cli_die("cannot write standard output: %s", strerror(errno));
}
