/* memprofile scale: footprint against job size. */
#include <unistd.h>

#include "base/units.h"
#include "cli/commands.h"
#include "record/reader.h"
#include "view/scale/scale.h"

enum flag {
    FLAG_PREDICT_RANKS,
    FLAG_RANKS_PER_HOST,
    FLAG_MARK,
    FLAG_FORMAT,
    FLAG_OUTPUT
};

struct request {
    int64_t ranks;
    int64_t ranks_per_host;
    const char *mark;
    enum cli_format format;
    const char *output;
};

static const struct cli_flag flags[] = {
    [FLAG_PREDICT_RANKS] = {"predict-ranks", 0, "N", "predict the footprint in a job of N ranks"},
    [FLAG_RANKS_PER_HOST] = {"ranks-per-host", 0, "N", "in that job (as in the largest run)"},
    [FLAG_MARK] = {"mark", 0, "NAME", "use the readings at this mark"},
    [FLAG_FORMAT] = {"format", 0, "FORMAT", "table (the default), markdown, html or json"},
    [FLAG_OUTPUT] = {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {NULL, 0, NULL, NULL},
};

static struct request parse_flags(int argc, char **argv)
{
    struct request request = {.format = CLI_TABLE};

    for (int flag; (flag = cli_next_flag(&scale_command, argc, argv)) >= 0;) {
        switch ((enum flag)flag) {
        case FLAG_PREDICT_RANKS:
            request.ranks = cli_count(&scale_command, "--predict-ranks", optarg, 1, INT32_MAX);
            break;
        case FLAG_RANKS_PER_HOST:
            request.ranks_per_host =
                cli_count(&scale_command, "--ranks-per-host", optarg, 1, INT32_MAX);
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
    return request;
}

/* One record is in memory at a time. */
static void add_record(struct study *study, const char *path, const char *mark)
{
    struct record record = {0};
    struct error error;
    int loaded = record_load(&record, path, &error);

    if (loaded == 0 && study_add(study, &record, path, mark) < 0)
        say("skipping %s: %s", path, study->skipped[study->skipped_count - 1].reason);
    record_release(&record);
    if (loaded < 0) {
        study_release(study);
        cli_die("%s", error.text);
    }
}

static int run(int argc, char **argv)
{
    struct request request = parse_flags(argc, argv);
    struct study study = {0};

    for (int i = optind; i < argc; i++)
        add_record(&study, argv[i], request.mark);
    if (study.run_count == 0) {
        study_release(&study);
        cli_die("no record is left to fit");
    }
    study_solve(&study, request.ranks, request.ranks_per_host);
    FILE *out = cli_open_output(request.output, argv + optind, (size_t)(argc - optind));
    if (request.format == CLI_JSON)
        scale_json(out, &study);
    else
        scale_write(out, (enum document_format)request.format, &study);
    study_release(&study);
    cli_close_output(out, request.output);
    return STATUS_OK;
}

const struct command scale_command = {
    .name = "scale",
    .arguments = "[FLAGS] RECORD...",
    .summary = "Fit footprint against job size",
    .details = "Fits the PSS of a node's daemon, the launcher and the mean rank. Each RECORD is\n"
               "one run: its peaks if it was watched, else its last timed snapshot. Two numbers\n"
               "of hosts by three of ranks per host tell every term apart. An incomplete record\n"
               "is skipped. The exit status is 0 if there was a run to show, and 2 if not.\n",
    .flags = flags,
    .run = run,
};
