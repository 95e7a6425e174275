#include "launchers/openmpi_inside.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "proc/process.h"

#define FORWARDED_BY_ORTE "OMPI_MCA_memprofile_"
#define FORWARDED_BY_PRRTE "PMIX_MCA_memprofile_"

static const char *plain_name(const char *path)
{
    const char *name = text_basename(path);

    return text_starts_with(name, OPENMPI_NAME_PREFIX) ? name + strlen(OPENMPI_NAME_PREFIX) : name;
}

enum openmpi_role openmpi_role(const char *file, const char *called)
{
    static const char *const daemons[] = {"orted", "prted", NULL};
    static const char *const launchers[] = {"orterun", "prte", "prterun", NULL};

    if (text_is_one_of(plain_name(file), daemons))
        return OPENMPI_DAEMON;
    /* Under its own name, prte is a standing virtual machine and has no job to time. */
    return text_is_one_of(plain_name(file), launchers) && strcmp(plain_name(called), "prte") != 0
               ? OPENMPI_LAUNCHER
               : OPENMPI_NONE;
}

enum openmpi_role openmpi_own_role(void)
{
    char file[PATH_MAX] = "";

    if (readlink("/proc/self/exe", file, sizeof file - 1) < 0)
        return OPENMPI_NONE;
    return openmpi_role(file, program_invocation_short_name);
}

bool openmpi_is_orte(void)
{
    return dlsym(RTLD_DEFAULT, "orte_process_info") != NULL;
}

const char *openmpi_forwarded(const char *name)
{
    char variables[128];

    snprintf(variables, sizeof variables, FORWARDED_BY_ORTE "%s " FORWARDED_BY_PRRTE "%s", name,
             name);
    const char *text = environment_get(environ, variables);
    /* It went through a shell, and may still have its quotes. */
    return text ? text + strspn(text, "\"'") : NULL;
}

void openmpi_forward(const char *name, const char *text)
{
    char variable[64];

    snprintf(variable, sizeof variable, "%s%s",
             openmpi_is_orte() ? FORWARDED_BY_ORTE : FORWARDED_BY_PRRTE, name);
    setenv(variable, text, 1);
}

/* A daemon that ssh has started may be in no job. */
bool component_profiles_job(void)
{
    const char *theirs = openmpi_forwarded(FORWARDED_JOB);
    const char *ours = launcher_scheduler_job(environ);

    return openmpi_forwarded(FORWARDED_SAMPLING) &&
           (!theirs || !ours ||
            (text_starts_with(theirs, ours) && strchr("\"'", theirs[strlen(ours)])));
}

/* From version 5, mpirun replaces itself with prterun. */
const char *component_launcher_name(const char *name)
{
    return strcmp(plain_name(name), "prterun") == 0 && getenv("OMPI_VERSION") ? COMPONENT_LAUNCHER
                                                                              : name;
}

/* A current PMIx adds its own folders to the path. An old one needs them named. */
#define SYSTEM_FOLDER "SYS_DEFAULT"
#define BOTH_FOLDERS SYSTEM_FOLDER ":USER_DEFAULT"

enum pmix_age openmpi_pmix_age(const char *version)
{
    char *at = strpbrk(version, "0123456789");
    long number = 0;

    if (!at)
        return PMIX_AGE_UNSUPPORTED;
    for (int part = 0; part < 3; part++) {
        number = number * 100 + clamp64(strtol(at, &at, 10), 0, 99);
        at += *at == '.';
    }
    return number < 30200    ? PMIX_AGE_UNSUPPORTED
           : number <= 40200 ? PMIX_AGE_OLD
                             : PMIX_AGE_CURRENT;
}

/* PMIx 4.2.0 crashes if it is told to search the user's folder, and there is none. */
static const char *default_folders(void)
{
    const char *home = getenv("HOME");
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s" USER_COMPONENT_FOLDER, home ? home : "");
    return access(folder, F_OK) == 0 ? BOTH_FOLDERS : SYSTEM_FOLDER;
}

char *openmpi_path_with(const char *folder, enum pmix_age age, const char *users)
{
    const char *rest = users && *users ? users : age == PMIX_AGE_OLD ? default_folders() : "";
    char *path;

    return asprintf(&path, "%s%s%s", folder, *rest ? ":" : "", rest) < 0 ? NULL : path;
}

static bool ends_with(const char *text, size_t length, const char *end)
{
    return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

const char *openmpi_path_without(const char *path)
{
    size_t length = path ? strcspn(path, ":") : 0;

    if (!ends_with(path, length, "/memprofile/" COMPONENT_FOLDER) &&
        !ends_with(path, length, "/memprofile/" OLD_COMPONENT_FOLDER))
        return path;
    const char *rest = path + length + (path[length] == ':');
    return *rest && strcmp(rest, SYSTEM_FOLDER) != 0 && strcmp(rest, BOTH_FOLDERS) != 0 ? rest
                                                                                        : NULL;
}

bool component_profiles_ancestor(void)
{
    SCOPED(procfs) fs = {0};
    struct identity ancestor = {.parent = getppid()};
    struct identity thread;
    bool found = component_profiles_job();

    while (!found && ancestor.parent > 0 && process_identify(&fs, ancestor.parent, &ancestor) == 0)
        FOR_EACH_PID (task, &fs, "/proc/%d/task", ancestor.pid)
            found |= process_identify(&fs, task.pid, &thread) == 0 && thread.is_thread &&
                     strcmp(thread.name, WORKER_NAME) == 0;
    return found;
}
