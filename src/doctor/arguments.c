#include "doctor/arguments.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/hook.h"
#include "base/alloc.h"
#include "base/text.h"
#include "launch/capture.h"
#include "launch/openmpi.h"

/* Names of flags, without dashes and with spaces between. */
struct dialect {
    const char *no_value;
    const char *one_value;
    const char *two_values;
    const char *redirects; /* each takes one value */
    const char *names_programs;
};

static const struct dialect srun = {
    "l label O overcommit s oversubscribe overlap exclusive exact u unbuffered v verbose Q quiet "
    "E H K k X Z",
    "A account C constraint c cpus-per-task D chdir G gpus gres J job-name jobid M clusters m "
    "distribution mem mem-per-cpu mpi N nodes n ntasks ntasks-per-node p partition q qos "
    "reservation t time w nodelist x exclude export cpu-bind mem-bind hint "
    "prolog epilog task-prolog task-epilog",
    "",
    "o ou out outp outpu output e er err erro error",
    "multi-prog",
};

static const struct dialect mpirun = {
    "oversubscribe allow-run-as-root tag-output report-bindings use-hwthread-cpus nolocal pernode "
    "genvnone genvall envnone envall l prepend-rank v verbose q quiet",
    "n np c N ppn npernode H host hosts hostlist f hostfile machinefile rankfile map-by rank-by "
    "bind-to x wdir wd path prefix launch-agent launcher launcher-exec bootstrap bootstrap-exec "
    "iface rmk genvlist envlist",
    "mca gmca omca prtemca pmixmca genv env",
    "output output-filename outfile-pattern errfile-pattern",
    "app configfile",
};

static bool is_listed(const char *list, const char *name, size_t length)
{
    for (size_t size; *list; list += size + (list[size] == ' ')) {
        size = strcspn(list, " ");
        if (size == length && strncmp(list, name, length) == 0)
            return true;
    }
    return false;
}

static bool is_runnable(const char *word)
{
    char *path = find_command(word);
    struct stat status;
    const char *file = path ? path : word;
    bool runs = stat(file, &status) == 0 && S_ISREG(status.st_mode) && access(file, X_OK) == 0;

    free(path);
    return runs;
}

/* For a flag that we do not know. A program may exist on the hosts and not here. */
static int guess_values(char *const *flag, struct error *error)
{
    const char *next = flag[1];

    if (!next || next[0] == '-' || is_runnable(next))
        return 0;
    if ((isdigit((unsigned char)next[0]) && !strchr(next, '/')) || access(next, F_OK) == 0)
        return 1;
    return fail(error,
                "cannot tell whether '%.60s' is the value of %.60s or your program; leave it out, "
                "or write %.60s=VALUE",
                next, flag[0], flag[0]);
}

/* How many words after `flag` are its values, or -1. */
static int count_values(const struct dialect *dialect, char *const *flag, bool *redirects,
                        struct error *error)
{
    const char *name = *flag + strspn(*flag, "-");
    /* srun's short flags can be joined to their values, as in -N2. */
    bool is_short = dialect == &srun && name == *flag + 1 && *name;
    /* They can be joined to each other too, as in -lo FILE. */
    while (is_short && name[1] && is_listed(dialect->no_value, name, 1))
        name++;
    size_t length = is_short ? 1 : strcspn(name, "=");

    *redirects = is_listed(dialect->redirects, name, length);
    if (is_listed(dialect->names_programs, name, length))
        return fail(error, "%.60s would start your programs; give the hosts as flags", *flag);
    if (name[length] || is_listed(dialect->no_value, name, length))
        return 0;
    if (is_listed(dialect->two_values, name, length))
        return strstr(name, "env") && flag[1] && strchr(flag[1], '=') ? 1 : 2;
    if (*redirects || is_listed(dialect->one_value, name, length))
        return 1;
    return guess_values(flag, error);
}

static char **skip_exec(char **program, bool *uses_exec)
{
    *uses_exec = program[0] && strcmp(text_basename(program[0]), "memprofile") == 0 &&
                 text_equal(program[1], "exec");
    if (*uses_exec)
        program += text_equal(program[2], "--") ? 3 : 2;
    return program;
}

int launch_line_parse(struct launch_line *line, char **words, struct error *error)
{
    const char *name = text_basename(words[0]);
    const struct dialect *dialect = strcmp(name, "srun") == 0 ? &srun : &mpirun;
    size_t given = 0;
    size_t kept = 0;

    *line = (struct launch_line){0};
    if (strcmp(name, "salloc") == 0 || strcmp(name, "sbatch") == 0)
        return fail(error, "%s starts no ranks; use 'memprofile doctor -- srun' inside it", name);
    if (!hook_is_launcher(name) && !openmpi_may_be(words[0]))
        return fail(error, "'%.60s' is not a launcher: give mpirun, mpiexec or srun", words[0]);
    if (!is_runnable(words[0]))
        return fail(error, "%.200s: command not found", words[0]);
    *XAPPEND(line->launcher, given) = *words;
    *XAPPEND(line->trial, kept) = *words++;
    while (*words && **words == '-' && strcmp(*words, "--") != 0) {
        const char *flag = *words;
        bool redirects;
        int values = count_values(dialect, words, &redirects, error);

        if (values < 0)
            return -1;
        for (int i = 0; i <= values; i++, words++) {
            if (!*words)
                return fail(error, "%.60s lacks its value", flag);
            *XAPPEND(line->launcher, given) = *words;
            if (!redirects)
                *XAPPEND(line->trial, kept) = *words;
        }
    }
    XAPPEND(line->launcher, given);
    XAPPEND(line->trial, kept);
    line->program = skip_exec(words + text_equal(*words, "--"), &line->uses_exec);
    return 0;
}

void launch_line_release(struct launch_line *line)
{
    free(line->launcher);
    free(line->trial);
}
