/* The checks of this installation, and of a launcher on this host. */
#include "config.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/install.h"
#include "base/search_path.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "launchers/component.h"
#include "launchers/launch.h"
#include "proc/gpu/presence.h"
#include "record/settings.h"
#include "record/wire.h"
#include "sampler/gpu/reader.h"

static void check_link(const char *component)
{
    const char *link = lasting("%s" ENABLED_LINK, home_folder());
    char resolved[PATH_MAX];
    const char *real = realpath(link, resolved);
    char target[PATH_MAX] = "";
    bool is_link = readlink(link, target, sizeof target - 1) > 0;

    if (is_link && !text_equal(real, component)) {
        doctor_line(real ? LINE_NOTE : LINE_FAIL, "%s is a %s: %s", link,
                    real ? "link to another installation" : "dangling link", target);
        doctor_line(LINE_DETAIL, "%s enable", doctor.quoted_self);
    }
}

/* Why the driver could not be asked, or NULL. */
static const char *ask_driver(struct procfs *fs, struct arena *arena, struct entry *answer)
{
    static char message[GPU_MAX_MESSAGE];
    static struct error error = {"the driver did not answer"};
    SCOPED(buffer) question = {0};
    pid_t pid;
    int socket = gpu_process_start(fs, true, &pid, &error);
    ssize_t length = 0;

    if (socket < 0)
        return error.text;
    wire_encode(&(struct entry){.kind = ENTRY_GPU_QUESTION}, &question);
    if (send(socket, question.data, question.length, MSG_NOSIGNAL) > 0)
        length = recv(socket, message, sizeof message, 0);
    close(socket);
    return length > 0 && wire_decode(message, (size_t)length, arena, answer, &error) == 0
               ? answer->gpu_answer.use.problem
               : error.text;
}

/* Nothing is said of a host without a driver. */
static void check_gpus(void)
{
    SCOPED(procfs) fs = {0};
    SCOPED(arena) arena = {0};
    struct settings settings;
    struct entry answer = {0};
    struct error error;
    const struct gpu_use *use = &answer.gpu_answer.use;

    if (settings_load(&settings, NULL, &error) < 0 || !settings.sampling.gpu ||
        !(settings.sampling.gpu_required || gpu_is_present(&fs)))
        return;
    const char *problem = ask_driver(&fs, &arena, &answer);
    if (problem)
        doctor_line(LINE_NOTE, "GPU memory cannot be read on this host: %s", problem);
    for (size_t i = 0; !problem && i < use->device_count; i++)
        doctor_line(LINE_OK, "GPU %s: %s", use->devices[i].id,
                    use->devices[i].name ? use->devices[i].name : "(no name)");
}

void doctor_check_installation(void)
{
    static const char *const names[] = {"PMIx component", "preload hook", "agent"};
    char paths[PART_COUNT][PATH_MAX] = {""};
    struct error error;

    doctor_line(LINE_HEADING, PACKAGE_STRING " (%s)", doctor.self);
    for (enum part part = 0; part < PART_COUNT; part++) {
        bool loads = examine_part(part, paths[part], &error) == 0;

        doctor.component_is_broken |= part == PART_COMPONENT && !loads;
        doctor_line(loads ? LINE_OK : LINE_FAIL, "%s: %s", names[part],
                    loads ? paths[part] : error.text);
    }
    if (doctor.failures)
        doctor_line(LINE_DETAIL, "make install    # in memprofile's build folder");
    check_link(paths[PART_COMPONENT]);
    if (examine_pss(getpid()))
        doctor_line(LINE_OK, "PSS can be read on this host");
    else
        doctor_line(LINE_FAIL,
                    "PSS cannot be read here: it takes /proc and CONFIG_PROC_PAGE_MONITOR");
    check_gpus();
}

/* Whether MEMPROFILE alone works with this command. `loads` is true of an Open MPI that can be
 * enabled. */
static void check_bare_variable(const char *command, bool loads)
{
    const char *name = text_basename(command);
    bool by_name = name == command;
    const char *folders = by_name ? search_path() : NULL;
    bool goes_through = !by_name && is_stand_in(command);
    bool is_hidden = false;
    char path[PATH_MAX];

    if (search_path_next(&folders, name, path))
        goes_through = is_stand_in(path);
    while (!is_hidden && search_path_next(&folders, name, path))
        is_hidden = is_stand_in(path);
    if (doctor.is_enabled) {
        doctor_line(LINE_OK, "enabled: 'MEMPROFILE=5 %s' works too", name);
    } else if (goes_through) {
        doctor_line(LINE_OK, "stand-in: 'MEMPROFILE=5 %s' works too", name);
    } else if (loads && !is_hidden) {
        doctor_line(LINE_NOTE, "not enabled: 'MEMPROFILE=5 %s' does nothing until", name);
        doctor_line(LINE_DETAIL, "%s enable", doctor.quoted_self);
    } else if (by_name && launcher_has_stand_in(name, NULL)) {
        doctor_line(LINE_NOTE, "%s: 'MEMPROFILE=5 %s' does nothing until",
                    is_hidden ? "before its stand-in on PATH" : "no stand-in", name);
        doctor_line(LINE_DETAIL, "eval \"$(%s env)\"", doctor.quoted_self);
    }
}

void doctor_check_launcher(const char *command)
{
    struct error error;
    struct component_answer found;
    char path[PATH_MAX];

    doctor_line(LINE_HEADING, "%s (%s): %s", text_basename(command),
                find_command(command, path) ? path : command, launch_version(command));
    bool loads = component_probe(command, true, &found, &error) == 0;
    doctor.uses_component = loads && !text_equal(doctor.transport, "agent");
    /* The probe would blame the launcher, which is not at fault. */
    if (!loads && doctor.component_is_broken && component_fits(command))
        error_set(&error, "it cannot load the component until the installation is mended");
    if (loads) {
        const char *version = found.pmix_version;
        const char *details = strstr(version, " (");

        doctor_line(LINE_OK, "it loads the component, with %.*s",
                    (int)(details ? (size_t)(details - version) : strlen(version)), version);
    } else if (text_equal(doctor.transport, "pmix")) {
        doctor_line(LINE_FAIL, "the pmix transport cannot work: %s", error.text);
        doctor_line(LINE_DETAIL, "export MEMPROFILE_TRANSPORT=auto    # and drop --transport");
        return;
    } else if (component_fits(command)) {
        doctor_line(LINE_NOTE, "%s", error.text);
    }
    doctor_line(LINE_OK, "'memprofile run' will use the %s transport",
                doctor.uses_component ? "pmix" : "agent");
    doctor.is_enabled = loads && component_probe(command, false, &found, NULL) == 0;
    check_bare_variable(command, loads);
}

void doctor_check_path(void)
{
    static const char *const names[] = {COMMON_LAUNCHERS};
    SCOPED(words) seen = {0};
    char path[PATH_MAX];

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!find_command(names[i], path) ||
            (seen.list && text_is_one_of(path, (const char *const *)seen.list)))
            continue;
        words_add(&seen, "%s", path);
        doctor_check_launcher(names[i]);
    }
    if (seen.count == 0)
        doctor_line(LINE_NOTE,
                    "no launcher is on PATH; 'memprofile run' can still profile plain commands");
}
