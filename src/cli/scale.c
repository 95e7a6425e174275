/* memprofile scale: how memory grows with the problem and the job, and the nodes to ask for. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "record/reader.h"
#include "record/settings.h"
#include "view/scale/scale.h"

static const struct cli_flag flags[] = {
    {"predict-size", 0, "N", "plan for a problem of size N"},
    {"node-memory", 0, "SIZE", "find the fewest nodes of SIZE that fit"},
    {"cores-per-node", 0, "N", "with at most N ranks on each"},
    {"predict-ranks", 0, "N", "predict for a job of N ranks"},
    {"ranks-per-host", 0, "N", "in that job (as in the largest run)"},
    {"metric", 0, "METRIC", "pss (the default), anon (part of it) or gpu"},
    {"sizes", 0, "A,B,...", "each record's size, if it was run without --size"},
    {"mark", 0, "NAME", "use the readings at this mark"},
    {"format", 0, "FORMAT", "table (the default), markdown, html or json"},
    {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {NULL, 0, NULL, NULL},
};

static int64_t problem_size(const char *flag, const char *text)
{
    struct error error;
    int64_t size = 0;

    if (text && parse_problem_size(text, &size, &error) < 0)
        cli_die("%s: %s", flag, error.text);
    return size;
}

static struct question read_question(void)
{
    const char *memory = cli_value("--node-memory");
    struct question question = {.size = problem_size("--predict-size", cli_value("--predict-size")),
                                .ranks = cli_number("--predict-ranks", 1, INT32_MAX, 0),
                                .ranks_per_host = cli_number("--ranks-per-host", 1, INT32_MAX, 0),
                                .cores = cli_number("--cores-per-node", 1, INT32_MAX, 0)};
    struct error error;

    if (memory && parse_size(memory, &question.node_memory, &error) < 0)
        cli_die("--node-memory: %s", error.text);
    if (memory && question.node_memory < MIB)
        cli_die("--node-memory: '%s' is less than 1 MiB; give a unit, as in 256G", memory);
    if (question.ranks_per_host && !question.ranks && !question_is_of_need(&question))
        cli_usage_error(&scale_command,
                        "--ranks-per-host needs --predict-ranks, --predict-size or --node-memory");
    if (question.ranks && question.ranks_per_host > question.ranks)
        cli_usage_error(&scale_command, "--ranks-per-host is more than --predict-ranks");
    if (question.cores && question.ranks_per_host > question.cores)
        cli_usage_error(&scale_command, "--ranks-per-host is more than --cores-per-node");
    return question;
}

/* One for each record, from --sizes; or else 0. */
static int64_t *read_sizes(struct arena *arena, size_t records)
{
    int64_t *sizes = must(arena_alloc(arena, records, sizeof *sizes));
    size_t count = 0;

    /* It is one of our own arguments, and so may be cut up. */
    for (char *list = (char *)cli_value("--sizes"); list; count++) {
        int64_t size = problem_size("--sizes", strsep(&list, ","));

        if (count < records)
            sizes[count] = size;
    }
    if (count > 0 && count != records)
        cli_die("--sizes needs one size for each record, in their order: it has %zu for %zu", count,
                records);
    return sizes;
}

static void add_run(struct study *study, struct record *record, const char *path, int64_t size)
{
    struct error error;

    if (record_load(record, path, &error) < 0)
        cli_die("%s", error.text);
    if (size && record->run.size > 0 && record->run.size != size)
        cli_die("%s was run with size %" PRId64 ", but --sizes gives it %" PRId64, path,
                record->run.size, size);
    record->run.size = size ? size : record->run.size;
    if (study->question.size && record->run.size <= 0)
        cli_die("%s has no size; run with --size, or give each record's with --sizes", path);
    const struct observation *added = study_add(study, record, path, cli_value("--mark"));

    if (!study_shows(study, added))
        say("skipping %s: %s", path, added->skipped);
    /* Only records with stacks stay in memory. */
    if (added->phase_count == 0)
        record_release(record);
}

static int run(int argc, char **argv)
{
    /* It lasts until the process ends, and so do the records in its arena. */
    static struct study study;

    cli_read_flags(&scale_command, argc, argv);
    const char *metric = cli_value("--metric"), *format_name = cli_value("--format");
    enum cli_format format = format_name ? cli_format(format_name, CLI_JSON) : CLI_TABLE;
    size_t count = (size_t)(argc - optind);
    char **paths = argv + optind;

    study.question = read_question();
    if (metric)
        study.metric = (enum scale_metric)cli_choice("--metric", metric, scale_metric_names);
    if (count == 0)
        cli_usage_error(&scale_command, "name the records of runs of several sizes");
    if (question_is_of_need(&study.question) && study.metric != SCALE_PSS)
        cli_die("a plan cannot use --metric %s: a request must cover all of a job's memory",
                metric);
    const int64_t *sizes = read_sizes(&study.arena, count);
    struct record *records = must(arena_alloc(&study.arena, count, sizeof *records));

    for (size_t i = 0; i < count; i++)
        add_run(&study, &records[i], paths[i], sizes[i]);
    if (study.skipped_count == count && !question_is_of_need(&study.question))
        cli_die("no record is left to fit");
    study_solve(&study);
    FILE *out = output_open(cli_value("--output"), paths, count);

    if (format == CLI_JSON)
        scale_json(out, &study);
    else
        scale_write(out, (enum document_format)format, &study);
    output_close(out);
    return STATUS_OK;
}

const struct command scale_command = {
    .name = "scale",
    .arguments = "[FLAGS] RECORD...",
    .summary = "Predict a larger job's memory and nodes",
    .details = "Fits one law over the problem's size, the ranks and the ranks on a host. Each\n"
               "RECORD is one run: its peaks if it was watched, else its last timed snapshot.\n"
               "Run three sizes, on two or three numbers of ranks. With --stacks, each line gets\n"
               "its own law, and those that more ranks will not shrink are named:\n\n"
               "  memprofile run --stacks --size 1M -o 1M-4.jsonl -- mpirun -n 4 ./app 1000000\n"
               "  memprofile scale --predict-size 64M --node-memory 256G --cores-per-node 128 \\\n"
               "      *.jsonl\n\n"
               "Without a size or a node, it gives the PSS of a node's daemon, the launcher and\n"
               "the mean rank. An incomplete record is skipped. The exit status is 0 if there\n"
               "was a run to show, and 2 if not.\n",
    .flags = flags,
    .run = run,
};
