/* memprofile compare: what grew between two records, and where. */
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "record/reader.h"
#include "view/compare/compare.h"
#include "view/report/report.h"

static const struct cli_flag flags[] = {
    {"fail-above", 0, "GROWTH", "exit with 1 above this growth: 5% or 200M"},
    {"gate", 0, "FIGURES", "what it applies to; job,rank,daemon by default"},
    {"noise", 0, "SIZE", "growth a percentage ignores; 1M, daemons 4M"},
    {"format", 0, "FORMAT", "table (the default), markdown, html or json"},
    {"ranks", 0, NULL, "show every rank, not only the most changed"},
    {"all", 0, NULL, "show every snapshot, mark, mapping and changed site"},
    {"by", 0, "WHAT", "sum sites by line (the default), function or library"},
    {"from", 0, "MARK", "compare only this mark of OLD; NAME#2 is its second"},
    {"to", 0, "MARK", "with this mark of NEW, or of OLD if there is no NEW"},
    {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {NULL, 0, NULL, NULL},
};

static struct gate parse_gate(int argc, char **argv)
{
    struct gate gate = gate_default;
    bool given[COUNT_OF(flags)] = {false};
    struct error error;

    for (int flag; (flag = cli_next_flag(&compare_command, argc, argv)) >= 0; given[flag] = true) {
        const char *name = flags[flag].name;
        int result = 0;

        if (strcmp(name, "fail-above") == 0) {
            result = given[flag] ? fail(&error, "give one threshold, not two")
                                 : gate_parse_threshold(&gate, optarg, &error);
        } else if (strcmp(name, "gate") == 0) {
            result = given[flag] ? fail(&error, "give it once, with commas between the figures")
                                 : gate_parse_figures(&gate, optarg, &error);
        } else if (strcmp(name, "noise") == 0) {
            result = parse_size(optarg, &gate.rank_noise, &error);
            gate.daemon_noise = gate.rank_noise;
        }
        if (result < 0)
            cli_die("--%s: %s", name, error.text);
    }
    if (cli_value("--gate") && !cli_value("--fail-above"))
        cli_usage_error(&compare_command, "--gate needs --fail-above");
    if (cli_value("--noise") && gate.ppm == UNKNOWN)
        cli_usage_error(&compare_command, "--noise needs --fail-above with a percentage");
    return gate;
}

static int show(const struct compare_view *view, enum cli_format format, FILE *out)
{
    const struct comparison *comparison = view->comparison;
    int status = comparison->ruling == RULING_FAILED      ? STATUS_GROWTH
                 : comparison->ruling == RULING_UNDECIDED ? STATUS_INCOMPLETE
                                                          : STATUS_OK;
    bool is_in_view = out == stdout && format == CLI_TABLE;

    if (format == CLI_JSON)
        compare_json(out, view);
    else
        compare_write(out, (enum document_format)format, view);
    output_close(out);

    /* A CI log must explain the status even if the view goes to a file or to another program. */
    for (size_t i = 0; !is_in_view && i < comparison->warnings.count; i++)
        say("%s", comparison->warnings.list[i]);
    if (!is_in_view && status != STATUS_OK)
        say("%s", comparison->verdict.data);
    return status;
}

static int run(int argc, char **argv)
{
    static struct record old, new; /* these last until the exit */
    static struct comparison comparison;
    struct gate gate = parse_gate(argc, argv);
    const char *from = cli_value("--from"), *to = cli_value("--to"), *by = cli_value("--by");
    enum cli_format format =
        cli_value("--format") ? cli_format(cli_value("--format"), CLI_JSON) : CLI_TABLE;
    enum site_grouping grouping = by ? BY_LINE + cli_choice("--by", by, SITE_GROUPING_NAMES)
                                  : format == CLI_JSON ? BY_STACK
                                                       : BY_LINE;
    size_t count = (size_t)(argc - optind);
    const struct record *const records[SIDES] = {&old, count == SIDES ? &new : &old};
    const struct snapshot *marks[SIDES] = {NULL};
    struct compare_view view = {
        &comparison, {argv[optind], argv[argc - 1]}, cli_value("--ranks"), cli_value("--all")};
    struct error error;

    if (!from != !to)
        cli_usage_error(&compare_command, "--from and --to go together");
    if (count != SIDES && !(from && count == 1))
        cli_usage_error(&compare_command, "name two records, the old and the new");
    if (count == SIDES && strcmp(argv[optind], "-") == 0 && strcmp(argv[optind + 1], "-") == 0)
        cli_usage_error(&compare_command, "only one record can come from standard input");
    /* Of several marks with one name, the old is the first and the new is the last. */
    if (record_load(&old, view.paths[SIDE_OLD], &error) < 0 ||
        (count == SIDES && record_load(&new, view.paths[SIDE_NEW], &error) < 0) ||
        (from && !(marks[SIDE_OLD] = mark_find(&old, from, false, &error))) ||
        (to && !(marks[SIDE_NEW] = mark_find(records[SIDE_NEW], to, true, &error))))
        cli_die("%s", error.text);
    comparison_build(&comparison, records, grouping, from ? marks : NULL);
    gate_judge(&gate, &comparison);
    /* The output is opened last, so that a bad record leaves an earlier view as it was. */
    return show(&view, format, output_open(cli_value("--output"), &argv[optind], count));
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
