/* memprofile scale: footprint against the job's size, or need against the problem's. */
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
    FLAG_PREDICT_RANKS,
    FLAG_RANKS_PER_HOST,
    FLAG_METRIC,
    FLAG_PREDICT_SIZE,
    FLAG_SIZES,
    FLAG_MARK,
    FLAG_FORMAT,
    FLAG_OUTPUT
};

struct request {
    int64_t ranks;
    int64_t ranks_per_host;
    enum scale_metric metric;
    int64_t size;
    const char *sizes;
    const char *mark;
    enum cli_format format;
    const char *output;
};

static const struct cli_flag flags[] = {
    [FLAG_PREDICT_RANKS] = {"predict-ranks", 0, "N", "predict the footprint in a job of N ranks"},
    [FLAG_RANKS_PER_HOST] = {"ranks-per-host", 0, "N", "in that job (as in the largest run)"},
    [FLAG_METRIC] = {"metric", 0, "METRIC", "pss (the default), anon (part of it) or gpu"},
    [FLAG_PREDICT_SIZE] = {"predict-size", 0, "N", "give the request for a problem of size N"},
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

static void check_sizes(const struct request *request, size_t records)
{
    size_t count = 0;

    while (listed_size(request->sizes, count) != UNKNOWN)
        count++;
    if (request->sizes && count != records)
        cli_die("--sizes needs one size for each record, in their order: it has %zu for %zu", count,
                records);
    if (request->size && request->ranks)
        cli_usage_error(&scale_command, "--predict-size and --predict-ranks exclude each other");
    if (request->size && request->metric != SCALE_PSS)
        cli_die("--predict-size cannot use --metric %s: a request must cover all of a job's memory",
                metrics[request->metric]);
}

static struct request parse_flags(int argc, char **argv)
{
    struct request request = {.format = CLI_TABLE};
    struct error error;

    for (int flag; (flag = cli_next_flag(&scale_command, argc, argv)) >= 0;) {
        switch ((enum flag)flag) {
        case FLAG_PREDICT_RANKS:
            request.ranks = cli_count(&scale_command, "--predict-ranks", optarg, 1, INT32_MAX);
            break;
        case FLAG_RANKS_PER_HOST:
            request.ranks_per_host =
                cli_count(&scale_command, "--ranks-per-host", optarg, 1, INT32_MAX);
            break;
        case FLAG_METRIC:
            request.metric = (enum scale_metric)cli_choice("--metric", optarg, metrics);
            break;
        case FLAG_PREDICT_SIZE:
            if (parse_problem_size(optarg, &request.size, &error) < 0)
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
    if (request.ranks_per_host && !request.ranks)
        cli_usage_error(&scale_command, "--ranks-per-host needs --predict-ranks");
    if (request.ranks_per_host > request.ranks)
        cli_usage_error(&scale_command, "--ranks-per-host is more than --predict-ranks");
    check_sizes(&request, (size_t)(argc - optind));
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

/* Here and below, one record is in memory at a time. */
static void fit_footprint(const struct request *request, char **paths, size_t count)
{
    struct study study = {.metric = request->metric};
    struct error error;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        struct record record = {0};

        result = load(&record, paths[i], listed_size(request->sizes, i), &error);
        if (result == 0 && study_add(&study, &record, paths[i], request->mark) < 0)
            say("skipping %s: %s", paths[i], study.skipped[study.skipped_count - 1].reason);
        record_release(&record);
    }
    if (result < 0 || study.run_count == 0) {
        study_release(&study);
        cli_die("%s", result < 0 ? error.text : "no record is left to fit");
    }
    study_solve(&study, request->ranks, request->ranks_per_host);
    FILE *out = output_open(request->output, paths, count);
    if (request->format == CLI_JSON)
        scale_json(out, &study);
    else
        scale_write(out, (enum document_format)request->format, &study);
    study_release(&study);
    output_close(out);
}

static void fit_need(const struct request *request, char **paths, size_t count)
{
    struct need_study study = {0};
    struct error error;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        struct record record = {0};

        result = load(&record, paths[i], listed_size(request->sizes, i), &error);
        if (result == 0 && record.run.size <= 0)
            result =
                fail(&error, "%s has no size; run with --size, or give each record's with --sizes",
                     paths[i]);
        if (result == 0)
            need_study_add(&study, &record, paths[i], request->mark);
        record_release(&record);
    }
    if (result < 0) {
        need_study_release(&study);
        cli_die("%s", error.text);
    }
    need_study_solve(&study, request->size);
    FILE *out = output_open(request->output, paths, count);
    if (request->format == CLI_JSON)
        need_study_json(out, &study);
    else
        need_study_write(out, (enum document_format)request->format, &study);
    need_study_release(&study);
    output_close(out);
}

static int run(int argc, char **argv)
{
    struct request request = parse_flags(argc, argv);

    (request.size ? fit_need : fit_footprint)(&request, argv + optind, (size_t)(argc - optind));
    return STATUS_OK;
}

const struct command scale_command = {
    .name = "scale",
    .arguments = "[FLAGS] RECORD...",
    .summary = "Fit memory against job or problem size",
    .details = "Fits the PSS of a node's daemon, the launcher and the mean rank. Each RECORD is\n"
               "one run: its peaks if it was watched, else its last timed snapshot. Two numbers\n"
               "of hosts by three of ranks per host tell every term apart. An incomplete record\n"
               "is skipped. The exit status is 0 if there was a run to show, and 2 if not.\n\n"
               "With --predict-size it fits the need of the largest host against the problem's\n"
               "size, and ends in a request. Run three sizes on the same hosts and ranks:\n\n"
               "  memprofile run --size 1000 -o n1000.jsonl -- mpirun -n 4 ./app 1000\n"
               "  memprofile scale --predict-size 20000 n1000.jsonl n2000.jsonl n4000.jsonl\n",
    .flags = flags,
    .run = run,
};
