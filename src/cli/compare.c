/* memprofile compare: what grew between two records, and where. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "record/reader.h"
#include "view/compare/compare.h"
#include "view/report/report.h"

enum flag {
    FLAG_FAIL_ABOVE,
    FLAG_GATE,
    FLAG_NOISE,
    FLAG_FORMAT,
    FLAG_RANKS,
    FLAG_ALL,
    FLAG_BY,
    FLAG_FROM,
    FLAG_TO,
    FLAG_OUTPUT
};

struct request {
    enum cli_format format;
    struct gate gate;
    bool every_rank;
    bool everything;
    enum site_grouping by;
    const char *marks[SIDES]; /* both or neither */
    const char *output;
};

static const struct cli_flag flags[] = {
    [FLAG_FAIL_ABOVE] = {"fail-above", 0, "GROWTH", "exit with 1 above this growth: 5% or 200M"},
    [FLAG_GATE] = {"gate", 0, "FIGURES", "what it applies to; job,rank,daemon by default"},
    [FLAG_NOISE] = {"noise", 0, "SIZE", "growth a percentage ignores; 1M, daemons 4M"},
    [FLAG_FORMAT] = {"format", 0, "FORMAT", "table (the default), markdown, html or json"},
    [FLAG_RANKS] = {"ranks", 0, NULL, "show every rank, not only the most changed"},
    [FLAG_ALL] = {"all", 0, NULL, "show every snapshot, mark, mapping and changed site"},
    [FLAG_BY] = {"by", 0, "WHAT", "sum sites by line (the default), function or library"},
    [FLAG_FROM] = {"from", 0, "MARK", "compare only this mark of OLD; NAME#2 is its second"},
    [FLAG_TO] = {"to", 0, "MARK", "with this mark of NEW, or of OLD if there is no NEW"},
    [FLAG_OUTPUT] = {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {NULL, 0, NULL, NULL},
};

static struct request parse_flags(int argc, char **argv)
{
    struct request request = {.gate = GATE_DEFAULT};
    bool given[COUNT_OF(flags)] = {false};
    struct error error;

    for (int flag; (flag = cli_next_flag(&compare_command, argc, argv)) >= 0;) {
        int result = 0;

        switch ((enum flag)flag) {
        case FLAG_FAIL_ABOVE:
            result = given[flag] ? fail(&error, "give one threshold, not two")
                                 : gate_parse_threshold(&request.gate, optarg, &error);
            break;
        case FLAG_GATE:
            result = given[flag] ? fail(&error, "give it once, with commas between the figures")
                                 : gate_parse_figures(&request.gate, optarg, &error);
            break;
        case FLAG_NOISE:
            result = parse_size(optarg, &request.gate.rank_noise, &error);
            request.gate.daemon_noise = request.gate.rank_noise;
            break;
        case FLAG_FORMAT:
            request.format = cli_format(optarg, CLI_JSON);
            break;
        case FLAG_RANKS:
            request.every_rank = true;
            break;
        case FLAG_ALL:
            request.everything = true;
            break;
        case FLAG_BY:
            request.by = BY_LINE + cli_choice("--by", optarg, SITE_GROUPING_NAMES);
            break;
        case FLAG_FROM:
            request.marks[SIDE_OLD] = optarg;
            break;
        case FLAG_TO:
            request.marks[SIDE_NEW] = optarg;
            break;
        case FLAG_OUTPUT:
            request.output = optarg;
            break;
        }
        if (result < 0)
            cli_die("--%s: %s", flags[flag].name, error.text);
        given[flag] = true;
    }
    if (!given[FLAG_BY] && request.format != CLI_JSON)
        request.by = BY_LINE;
    if (given[FLAG_GATE] && !given[FLAG_FAIL_ABOVE])
        cli_usage_error(&compare_command, "--gate needs --fail-above");
    if (given[FLAG_NOISE] && request.gate.ppm == UNKNOWN)
        cli_usage_error(&compare_command, "--noise needs --fail-above with a percentage");
    if (given[FLAG_FROM] != given[FLAG_TO])
        cli_usage_error(&compare_command, "--from and --to go together");
    if (given[FLAG_FROM] && argc - optind == 1)
        return request;
    if (argc - optind != SIDES)
        cli_usage_error(&compare_command, "name two records, the old and the new");
    if (strcmp(argv[optind], "-") == 0 && strcmp(argv[optind + 1], "-") == 0)
        cli_usage_error(&compare_command, "only one record can come from standard input");
    return request;
}

static int show(const struct request *request, const struct comparison *comparison, FILE *out)
{
    struct compare_view view = {comparison, &request->gate, gate_judge(&request->gate, comparison),
                                request->every_rank, request->everything};
    int status = view.verdict.ruling == RULING_FAILED      ? STATUS_GROWTH
                 : view.verdict.ruling == RULING_UNDECIDED ? STATUS_INCOMPLETE
                                                           : STATUS_OK;
    bool is_in_view = out == stdout && request->format == CLI_TABLE;

    if (request->format == CLI_JSON)
        compare_json(out, &view);
    else
        compare_write(out, (enum document_format)request->format, &view);
    output_close(out);

    /* A CI log must explain the status even if the view goes to a file or to another program. */
    for (size_t i = 0; !is_in_view && i < comparison->warning_count; i++)
        say("%s", comparison->warnings[i]);
    if (!is_in_view && status != STATUS_OK)
        say("%s", view.verdict.text);
    free(view.verdict.text);
    free(view.verdict.growth);
    return status;
}

/* Of several marks with one name, the old is the first and the new is the last. */
static int find_marks(const struct request *request, const struct record *const records[SIDES],
                      const struct snapshot *marks[SIDES], struct error *error)
{
    for (enum side side = 0; side < SIDES && request->marks[side]; side++)
        if (!(marks[side] =
                  mark_find(records[side], request->marks[side], side == SIDE_NEW, error)))
            return -1;
    return 0;
}

static int run(int argc, char **argv)
{
    struct request request = parse_flags(argc, argv);
    size_t count = (size_t)(argc - optind);
    const char *const paths[SIDES] = {argv[optind], argv[argc - 1]};
    struct record old = {0};
    struct record new = {0};
    const struct record *const records[SIDES] = {&old, count == SIDES ? &new : &old};
    const struct snapshot *marks[SIDES] = {NULL};
    struct comparison comparison;
    struct error error;

    /* The output is opened last, so that a bad record leaves an earlier view as it was. */
    if (record_load(&old, paths[SIDE_OLD], &error) < 0 ||
        (count == SIDES && record_load(&new, paths[SIDE_NEW], &error) < 0) ||
        find_marks(&request, records, marks, &error) < 0) {
        record_release(&old);
        record_release(&new);
        cli_die("%s", error.text);
    }
    FILE *out = output_open(request.output, &argv[optind], count);
    if (marks[SIDE_OLD])
        comparison_build_at(&comparison, records, paths, request.by, marks);
    else
        comparison_build(&comparison, records, paths, request.by);
    int status = show(&request, &comparison, out);
    comparison_release(&comparison);
    record_release(&old);
    record_release(&new);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .arguments = "[FLAGS] OLD [NEW]",
    .summary = "Show what grew between two records, and where",
    .details = "FIGURES is a list of: job (the ranks' total), mean (the mean rank), rank (the\n"
               "largest), daemons (their total) and daemon (the largest); and for GPU memory,\n"
               "gpu (the ranks' total) and gpu_rank (the largest). They are checked at the\n"
               "peak or at every snapshot, and at every mark.\n\n"
               "The exit status is 2 for bad input. With --fail-above it is 1 if a figure grew\n"
               "too much, and otherwise 3 if a record is incomplete or a figure cannot be\n"
               "compared.\n",
    .flags = flags,
    .run = run,
};
