#include "view/report/watch_lists.h"

#include "base/units.h"
#include "view/grid.h"
#include "view/phrase.h"

static bool add_peak(struct grid *grid, const struct moment *peak)
{
    grid_text(grid, format_moment(peak).text);
    return peak->pss != UNKNOWN && moment_is_estimate(peak);
}

bool watch_list_ranks(FILE *out, const struct timeline *timeline)
{
    static const char *const figures[] = {"RANK", "PID",      "PEAK",    "AT",     "MEAN",
                                          "LOW",  "PEAK RSS", "VIRTUAL", "SAMPLES"};
    struct grid *grid = grid_create();
    bool marked = false;

    grid_column(grid, "HOST", GRID_LEFT);
    if (timeline->several_steps)
        grid_column(grid, "STEP", GRID_LEFT);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        grid_column(grid, figures[i], GRID_RIGHT);
    for (size_t i = 0; i < timeline->rank_count; i++) {
        const struct history *rank = timeline->ranks[i];

        grid_text(grid, rank->node->host);
        if (timeline->several_steps)
            grid_text(grid, rank->step);
        grid_count(grid, rank->rank);
        grid_count(grid, rank->pid);
        marked |= add_peak(grid, &rank->peak);
        grid_text(grid, format_duration(rank->peak.time_ms).text);
        grid_size(grid, rank->statistics.pss.mean);
        grid_size(grid, rank->statistics.pss.low);
        grid_size(grid, rank->peak.rss);
        grid_size(grid, max64(rank->statistics.vsize.high, rank->statistics.vsize_peak));
        grid_count(grid, rank->statistics.samples);
    }
    grid_finish(grid, out);
    putc('\n', out);
    return marked;
}

bool watch_list_hosts(FILE *out, const struct timeline *timeline)
{
    static const char *const figures[] = {"RANKS", "PEAK", "AT", "MEAN", "DAEMON", "MEMORY"};
    struct grid *grid = grid_create();
    bool marked = false;

    grid_column(grid, "HOST", GRID_LEFT);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        grid_column(grid, figures[i], GRID_RIGHT);
    for (size_t i = 0; i < timeline->host_count; i++) {
        const struct host_history *host = &timeline->hosts[i];
        size_t ranks = 0;

        for (size_t j = 0; j < host->node_count; j++)
            ranks +=
                timeline_count_peers(timeline, host->nodes[j].ranks, host->nodes[j].rank_count);
        grid_text(grid, host->name);
        grid_count(grid, (int64_t)ranks);
        marked |= add_peak(grid, &host->peak);
        grid_text(grid, format_duration(host->peak.time_ms).text);
        grid_size(grid, curve_statistics(&host->curve).pss.mean);
        marked |= add_peak(grid, &host->daemon_peak);
        grid_size(grid, host->memory_bytes);
    }
    grid_finish(grid, out);
    putc('\n', out);
    return marked;
}
