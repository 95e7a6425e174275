/* memprofile load runs a program of its own, which needs only the C library. This command's
 * libraries would add several MiB to the curve, by an amount that depends on the page cache. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"

static int run(int argc, char **argv)
{
    const char *path = cli_private_file("memprofile-load");

    (void)argc;
    execv(path, argv - 1);
    cli_die("cannot run %s: %s", path, strerror(errno));
}

const struct command load_command = {.name = "load", .summary = LOAD_SUMMARY, .run = run};
