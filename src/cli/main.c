/* The memprofile command: it picks a subcommand. */
#include "config.h"

#include <locale.h>
#include <string.h>

#include "cli/commands.h"

/* clang-format off */
static const struct command *const commands[] = {
    &run_command,
    &attach_command,
    &top_command,
    &report_command,
    &compare_command,
    &scale_command,
    &efficiency_command,
    &site_command,
    &env_command,
    &enable_command,
    &disable_command,
    &doctor_command,
    &doctor_probe_command,
    &exec_command,
    &load_command,
    &collect_command,
    NULL,
};
/* clang-format on */

static void print_usage(FILE *out)
{
    fputs("Usage: memprofile COMMAND [ARGUMENTS]\n\nA memory profiler for MPI jobs.\n\n", out);
    for (const struct command *const *command = commands; *command; command++)
        if ((*command)->summary)
            fprintf(out, "  %-12s%s\n", (*command)->name, (*command)->summary);
    fputs("\n  -h, --help     show this help; each command has its own\n"
          "  -V, --version  show the version\n\n"
          "To start:  memprofile run -- mpirun -n 4 ./app\n"
          "or, after eval \"$(memprofile env)\":  MEMPROFILE=5 mpirun -n 4 ./app\n"
          "MEMPROFILE=5 measures at 5 seconds and then ends the job. To let it finish,\n"
          "add MEMPROFILE_ABORT=no, or follow the whole run with MEMPROFILE=watch.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
        strcmp(argv[0], "help") == 0) {
        print_usage(stdout);
        return STATUS_OK;
    }
    if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "-V") == 0) {
        puts(PACKAGE_STRING);
        return STATUS_OK;
    }
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(argv[0], (*command)->name) == 0)
            return (*command)->run(argc, argv);
    cli_die("'%.60s' is not a command; see 'memprofile --help'", argv[0]);
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers are read and written the same way everywhere. */
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_BAD_INPUT;
    }
    int status = dispatch(argc - 1, argv + 1);
    cli_finish_stdout();
    return status;
}
