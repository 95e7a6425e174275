/* memprofile enable and disable: links to our components, in folders that are searched for them. */
#include <dirent.h>
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/commands.h"
#include "launchers/component.h"

struct place {
    bool system;
    bool wanted;      /* if not, a link of ours must not stay there */
    const char *file; /* what the link leads to, in our private folder */
    char folder[PATH_MAX];
    char link[PATH_MAX + sizeof COMPONENT_FILE];
};

/* One for today's PMIx, and one for those that want the old name. */
enum {
    PLACE_COUNT = 2
};

#define COMPONENT COMPONENT_FOLDER "/" COMPONENT_FILE

static const struct cli_flag flags[] = {
    {"system", 0, NULL, "for every user of a PMIx install, whose component folder is DIR"},
    {0},
};

static void set_place(struct place *place, const char *base, const char *rest, const char *name,
                      const char *file)
{
    *place = (struct place){.wanted = true, .file = file};
    if (snprintf(place->folder, sizeof place->folder, "%s%s", base, rest) >= PATH_MAX)
        cli_die("the path %.60s... is too long", base);
    snprintf(place->link, sizeof place->link, "%s/%s", place->folder, name);
}

/* Every PMIx reads the user's folder, so the old name cannot go there. */
static void find_user_places(struct place places[static PLACE_COUNT])
{
    const char *home = getenv("HOME");

    if (!home || !*home) {
        const struct passwd *user = getpwuid(geteuid());

        if (!user)
            cli_die("cannot find your home folder; set HOME");
        home = user->pw_dir;
    }
    set_place(&places[0], home, "/.pmix/components", COMPONENT_FILE, COMPONENT);
    set_place(&places[1], home, LOADER_FOLDER, LOADER_FILE, LOADER_FILE);
}

static bool has_old_components(const char *folder)
{
    DIR *listing = opendir(folder);
    bool found = false;

    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));)
        found = text_starts_with(entry->d_name, "mca_") &&
                strcmp(entry->d_name, OLD_COMPONENT_FILE) != 0;
    if (listing)
        closedir(listing);
    return found;
}

/* A PMIx install gets the one name that its own components have. */
static void set_system_places(struct place places[static PLACE_COUNT], const char *base,
                              const char *rest)
{
    set_place(&places[0], base, rest, COMPONENT_FILE, COMPONENT);
    set_place(&places[1], base, rest, OLD_COMPONENT_FILE, COMPONENT);
    places[0].system = places[1].system = true;
    places[has_old_components(places[0].folder) ? 0 : 1].wanted = false;
}

static void find_system_places(struct place places[static PLACE_COUNT])
{
    /* pmix_info comes first: it follows PATH, and so the MPI module that is loaded. */
    static const char ask[] = "{ pmix_info --path libdir --parsable | sed -n 's/^path:libdir://p';"
                              " pkg-config --variable=libdir pmix; } 2>/dev/null";
    char libdir[PATH_MAX];
    struct buffer answer = {0};

    capture((char *[]){"/bin/sh", "-c", (char *)ask, NULL}, NULL, 60000, &answer);
    snprintf(libdir, sizeof libdir, "%.*s", (int)strcspn(buffer_text(&answer), "\n"),
             buffer_text(&answer));
    buffer_release(&answer);
    if (libdir[0] != '/')
        cli_die("neither pmix_info nor pkg-config knows of a PMIx install; name its component "
                "folder, as in --system /opt/pmix/lib/pmix");
    set_system_places(places, libdir, "/pmix");
}

static void read_places(const struct command *command, int argc, char **argv,
                        struct place places[static PLACE_COUNT])
{
    bool system = false;

    while (cli_next_flag(command, argc, argv) >= 0)
        system = true;
    if (argc - optind > system)
        cli_usage_error(command, "unexpected argument '%.60s'", argv[optind + system]);
    if (!system)
        find_user_places(places);
    else if (optind == argc)
        find_system_places(places);
    else if (argv[optind][0])
        set_system_places(places, argv[optind], "");
    else
        cli_usage_error(command, "the folder's name is empty");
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
    if (strcmp(text_basename(target), text_basename(place->file)) != 0)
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

static void enable_place(const struct place *place)
{
    struct error error;
    char component[PATH_MAX];
    char old[PATH_MAX];

    if (install_find_private(place->file, component, &error) < 0)
        cli_die("%s", error.text);
    bool linked = read_link(place, old);
    if (linked && strcmp(old, component) == 0) {
        tell("Already enabled:", place->link);
        return;
    }
    make_folders(place->folder, place->system ? 1 : 2, 0755);
    put_link(place, component);
    tell("Enabled:", place->link);
    if (linked)
        tell(access(old, F_OK) == 0 ? "It replaces a link to another install:"
                                    : "It replaces a broken link to",
             old);
}

/* Whether there was a link to remove. */
static bool disable_place(const struct place *place)
{
    char old[PATH_MAX];

    if (!read_link(place, old))
        return false;
    if (unlink(place->link) < 0)
        cannot("remove", place);
    tell("Disabled: removed", place->link);
    return true;
}

static int enable(int argc, char **argv)
{
    struct place places[PLACE_COUNT];

    read_places(&enable_command, argc, argv, places);
    for (size_t i = 0; i < PLACE_COUNT; i++) {
        if (places[i].wanted)
            enable_place(&places[i]);
        else
            disable_place(&places[i]);
    }
    puts("Profile a job with:  MEMPROFILE=5 mpirun -n 4 ./app");
    if (!places[0].system)
        puts("Every host needs these links: a shared home folder gives them to all.");
    return STATUS_OK;
}

static int disable(int argc, char **argv)
{
    struct place places[PLACE_COUNT];
    bool removed = false;

    read_places(&disable_command, argc, argv, places);
    for (size_t i = 0; i < PLACE_COUNT; i++)
        removed |= disable_place(&places[i]);
    if (!removed)
        tell("Not enabled in", places[0].folder);
    return STATUS_OK;
}

const struct command enable_command = {
    .name = "enable",
    .arguments = "[--system [DIR]]",
    .summary = "Let MEMPROFILE=N work on Open MPI's own mpirun",
    .details = "It links memprofile's components into ~/.pmix/components and\n"
               "~/.openmpi/components. They do nothing unless MEMPROFILE is set. Without DIR,\n"
               "--system asks pmix_info, then pkg-config. Run it again after moving the\n"
               "installed tree.\n",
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
