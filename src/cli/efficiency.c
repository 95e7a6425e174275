/* memprofile efficiency: memory used against memory reserved, from a scheduler's accounting. */
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/json_writer.h"
#include "base/units.h"
#include "cli/commands.h"
#include "efficiency/load.h"

enum flag {
    FLAG_FORMAT,
    FLAG_INFILE,
    FLAG_COLUMNS,
    FLAG_DEFAULT_MEM,
    FLAG_LSF_SCOPE,
    FLAG_LSF_UNIT
};

static const struct cli_flag flags[] = {
    [FLAG_FORMAT] = {"format", 0, "FORMAT", "json"},
    [FLAG_INFILE] = {"infile", 0, "FILE", "another way to name a file; may be repeated"},
    [FLAG_COLUMNS] = {"columns", 0, "A,B,...", "the columns of a file that has no header"},
    [FLAG_DEFAULT_MEM] = {"default-mem", 0, "SIZE", "per CPU, for a six-column table's 0 (2G)"},
    [FLAG_LSF_SCOPE] = {"lsf-scope", 0, "SCOPE", "LSF reserves per host (default), task or job"},
    [FLAG_LSF_UNIT] = {"lsf-unit", 0, "UNIT", "LSF_UNIT_FOR_LIMITS: KB, MB (default), GB or TB"},
    {NULL, 0, NULL, NULL},
};

static int run(int argc, char **argv)
{
    struct read_options options = READ_OPTIONS_DEFAULT;
    struct ledger ledger = {0};
    struct error error;
    char **files = NULL;
    size_t count = 0;
    int status = STATUS_OK;

    for (int flag; (flag = cli_next_flag(&efficiency_command, argc, argv)) >= 0;) {
        switch ((enum flag)flag) {
        case FLAG_FORMAT:
            cli_choice("--format", optarg, (const char *const[]){"json", NULL});
            break;
        case FLAG_INFILE:
            *XAPPEND(files, count) = optarg;
            break;
        case FLAG_COLUMNS:
            options.columns = optarg;
            break;
        case FLAG_DEFAULT_MEM:
            if (parse_size(optarg, &options.default_per_cpu, &error) < 0)
                cli_die("--default-mem: %s", error.text);
            break;
        case FLAG_LSF_SCOPE:
            options.lsf_scope = (enum lsf_scope)cli_choice(
                "--lsf-scope", optarg, (const char *const[]){"host", "task", "job", NULL});
            options.lsf_scope_given = true;
            break;
        case FLAG_LSF_UNIT:
            options.lsf_unit =
                KIB << 10 * cli_choice("--lsf-unit", optarg,
                                       (const char *const[]){"KB", "MB", "GB", "TB", NULL});
            options.lsf_unit_given = true;
            break;
        }
    }
    while (optind < argc)
        *XAPPEND(files, count) = argv[optind++];
    if (count == 0 && isatty(STDIN_FILENO))
        cli_usage_error(&efficiency_command, "name an accounting file, or pipe sacct's output in");
    if (count == 0)
        *XAPPEND(files, count) = "-";
    for (size_t i = 0; i < count; i++)
        if (ledger_load(&ledger, files[i], &options, &error) < 0) {
            say("%s", error.text);
            status = STATUS_BAD_INPUT;
        }
    for (size_t i = 0; i < ledger.complaint_count; i++)
        say("%s", ledger.complaints[i]);
    if (ledger.count == 0)
        status = STATUS_BAD_INPUT;

    struct json_writer json = {.out = stdout, .indent_depth = 2};
    json_open_object(&json, NULL);
    for (int skipped = 0; skipped < 2; skipped++) {
        json_open_array(&json, skipped ? "skipped" : "jobs");
        for (const struct account *job = ledger.accounts; job < ledger.accounts + ledger.count;
             job++) {
            if ((job->skipped != NULL) != skipped)
                continue;
            json_open_object(&json, NULL);
            json_put_text(&json, "job", job->id);
            json_put_text(&json, "user", job->user);
            json_put_text(&json, "cluster", job->cluster);
            json_put_known(&json, "reserved_bytes", job->reserved > 0 ? job->reserved : UNKNOWN);
            json_put_known(&json, "used_bytes", job->used);
            if (skipped) {
                json_put_text(&json, "reason", job->skipped);
            } else {
                json_put_text(
                    &json, "used_is",
                    (const char *const[]){"exact", "upper bound", "lower bound"}[job->bound]);
                json_put_known(&json, "cpus", job->cpus);
                json_put_known(&json, "nodes", job->nodes);
                json_put_known(&json, "elapsed_s", job->elapsed_s);
                json_put_bool(&json, "default_reservation", job->by_default);
            }
            json_close_object(&json);
        }
        json_close_array(&json);
    }
    json_put_int(&json, "replaced_records", (int64_t)ledger.replaced);
    json_put_int(&json, "bad_line_count", (int64_t)ledger.bad_lines);
    json_open_array(&json, "bad_lines");
    for (size_t i = 0; i < ledger.complaint_count; i++)
        json_put_text(&json, NULL, ledger.complaints[i]);
    json_close_array(&json);
    json_open_array(&json, "notes");
    for (size_t i = 0; i < ledger.note_count; i++)
        json_put_text(&json, NULL, ledger.notes[i]);
    json_close_array(&json);
    json_close_object(&json);
    ledger_release(&ledger);
    free(files);
    return status;
}

const struct command efficiency_command = {
    .name = "efficiency",
    .arguments = "[FLAGS] [FILE...]",
    .summary = "Compare memory used with memory reserved, from a scheduler's accounting",
    .flags = flags,
    .run = run,
};
