/* memprofile report: a view of a record. */
#include <unistd.h>

#include "analysis/breakdown.h"
#include "cli/commands.h"
#include "record/reader.h"
#include "view/report/report.h"

enum flag {
    FLAG_FORMAT,
    FLAG_HOSTS,
    FLAG_RANKS,
    FLAG_MAPPINGS,
    FLAG_MARKS,
    FLAG_MARK,
    FLAG_OUTPUT
};

struct request {
    enum cli_format format;
    struct report_options options;
    const char *output;
};

static const struct cli_flag flags[] = {
    [FLAG_FORMAT] = {"format", 0, "FORMAT",
                     "table (the default), markdown, html, json, csv or legacy"},
    [FLAG_HOSTS] = {"hosts", 0, NULL, "show every host, and its memory, in the table"},
    [FLAG_RANKS] = {"ranks", 0, NULL, "also show every figure of every rank"},
    [FLAG_MAPPINGS] = {"mappings", 0, NULL, "show every mapping of a run made with --detail"},
    [FLAG_MARKS] = {"marks", 0, NULL, "list every mark"},
    [FLAG_MARK] = {"mark", 0, "NAME", "show only this mark, in full; NAME#2 is its second"},
    [FLAG_OUTPUT] = {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {NULL, 0, NULL, NULL},
};

static struct request parse_flags(int argc, char **argv)
{
    struct request request = {.format = CLI_TABLE};

    for (int flag; (flag = cli_next_flag(&report_command, argc, argv)) >= 0;) {
        switch ((enum flag)flag) {
        case FLAG_FORMAT:
            request.format = cli_format(optarg, CLI_LEGACY);
            break;
        case FLAG_HOSTS:
            request.options.every_host = true;
            break;
        case FLAG_RANKS:
            request.options.every_rank = true;
            break;
        case FLAG_MAPPINGS:
            request.options.every_mapping = true;
            break;
        case FLAG_MARKS:
            request.options.every_mark = true;
            break;
        case FLAG_MARK:
            request.options.mark = optarg;
            break;
        case FLAG_OUTPUT:
            request.output = optarg;
            break;
        }
    }
    if (optind == argc)
        cli_usage_error(&report_command, "name the record to show");
    if (optind + 1 < argc)
        cli_usage_error(&report_command, "one record at a time, not %d", argc - optind);
    if (request.format == CLI_LEGACY && request.options.every_rank)
        cli_usage_error(&report_command, "the legacy format has no place for --ranks");
    if (request.format != CLI_TABLE && request.format != CLI_MARKDOWN && request.options.mark)
        cli_usage_error(&report_command,
                        "--mark is for the table and Markdown; other formats hold every mark");
    if (request.format == CLI_LEGACY && request.options.every_mapping)
        cli_usage_error(&report_command, "the legacy format has no place for --mappings");
    return request;
}

/* Whether the record has what the flags ask to see. */
static int check_request(const struct request *request, const struct record *record,
                         struct error *error)
{
    bool found = !request->options.mark;

    for (size_t i = 0; !found && i < record->snapshot_count; i++)
        found = mark_matches(&record->snapshots[i], request->options.mark);
    if (!found)
        return fail(error, "the record has no mark '%s'; --marks lists those that it has",
                    request->options.mark);
    if (request->options.every_mapping && !breakdown_snapshot(record))
        return fail(error, "the record has no mappings; run the job with --detail");
    return 0;
}

static int run(int argc, char **argv)
{
    struct request request = parse_flags(argc, argv);
    struct record record = {0};
    struct error error;

    /* The output is opened second, so that a bad record leaves an earlier report as it was. */
    if (record_load(&record, argv[optind], &error) < 0 ||
        check_request(&request, &record, &error) < 0) {
        record_release(&record);
        cli_die("%s", error.text);
    }
    FILE *out = cli_open_output(request.output, argv + optind, 1);
    if (request.format == CLI_LEGACY)
        report_legacy(out, &record);
    else if (request.format == CLI_JSON)
        report_json(out, &record);
    else if (request.format == CLI_CSV)
        report_csv(out, &record);
    else
        report_write(out, &record, (enum document_format)request.format, &request.options);
    record_release(&record);
    cli_close_output(out, request.output);
    return STATUS_OK;
}

const struct command report_command = {
    .name = "report",
    .arguments = "[FLAGS] RECORD",
    .summary = "Show a record",
    .details = "RECORD is a file from MEMPROFILE_OUTPUT or 'memprofile run -o', or - for\n"
               "standard input. The exit status is 0 if it could be shown, complete or not,\n"
               "and 2 if not.\n",
    .flags = flags,
    .run = run,
};
