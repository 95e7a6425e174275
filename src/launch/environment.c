#include "launch/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/hook.h"
#include "agent/variables.h"
#include "base/alloc.h"
#include "base/install.h"
#include "base/shell.h"
#include "base/text.h"
#include "launch/openmpi.h"
#include "launch/srun.h"
#include "node/reservation.h"
#include "proc/process.h"

void environment_clear(void)
{
    static const char *const names[] = {"MEMPROFILE",  CONTACT_VARIABLE, CONTACT_FILE_VARIABLE,
                                        HEAD_VARIABLE, JOINED_VARIABLE,  OUTER_STEP_VARIABLE,
                                        DOOR_VARIABLE};
    struct knock outer;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        unsetenv(names[i]);
    if (hook_identify(&outer))
        setenv(OUTER_STEP_VARIABLE, outer.step, 1);
}

static void append_to_variable(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *joined = xasprintf("%s%s%s", old ? old : "", old && *old ? ":" : "", value);

    if (!old || !strstr(old, value))
        setenv(name, joined, 1);
    free(joined);
}

int environment_add_preload(char preload[static PATH_MAX], struct error *error)
{
    if (install_find_private(PRELOAD_FILE, preload, error) < 0)
        return -1;
    if (strpbrk(preload, " :"))
        return fail(error, "LD_PRELOAD cannot name %s, because of the space or colon in it",
                    preload);
    append_to_variable("LD_PRELOAD", preload);
    /* A program built with AddressSanitizer refuses to start behind any preloaded library. Ours
     * replaces no function, so the order does not matter. */
    append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    return 0;
}

static void end_setting(struct buffer *out)
{
    buffer_add(out, "", 1);
}

static void add_hosts(struct buffer *out, struct procfs *fs, pid_t pid)
{
    static const char *const flags[] = {"-hosts", "--hosts",   "-host", "--host",
                                        "-H",     "-hostlist", NULL};
    const char *word = procfs_read(fs, "/proc/%d/cmdline", pid);

    for (const char *end = word ? word + fs->text.length : NULL, *next; word && word < end;
         word = next) {
        next = word + strlen(word) + 1;
        if (next < end && text_is_one_of(word, flags) &&
            strlen(next) < sizeof((struct knock *)0)->text) {
            buffer_printf(out, STEP_HOSTS_VARIABLE "=%s", next);
            end_setting(out);
            return;
        }
    }
}

static void add_memory_request(struct buffer *out, struct procfs *fs, pid_t pid)
{
    struct srun_request request = srun_memory_request(fs, pid);

    if (request.mib == UNKNOWN)
        return;
    buffer_printf(out, "%s=%lld", request.per_cpu ? MEM_PER_CPU_VARIABLE : MEM_PER_NODE_VARIABLE,
                  (long long)request.mib);
    end_setting(out);
}

/* Open MPI passes remote ranks only their daemon's environment, so the hook rides on the command
 * that starts the daemon. That is a command line: it names the file and does not hold the secret.
 */
static void add_launch_agent(struct buffer *out, struct procfs *fs, pid_t pid, const char *preload,
                             const char *contact_file)
{
    char link[32];
    char program[PATH_MAX] = "";
    char usual[PATH_MAX];

    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (readlink(link, program, sizeof program - 1) < 0)
        return;
    const char *name = text_basename(program);
    bool is_prrte = text_starts_with(name, "prte");
    if (!is_prrte && strcmp(name, "orterun") != 0)
        return;
    const char *variable = openmpi_agent_variable(is_prrte);
    const char *users = process_getenv(fs, pid, variable);
    buffer_printf(out, "%s=env ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=", variable);
    shell_quote(out, preload);
    buffer_add_text(out, " " CONTACT_FILE_VARIABLE "=");
    shell_quote(out, contact_file);
    openmpi_default_agent(is_prrte, program, usual);
    buffer_printf(out, " %s", users && *users ? users : usual);
    end_setting(out);
}

void environment_for_launcher(struct buffer *out, pid_t pid, const char *name, unsigned serial,
                              const char *preload, const char *contact_file)
{
    struct procfs fs = {0};

    if (strcmp(name, "srun") == 0) {
        add_memory_request(out, &fs, pid);
    } else if (strcmp(name, "salloc") != 0) {
        buffer_printf(out, STEP_VARIABLE "=mpiexec.%u", serial);
        end_setting(out);
        add_hosts(out, &fs, pid);
        if (contact_file)
            add_launch_agent(out, &fs, pid, preload, contact_file);
    }
    procfs_release(&fs);
}
