#include "cli/doctor/trial.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/subprocess.h"
#include "base/words.h"
#include "cli/doctor/examine.h"
#include "record/reader.h"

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

void trial_run(struct trial *trial, enum trial_kind kind, const char *self, char *const *launcher,
               int64_t timeout_ms)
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

void trial_release(struct trial *trial)
{
    for (size_t i = 0; i < trial->host_count; i++)
        free(trial->hosts[i].name);
    free(trial->hosts);
    buffer_release(&trial->others);
}
