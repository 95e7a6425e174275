/* The plan for people: the nodes to ask for or why there are none, and what that rests on. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/scale/sections.h"

char *describe_plan(const struct plan *plan)
{
    struct phrase problem =
        plan->size > 0 ? phrase_of("size %" PRId64, plan->size) : phrase_of("this problem");

    if (plan->stands)
        return xasprintf("For %s, ask for %s, and %s.", problem.text, plan->layout.words,
                         plan->layout.flag.text);
    return xasprintf("No plan for %s: %s", problem.text, plan->refusal.text);
}

static void add_basis(struct document *document, const struct plan *plan)
{
    const struct layout *layout = &plan->layout;
    const struct need_law *law = &plan->law;
    double size = plan->target.size / law->coverage.most.size,
           ranks = plan->target.ranks / law->coverage.most.ranks;
    struct label expected = format_cost(layout->need.expected);
    struct phrase range = phrase_of("%s to %s", format_cost(layout->need.low).text,
                                    format_cost(layout->need.high).text);

    document_headline(document_fact(document, "Ranks", "%" PRId64 " in all", layout->ranks),
                      phrase_of("%" PRId64, layout->ranks).text, layout->words);
    document_headline(
        document_fact(document, "Need", "%s per node (range %s)", expected.text, range.text),
        expected.text, range.text);
    document_headline(document_fact(document, "Request",
                                    "%s per node (the top of the range, plus %d%%)",
                                    layout->flag.text, ADVICE_MARGIN_PERCENT),
                      layout->flag.text, "per node");
    if (law->coverage.sizes > 1)
        document_fact(document, "Growth", "%s%s, from %zu sizes",
                      law->power > 1 ? "in part as "
                      : law->power   ? "as "
                                     : "",
                      power_name(law->power), law->coverage.sizes);
    if (isnan(law->check))
        document_fact(document, "Check", "none: too few runs to leave the largest out");
    else
        document_fact(document, "Check",
                      "fitted without the largest run, the law misses it by %.1f%%",
                      100 * fabs(law->check));
    if (size > 1 || ranks > 1)
        document_fact(
            document, "Extrapolation",
            "to %s%s%s of the runs. A cost that begins beyond them%s is not in the range.",
            size > 1 ? phrase_of("%s times the size", format_times(size).text).text : "",
            size > 1 && ranks > 1 ? " and " : "",
            ranks > 1 ? phrase_of("%s times the ranks", format_times(ranks).text).text : "",
            layout->nodes > 1 && law->coverage.most.hosts == 1
                ? ", as MPI's buffers for a second host do,"
                : "");
    document_gap(document);
}

static void add_other_layouts(struct document *document, const struct plan *plan)
{
    if (plan->other_count > 0)
        document_heading(document, "Other shapes that fit");
    struct grid *table = document_table(document, ">Nodes", ">Ranks", ">Need", "Flags");

    for (size_t i = 0; i < plan->other_count; i++) {
        grid_count(table, plan->others[i].nodes);
        grid_count(table, plan->others[i].ranks);
        grid_cost(table, plan->others[i].need.expected);
        grid_text(table, plan->others[i].flags);
    }
    document_gap(document);
}

void add_plan(struct document *document, const struct study *study)
{
    const struct plan *plan = &study->plan;

    for (const struct observation *run = study->runs; run < study->runs + study->count; run++)
        if (run->left_out)
            document_notice(document, TONE_WARNING, NULL, "Left out %s: %s.", run->file,
                            run->left_out);
    document_gap(document);
    if (plan->stands)
        add_basis(document, plan);
    if (plan->next_run_count > 0)
        document_paragraph(document,
                           "To %s, add %s:", plan->stands ? "narrow the range" : "find out",
                           plan->next_run_count > 1 ? "these runs" : "this run");
    for (size_t i = 0; i < plan->next_run_count; i++) {
        char *command = plan_command(plan, plan->next_runs[i]);

        document_command(document, "%s", command);
        free(command);
    }
    document_gap(document);
    add_site_findings(document, plan);
    add_other_layouts(document, plan);
    if (plan->law.largest)
        add_charts(document, study, SUBJECTS);
}
