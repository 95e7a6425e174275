/* The checks that start a probe on the job's hosts. */
#include "cli/doctor/doctor.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/shell.h"
#include "base/subprocess.h"
#include "base/units.h"
#include "base/words.h"
#include "cli/doctor/examine.h"
#include "record/reader.h"

enum {
    MAX_RANGES = 6,
    MAX_QUOTED_LINES = 8
};

/* A trial launch: our probe takes the place of the user's program, and each rank says what it
 * finds. */

enum trial_kind {
    TRIAL_STOCK, /* the launcher alone */
    TRIAL_PMIX,  /* under `run`, as are the rest */
    TRIAL_AGENT,
    TRIAL_EXEC, /* with agents started by `memprofile exec` */
};

struct trial_host {
    char *name;
    unsigned facts; /* of enum fact: those that all of its ranks found */
    int64_t probes;
};

struct trial {
    struct trial_host *hosts; /* in natural order */
    size_t host_count;
    int status;           /* the launcher's; UNKNOWN if it ran out of time */
    struct buffer others; /* the lines of output that are not answers */
};

/* Every host has a shell, so one that lacks our files still answers. No rank fails, as the
 * launcher would then end the others. */
static const char script[] = "\"$0\" " PROBE_COMMAND " || echo " PROBE_ANSWER "0 `uname -n`";

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct trial_host *)a)->name, ((const struct trial_host *)b)->name);
}

static void read_answers(struct trial *trial, char *output)
{
    size_t kept = 0;

    for (char *line; (line = strsep(&output, "\n"));) {
        char *at = strstr(line, PROBE_ANSWER);
        char *name = NULL;
        unsigned facts = at ? (unsigned)strtoul(at + strlen(PROBE_ANSWER), &name, 10) : 0;

        if (at && *name == ' ') {
            name[1 + strcspn(name + 1, " \r&<")] = '\0';
            *XAPPEND(trial->hosts, trial->host_count) =
                (struct trial_host){xstrdup(name + 1), facts, 1};
        } else if (line[strspn(line, "-= \t\r")]) {
            buffer_printf(&trial->others, "%s\n", line);
        }
    }
    SORT(trial->hosts, trial->host_count, by_name);
    for (size_t i = 0; i < trial->host_count; i++) {
        if (kept > 0 && by_name(&trial->hosts[kept - 1], &trial->hosts[i]) == 0) {
            trial->hosts[kept - 1].facts &= trial->hosts[i].facts;
            trial->hosts[kept - 1].probes++;
            free(trial->hosts[i].name);
        } else {
            trial->hosts[kept++] = trial->hosts[i];
        }
    }
    trial->host_count = kept;
}

static struct trial_host *find_host(const struct trial *trial, const struct node *node)
{
    return node && trial->hosts
               ? bsearch(&(struct trial_host){.name = (char *)node->host}, trial->hosts,
                         trial->host_count, sizeof *trial->hosts, by_name)
               : NULL;
}

/* Under the agent transport node 0 is `run` itself, which proves nothing about an agent. */
static void read_record(struct trial *trial, const char *path, int32_t first_node)
{
    struct record record = {0};

    record_load(&record, path, NULL);
    for (size_t id = (size_t)first_node; id < record.timelines.node_count; id++) {
        const struct node_history *node = record.timelines.nodes[id];
        struct trial_host *host = node ? find_host(trial, node->node) : NULL;

        if (host && node->series[SERIES_RANKS].statistics.rss.high >= host->probes * PROBE_BYTES)
            host->facts |= FACT_MEASURED;
    }
    for (size_t id = (size_t)first_node; id < record.node_count; id++) {
        struct trial_host *host = find_host(trial, record.nodes[id]);

        if (host)
            host->facts |= FACT_REACHED_HEAD;
    }
    record_release(&record);
}

/* `self` is the path of the memprofile command. */
static void trial_run(struct trial *trial, enum trial_kind kind, const char *self,
                      char *const *launcher, int64_t timeout_ms)
{
    static char *const settings[] = {
        "MEMPROFILE=", "MEMPROFILE_LIMIT=", "MEMPROFILE_SPOOL=", "MEMPROFILE_TIMEOUT=5", NULL};
    const char *temporary = getenv("TMPDIR");
    char *folder = xasprintf("%s/memprofile.XXXXXX", temporary && *temporary ? temporary : "/tmp");
    struct buffer output = {0};
    struct words command = {0};

    *trial = (struct trial){.status = STATUS_BAD_INPUT};
    if (!mkdtemp(folder)) {
        buffer_printf(&trial->others, "cannot make a folder like %s; set TMPDIR\n", folder);
        free(folder);
        return;
    }
    char *record = xasprintf("%s/record", folder);
    if (kind != TRIAL_STOCK)
        words_extend(&command,
                     (char *[]){(char *)self, "run", "--format", "none", "-o", record,
                                "--transport", kind == TRIAL_PMIX ? "pmix" : "agent", "--", NULL});
    words_extend(&command, launcher);
    if (kind == TRIAL_EXEC)
        words_extend(&command, (char *[]){(char *)self, "exec", "--", NULL});
    words_extend(&command, (char *[]){"/bin/sh", "-c", (char *)script, (char *)self, NULL});
    trial->status = capture(command.list, settings, timeout_ms, &output);
    read_answers(trial, output.data);
    read_record(trial, record, kind == TRIAL_PMIX ? 0 : 1);
    unlink(record);
    rmdir(folder);
    buffer_release(&output);
    words_release(&command);
    free(record);
    free(folder);
}

static void trial_release(struct trial *trial)
{
    for (size_t i = 0; i < trial->host_count; i++)
        free(trial->hosts[i].name);
    free(trial->hosts);
    buffer_release(&trial->others);
}

struct visit {
    struct doctor *doctor;
    const struct launch_line *line;
    struct buffer launcher; /* this and the next are quoted for a shell */
    struct buffer program;
    struct trial trial;
    struct buffer names; /* the hosts last picked, shortened for reading */
    struct buffer words; /* all of them, for a shell */
};

/* Where the number that ends a name begins. */
static int stem_length(const char *name)
{
    size_t length = strlen(name);

    while (length > 0 && isdigit((unsigned char)name[length - 1]))
        length--;
    return (int)length;
}

static bool is_next(const char *name, const char *next)
{
    int stem = stem_length(name);
    int digits = (int)strlen(name + stem);
    char *expected =
        xasprintf("%.*s%0*llu", stem, name, digits, strtoull(name + stem, NULL, 10) + 1);
    bool follows = digits > 0 && shell_is_plain(name) && strcmp(expected, next) == 0;

    free(expected);
    return follows;
}

static bool matches(const struct trial_host *host, unsigned with, unsigned without)
{
    return (host->facts & (with | without)) == with;
}

/* Name the hosts that have all facts of `with` and none of `without`. False if there is none. */
static bool pick(struct visit *visit, unsigned with, unsigned without)
{
    const struct trial_host *hosts = visit->trial.hosts;
    size_t ranges = 0;
    size_t unnamed = 0;

    buffer_clear(&visit->names);
    buffer_clear(&visit->words);
    for (size_t first = 0, last = 0; first < visit->trial.host_count; first = ++last) {
        if (!matches(&hosts[first], with, without))
            continue;
        while (last + 1 < visit->trial.host_count && matches(&hosts[last + 1], with, without) &&
               is_next(hosts[last].name, hosts[last + 1].name))
            last++;
        const char *from = hosts[first].name;
        const char *to = hosts[last].name;
        const char *comma = ranges ? "," : "";
        int stem = stem_length(from);

        buffer_add_text(&visit->words, " ");
        if (first == last)
            shell_quote(&visit->words, from);
        else
            buffer_printf(&visit->words, "%.*s{%s..%s}", stem, from, from + stem, to + stem);
        if (++ranges > MAX_RANGES)
            unnamed += last - first + 1;
        else if (first == last)
            buffer_printf(&visit->names, "%s%s", comma, from);
        else
            buffer_printf(&visit->names, "%s%.*s[%s-%s]", comma, stem, from, from + stem,
                          to + stem);
    }
    if (unnamed)
        buffer_printf(&visit->names, " and %zu more", unnamed);
    return ranges > 0;
}

static bool tell(struct visit *visit, enum grade grade, unsigned with, unsigned without,
                 const char *finding)
{
    bool any = pick(visit, with, without);

    if (any)
        doctor_finding(visit->doctor, grade, "%s: %s", buffer_text(&visit->names), finding);
    return any;
}

/* Judge one fact on the hosts that have `given`. True if some lack it; they stay picked. */
static bool lacking(struct visit *visit, unsigned given, enum fact fact, const char *good,
                    const char *bad)
{
    tell(visit, GRADE_OK, given | fact, 0, good);
    return tell(visit, GRADE_FAIL, given, fact, bad);
}

static void suggest_run(struct visit *visit, const char *flags, bool exec)
{
    const char *self = visit->doctor->quoted_self;

    doctor_detail("%s run %s-- %s %s%s%s", self, flags, buffer_text(&visit->launcher),
                  exec ? self : "", exec ? " exec -- " : "", buffer_text(&visit->program));
}

static void suggest_copy(struct visit *visit)
{
    char folder[PATH_MAX];
    struct buffer quoted = {0};

    if (install_find_private(".", folder, NULL) < 0)
        return;
    shell_quote(&quoted, folder);
    doctor_detail("for host in%s; do rsync -aR %s %s \"$host\":/; done", buffer_text(&visit->words),
                  visit->doctor->quoted_self, buffer_text(&quoted));
    buffer_release(&quoted);
}

/* False if no host answered. */
static bool launch(struct visit *visit, enum trial_kind kind)
{
    struct trial *trial = &visit->trial;

    trial_release(trial);
    trial_run(trial, kind, visit->doctor->self, visit->line->trial, visit->doctor->timeout_ms);
    /* An incomplete profile is explained host by host. */
    if (trial->host_count > 0 && (trial->status == 0 || trial->status == STATUS_INCOMPLETE))
        return true;
    if (trial->status == UNKNOWN)
        doctor_finding(visit->doctor, GRADE_FAIL,
                       "the probe did not end within %s: a host may be down, or the job in a queue "
                       "(see --timeout)",
                       format_duration(visit->doctor->timeout_ms).text);
    else
        doctor_finding(visit->doctor, GRADE_FAIL,
                       "the launch ended with status %d, and %zu of the hosts answered",
                       trial->status, trial->host_count);
    const char *text = buffer_text(&trial->others);
    for (int i = 0; i < MAX_QUOTED_LINES && *text; i++, text += strcspn(text, "\n") + 1)
        doctor_detail("| %.*s", (int)min64((int64_t)strcspn(text, "\n"), 200), text);
    doctor_detail("%s hostname    # does the launcher work without memprofile?",
                  buffer_text(&visit->launcher));
    return trial->host_count > 0;
}

static void judge_files(struct visit *visit, enum fact loads)
{
    if (tell(visit, GRADE_FAIL, 0, FACT_INSTALLED,
             "this installation is missing, or does not run; use a shared folder, or copy it"))
        suggest_copy(visit);
    if (lacking(visit, FACT_INSTALLED, loads,
                loads == FACT_AGENT_LOADS ? "the hook and the agent load" : "the component loads",
                "a part of this installation, or a library that it needs, is missing"))
        suggest_copy(visit);
}

static void judge_pss(struct visit *visit)
{
    lacking(visit, FACT_INSTALLED, FACT_RANK_PSS, "the ranks' PSS can be read",
            "the ranks' PSS cannot be read: it takes /proc and CONFIG_PROC_PAGE_MONITOR");
    tell(visit, GRADE_OK, FACT_DAEMON_PSS, 0, "the daemon's PSS can be read");
    tell(visit, GRADE_NOTE, FACT_ROOT_DAEMON, FACT_DAEMON_PSS,
         "the daemon belongs to root, so its row has RSS and no PSS; this is expected");
    tell(visit, GRADE_NOTE, FACT_INSTALLED, FACT_ROOT_DAEMON | FACT_DAEMON_PSS,
         "the daemon's PSS cannot be read; the ranks' figures do not need it");
}

static void check_component(struct visit *visit)
{
    if (!launch(visit, TRIAL_PMIX))
        return;
    judge_files(visit, FACT_COMPONENT_LOADS);
    if (lacking(visit, FACT_COMPONENT_LOADS, FACT_DAEMON_LOADED,
                "under 'run', the daemon loads the component",
                "under 'run', the daemon does not load the component; use agents"))
        suggest_run(visit, "--transport agent ", false);
    judge_pss(visit);
}

static void check_stock(struct visit *visit)
{
    if (!launch(visit, TRIAL_STOCK))
        return;
    tell(visit, GRADE_OK, FACT_DAEMON_LOADED, 0, "without 'run', the daemon loads the component");
    if (tell(visit, GRADE_FAIL, FACT_COMPONENT_LOADS, FACT_DAEMON_LOADED | FACT_LINKED,
             "not enabled there (home is not shared), so MEMPROFILE=5 misses these hosts"))
        doctor_detail("%s %s enable", buffer_text(&visit->launcher), visit->doctor->quoted_self);
    if (tell(visit, GRADE_FAIL, FACT_LINKED, FACT_DAEMON_LOADED,
             "enabled, but the daemon does not load it, so MEMPROFILE=5 misses these hosts"))
        suggest_run(visit, "", false);
}

static void judge_reach(struct visit *visit)
{
    if (!lacking(visit, FACT_AGENT_LOADS | FACT_JOINED, FACT_REACHED_HEAD,
                 "the agent reaches this host", "the agent does not reach this host"))
        return;
    const char *address = getenv("MEMPROFILE_ADDRESS");
    if (address && *address) {
        doctor_detail("# offer every address of this host, not only %s:", address);
        suggest_run(visit, "--address '' ", visit->line->uses_exec);
    } else {
        doctor_detail("# with a range that the firewall lets in:");
        suggest_run(visit, "--ports FIRST-LAST ", visit->line->uses_exec);
    }
}

static void judge_exec(struct visit *visit)
{
    if (lacking(visit, FACT_AGENT_LOADS, FACT_JOINED, "'memprofile exec' finds the run",
                "'memprofile exec' has neither the environment nor a shared home folder"))
        doctor_detail("# drop --export=NONE or -genvnone from the launcher");
}

static void check_agents(struct visit *visit)
{
    bool uses_exec = visit->line->uses_exec;

    if (!launch(visit, uses_exec ? TRIAL_EXEC : TRIAL_AGENT))
        return;
    judge_files(visit, FACT_AGENT_LOADS);
    judge_pss(visit);
    if (uses_exec) {
        judge_exec(visit);
    } else if (lacking(visit, FACT_AGENT_LOADS, FACT_JOINED, "the environment arrives",
                       "the environment does not arrive, so no rank would be seen")) {
        suggest_run(visit, "", true);
        if (!launch(visit, TRIAL_EXEC))
            return;
        judge_exec(visit);
    }
    judge_reach(visit);
    if (lacking(visit, FACT_JOINED | FACT_REACHED_HEAD, FACT_MEASURED,
                "the ranks' memory shows in the profile",
                "the ranks' memory does not show in the profile: the agent follows something else "
                "that has their variables, such as a site's script"))
        suggest_run(visit, "", true);
}

static void check_program(struct visit *visit, bool component)
{
    const char *program = visit->line->program[0];

    if (!examine_is_static(program)) {
        doctor_finding(visit->doctor, GRADE_NOTE, "%s is not run: a probe takes its place",
                       program);
    } else if (component || visit->line->uses_exec) {
        doctor_finding(visit->doctor, GRADE_OK, "%s is static, which works this way", program);
    } else {
        doctor_finding(visit->doctor, GRADE_FAIL, "%s is static, so the hook cannot enter",
                       program);
        suggest_run(visit, "", true);
    }
}

void doctor_check_hosts(struct doctor *doctor, const struct launch_line *line,
                        struct launcher_support support)
{
    struct visit visit = {.doctor = doctor, .line = line};

    shell_join(&visit.launcher, line->launcher);
    shell_join(&visit.program, line->program[0] ? line->program : (char *[]){"PROGRAM", NULL});
    doctor_heading("Hosts of %s", buffer_text(&visit.launcher));
    if (line->program[0])
        check_program(&visit, support.component);
    if (support.component)
        check_component(&visit);
    else
        check_agents(&visit);
    if (support.enabled && visit.trial.host_count > 0)
        check_stock(&visit);
    trial_release(&visit.trial);
    buffer_release(&visit.launcher);
    buffer_release(&visit.program);
    buffer_release(&visit.names);
    buffer_release(&visit.words);
}
