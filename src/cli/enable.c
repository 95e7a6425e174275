/* memprofile enable and disable: a link to our component, in a folder that PMIx searches. */
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/text.h"
#include "cli/commands.h"

struct place {
    bool system;
    char folder[PATH_MAX];
    char link[PATH_MAX + sizeof COMPONENT_FILE];
};

static const struct cli_flag flags[] = {
    {"system", 0, NULL, "for every user of a PMIx install, whose component folder is DIR"},
    {0},
};

static void set_folder(struct place *place, const char *base, const char *rest)
{
    if (snprintf(place->folder, sizeof place->folder, "%s%s", base, rest) >= PATH_MAX)
        cli_die("the path %.60s... is too long", base);
}

static void find_user_folder(struct place *place)
{
    const char *home = getenv("HOME");

    if (!home || !*home) {
        const struct passwd *user = getpwuid(geteuid());

        if (!user)
            cli_die("cannot find your home folder; set HOME");
        home = user->pw_dir;
    }
    set_folder(place, home, "/.pmix/components");
}

static void find_system_folder(struct place *place)
{
    /* pmix_info comes first: it follows PATH, and so the MPI module that is loaded. */
    static const char ask[] = "{ pmix_info --path libdir --parsable | sed -n 's/^path:libdir://p';"
                              " pkg-config --variable=libdir pmix; } 2>/dev/null";
    char libdir[PATH_MAX] = "";
    FILE *answer = popen(ask, "re"); /* NOLINT(cert-env33-c): a fixed command */

    if (answer) {
        if (!fgets(libdir, sizeof libdir, answer))
            libdir[0] = '\0';
        pclose(answer);
    }
    libdir[strcspn(libdir, "\n")] = '\0';
    if (libdir[0] != '/')
        cli_die("neither pmix_info nor pkg-config knows of a PMIx install; name its component "
                "folder, as in --system /opt/pmix/lib/pmix");
    set_folder(place, libdir, "/pmix");
}

static void read_place(const struct command *command, int argc, char **argv, struct place *place)
{
    place->system = false;
    while (cli_next_flag(command, argc, argv) >= 0)
        place->system = true;
    if (argc - optind > place->system)
        cli_usage_error(command, "unexpected argument '%.60s'", argv[optind + place->system]);
    if (!place->system)
        find_user_folder(place);
    else if (optind == argc)
        find_system_folder(place);
    else if (argv[optind][0])
        set_folder(place, argv[optind], "");
    else
        cli_usage_error(command, "the folder's name is empty");
    snprintf(place->link, sizeof place->link, "%s/%s", place->folder, COMPONENT_FILE);
}

/* Whether a link of ours is there, and to what. It exits if something else has the name. */
static bool read_link(const struct place *place, char target[static PATH_MAX])
{
    ssize_t length = readlink(place->link, target, PATH_MAX - 1);

    if (length < 0 && errno == ENOENT)
        return false;
    if (length < 0 && errno != EINVAL)
        cli_die("cannot look at %s: %s", place->link, strerror(errno));
    target[length < 0 ? 0 : length] = '\0';
    if (strcmp(text_basename(target), COMPONENT_FILE) != 0)
        cli_die("%s is not a link that 'memprofile enable' made, so it was left alone; move it "
                "away first",
                place->link);
    return true;
}

static _Noreturn void cannot(const char *action, const struct place *place)
{
    cli_die("cannot %s %s: %s%s", action, place->link, strerror(errno),
            place->system && errno == EACCES ? "; --system needs the owner of the PMIx install"
                                             : "");
}

/* Make the last `levels` folders of a path. A failure shows when the link is made. */
static void make_folders(const char *path, int levels, mode_t mode)
{
    char *parent = xstrdup(path);
    char *slash = strrchr(parent, '/');

    if (levels > 1 && slash) {
        *slash = '\0';
        mkdir(parent, mode);
    }
    mkdir(path, mode);
    free(parent);
}

/* By rename, so that a job that starts meanwhile finds the old component or the new. */
static void put_link(const struct place *place, const char *component)
{
    char temporary[PATH_MAX + 32];

    snprintf(temporary, sizeof temporary, "%s/.memprofile-%d", place->folder, getpid());
    if (symlink(component, temporary) < 0)
        cannot("make", place);
    if (rename(temporary, place->link) < 0) {
        int cause = errno;

        unlink(temporary);
        errno = cause;
        cannot("make", place);
    }
}

static void tell(const char *label, const char *path)
{
    char clean[2 * PATH_MAX];

    printf("%s %s\n", label, text_clean(path, clean, sizeof clean));
}

static int enable(int argc, char **argv)
{
    struct place place;
    struct error error;
    char component[PATH_MAX];
    char old[PATH_MAX];

    read_place(&enable_command, argc, argv, &place);
    if (install_find_private(COMPONENT_FOLDER "/" COMPONENT_FILE, component, &error) < 0)
        cli_die("%s", error.text);
    bool linked = read_link(&place, old);
    if (linked && strcmp(old, component) == 0) {
        tell("Already enabled:", place.link);
        return STATUS_OK;
    }
    make_folders(place.folder, place.system ? 1 : 2, 0755);
    put_link(&place, component);
    tell("Enabled:", place.link);
    if (linked)
        tell(access(old, F_OK) == 0 ? "It replaces a link to another install:"
                                    : "It replaces a broken link to",
             old);
    puts("Profile a job with:  MEMPROFILE=5 mpirun -n 4 ./app");
    if (!place.system)
        puts("Every host needs this link: a shared home folder gives it to all of them.");
    return STATUS_OK;
}

static int disable(int argc, char **argv)
{
    struct place place;
    char old[PATH_MAX];

    read_place(&disable_command, argc, argv, &place);
    if (!read_link(&place, old)) {
        tell("Not enabled in", place.folder);
        return STATUS_OK;
    }
    if (unlink(place.link) < 0)
        cannot("remove", &place);
    tell("Disabled: removed", place.link);
    return STATUS_OK;
}

const struct command enable_command = {
    .name = "enable",
    .arguments = "[--system [DIR]]",
    .summary = "Let MEMPROFILE=N work on Open MPI's own mpirun",
    .details = "It links memprofile's PMIx component into ~/.pmix/components. The component does\n"
               "nothing unless MEMPROFILE is set. Without DIR, --system asks pmix_info, then\n"
               "pkg-config. Run it again after moving the installed tree.\n",
    .flags = flags,
    .run = enable,
};

const struct command disable_command = {
    .name = "disable",
    .arguments = "[--system [DIR]]",
    .summary = "Undo 'memprofile enable'",
    .flags = flags,
    .run = disable,
};
