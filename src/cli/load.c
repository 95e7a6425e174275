/* memprofile load runs a program of its own, which needs only the C library. This command's
 * libraries would add several MiB to the curve, by an amount that depends on the page cache. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"
#include "cli/commands.h"

static int run(int argc, char **argv)
{
    char path[PATH_MAX];
    struct error error;

    (void)argc;
    if (install_find_private("memprofile-load", path, &error) < 0)
        cli_die("%s", error.text);
    execv(path, argv - 1);
    cli_die("cannot run %s: %s", path, strerror(errno));
}

const struct command load_command = {.name = "load", .summary = LOAD_SUMMARY, .run = run};
