/* memprofile env: print the shell commands that put the stand-ins on PATH, and our module on
 * PYTHONPATH. */
#include <ctype.h>
#include <getopt.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/search_path.h"
#include "base/shell.h"
#include "base/text.h"
#include "cli/commands.h"
#include "launchers/stand_in.h"

static const struct cli_flag flags[] = {
    {"shell", 0, "KIND", "sh (default), csh or fish"},
    {NULL, 0, NULL, NULL},
};

enum shell {
    SH,
    CSH,
    FISH
};
static const char *const shells[] = {"sh", "csh", "fish", NULL};

/* The way to the root from the folder of the first such launcher on PATH; false if it has none. */
static bool add_way_from_launcher(struct buffer *path, const char *name)
{
    char file[PATH_MAX];
    char real[PATH_MAX];

    for (const char *folders = search_path(); search_path_next(&folders, name, file);) {
        if (is_stand_in(file))
            continue;
        if (realpath(dirname(file), real) && !strchr(real, ':')) {
            buffer_add_text(path, real);
            for (const char *at = real; (at = strchr(at, '/')); at++)
                buffer_add_text(path, "/..");
            /* On another host, the folder may be a link to a deeper one. */
            buffer_add_text(path, "/../../../..");
        }
        return true;
    }
    return false;
}

/* A name that hid nothing would tell a script's `command -v srun` that there is a Slurm. */
static void add_stand_ins(struct buffer *path, const struct words *names)
{
    char folder[PATH_MAX];
    struct error error;

    if (install_find_private(STAND_IN_FOLDER, folder, &error) < 0)
        cli_die("%s", error.text);
    if (strchr(folder, ':'))
        cli_die("PATH cannot name %s, because of the colon in it", folder);
    for (size_t i = 0; i < names->count; i++)
        if (add_way_from_launcher(path, names->list[i]))
            buffer_printf(path, "%s/%s:", folder, names->list[i]);
}

/* Each folder of PATH and a colon, but for the stand-ins of any installation. */
static void add_other_folders(struct buffer *path)
{
    for (const char *at = search_path();; at++) {
        int length = (int)strcspn(at, ":");
        char *folder = xasprintf("%.*s", length, at);
        char *file = xasprintf("%s/%s", folder, text_basename(folder));

        if (!is_stand_in(file))
            buffer_printf(path, "%s:", folder);
        free(file);
        free(folder);
        at += length;
        if (!*at)
            return;
    }
}

/* Inside quotes, csh and fish each have characters that stay special. */
static void escape(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;

        if (byte < ' ')
            cli_die("a path has a control character, which only --shell sh can write");
        if (byte < 0x7f && !isalnum(byte) && !strchr("/:._-", byte))
            buffer_add_text(out, "\\");
        buffer_add(out, text, 1);
    }
}

/* Ours first, and once. */
static void add_python_path(struct buffer *path)
{
    char folder[PATH_MAX];
    struct error error;

    if (install_find_private(PYTHON_FOLDER, folder, &error) < 0)
        cli_die("%s", error.text);
    buffer_printf(path, "%s:", folder);
    for (const char *at = cli_variable("PYTHONPATH"); at;) {
        size_t length = strcspn(at, ":");

        if (length != strlen(folder) || memcmp(at, folder, length) != 0)
            buffer_printf(path, "%.*s:", (int)length, at);
        at = at[length] ? at + length + 1 : NULL;
    }
}

/* It takes a list whose folders each have a colon after them. */
static void add_setting(struct buffer *out, enum shell shell, const char *name, struct buffer *list)
{
    static const char *const setters[] = {[SH] = "export", [CSH] = "setenv", [FISH] = "set -gx"};

    if (list->length > 0)
        list->data[list->length - 1] = '\0';
    buffer_printf(out, "%s %s%c", setters[shell], name, shell == SH ? '=' : ' ');
    (shell == SH ? shell_quote : escape)(out, buffer_text(list));
    buffer_add_text(out, ";\n");
    out->failed |= list->failed;
    buffer_release(list);
}

static int print_environment(int argc, char **argv)
{
    enum shell shell = SH;
    struct words names = {0};
    struct buffer stand_ins = {0}, path = {0};
    struct buffer commands = {0};

    while (cli_next_flag(&env_command, argc, argv) >= 0)
        shell = cli_choice("--shell", optarg, shells);
    if (optind < argc)
        cli_usage_error(&env_command, "'%.60s' is not a flag", argv[optind]);
    stand_in_names(&names);
    add_stand_ins(&stand_ins, &names);
    buffer_add_text(&path, buffer_text(&stand_ins));
    add_other_folders(&path);
    add_setting(&commands, shell, "PATH", &path);
    add_python_path(&path);
    add_setting(&commands, shell, "PYTHONPATH", &path);
    add_setting(&commands, shell, STAND_INS_VARIABLE, &stand_ins);
    if (commands.failed)
        out_of_memory();
    fputs(buffer_text(&commands), stdout);
    buffer_release(&commands);
    words_release(&names);
    return STATUS_OK;
}

const struct command env_command = {
    .name = "env",
    .arguments = "[FLAGS]",
    .summary = "Make MEMPROFILE=5 work with srun, mpiexec and flux run",
    .details = "It prints a command that puts a stand-in before each launcher on PATH. Without\n"
               "MEMPROFILE, a stand-in only runs the launcher. Repeat it after loading an MPI.\n"
               "It also lets Python find 'import memprofile', for marks.\n\n"
               "  eval \"$(memprofile env)\"\n"
               "  MEMPROFILE=5 srun -n 8 ./app\n",
    .flags = flags,
    .run = print_environment,
};
