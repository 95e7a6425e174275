/* What can be learned on one host, about our files and about the launch that we are part of. */
#include "cli/doctor/doctor.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/install.h"
#include "base/search_path.h"
#include "base/subprocess.h"
#include "cli/commands.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "proc/process.h"

enum {
    LOADER_TIMEOUT_MS = 20000,
    LINGER_S = 2
};

/* The component takes symbols from its daemon, so we cannot open it. The loader's own trace, which
 * is what ldd prints, runs none of a file's code. */
int examine_part(enum part part, char path[static PATH_MAX], struct error *error)
{
    static const char *const files[] = {(COMPONENT_FOLDER "/" COMPONENT_FILE), PRELOAD_FILE,
                                        AGENT_FILE};
    SCOPED(buffer) trace = {0};

    if ((part == PART_HOOK ? install_find_library : install_find_private)(files[part], path,
                                                                          error) < 0)
        return -1;
    int file = open(path, O_RDONLY);
    char *preload = lasting("LD_PRELOAD=/proc/self/fd/%d", file);
    char *settings[] = {"LD_TRACE_LOADED_OBJECTS=1", part == PART_AGENT ? "LD_PRELOAD=" : preload,
                        NULL};
    int status = capture((char *[]){part == PART_AGENT ? path : "/proc/self/exe", NULL}, settings,
                         LOADER_TIMEOUT_MS, &trace);
    const char *text = buffer_text(&trace);
    const char *fault = strstr(text, "not found");

    if (!fault)
        fault = strstr(text, "cannot be preloaded");
    while (fault && fault > text && !strchr("\n\t", fault[-1]))
        fault--;
    if (fault)
        error_set(error, "cannot load %s: %.*s", path, (int)strcspn(fault, "\n"), fault);
    else if (status != 0)
        error_set(error, "cannot load %s: it is damaged or may not be run", path);
    if (file >= 0)
        close(file);
    return fault || status != 0 ? -1 : 0;
}

bool examine_pss(pid_t pid)
{
    SCOPED(procfs) fs = {0};
    struct walk walk;

    return process_walk(&fs, pid, &walk) == 0 && walk.pss > 0;
}

static unsigned examine_daemon(void)
{
    SCOPED(procfs) fs = {0};
    struct identity ancestor = {.parent = getppid()};
    struct rank_identity rank;
    const struct launcher *launcher = launcher_of_rank(environ, &rank);
    enum command_role role;
    bool found = false;
    unsigned facts = 0;

    while (!found && ancestor.parent > 0 && process_identify(&fs, ancestor.parent, &ancestor) == 0)
        found = launcher_of_daemon(ancestor.name) ||
                launcher_of_command(ancestor.name, false, NULL, NULL, &role);
    const char *maps = found ? procfs_read(&fs, "/proc/%d/maps", ancestor.pid) : NULL;
    if (maps && strstr(maps, COMPONENT_FILE))
        facts |= FACT_DAEMON_LOADED;
    if (found && examine_pss(ancestor.pid))
        facts |= FACT_DAEMON_PSS;
    if (launcher && launcher->root_daemons)
        facts |= FACT_ROOT_DAEMON;
    return facts;
}

static int probe(int argc, char **argv)
{
    struct utsname system = {0};
    char path[PATH_MAX];
    unsigned facts = FACT_INSTALLED | examine_daemon();

    (void)argc, (void)argv;
    if (examine_part(PART_COMPONENT, path, NULL) == 0)
        facts |= FACT_COMPONENT_LOADS;
    if (examine_part(PART_HOOK, path, NULL) == 0 && examine_part(PART_AGENT, path, NULL) == 0)
        facts |= FACT_AGENT_LOADS;
    /* Another process's, as a sampler must read it. */
    if (examine_pss(getppid()))
        facts |= FACT_RANK_PSS;
    if (getenv(JOINED_VARIABLE))
        facts |= FACT_JOINED;
    if (access(lasting("%s" ENABLED_LINK, home_folder()), R_OK) == 0)
        facts |= FACT_LINKED;
    uname(&system);
    printf(PROBE_ANSWER "%u %s\n", facts, system.nodename);
    fflush(stdout);
    /* The agent lives as long as its ranks, and needs time to connect. */
    if (facts & FACT_JOINED &&
        mmap(NULL, PROBE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
             -1, 0) != MAP_FAILED)
        sleep(LINGER_S);
    return STATUS_OK;
}

const struct command doctor_probe_command = {.name = PROBE_COMMAND, .run = probe};

bool examine_is_static(const char *command)
{
    char path[PATH_MAX];
    int file =
        open(find_command(command, path) ? path : command, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ElfW(Ehdr) header;
    bool is_static = file >= 0 && pread(file, &header, sizeof header, 0) == sizeof header &&
                     memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                     header.e_phentsize == sizeof(ElfW(Phdr));

    for (size_t i = 0; is_static && i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t offset = (off_t)(header.e_phoff + i * sizeof segment);

        is_static = pread(file, &segment, sizeof segment, offset) == sizeof segment &&
                    segment.p_type != PT_INTERP;
    }
    if (file >= 0)
        close(file);
    return is_static;
}
