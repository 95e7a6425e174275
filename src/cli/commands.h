/* The subcommands. Each lives in the file of its name. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/cli.h"

extern const struct command attach_command;
extern const struct command collect_command;
extern const struct command compare_command;
extern const struct command disable_command;
extern const struct command doctor_command;
extern const struct command doctor_probe_command;
extern const struct command efficiency_command;
extern const struct command enable_command;
extern const struct command env_command;
extern const struct command exec_command;
extern const struct command load_command;
extern const struct command report_command;
extern const struct command run_command;
extern const struct command scale_command;
extern const struct command site_command;
extern const struct command top_command;

/* Check a flag of `run`, which other commands may have too, and set the variable that it stands
 * for. Nothing is done if it was not given. */
void run_take_flag(const char *flag, void (*set)(const char *variable, const char *value));

#define LOAD_SUMMARY "Make a known memory curve, to check any monitor against"

#endif
