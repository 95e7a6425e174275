/* The plan for people: the nodes to ask for or why there are none, and what that rests on. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/scale/sections.h"

/* "4 nodes with 64 ranks on each". */
static struct phrase layout_phrase(const struct layout *layout)
{
    return phrase_of("%" PRId64 " node%s with %s%" PRId64 " rank%s%s", layout->nodes,
                     plural((size_t)layout->nodes),
                     layout->nodes * layout->ranks_per_node > layout->ranks ? "up to " : "",
                     layout->ranks_per_node, plural((size_t)layout->ranks_per_node),
                     layout->nodes > 1 ? " on each" : "");
}

static char *describe_refusal(const struct study *study)
{
    const struct plan *plan = &study->plan;
    const struct observation *culprit = plan->culprit, *other = plan->other;
    const struct layout *layout = &plan->layout;

    switch (plan->status) {
    case NEED_TOO_FEW_SIZES:
        return xstrdup(plan->law.sizes ? "one size cannot tell the fixed part from what grows."
                                       : "no run can be fitted. Each needs its size, and its end.");
    case NEED_TOO_FEW_SHAPES:
        return xasprintf(
            "every run has %.0f rank%s, so they cannot tell what more ranks would divide.",
            plan->law.most.ranks, plural((size_t)plan->law.most.ranks));
    case NEED_MIXED_BASES:
        return xasprintf("of %s and %s, one has a peak and the other a single moment. Watch every "
                         "run to its end.",
                         other->file, culprit->file);
    case NEED_FALLS:
        return xasprintf("the need falls from %s in %s to %s in %s. Check that each record has the "
                         "right size, and that the runs did the same work.",
                         format_size(other->need).text, other->file,
                         format_size(culprit->need).text, culprit->file);
    case NEED_NO_LAW:
        return xstrdup(
            "the need follows no law of the size and the ranks. It may grow in steps, or "
            "faster than the fourth power, or vary from run to run.");
    case NEED_CONTRADICTED:
        return xasprintf(
            "%s had already used %s, which is more than the other runs predict. Run it "
            "again to its end.",
            culprit->file, format_size(culprit->need).text);
    case NEED_UNCERTAIN:
        return xasprintf("the runs cannot tell. On %s, a node may need anything from %s to %s.",
                         layout_phrase(layout).text, format_cost(layout->need.low).text,
                         format_cost(layout->need.high).text);
    case NEED_NOTHING_FITS:
        return xasprintf("it fits on no number of nodes of %s%s. Even %s would take %s per node.%s",
                         format_size(plan->node_memory).text,
                         study->question.ranks ? ", with that number of ranks" : "",
                         layout_phrase(layout).text, layout->flag.text,
                         plan->law.sites.count
                             ? ""
                             : " Runs with --stacks would show which lines are the reason.");
    case NEED_TOO_LARGE:
    case NEED_OK:
        break;
    }
    return xstrdup(
        "the need may pass 1 PiB on one node. Give --node-memory to spread it over more.");
}

char *describe_plan(const struct study *study)
{
    const struct plan *plan = &study->plan;
    int64_t size = study_planned_size(study);
    struct phrase problem = size > 0 ? phrase_of("size %" PRId64, size) : phrase_of("this problem");

    if (plan->status == NEED_OK)
        return xasprintf("For %s, ask for %s, and %s.", problem.text,
                         layout_phrase(&plan->layout).text, plan->layout.flag.text);
    char *reason = describe_refusal(study);
    char *text = xasprintf("No plan for %s: %s", problem.text, reason);

    free(reason);
    return text;
}

static void add_basis(struct document *document, const struct plan *plan)
{
    const struct layout *layout = &plan->layout;
    const struct need_law *law = &plan->law;
    double size = plan->target.size / law->most.size, ranks = plan->target.ranks / law->most.ranks;
    struct label expected = format_cost(layout->need.expected);
    struct phrase range = phrase_of("%s to %s", format_cost(layout->need.low).text,
                                    format_cost(layout->need.high).text);

    document_headline(document_fact(document, "Ranks", "%" PRId64 " in all", layout->ranks),
                      phrase_of("%" PRId64, layout->ranks).text, layout_phrase(layout).text);
    document_headline(
        document_fact(document, "Need", "%s per node (range %s)", expected.text, range.text),
        expected.text, range.text);
    document_headline(document_fact(document, "Request",
                                    "%s per node (the top of the range, plus %d%%)",
                                    layout->flag.text, ADVICE_MARGIN_PERCENT),
                      layout->flag.text, "per node");
    if (law->sizes > 1)
        document_fact(document, "Growth", "%s%s, from %zu sizes",
                      law->power > 1 ? "in part as "
                      : law->power   ? "as "
                                     : "",
                      power_name(law->power), law->sizes);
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
            layout->nodes > 1 && law->most.hosts == 1 ? ", as MPI's buffers for a second host do,"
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
    if (plan->status == NEED_OK)
        add_basis(document, plan);
    if (plan->next_run_count > 0)
        document_paragraph(
            document, "To %s, add %s:", plan->status == NEED_OK ? "narrow the range" : "find out",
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
