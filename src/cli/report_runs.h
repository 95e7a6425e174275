/* memprofile report, for a folder or several records. */
#ifndef CLI_REPORT_RUNS_H
#define CLI_REPORT_RUNS_H

#include "cli/cli.h"

/* `format` is at most CLI_CSV, and `output` may be NULL. Returns the exit status. */
int report_runs(char *const *paths, size_t count, enum cli_format format, const char *output);

#endif
