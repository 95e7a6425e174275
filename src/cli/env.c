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
#include "base/words.h"
#include "cli/commands.h"
#include "launchers/launcher.h"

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

/* The way to the root from the folder of the first such launcher on PATH; NULL if it has none. */
static const char *way_from_launcher(const char *name)
{
    char file[PATH_MAX];
    char real[PATH_MAX];

    for (const char *folders = search_path(); search_path_next(&folders, name, file);) {
        if (is_stand_in(file))
            continue;
        if (!realpath(dirname(file), real) || strchr(real, ':'))
            return "";
        /* Four to spare: on another host, the folder may be a link to a deeper one. */
        const char *way = lasting("%s/../../../..", real);
        for (const char *at = real; (at = strchr(at, '/')); at++)
            way = lasting("%s/..", way);
        return way;
    }
    return NULL;
}

/* A name that hid nothing would tell a script's `command -v srun` that there is a Slurm. */
static void add_stand_ins(struct words *path)
{
    const char *folder = cli_private_file(STAND_IN_FOLDER);

    if (strchr(folder, ':'))
        cli_die("PATH cannot name %s, because of the colon in it", folder);
    for (const struct launcher *const *row = launcher_table; *row; row++) {
        const char *list = (*row)->stand_ins;

        for (size_t length; (length = text_next_word(&list)); list += length) {
            const char *name = lasting("%.*s", (int)strcspn(list, ": "), list);
            const char *way = way_from_launcher(name);

            if (way)
                words_add(path, "%s%s/%s", way, folder, name);
        }
    }
}

/* Add the folders of a list, which may be NULL, but for `first` and those of any stand-ins. */
static void add_others(struct words *path, const char *list, const char *first)
{
    for (char *rest = list ? lasting("%s", list) : NULL, *folder; (folder = strsep(&rest, ":"));)
        if (!text_equal(folder, first) &&
            !is_stand_in(lasting("%s/%s", folder, text_basename(folder))))
            words_add(path, "%s", folder);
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

static void add_setting(struct buffer *out, enum shell shell, const char *name,
                        const struct words *folders)
{
    static const char *const setters[] = {[SH] = "export", [CSH] = "setenv", [FISH] = "set -gx"};

    buffer_printf(out, "%s %s%c", setters[shell], name, shell == SH ? '=' : ' ');
    (shell == SH ? shell_quote : escape)(out, words_join(folders, ":"));
    buffer_add_text(out, ";\n");
}

static int print_environment(int argc, char **argv)
{
    static struct words stand_ins, path, python;
    static struct buffer commands;

    cli_read_flags(&env_command, argc, argv);
    enum shell shell =
        cli_value("--shell") ? cli_choice("--shell", cli_value("--shell"), shells) : SH;
    if (optind < argc)
        cli_usage_error(&env_command, "'%.60s' is not a flag", argv[optind]);
    add_stand_ins(&stand_ins);
    words_extend(&path, stand_ins.list);
    add_others(&path, search_path(), NULL);
    const char *module = words_add(&python, "%s", cli_private_file(PYTHON_FOLDER));
    add_others(&python, cli_variable("PYTHONPATH"), module);
    add_setting(&commands, shell, "PATH", &path);
    add_setting(&commands, shell, "PYTHONPATH", &python);
    add_setting(&commands, shell, STAND_INS_VARIABLE, &stand_ins);
    if (commands.failed)
        out_of_memory();
    fputs(commands.data, stdout);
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
