#include "view/report/host_table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "view/grid.h"
#include "view/prose.h"

/* With the job's figures below them, these many rows fit a screen of 24 lines. */
enum {
    BRIEF_HOSTS = 12,
    BRIEF_STEPS = 6,
    LARGEST_HOSTS = 3,
    SMALLEST_HOSTS = 2
};

static const char *const rank_headings[] = {"RANKS", "MEAN", "MIN", "MAX", "TOTAL"};

static void add_rank_columns(struct grid *grid)
{
    for (size_t i = 0; i < COUNT_OF(rank_headings); i++)
        grid_column(grid, rank_headings[i], GRID_RIGHT);
}

static void add_rank_cells(struct grid *grid, const struct rank_figures *ranks)
{
    if (ranks->compared == ranks->peers)
        grid_printf(grid, "%zu", ranks->peers);
    else
        grid_printf(grid, "%zu of %zu", ranks->compared, ranks->peers);
    grid_size(grid, ranks->mean);
    grid_size(grid, ranks->min);
    grid_size(grid, ranks->max);
    grid_bound(grid, ranks->total, ranks->partial);
}

static void add_daemon_name(struct grid *grid, const char *first, size_t count)
{
    if (count > 1)
        grid_printf(grid, "%s+%zu", first, count - 1);
    else
        grid_text(grid, first);
}

static void add_unread_daemons(struct grid *grid, const struct host_summary *host)
{
    add_daemon_name(grid, host->unread_daemon_name, host->unread_daemons.count);
    if (host->unread_daemons.rss == UNKNOWN)
        grid_text(grid, NULL);
    else
        grid_printf(grid, "RSS %s", format_size(host->unread_daemons.rss).text);
}

static void add_daemon_cells(struct grid *grid, const struct host_summary *host)
{
    if (host->daemons.read == 0) {
        add_unread_daemons(grid, host);
        return;
    }
    add_daemon_name(grid, host->read_daemon_name, host->daemons.read);
    grid_size(grid, host->daemons.total);
}

/* PSS and RSS cannot be added, so a host with daemons of both sorts takes a second row. */
static void add_second_row(struct grid *grid, const struct host_summary *host, bool in_full)
{
    grid_text(grid, "");
    add_unread_daemons(grid, host);
    for (size_t i = 0; i < COUNT_OF(rank_headings) + in_full; i++)
        grid_text(grid, "");
}

/* The length of a domain that every host has, and that would only push the figures off the screen.
 * The tail of a numeric address is not one. */
static size_t shared_domain(const struct summary *summary)
{
    const char *domain = strchr(summary->hosts[0].name, '.');

    if (!domain || !isalpha((unsigned char)domain[1]))
        return 0;
    for (size_t i = 0; i < summary->host_count; i++)
        if (!text_equal(strchr(summary->hosts[i].name, '.'), domain))
            return 0;
    return strlen(domain);
}

static void print_hosts(FILE *out, const struct summary *summary, const bool *chosen, bool in_full)
{
    struct grid *grid = grid_create();
    size_t domain = in_full ? 0 : shared_domain(summary);

    grid_column(grid, "HOST", GRID_LEFT);
    if (summary->daemons.count) {
        grid_column(grid, "DAEMON", GRID_LEFT);
        grid_column(grid, "ITS PSS", GRID_RIGHT);
    }
    add_rank_columns(grid);
    if (in_full)
        grid_column(grid, "MEMORY", GRID_RIGHT);
    for (size_t i = 0; i < summary->host_count; i++) {
        const struct host_summary *host = &summary->hosts[i];

        if (chosen && !chosen[i])
            continue;
        grid_printf(grid, "%.*s", (int)(strlen(host->name) - domain), host->name);
        if (summary->daemons.count)
            add_daemon_cells(grid, host);
        add_rank_cells(grid, &host->ranks);
        if (in_full)
            grid_size(grid, host->memory_bytes);
        if (host->daemons.read > 0 && host->unread_daemons.count > 0)
            add_second_row(grid, host, in_full);
    }
    grid_finish(grid, out);
}

struct placing {
    int64_t total;
    size_t host;
};

static int compare_placings(const void *left, const void *right)
{
    const struct placing *a = left;
    const struct placing *b = right;

    return a->total != b->total ? compare64(b->total, a->total)
                                : compare64((int64_t)a->host, (int64_t)b->host);
}

static void print_extremes(FILE *out, const struct summary *summary)
{
    struct placing *order = xcalloc(summary->host_count, sizeof *order);
    bool *chosen = xcalloc(summary->host_count, sizeof *chosen);
    size_t count = 0;
    size_t shown = 0;
    size_t largest_daemon = 0;
    bool partial = false;

    for (size_t i = 0; i < summary->host_count; i++) {
        const struct host_summary *host = &summary->hosts[i];

        if (host->ranks.total != UNKNOWN) {
            order[count++] = (struct placing){host->ranks.total, i};
            partial |= host->ranks.partial;
        }
        if (host->daemons.total > summary->hosts[largest_daemon].daemons.total)
            largest_daemon = i;
        chosen[i] = host->name == summary->ranks.largest_host;
    }
    chosen[largest_daemon] = true;
    SORT(order, count, compare_placings);
    for (size_t i = 0; i < count; i++)
        chosen[order[i].host] |= i < LARGEST_HOSTS || count - i <= SMALLEST_HOSTS;
    for (size_t i = 0; i < summary->host_count; i++)
        shown += chosen[i];
    print_hosts(out, summary, chosen, false);
    prose_print(out, NULL,
                "(the extremes: %zu of %zu hosts; 'memprofile report --hosts' shows all)", shown,
                summary->host_count);
    if (count > 0) {
        int64_t upper = order[(count - 1) / 2].total;
        int64_t lower = order[count / 2].total;

        prose_print(out, "Host totals", "%smin %s, median %s, max %s", partial ? "as read: " : "",
                    format_size(order[count - 1].total).text,
                    format_size(lower + (upper - lower) / 2).text,
                    format_size(order[0].total).text);
    }
    free(chosen);
    free(order);
}

void host_table_print(FILE *out, const struct summary *summary, bool in_full)
{
    if (summary->host_count > BRIEF_HOSTS && !in_full)
        print_extremes(out, summary);
    else if (summary->host_count > 0)
        print_hosts(out, summary, NULL, in_full);
}

void step_table_print(FILE *out, const struct summary *summary, bool in_full)
{
    struct grid *grid = grid_create();
    size_t shown = in_full || summary->step_count < BRIEF_STEPS ? summary->step_count : BRIEF_STEPS;

    grid_column(grid, "STEP", GRID_LEFT);
    add_rank_columns(grid);
    for (size_t i = 0; i < shown; i++) {
        grid_text(grid, summary->steps[i]->name);
        add_rank_cells(grid, &summary->steps[i]->ranks);
    }
    grid_finish(grid, out);
    if (shown < summary->step_count)
        prose_print(out, NULL, "(%zu of %zu steps; 'memprofile report --hosts' shows all)", shown,
                    summary->step_count);
}
