/* The checks that start a probe on the job's hosts. */
#include "cli/doctor/doctor.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/keyed_list.h"
#include "base/subprocess.h"
#include "base/units.h"
#include "cli/cli.h"
#include "record/reader.h"

enum {
    MAX_RANGES = 6,
    MAX_QUOTED_LINES = 8
};

enum trial_kind {
    TRIAL_STOCK, /* the launcher alone */
    TRIAL_PMIX,  /* under `run`, as are the rest */
    TRIAL_AGENT,
    TRIAL_EXEC, /* with agents started by `memprofile exec` */
};

struct host {
    const char *name;
    unsigned facts; /* of enum fact: those that all of its ranks found */
    int64_t probes;
};

/* The last trial launch. Our probe takes the place of the user's program, and each rank says what
 * it finds. */
static struct {
    struct keyed_list hosts; /* by name, in natural order */
    struct words others;     /* the lines of output that are not answers */
    struct words picked;     /* the hosts of the last finding */
} trial;

/* Every host has a shell, so one that lacks our files still answers. No rank fails, as the
 * launcher would then end the others. */
static const char script[] = "\"$0\" " PROBE_COMMAND " || echo " PROBE_ANSWER "0 `uname -n`";

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(struct host *const *)a)->name, (*(struct host *const *)b)->name);
}

static void read_answers(char *output)
{
    for (char *line; (line = strsep(&output, "\n"));) {
        char *at = strstr(line, PROBE_ANSWER);
        unsigned facts = at ? (unsigned)strtoul(at + strlen(PROBE_ANSWER), &at, 10) : 0;

        if (at && *at++ == ' ') {
            size_t length = strcspn(at, " \r&<");
            struct host *host = keyed_item(&trial.hosts, at, length, sizeof *host);

            host->name = must((void *)arena_intern(&trial.hosts.arena, at, length));
            host->facts = host->probes++ ? host->facts & facts : facts;
        } else if (line[strspn(line, "-= \t\r")]) {
            words_add(&trial.others, "%.200s", line);
        }
    }
    SORT(trial.hosts.items, trial.hosts.count, by_name);
}

static struct host *find_host(const struct node *node)
{
    return node ? table_get(&trial.hosts.index, node->host, strlen(node->host)) : NULL;
}

/* Under the agent transport node 0 is `run` itself, which proves nothing about an agent. */
static void read_record(const char *path, size_t first_node)
{
    SCOPED(record) record = {0};

    record_load(&record, path, NULL);
    for (size_t id = first_node; id < record.node_count; id++) {
        struct host *host = find_host(record.nodes[id]);
        const struct node_history *node =
            id < record.timelines.node_count ? record.timelines.nodes[id] : NULL;

        if (host)
            host->facts |= FACT_REACHED_HEAD;
        if (host && node &&
            node->series[SERIES_RANKS].statistics.rss.high >= host->probes * PROBE_BYTES)
            host->facts |= FACT_MEASURED;
    }
}

/* Returns the launcher's status, or UNKNOWN if it ran out of time. */
static int run_trial(enum trial_kind kind)
{
    static char *const settings[] = {
        "MEMPROFILE=", "MEMPROFILE_LIMIT=", "MEMPROFILE_SPOOL=", "MEMPROFILE_TIMEOUT=5", NULL};
    SCOPED(buffer) output = {0};
    SCOPED(words) command = {0};
    int file = memfd_create("record", MFD_CLOEXEC);
    char *record = lasting("/proc/%d/fd/%d", getpid(), file);

    if (file < 0)
        cli_die("cannot make a file for the probe's record: %s", strerror(errno));
    if (kind != TRIAL_STOCK)
        words_extend(&command,
                     (char *[]){doctor.self, "run", "--format", "none", "-o", record, "--transport",
                                kind == TRIAL_PMIX ? "pmix" : "agent", "--", NULL});
    words_extend(&command, doctor.trial.list);
    if (kind == TRIAL_EXEC)
        words_extend(&command, (char *[]){doctor.self, "exec", "--", NULL});
    words_extend(&command, (char *[]){"/bin/sh", "-c", (char *)script, doctor.self, NULL});
    int status = capture(command.list, settings, doctor.timeout_ms, &output);
    keyed_list_release(&trial.hosts);
    words_release(&trial.others);
    read_answers(output.data);
    read_record(record, kind == TRIAL_PMIX ? 0 : 1);
    return status;
}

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

    return digits > 0 && strcmp(next, lasting("%.*s%0*llu", stem, name, digits,
                                              strtoull(name + stem, NULL, 10) + 1)) == 0;
}

/* As "n[1-3],n7", for reading. */
static const char *shorten(char *const *names, size_t count)
{
    SCOPED(words) ranges = {0};
    size_t next = 0;

    while (next < count && ranges.count < MAX_RANGES) {
        const char *first = names[next++];
        const char *last = first;
        int stem = stem_length(first);

        while (next < count && is_next(last, names[next]))
            last = names[next++];
        if (first == last)
            words_add(&ranges, "%s", first);
        else
            words_add(&ranges, "%.*s[%s-%s]", stem, first, first + stem, last + stem);
    }
    const char *text = words_join(&ranges, ",");
    return next < count ? lasting("%s and %zu more", text, count - next) : text;
}

/* Pick the hosts that have all facts of `with` and none of `without`, and say this of them. False
 * if there is none. */
static bool tell(enum line_kind kind, unsigned with, unsigned without, const char *finding)
{
    words_release(&trial.picked);
    for (size_t i = 0; i < trial.hosts.count; i++) {
        const struct host *host = trial.hosts.items[i];

        if ((host->facts & (with | without)) == with)
            words_add(&trial.picked, "%s", host->name);
    }
    if (trial.picked.count > 0)
        doctor_line(kind, "%s: %s", shorten(trial.picked.list, trial.picked.count), finding);
    return trial.picked.count > 0;
}

/* Judge one fact on the hosts that have `given`. True if some lack it; they stay picked. */
static bool lacking(unsigned given, enum fact fact, const char *good, const char *bad)
{
    tell(LINE_OK, given | fact, 0, good);
    return tell(LINE_FAIL, given, fact, bad);
}

static void suggest_run(const char *flags, bool exec)
{
    doctor_line(LINE_DETAIL, "%s run %s-- %s %s%s%s", doctor.quoted_self, flags,
                doctor_quote(doctor.launcher.list), exec ? doctor.quoted_self : "",
                exec ? " exec -- " : "",
                *doctor.program ? doctor_quote(doctor.program) : "PROGRAM");
}

static void suggest_copy(void)
{
    char folder[PATH_MAX];

    if (install_find_private(".", folder, NULL) == 0)
        doctor_line(LINE_DETAIL, "for host in %s; do rsync -aR %s \"$host\":/; done",
                    doctor_quote(trial.picked.list),
                    doctor_quote((char *[]){doctor.self, folder, NULL}));
}

/* False if no host answered. */
static bool launch(enum trial_kind kind)
{
    int status = run_trial(kind);

    /* An incomplete profile is explained host by host. */
    if (trial.hosts.count > 0 && (status == 0 || status == STATUS_INCOMPLETE))
        return true;
    if (status == UNKNOWN)
        doctor_line(LINE_FAIL,
                    "the probe did not end within %s: a host may be down, or the job in a queue "
                    "(see --timeout)",
                    format_duration(doctor.timeout_ms).text);
    else
        doctor_line(LINE_FAIL, "the launch ended with status %d, and %zu of the hosts answered",
                    status, trial.hosts.count);
    for (size_t i = 0; i < MAX_QUOTED_LINES && i < trial.others.count; i++)
        doctor_line(LINE_DETAIL, "| %s", trial.others.list[i]);
    doctor_line(LINE_DETAIL, "%s hostname    # does the launcher work without memprofile?",
                doctor_quote(doctor.launcher.list));
    return trial.hosts.count > 0;
}

static void judge_files(enum fact loads)
{
    if (tell(LINE_FAIL, 0, FACT_INSTALLED,
             "this installation is missing, or does not run; use a shared folder, or copy it"))
        suggest_copy();
    if (lacking(FACT_INSTALLED, loads,
                loads == FACT_AGENT_LOADS ? "the hook and the agent load" : "the component loads",
                "a part of this installation, or a library that it needs, is missing"))
        suggest_copy();
}

static void judge_pss(void)
{
    lacking(FACT_INSTALLED, FACT_RANK_PSS, "the ranks' PSS can be read",
            "the ranks' PSS cannot be read: it takes /proc and CONFIG_PROC_PAGE_MONITOR");
    tell(LINE_OK, FACT_DAEMON_PSS, 0, "the daemon's PSS can be read");
    tell(LINE_NOTE, FACT_ROOT_DAEMON, FACT_DAEMON_PSS,
         "the daemon belongs to root, so its row has RSS and no PSS; this is expected");
    tell(LINE_NOTE, FACT_INSTALLED, FACT_ROOT_DAEMON | FACT_DAEMON_PSS,
         "the daemon's PSS cannot be read; the ranks' figures do not need it");
}

static void check_component(void)
{
    if (!launch(TRIAL_PMIX))
        return;
    judge_files(FACT_COMPONENT_LOADS);
    if (lacking(FACT_COMPONENT_LOADS, FACT_DAEMON_LOADED,
                "under 'run', the daemon loads the component",
                "under 'run', the daemon does not load the component; use agents"))
        suggest_run("--transport agent ", false);
    judge_pss();
}

static void check_stock(void)
{
    if (!launch(TRIAL_STOCK))
        return;
    tell(LINE_OK, FACT_DAEMON_LOADED, 0, "without 'run', the daemon loads the component");
    if (tell(LINE_FAIL, FACT_COMPONENT_LOADS, FACT_DAEMON_LOADED | FACT_LINKED,
             "not enabled there (home is not shared), so MEMPROFILE=5 misses these hosts"))
        doctor_line(LINE_DETAIL, "%s %s enable", doctor_quote(doctor.launcher.list),
                    doctor.quoted_self);
    if (tell(LINE_FAIL, FACT_LINKED, FACT_DAEMON_LOADED,
             "enabled, but the daemon does not load it, so MEMPROFILE=5 misses these hosts"))
        suggest_run("", false);
}

static void judge_reach(void)
{
    if (!lacking(FACT_AGENT_LOADS | FACT_JOINED, FACT_REACHED_HEAD, "the agent reaches this host",
                 "the agent does not reach this host"))
        return;
    const char *address = cli_variable("MEMPROFILE_ADDRESS");
    if (address) {
        doctor_line(LINE_DETAIL, "# offer every address of this host, not only %s:", address);
        suggest_run("--address '' ", doctor.uses_exec);
    } else {
        doctor_line(LINE_DETAIL, "# with a range that the firewall lets in:");
        suggest_run("--ports FIRST-LAST ", doctor.uses_exec);
    }
}

static void judge_exec(void)
{
    if (lacking(FACT_AGENT_LOADS, FACT_JOINED, "'memprofile exec' finds the run",
                "'memprofile exec' has neither the environment nor a shared home folder"))
        doctor_line(LINE_DETAIL, "# drop --export=NONE or -genvnone from the launcher");
}

static void check_agents(void)
{
    if (!launch(doctor.uses_exec ? TRIAL_EXEC : TRIAL_AGENT))
        return;
    judge_files(FACT_AGENT_LOADS);
    judge_pss();
    if (doctor.uses_exec) {
        judge_exec();
    } else if (lacking(FACT_AGENT_LOADS, FACT_JOINED, "the environment arrives",
                       "the environment does not arrive, so no rank would be seen")) {
        suggest_run("", true);
        if (!launch(TRIAL_EXEC))
            return;
        judge_exec();
    }
    judge_reach();
    if (lacking(FACT_JOINED | FACT_REACHED_HEAD, FACT_MEASURED,
                "the ranks' memory shows in the profile",
                "the ranks' memory does not show in the profile: the agent follows something else "
                "that has their variables, such as a site's script"))
        suggest_run("", true);
}

static void check_program(const char *program)
{
    if (!examine_is_static(program)) {
        doctor_line(LINE_NOTE, "%s is not run: a probe takes its place", program);
    } else if (doctor.uses_component || doctor.uses_exec) {
        doctor_line(LINE_OK, "%s is static, which works this way", program);
    } else {
        doctor_line(LINE_FAIL, "%s is static, so the hook cannot enter", program);
        suggest_run("", true);
    }
}

void doctor_check_hosts(void)
{
    doctor_line(LINE_HEADING, "Hosts of %s", doctor_quote(doctor.launcher.list));
    if (*doctor.program)
        check_program(*doctor.program);
    if (doctor.uses_component)
        check_component();
    else
        check_agents();
    if (doctor.is_enabled && trial.hosts.count > 0)
        check_stock();
}
