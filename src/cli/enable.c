/* memprofile enable and disable: links to our components, in folders that are searched for them. */
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/install.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/words.h"
#include "cli/commands.h"
#include "launchers/component.h"

/* One for today's PMIx, and one for those that want the old name. */
static struct place {
    bool unwanted;    /* a link of ours must not stay there */
    const char *file; /* what the link leads to, in our private folder */
    const char *folder;
    const char *link;
} places[2];

#define COMPONENT COMPONENT_FOLDER "/" COMPONENT_FILE

static const struct cli_flag flags[] = {
    {"system", 0, NULL, "for every user of a PMIx install, whose component folder is DIR"},
    {0},
};

static struct place place_in(const char *folder, const char *name, const char *file)
{
    return (struct place){false, file, folder, lasting("%s/%s", folder, name)};
}

/* Every PMIx reads the user's folder, so the old name cannot go there. */
static void set_user_places(const char *home)
{
    if (!*home)
        cli_die("cannot find your home folder; set HOME");
    places[0] = place_in(lasting("%s" USER_COMPONENT_FOLDER, home), COMPONENT_FILE, COMPONENT);
    places[1] = place_in(lasting("%s" LOADER_FOLDER, home), LOADER_FILE, LOADER_FILE);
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
static void set_system_places(const char *folder)
{
    places[0] = place_in(folder, COMPONENT_FILE, COMPONENT);
    places[1] = place_in(folder, OLD_COMPONENT_FILE, COMPONENT);
    places[has_old_components(folder) ? 0 : 1].unwanted = true;
}

static const char *find_system_folder(void)
{
    /* pmix_info comes first: it follows PATH, and so the MPI module that is loaded. */
    static const char ask[] = "{ pmix_info --path libdir --parsable | sed -n 's/^path:libdir://p';"
                              " pkg-config --variable=libdir pmix; } 2>/dev/null";
    static struct buffer answer;

    capture((char *[]){"/bin/sh", "-c", (char *)ask, NULL}, NULL, 60000, &answer);
    if (*buffer_text(&answer) != '/')
        cli_die("neither pmix_info nor pkg-config knows of a PMIx install; name its component "
                "folder, as in --system /opt/pmix/lib/pmix");
    return lasting("%.*s/pmix", (int)strcspn(answer.data, "\n"), answer.data);
}

static void read_places(const struct command *command, int argc, char **argv)
{
    cli_read_flags(command, argc, argv);
    bool system = cli_value("--system");

    if (argc - optind > system)
        cli_usage_error(command, "unexpected argument '%.60s'", argv[optind + system]);
    if (text_equal(argv[optind], ""))
        cli_usage_error(command, "the folder's name is empty");
    if (system)
        set_system_places(optind < argc ? argv[optind] : find_system_folder());
    else
        set_user_places(home_folder());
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
            cli_value("--system") && errno == EACCES
                ? "; --system needs the owner of the PMIx install"
                : "");
}

/* By rename, so that a job that starts meanwhile finds the old component or the new. */
static void put_link(const struct place *place, const char *component)
{
    const char *temporary = lasting("%s/.memprofile-%d", place->folder, getpid());

    /* A failure here shows when the link is made. */
    if (!cli_value("--system"))
        mkdir(dirname(lasting("%s", place->folder)), 0755);
    mkdir(place->folder, 0755);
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
    const char *component = cli_private_file(place->file);
    char old[PATH_MAX];
    bool linked = read_link(place, old);

    if (linked && strcmp(old, component) == 0) {
        tell("Already enabled:", place->link);
        return;
    }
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
    read_places(&enable_command, argc, argv);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (places[i].unwanted)
            disable_place(&places[i]);
        else
            enable_place(&places[i]);
    }
    puts("Profile a job with:  MEMPROFILE=5 mpirun -n 4 ./app");
    if (!cli_value("--system"))
        puts("Every host needs these links: a shared home folder gives them to all.");
    return STATUS_OK;
}

static int disable(int argc, char **argv)
{
    bool removed = false;

    read_places(&disable_command, argc, argv);
    for (size_t i = 0; i < COUNT_OF(places); i++)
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
