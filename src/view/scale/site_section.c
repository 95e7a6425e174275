/* How each site scales, and those that more ranks will not shrink. */

#include <stdlib.h>

#include "view/scale/sections.h"
#include "view/stacks/labels.h"

/* A site gets a sentence if it is this share of a node's need. */
#define NOTABLE_SHARE 0.05

enum {
    MOST_FINDINGS = 4,
    TERMINAL_ROWS = 10,
    PAGE_ROWS = 100,
    ROOM_IN_TABLE = 38,
    ROOM_IN_SENTENCE = 100
};

static double node_bytes(const struct plan *plan, const struct site_law *site)
{
    return site->bytes_per_rank * ranks_per_host(plan->sites_at);
}

/* What follows the site's name; empty if there is nothing to say. */
static struct phrase finding_of(const struct plan *plan, const struct site_law *site)
{
    struct label each = format_cost(site->bytes_per_rank);
    bool is_movable = !site->row->site->of_mpi && site->row->site->kind <= SITE_STATIC;

    /* Libraries stand out only in a small job, and there is nothing to do about them. */
    if (site->row->site->kind == SITE_FILE && site->power == 0 && !plan->fits_nowhere)
        return (struct phrase){""};
    if (site->scaling == TERM_WHOLE && is_movable && site->window_saving > 0)
        return phrase_of(
            "is %s on every rank; in a shared window it would free %s of each node, if "
            "the ranks hold the same data",
            each.text, format_cost(site->window_saving).text);
    if (site->scaling == TERM_WHOLE)
        return phrase_of("is %s on every rank, however many ranks there are", each.text);
    if (site->scaling == TERM_RANK)
        return phrase_of("is %s on every rank, and grows with the number of ranks", each.text);
    if (site->scaling == TERM_SHARED)
        return phrase_of("is %s %s, however many nodes there are",
                         format_cost(node_bytes(plan, site)).text,
                         site->is_lone ? "in one rank" : "on every node");
    /* It is no news that a line of the peak grows with the size. */
    if (site->takes_over && site->power > (site->shares[plan->law.top] < 0.5 ? 0 : 1))
        return phrase_of("grows as %s: it is most of the need here, though not in the runs",
                         power_name(site->power));
    return (struct phrase){""};
}

void add_site_findings(struct document *document, const struct plan *plan)
{
    const struct need_law *law = &plan->law;
    double least = law->sites.count ? NOTABLE_SHARE * need_law_at(law, plan->sites_at).expected : 0;

    for (size_t i = 0, shown = 0; i < law->sites.count && shown < MOST_FINDINGS; i++) {
        const struct site_law *site = need_law_site(law, i);
        struct phrase finding = finding_of(plan, site);

        if (!*finding.text || node_bytes(plan, site) < least)
            continue;
        document_notice(document, TONE_PLAIN, NULL, "%s %s.",
                        site_label(site->list, site->row, ROOM_IN_SENTENCE).text, finding.text);
        shown++;
    }
    document_gap(document);
}

void add_site_table(struct document *document, const struct plan *plan)
{
    static const char *const scalings[] = {[TERMS] = "unclear",
                                           [TERM_DIVIDED] = "distributed",
                                           [TERM_WHOLE] = "replicated",
                                           [TERM_RANK] = "per peer",
                                           [TERM_SHARED] = "held once"};
    const struct need_law *law = &plan->law;
    struct shape at = plan->sites_at;

    if (law->sites.count == 0)
        return;
    document_gap(document);
    document_heading(document, "Sites %swith %s, each at its own peak",
                     law->largest->size > 0 ? phrase_of("at size %.0f ", at.size).text : "",
                     shape_phrase(at).text);
    struct grid *table = document_table(document, ">Per rank", ">Per node", "Scaling",
                                        law->coverage.sizes > 1 ? "Growth" : NULL, "Site");
    for (size_t i = 0; i < law->sites.count && i < PAGE_ROWS; i++) {
        const struct site_law *site = need_law_site(law, i);

        table->detail = i >= TERMINAL_ROWS;
        grid_cost(table, site->bytes_per_rank);
        grid_cost(table, node_bytes(plan, site));
        grid_text(table, scalings[site->scaling]);
        if (law->coverage.sizes > 1)
            grid_text(table, !site->has_law     ? NULL
                             : site->power == 0 ? "none"
                             : site->power == 1 ? "size"
                                                : phrase_of("size^%d", site->power).text);
        grid_site(table, site->list, site->row, ROOM_IN_TABLE);
    }
    document_note(
        document, "%s",
        law->coverage.ranks_vary
            ? "More ranks shrink only what is distributed."
            : "Runs on another number of ranks would show which sites more ranks shrink.");
}
