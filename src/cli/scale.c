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

enum flag {
    FLAG_PREDICT_SIZE,
    FLAG_NODE_MEMORY,
    FLAG_CORES_PER_NODE,
    FLAG_PREDICT_RANKS,
    FLAG_RANKS_PER_HOST,
    FLAG_METRIC,
    FLAG_SIZES,
    FLAG_MARK,
    FLAG_FORMAT,
    FLAG_OUTPUT
};

struct request {
    struct question question;
    enum scale_metric metric;
    const char *sizes;
    const char *mark;
    enum cli_format format;
    const char *output;
};

static const struct cli_flag flags[] = {
    [FLAG_PREDICT_SIZE] = {"predict-size", 0, "N", "plan for a problem of size N"},
    [FLAG_NODE_MEMORY] = {"node-memory", 0, "SIZE", "find the fewest nodes of SIZE that fit"},
    [FLAG_CORES_PER_NODE] = {"cores-per-node", 0, "N", "with at most N ranks on each"},
    [FLAG_PREDICT_RANKS] = {"predict-ranks", 0, "N", "predict for a job of N ranks"},
    [FLAG_RANKS_PER_HOST] = {"ranks-per-host", 0, "N", "in that job (as in the largest run)"},
    [FLAG_METRIC] = {"metric", 0, "METRIC", "pss (the default), anon (part of it) or gpu"},
    [FLAG_SIZES] = {"sizes", 0, "A,B,...", "each record's size, if it was run without --size"},
    [FLAG_MARK] = {"mark", 0, "NAME", "use the readings at this mark"},
    [FLAG_FORMAT] = {"format", 0, "FORMAT", "table (the default), markdown, html or json"},
    [FLAG_OUTPUT] = {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {NULL, 0, NULL, NULL},
};

static const char *const metrics[] = {
    [SCALE_PSS] = "pss", [SCALE_ANON] = "anon", [SCALE_GPU] = "gpu", NULL};

/* The size at `index` in a list; UNKNOWN past its end, or without one. It exits if that is bad. */
static int64_t listed_size(const char *list, size_t index)
{
    struct error error;
    int64_t size;

    for (; list && index > 0; index--) {
        list = strchr(list, ',');
        list = list ? list + 1 : NULL;
    }
    if (!list)
        return UNKNOWN;
    char *item = xasprintf("%.*s", (int)strcspn(list, ","), list);
    int parsed = parse_problem_size(item, &size, &error);

    free(item);
    if (parsed < 0)
        cli_die("--sizes: %s", error.text);
    return size;
}

static void check_request(const struct request *request, size_t records)
{
    const struct question *question = &request->question;
    size_t count = 0;

    while (listed_size(request->sizes, count) != UNKNOWN)
        count++;
    if (request->sizes && count != records)
        cli_die("--sizes needs one size for each record, in their order: it has %zu for %zu", count,
                records);
    if (question->ranks_per_host && !question->ranks && !question_is_of_need(question))
        cli_usage_error(&scale_command,
                        "--ranks-per-host needs --predict-ranks, --predict-size or --node-memory");
    if (question->ranks && question->ranks_per_host > question->ranks)
        cli_usage_error(&scale_command, "--ranks-per-host is more than --predict-ranks");
    if (question->cores && question->ranks_per_host > question->cores)
        cli_usage_error(&scale_command, "--ranks-per-host is more than --cores-per-node");
    if (question_is_of_need(question) && request->metric != SCALE_PSS)
        cli_die("a plan cannot use --metric %s: a request must cover all of a job's memory",
                metrics[request->metric]);
}

static struct request parse_flags(int argc, char **argv)
{
    struct request request = {.format = CLI_TABLE};
    struct question *question = &request.question;
    struct error error;

    for (int flag; (flag = cli_next_flag(&scale_command, argc, argv)) >= 0;) {
        switch ((enum flag)flag) {
        case FLAG_PREDICT_RANKS:
            question->ranks = cli_count(&scale_command, "--predict-ranks", optarg, 1, INT32_MAX);
            break;
        case FLAG_RANKS_PER_HOST:
            question->ranks_per_host =
                cli_count(&scale_command, "--ranks-per-host", optarg, 1, INT32_MAX);
            break;
        case FLAG_NODE_MEMORY:
            if (parse_size(optarg, &question->node_memory, &error) < 0)
                cli_die("--node-memory: %s", error.text);
            if (question->node_memory < MIB)
                cli_die("--node-memory: '%s' is less than 1 MiB; give a unit, as in 256G", optarg);
            break;
        case FLAG_CORES_PER_NODE:
            question->cores = cli_count(&scale_command, "--cores-per-node", optarg, 1, INT32_MAX);
            break;
        case FLAG_METRIC:
            request.metric = (enum scale_metric)cli_choice("--metric", optarg, metrics);
            break;
        case FLAG_PREDICT_SIZE:
            if (parse_problem_size(optarg, &question->size, &error) < 0)
                cli_die("--predict-size: %s", error.text);
            break;
        case FLAG_SIZES:
            request.sizes = optarg;
            break;
        case FLAG_MARK:
            request.mark = optarg;
            break;
        case FLAG_FORMAT:
            request.format = cli_format(optarg, CLI_JSON);
            break;
        case FLAG_OUTPUT:
            request.output = optarg;
            break;
        }
    }
    if (optind == argc)
        cli_usage_error(&scale_command, "name the records of runs of several sizes");
    check_request(&request, (size_t)(argc - optind));
    return request;
}

/* Load a record, and give it its size from --sizes. The caller releases it either way. */
static int load(struct record *record, const char *path, int64_t listed, struct error *error)
{
    if (record_load(record, path, error) < 0)
        return -1;
    if (listed != UNKNOWN && record->run.size > 0 && record->run.size != listed)
        return fail(error, "%s was run with size %" PRId64 ", but --sizes gives it %" PRId64, path,
                    record->run.size, listed);
    if (listed != UNKNOWN)
        record->run.size = listed;
    return 0;
}

/* Only records with stacks stay in memory. */
static int add_run(struct study *study, const struct request *request, struct record *record,
                   const char *path, int64_t listed, struct error *error)
{
    if (load(record, path, listed, error) < 0)
        return -1;
    if (study->question.size && record->run.size <= 0)
        return fail(error, "%s has no size; run with --size, or give each record's with --sizes",
                    path);
    const struct observation *added = study_add(study, record, path, request->mark);

    if (added->skipped && !question_is_of_need(&study->question))
        say("skipping %s: %s", path, added->skipped);
    if (added->phase_count == 0)
        record_release(record);
    return 0;
}

static int run(int argc, char **argv)
{
    struct request request = parse_flags(argc, argv);
    struct study study = {.metric = request.metric, .question = request.question};
    size_t count = (size_t)(argc - optind);
    struct record *records = xcalloc(count, sizeof *records);
    char **paths = argv + optind;
    struct error error;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result =
            add_run(&study, &request, &records[i], paths[i], listed_size(request.sizes, i), &error);
    if (result == 0 && study.skipped_count == count && !question_is_of_need(&study.question))
        result = fail(&error, "no record is left to fit");
    if (result == 0) {
        study_solve(&study);
        FILE *out = output_open(request.output, paths, count);

        if (request.format == CLI_JSON)
            scale_json(out, &study);
        else
            scale_write(out, (enum document_format)request.format, &study);
        output_close(out);
    }
    study_release(&study);
    for (size_t i = 0; i < count; i++)
        record_release(&records[i]);
    free(records);
    if (result < 0)
        cli_die("%s", error.text);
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
