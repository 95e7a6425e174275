#include "view/top/rows.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/order.h"
#include "base/alloc.h"
#include "base/text.h"

struct selection {
    const struct live *live;
    const char *filter;
    int32_t number; /* the filter, if it is one; else UNKNOWN */
    const struct top_column *column;
    int direction;
    size_t wanted;
    bool is_full; /* the first `wanted` are in order, so the last of them is the one to beat */
    struct top_rows rows;
};

static int compare_by_name(const struct top_row *a, const struct top_row *b)
{
    int order = 0;

    if (a->process)
        order = compare_names(a->process->command, b->process->command);
    else if (a->rank)
        order = compare_names(a->rank->history->step, b->rank->history->step);
    if (order == 0 && a->rank)
        order = compare64(a->rank->history->rank, b->rank->history->rank);
    return order ? order : compare64((int64_t)a->position, (int64_t)b->position);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct selection *selection = context;
    const struct top_row *a = left;
    const struct top_row *b = right;

    if (!selection->column->value)
        return selection->direction * compare_by_name(a, b);
    if (!isnan(a->value) != !isnan(b->value))
        return isnan(a->value) ? 1 : -1;
    int order = (a->value < b->value) - (a->value > b->value);

    return order ? selection->direction * order : compare_by_name(a, b);
}

static void keep_best(struct selection *selection)
{
    struct top_rows *rows = &selection->rows;

    if (rows->count > 0)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows, selection);
    selection->is_full = rows->count >= selection->wanted;
    if (selection->is_full)
        rows->count = selection->wanted;
}

static bool has_text(const char *text, const char *filter)
{
    return text && strcasestr(text, filter);
}

static bool passes(const struct selection *selection, const struct top_row *row)
{
    const char *filter = selection->filter;

    if (!*filter)
        return true;
    if (row->process)
        return has_text(row->process->command, filter) ||
               (selection->number > 0 && row->process->pid == selection->number);
    if (row->rank && selection->number != UNKNOWN)
        return row->rank->history->rank == selection->number;
    return has_text(row->host->name, filter) ||
           (row->rank &&
            has_text(step_label(&selection->live->steps, row->rank->history->step), filter));
}

static void offer(struct selection *selection, struct top_row row)
{
    struct top_rows *rows = &selection->rows;

    if (!passes(selection, &row))
        return;
    rows->total++;
    if (selection->column->value)
        row.value = selection->column->value(&row);
    if (selection->is_full &&
        compare_rows(&row, &rows->items[selection->wanted - 1], selection) > 0)
        return;
    *XAPPEND(rows->items, rows->count) = row;
    if (rows->count / 2 >= selection->wanted)
        keep_best(selection);
}

static void offer_ranks(struct selection *selection, struct top_row row, const struct history *only)
{
    for (size_t i = 0; i < row.host->rank_count; i++) {
        row.rank = &row.host->ranks[i];
        if (!only)
            offer(selection, row);
        for (size_t j = 0; only && row.rank->history == only && j < only->processes.count; j++)
            offer(selection, (struct top_row){row.host, row.rank, &only->processes.items[j], j, 0});
    }
}

struct top_rows top_rows_of(const struct live *live, const struct top_state *state, size_t wanted)
{
    const struct top_list *list = &state->lists[state->level];
    const char *rest = list->filter;
    int32_t number = text_take_number(&rest);
    struct selection selection = {.live = live,
                                  .filter = list->filter,
                                  .number = *rest ? (int32_t)UNKNOWN : number,
                                  .column = &top_columns[state->sort],
                                  .direction = state->reversed ? -1 : 1,
                                  .wanted = wanted ? wanted : 1};

    for (size_t i = 0; i < live->host_count; i++) {
        struct top_row row = {.host = live->hosts[i], .position = i};

        if (state->level == LEVEL_HOSTS)
            offer(&selection, row);
        else if (!list->place.host || list->place.host == row.host)
            offer_ranks(&selection, row, list->place.rank);
    }
    keep_best(&selection);
    return selection.rows;
}
