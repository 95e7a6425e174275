/* What the subcommands share: their description, and the parsing of their flags. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <stdio.h>

#include "base/error.h"
#include "base/words.h"
#include "view/writer.h"

struct cli_flag {
    const char *name;  /* without the dashes; NULL ends a list */
    char letter;       /* or 0 */
    const char *value; /* "FILE" in --help; NULL if the flag takes none */
    const char *help;
};

struct command {
    const char *name;
    const char *arguments; /* for the usage line */
    const char *summary;   /* one line; NULL hides the command */
    const char *details;   /* ends --help; may be NULL */
    const struct cli_flag *flags;
    bool wraps_command; /* flags end at the first operand, which starts another command */
    int (*run)(int argc, char **argv); /* argv[0] is the subcommand's name, after the program's */
};

/* The position in command->flags of the next flag, with its value in optarg; -1 after the last,
 * with optind at the first operand. --help and bad flags are dealt with here, and do not return. */
int cli_next_flag(const struct command *command, int argc, char **argv);

/* Read all the flags, for cli_value. */
void cli_read_flags(const struct command *command, int argc, char **argv);

/* The last value read for one of the command's flags, such as "--output". It is "" for a flag that
 * takes none, and NULL for one that was not given. */
const char *cli_value(const char *flag);

/* The same as a whole number, as by cli_count; `otherwise` if it was not given. */
int64_t cli_number(const char *flag, int64_t low, int64_t high, int64_t otherwise);

/* A time in milliseconds, or `otherwise` if `text` is NULL; a bad one is a usage error. */
int64_t cli_time(const char *what, const char *text, int64_t otherwise);

/* Say what is wrong, and exit with status 2. The first also points to the command's --help. */
#define cli_usage_error(command, ...)                                                              \
    cli_die("%s; see 'memprofile %s --help'", lasting(__VA_ARGS__), (command)->name)
_Noreturn void cli_die(const char *format, ...) PRINTF_LIKE(1, 2);

/* Have those two call this first, with their message. It need not return. */
void cli_before_dying(void (*handler)(const char *message));

/* The position of `value` in a NULL-terminated list, ignoring case; an error for `flag` if absent.
 */
int cli_choice(const char *flag, const char *value, const char *const *choices);

/* The values of --format. Those before CLI_JSON are a document's formats, and convert to them. */
enum cli_format {
    CLI_TABLE = DOCUMENT_TERMINAL,
    CLI_MARKDOWN = DOCUMENT_MARKDOWN,
    CLI_HTML = DOCUMENT_HTML,
    CLI_JSON,
    CLI_CSV,
    CLI_LEGACY,
    CLI_PROMETHEUS,
    CLI_TRACE,
    CLI_FOLDED,
    CLI_PPROF
};

/* For a command that has every format up to `last`; any other value is an error. */
enum cli_format cli_format(const char *value, enum cli_format last);

/* A whole number from `low` to `high`; anything else is a usage error that names `what`. */
int64_t cli_count(const struct command *command, const char *what, const char *text, int64_t low,
                  int64_t high);

/* The path of a file in our private library folder. Its absence is fatal. */
const char *cli_private_file(const char *name);

/* A variable's value; NULL if it is unset or empty. */
const char *cli_variable(const char *name);

/* Exits with status 2 if any write to standard output failed. */
void cli_finish_stdout(void);

#endif
