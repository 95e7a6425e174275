#include "view/report/rank_table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/placement.h"
#include "base/buffer.h"
#include "base/units.h"
#include "view/grid.h"
#include "view/phrase.h"
#include "view/prose.h"

static void print_heading(FILE *out, const struct host_summary *host)
{
    size_t numa_count = host->answers[0].node->numa_count;
    struct buffer text = {0};

    if (host->memory_bytes != UNKNOWN)
        buffer_printf(&text, ", %s of memory", format_size(host->memory_bytes).text);
    if (numa_count > 0)
        buffer_printf(&text, ", %zu NUMA node%s", numa_count, plural(numa_count));
    putc('\n', out);
    prose_print(out, NULL, "Host %s%s", host->name, buffer_text(&text));
    buffer_release(&text);
}

static void add_usage_cells(struct grid *grid, const struct usage *usage)
{
    static const char *const absences[] = {[PROCESS_UNREADABLE] = "unreadable",
                                           [PROCESS_NOT_STARTED] = "not started",
                                           [PROCESS_EXITED] = "exited"};
    enum process_state state = usage_state(usage);
    struct memory memory = usage_memory(usage);
    const int64_t sizes[] = {memory.pss_anon, memory.pss_file, memory.pss_shmem, memory.rss,
                             memory.hwm,      memory.vsize,    memory.swap,      memory.hugetlb};

    grid_count(grid, usage->pid > 0 ? usage->pid : UNKNOWN);
    grid_count(grid, usage->processes > 0 ? usage->processes : UNKNOWN);
    grid_text(grid, state == PROCESS_READ
                        ? format_figure(memory.pss, false, usage_is_lower_bound(usage)).text
                        : absences[state]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        grid_size(grid, sizes[i]);
    grid_text(grid, usage->binding);
}

static void add_numa_cell(struct grid *grid, const struct node *node, const struct usage *usage)
{
    struct buffer text = {0};

    placement_describe(&text, node, usage);
    grid_text(grid, text.data);
    buffer_release(&text);
}

static bool has_numa_use(const struct host_summary *host)
{
    for (size_t i = 0; i < host->answer_count; i++)
        for (size_t j = 0; j < host->answers[i].reading->rank_count; j++)
            if (host->answers[i].reading->ranks[j].numa_count > 0)
                return true;
    return false;
}

static void add_answer(struct grid *grid, const struct answer *answer, bool with_step,
                       bool with_numa)
{
    const struct usage **ranks = ranks_in_order(answer->reading);

    if (answer->node->daemon_name) {
        if (with_step)
            grid_text(grid, NULL);
        grid_text(grid, answer->node->daemon_name);
        add_usage_cells(grid, &answer->reading->daemon);
        if (with_numa)
            add_numa_cell(grid, answer->node, &answer->reading->daemon);
    }
    for (size_t i = 0; i < answer->reading->rank_count; i++) {
        if (with_step)
            grid_text(grid, ranks[i]->step);
        grid_count(grid, ranks[i]->rank);
        add_usage_cells(grid, ranks[i]);
        if (with_numa)
            add_numa_cell(grid, answer->node, ranks[i]);
    }
    free(ranks);
}

void rank_table_print(FILE *out, const struct summary *summary)
{
    static const char *const figures[] = {"RANK",   "PID", "PROCS", "PSS",     "ANON", "FILE",
                                          "SHARED", "RSS", "HWM",   "VIRTUAL", "SWAP", "HUGETLB"};
    bool with_step = summary->step_count > 1;

    for (size_t i = 0; i < summary->host_count; i++) {
        const struct host_summary *host = &summary->hosts[i];
        bool with_numa = has_numa_use(host);
        struct grid *grid = grid_create();

        if (with_step)
            grid_column(grid, "STEP", GRID_LEFT);
        for (size_t j = 0; j < COUNT_OF(figures); j++)
            grid_column(grid, figures[j], GRID_RIGHT);
        grid_column(grid, "CPUS", GRID_LEFT);
        if (with_numa)
            grid_column(grid, "RESIDENT ON NUMA NODE", GRID_LEFT);
        for (size_t j = 0; j < host->answer_count; j++)
            add_answer(grid, &host->answers[j], with_step, with_numa);
        print_heading(out, host);
        grid_finish(grid, out);
    }
}
