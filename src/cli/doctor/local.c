/* The checks of this installation, and of a launcher on this host. */
#include "config.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/search_path.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"
#include "cli/doctor/examine.h"
#include "launchers/component.h"
#include "launchers/launch.h"
#include "proc/gpu/presence.h"
#include "record/settings.h"
#include "record/wire.h"
#include "sampler/gpu/reader.h"

static void check_link(struct doctor *doctor, const char *component)
{
    char *link = examine_link_path();
    char *real = realpath(link, NULL);
    char target[PATH_MAX] = "";
    bool is_link = readlink(link, target, sizeof target - 1) > 0;

    if (is_link && !text_equal(real, component)) {
        doctor_finding(doctor, real ? GRADE_NOTE : GRADE_FAIL, "%s is a %s: %s", link,
                       real ? "link to another installation" : "dangling link", target);
        doctor_detail("%s enable", doctor->quoted_self);
    }
    free(real);
    free(link);
}

void doctor_check_installation(struct doctor *doctor)
{
    static const char *const names[] = {"PMIx component", "preload hook", "agent"};
    char paths[PART_COUNT][PATH_MAX] = {""};
    struct error error;

    doctor_heading(PACKAGE_STRING " (%s)", doctor->self);
    for (enum part part = 0; part < PART_COUNT; part++) {
        bool loads = examine_part(part, paths[part], &error) == 0;

        doctor->component_is_broken |= part == PART_COMPONENT && !loads;
        if (loads)
            doctor_finding(doctor, GRADE_OK, "%s: %s", names[part], paths[part]);
        else
            doctor_finding(doctor, GRADE_FAIL, "%s: %s", names[part], error.text);
    }
    if (doctor->failures)
        doctor_detail("make install    # in memprofile's build folder");
    check_link(doctor, paths[PART_COMPONENT]);
    if (examine_pss(getpid()))
        doctor_finding(doctor, GRADE_OK, "PSS can be read on this host");
    else
        doctor_finding(doctor, GRADE_FAIL,
                       "PSS cannot be read here: it takes /proc and CONFIG_PROC_PAGE_MONITOR");
}

static void introduce(const char *command)
{
    char *path = find_command(command);
    char *version = launch_version(command);

    doctor_heading("%s (%s): %s", text_basename(command), path ? path : command, version);
    free(version);
    free(path);
}

/* Whether MEMPROFILE alone works with this command. `loads` is true of an Open MPI that can be
 * enabled. */
static void check_bare_variable(struct doctor *doctor, const char *command, bool loads,
                                bool enabled)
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
    if (enabled) {
        doctor_finding(doctor, GRADE_OK, "enabled: 'MEMPROFILE=5 %s' works too", name);
    } else if (goes_through) {
        doctor_finding(doctor, GRADE_OK, "stand-in: 'MEMPROFILE=5 %s' works too", name);
    } else if (loads && !is_hidden) {
        doctor_finding(doctor, GRADE_NOTE, "not enabled: 'MEMPROFILE=5 %s' does nothing until",
                       name);
        doctor_detail("%s enable", doctor->quoted_self);
    } else if (by_name && launcher_has_stand_in(name, NULL)) {
        doctor_finding(doctor, GRADE_NOTE, "%s: 'MEMPROFILE=5 %s' does nothing until",
                       is_hidden ? "before its stand-in on PATH" : "no stand-in", name);
        doctor_detail("eval \"$(%s env)\"", doctor->quoted_self);
    }
}

struct launcher_support doctor_check_launcher(struct doctor *doctor, const char *command)
{
    struct error error = {"it is not Open MPI's launcher"};
    struct component_answer found;

    introduce(command);
    bool loads = component_fits(command) && component_probe(command, true, &found, &error) == 0;
    struct launcher_support support = {.component = loads && !doctor->wants_agent};
    /* The probe would blame the launcher, which is not at fault. */
    if (!loads && doctor->component_is_broken && component_fits(command))
        error_set(&error, "it cannot load the component until the installation is mended");
    if (loads) {
        const char *version = found.pmix_version;
        const char *details = strstr(version, " (");

        doctor_finding(doctor, GRADE_OK, "it loads the component, with %.*s",
                       (int)(details ? (size_t)(details - version) : strlen(version)), version);
    } else if (doctor->wants_pmix) {
        doctor_finding(doctor, GRADE_FAIL, "the pmix transport cannot work: %s", error.text);
        doctor_detail("export MEMPROFILE_TRANSPORT=auto    # and drop --transport");
        return support;
    } else if (component_fits(command)) {
        doctor_finding(doctor, GRADE_NOTE, "%s", error.text);
    }
    doctor_finding(doctor, GRADE_OK, "'memprofile run' will use the %s transport",
                   support.component ? "pmix" : "agent");
    support.enabled = loads && component_probe(command, false, &found, NULL) == 0;
    check_bare_variable(doctor, command, loads, support.enabled);
    return support;
}

void doctor_check_path(struct doctor *doctor)
{
    static const char *const names[] = {COMMON_LAUNCHERS};
    char *paths[COUNT_OF(names)];
    bool any = false;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool is_new = (paths[i] = find_command(names[i])) != NULL;

        for (size_t earlier = 0; earlier < i; earlier++)
            is_new &= !text_equal(paths[earlier], paths[i]);
        if (is_new)
            doctor_check_launcher(doctor, names[i]);
        any |= is_new;
    }
    if (!any)
        doctor_finding(doctor, GRADE_NOTE,
                       "no launcher is on PATH; 'memprofile run' can still profile plain commands");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        free(paths[i]);
}

static int ask(struct procfs *fs, struct arena *arena, struct entry *answer, struct error *error)
{
    struct buffer question = {0};
    pid_t pid;
    int socket = gpu_process_start(fs, true, &pid, error);
    ssize_t length = 0;

    if (socket < 0)
        return -1;
    char *message = xcalloc(GPU_MAX_MESSAGE, 1);
    wire_encode(&(struct entry){.kind = ENTRY_GPU_QUESTION}, &question);
    if (send(socket, question.data, question.length, MSG_NOSIGNAL) > 0)
        length = recv(socket, message, GPU_MAX_MESSAGE, 0);
    int status = length > 0 ? wire_decode(message, (size_t)length, arena, answer, error)
                            : fail(error, "the driver did not answer");
    close(socket);
    free(message);
    buffer_release(&question);
    return status;
}

void doctor_check_gpus(struct doctor *doctor)
{
    struct procfs fs = {0};
    struct arena arena = {0};
    struct settings settings;
    struct entry answer = {0};
    struct error error;
    const struct gpu_use *use = &answer.gpu_answer.use;

    if (settings_load(&settings, NULL, &error) == 0 && settings.sampling.gpu &&
        (settings.sampling.gpu_required || gpu_is_present(&fs))) {
        const char *problem = ask(&fs, &arena, &answer, &error) < 0 ? error.text : use->problem;

        if (problem)
            doctor_finding(doctor, GRADE_NOTE, "GPU memory cannot be read on this host: %s",
                           problem);
        for (size_t i = 0; !problem && i < use->device_count; i++)
            doctor_finding(doctor, GRADE_OK, "GPU %s: %s", use->devices[i].id,
                           use->devices[i].name ? use->devices[i].name : "(no name)");
    }
    arena_release(&arena);
    procfs_release(&fs);
}
